"""What the samplers share: tokens with topics, eta, and the face that Pyro's `MCMC` sees."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from pyro.infer.mcmc.mcmc_kernel import MCMCKernel
from scipy.special import gammaln
from torch import Tensor

from pyrotopics import ops
from pyrotopics.archive import Tree
from pyrotopics.inference.mcmc import hyperparameters as hyper
from pyrotopics.inference.mcmc.start import seeded_topics, settled_tokens, tokens_under
from pyrotopics.runtime.run import Run
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.hyperpriors import Priors

_MAX_START_SWEEPS = 50  # by then a start from nothing has found its themes
_DAMAGED = "The checkpoint is damaged. Name another file to start afresh."


class Kernel(MCMCKernel):
    """A Markov chain over the topic of every token and the model's global variables.

    `fit` calls `start` and `step`. Stock `pyro.infer.MCMC` calls `setup` and `sample`, takes its
    seed from torch, and gets a draw of every site of the program's model after each sweep.

    What belongs to the tokens, documents and words lies on `device`. The global variables are
    small, and are drawn on the host.

    Attributes:
        values: the global variables, fixed or learned, by site.
        latent: further arrays that belong to the chain's state, by name.
        extras: the documents' "features" and "time", where the model has them.
        observed: the same on the device.
        period: each document's row of alpha, int32; `host_period` is the same on the host.
        by_period: sums the documents' rows by that period.
        seeds: the keywords' pseudo-counts, which `word_counts` holds along with the tokens.
    """

    tokens: ops.Tokens
    word_counts: Tensor
    values: hyper.Values
    latent: dict[str, np.ndarray]

    def __init__(self, priors: Priors, num_words: int, extras: dict[str, np.ndarray]) -> None:
        self.extras = extras
        seeds = priors.seeds if priors.seeds is not None else (priors.num_topics, num_words)
        self.seeds = sp.coo_matrix(seeds, dtype=np.int32)
        self.priors, self.num_words, self.num_topics = priors, num_words, priors.num_topics
        self.transforms: dict[str, Any] = {}
        self.device, self.workers = ops.CPU, ops.Workers()
        self._counts_of: Callable[[sp.csr_matrix], ops.SparseCounts] = ops.SparseCounts.of
        self._statistics: dict[str, float] = {}
        self._initial_params: dict[str, torch.Tensor] = {}

    def use(self, run: Run) -> None:
        """Take the device, the threads and the counts of `run`. Call this before the start."""
        self.device = run.device
        self.workers = ops.Workers(run.threads)
        self._counts_of = run.counts

    @abstractmethod
    def sweep(self, times: int = 1) -> None:
        """Redraw what belongs to the documents, so many times, with nothing read from a GPU."""

    @abstractmethod
    def update_share_prior(self, tuning: bool) -> None:
        """Redraw alpha and whatever else sets the prior of theta."""

    @abstractmethod
    def shares(self) -> tuple[Tensor, Tensor]:
        """theta given the state: its mean (documents, K), and its variance summed over topics."""

    @abstractmethod
    def draw_sources(self) -> np.ndarray:
        """A draw of the Dirichlet shares given the state: theta* in CUTM, and otherwise theta."""

    def draw_shares(self) -> np.ndarray:
        """A draw of theta given the state."""
        return self._as_theta(self.draw_sources())

    def start(
        self,
        counts: sp.csr_matrix,
        period: np.ndarray,
        rng: np.random.Generator,
        warmup: int = 0,
        topics: np.ndarray | None = None,
    ) -> int:
        """Begin a chain, from `topics` (K, V) if given. Returns the `warmup` sweeps it took."""
        self.rng, self.values, self.latent = rng, hyper.initial_values(self.priors), {}
        self._describe_documents(period)
        sweeps, cells = min(warmup // 3, _MAX_START_SWEEPS), self._counts_of(counts).to(self.device)
        if topics is None and self.seeds.nnz:
            topics = seeded_topics(counts, self.seeds)
        if topics is None:
            self._adopt(settled_tokens(counts, cells, self.num_topics, sweeps, rng))
            return sweeps + self.settle(sweeps)
        self._adopt(tokens_under(topics, cells, rng, self.workers))
        return self.settle(sweeps)

    def settle(self, sweeps: int) -> int:
        """Do whatever else the start needs, in at most this many sweeps. Returns their number."""
        return 0

    def step(self, sweeps: int = 1, tuning: bool = False) -> dict[str, float]:
        """Sweep, then redraw the global variables. Returns the statistics of the new state."""
        self.sweep(sweeps)
        self.update_share_prior(tuning)
        seeded = np.bincount(self.seeds.row, self.seeds.data, self.num_topics)
        totals = (
            ops.to_numpy(self.word_counts.sum(0, dtype=torch.int32))[: self.num_topics] - seeded
        )
        pairs = ops.to_numpy(self.word_counts.flatten().bincount())  # that have each count
        pairs -= np.bincount(self.seeds.data, minlength=len(pairs))
        tail_counts = pairs[:0:-1].cumsum()[::-1]
        if self.priors.eta is None:
            eta = self.values["eta"]
            self.values["eta"] = hyper.draw_eta(
                eta, tail_counts, totals, seeded, self.num_words, self.priors.min_eta, self.rng
            )
        return {"log_likelihood": self._word_log_likelihood(tail_counts, totals, seeded)}

    def topic_counts(self) -> Tensor:
        """Tokens by word and topic, with any pseudo-counts, (V, K)."""
        return self.word_counts[:, : self.num_topics]

    def on_device(self, site: str) -> Tensor:
        return ops.as_tensor(self.values[site], self.device)

    def cleanup(self) -> None:
        self.workers.close()

    def sites(self) -> dict[str, np.ndarray]:
        """The learned global variables, shaped as the model's sites are."""
        values = self.values | (
            {} if self.priors.num_periods else {"alpha": self.values["alpha"][0]}
        )
        return {name: np.array(values[name], np.float32) for name in self.priors.site_dims}

    def state(self) -> Tree:
        generator = dict(self.rng.bit_generator.state)
        return {
            "topic": ops.to_numpy(self.tokens.topic).view(np.uint16),
            "values": self.values,
            "latent": self.latent,
            "generator": generator,
        }

    def restore(self, counts: sp.csr_matrix, period: np.ndarray, state: Tree) -> None:
        """Go on from `state`, on the documents that it was made for."""
        self.rng = np.random.default_rng(0)
        self.rng.bit_generator.state = state["generator"]
        fresh = hyper.initial_values(self.priors)
        if any(np.shape(v) != np.shape(fresh.get(name, v)) for name, v in state["values"].items()):
            raise ValueError(_DAMAGED)
        self.values, self.latent = state["values"], dict(state["latent"])
        self._describe_documents(period)
        tokens = self._counts_of(counts).to(self.device).tokens()
        self._adopt(tokens._replace(topic=self._saved_topics(state["topic"], len(tokens.topic))))

    def _saved_topics(self, topics: np.ndarray, num_tokens: int) -> Tensor:
        """The compiled sweeps do not check their indices, and these come from a file."""
        if topics.shape != (num_tokens,) or not 0 <= topics.min() <= topics.max() < self.num_topics:
            raise ValueError(_DAMAGED)
        return ops.send(topics.astype(np.int16), self.device)

    def _describe_documents(self, period: np.ndarray) -> None:
        self.host_period = period if self.priors.num_periods else np.zeros_like(period)
        self.period = ops.send(self.host_period.astype(np.int32), self.device)
        self.by_period = ops.GroupSums(self.host_period, self.priors.alpha_shape[0], self.device)
        self.observed = {name: ops.send(part, self.device) for name, part in self.extras.items()}

    def _adopt(self, tokens: ops.Tokens) -> None:
        self.tokens, self.lengths = tokens, tokens.offsets.diff().float()
        self.word_counts = ops.word_counts(tokens, self.num_words, self.num_topics)
        if self.seeds.nnz:
            self._seed_counts = ops.send(self.seeds.T.toarray(), self.device)
        self._add_seeds(1)

    def _add_seeds(self, multiple: int) -> None:
        if self.seeds.nnz:
            self.topic_counts().add_(self._seed_counts, alpha=multiple)

    def _as_theta(self, sources: np.ndarray) -> np.ndarray:
        """In CUTM, each document's row times its period's B."""
        if "confusability" not in self.values:
            return sources
        theta = np.empty_like(sources)
        for period, mixing in enumerate(self.values["confusability"]):
            documents = self.host_period == period
            theta[documents] = sources[documents] @ mixing
        return theta

    def _word_log_likelihood(
        self, tail_counts: np.ndarray, totals: np.ndarray, seeded: np.ndarray
    ) -> float:
        """log p(words | topics of the tokens, eta), a token."""
        eta, mass = self.values["eta"], seeded + self.num_words * self.values["eta"]
        cells = tail_counts @ np.log(eta + np.arange(len(tail_counts)))
        return float((cells + (gammaln(mass) - gammaln(mass + totals)).sum()) / totals.sum())

    # The interface of pyro.infer.MCMC.

    def setup(self, warmup_steps: int, batch: Batch) -> None:  # type: ignore[override]
        document, word, count = batch.words.cpu().numpy()
        counts = sp.csr_matrix((count, (document, word)), shape=(len(batch), self.num_words))
        self.extras = {name: values.cpu().numpy() for name, values in batch.extras.items()}
        rng = np.random.default_rng(int(torch.randint(2**62, ())))
        self.start(counts, batch.period.cpu().numpy(), rng, warmup_steps)
        self._warmup_left, self._statistics = warmup_steps, {}
        self._initial_params = self._draw_sites()

    def sample(self, params: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        self._statistics = self.step(tuning=self._warmup_left > 0)
        self._warmup_left -= 1
        return self._draw_sites()

    def logging(self) -> dict[str, str]:
        return {name: f"{value:.3f}" for name, value in self._statistics.items()}

    def diagnostics(self) -> dict[str, Any]:
        return dict(self._statistics)

    @property
    def initial_params(self) -> dict[str, torch.Tensor]:
        return self._initial_params

    @initial_params.setter
    def initial_params(self, params: Any) -> None:
        raise ValueError("This kernel makes its own start; leave initial_params out.")

    def _draw_sites(self) -> dict[str, torch.Tensor]:
        phi = hyper.dirichlet_draw(
            ops.to_numpy(self.topic_counts().T) + self.values["eta"], self.rng
        )
        sources = self.draw_sources()
        sites = self.sites() | {"phi": phi, "theta": self._as_theta(sources)}
        if "confusability" in sites:
            sites["theta_source"] = sources
        values = {name: torch.tensor(value).float() for name, value in sites.items()}
        return {n: v.where(v != 0, torch.finfo(v.dtype).tiny) for n, v in values.items()}
