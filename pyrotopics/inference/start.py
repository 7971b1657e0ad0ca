"""Where the chains of a job begin. An engine is handed its start, and does not choose it."""

from dataclasses import dataclass

import numpy as np
import torch

from pyrotopics.corpus import Corpus
from pyrotopics.inference.protocol import Program
from pyrotopics.reruns.consensus import Consensus
from pyrotopics.runtime.run import Run


@dataclass(frozen=True)
class Start:
    """The consensus of the reruns, or without one the model's own start."""

    consensus: Consensus | None = None

    @property
    def topics(self) -> np.ndarray | None:
        """Those under which a sampler gives each token its first topic, (K, V)."""
        return None if self.consensus is None else self.consensus.topics

    def has_topics_for(self, program: Program) -> bool:
        """Whether the program begins at the consensus, for which it needs an `initialise`."""
        return self.consensus is not None and type(program).initialise is not Program.initialise

    def move(self, program: Program, corpus: Corpus, run: Run, rng: np.random.Generator) -> None:
        """Set the parameters from which SVI begins."""
        if self.consensus is None or not self.has_topics_for(program):
            program.warm_start(corpus, rng, run.threads)
            return
        with torch.no_grad():
            start = self.consensus.in_corpus(corpus, run)
            program.initialise(*(torch.tensor(part, device=run.device).float() for part in start))
