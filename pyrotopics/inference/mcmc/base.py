"""What the samplers share: tokens with topics, eta, and the face that Pyro's `MCMC` sees."""

from abc import abstractmethod
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from pyro.infer.mcmc.mcmc_kernel import MCMCKernel
from scipy.special import gammaln

from pyrotopics.archive import Tree
from pyrotopics.inference.mcmc import hyperparameters as hyper
from pyrotopics.inference.mcmc.start import (
    count_words,
    random_tokens,
    seeded_topics,
    settled_tokens,
    tokens_under,
)
from pyrotopics.inference.mcmc.sweeps import Tokens, Topics
from pyrotopics.shares.batch import Batch
from pyrotopics.shares.hyperpriors import Priors

_MAX_START_SWEEPS = 50


class Kernel(MCMCKernel):
    """A Markov chain over the topic of every token and the model's global variables.

    `fit` calls `start` and `step`. Stock `pyro.infer.MCMC` calls `setup` and `sample`, takes its
    seed from torch, and gets a draw of every site of the program's model after each sweep.

    Attributes:
        values: the global variables, fixed or learned, by site.
        latent: further arrays that belong to the chain's state, by name.
        extras: the documents' "features" and "time", where the model has them.
        seeds: the keywords' pseudo-counts, which `word_counts` holds along with the tokens.
    """

    tokens: Tokens
    word_counts: np.ndarray
    values: hyper.Values
    latent: dict[str, np.ndarray]

    def __init__(self, priors: Priors, num_words: int, extras: dict[str, np.ndarray]) -> None:
        self.extras = extras
        seeds = priors.seeds if priors.seeds is not None else (priors.num_topics, num_words)
        self.seeds = sp.coo_matrix(seeds, dtype=np.int32)
        self.priors, self.num_words, self.num_topics = priors, num_words, priors.num_topics
        self.transforms: dict[str, Any] = {}
        self.threads = 1
        self._statistics: dict[str, float] = {}
        self._initial_params: dict[str, torch.Tensor] = {}

    @abstractmethod
    def sweep(self) -> None:
        """Redraw what belongs to the documents."""

    @abstractmethod
    def update_share_prior(self, tuning: bool) -> None:
        """Redraw alpha and whatever else sets the prior of theta."""

    @abstractmethod
    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """theta given the state: its mean (documents, K), and its variance summed over topics."""

    @abstractmethod
    def draw_sources(self) -> np.ndarray:
        """A draw of the Dirichlet shares given the state: theta* in CUTM, and otherwise theta."""

    def draw_shares(self) -> np.ndarray:
        """A draw of theta given the state."""
        return self._as_theta(self.draw_sources())

    def initial_latent(self) -> dict[str, np.ndarray]:
        return {}

    def start(
        self,
        counts: sp.csr_matrix,
        period: np.ndarray,
        rng: np.random.Generator,
        warmup: int = 0,
        topics: np.ndarray | None = None,
    ) -> int:
        """Begin a chain, from `topics` (K, V) if given. Returns the `warmup` sweeps it took."""
        self.rng, self.values = rng, hyper.initial_values(self.priors)
        sweeps, period = min(warmup // 3, _MAX_START_SWEEPS), self._periods(period)
        if topics is None and self.seeds.nnz:
            topics = seeded_topics(counts, self.seeds)
        if topics is None:
            self._adopt(settled_tokens(counts, period, self.num_topics, sweeps, rng))
        else:
            self._adopt(tokens_under(topics, counts, period, rng))
        self.latent = self.initial_latent()
        return (sweeps if topics is None else 0) + self.settle(sweeps)

    def settle(self, sweeps: int) -> int:
        """Do whatever else the start needs, in at most this many sweeps. Returns their number."""
        return 0

    def step(self, sweeps: int = 1, tuning: bool = False) -> dict[str, float]:
        """Sweep, then redraw the global variables. Returns the statistics of the new state."""
        for _ in range(sweeps):
            self.sweep()
        self.update_share_prior(tuning)
        counts = self.topic_counts()
        seeded = self.seeds.sum(1).A1
        totals, cells = counts.sum(1) - seeded, np.bincount(counts.ravel("K"))
        cells -= np.bincount(self.seeds.data, minlength=len(cells))
        tail_counts = cells[:0:-1].cumsum()[::-1]
        if self.priors.eta is None:
            eta = self.values["eta"]
            self.values["eta"] = hyper.draw_eta(
                eta, tail_counts, totals, seeded, self.num_words, self.priors.min_eta, self.rng
            )
        return {"log_likelihood": self._word_log_likelihood(tail_counts, totals, seeded)}

    def topic_counts(self) -> np.ndarray:
        """Tokens by topic and word, with any pseudo-counts."""
        return self.word_counts[:, : self.num_topics].T

    def sites(self) -> dict[str, np.ndarray]:
        """The learned global variables, shaped as the model's sites are."""
        values = self.values | (
            {} if self.priors.num_periods else {"alpha": self.values["alpha"][0]}
        )
        return {name: np.array(values[name], np.float32) for name in self.priors.site_dims}

    def state(self) -> Tree:
        generator = dict(self.rng.bit_generator.state)
        return {
            "topic": self.tokens.topic,
            "values": self.values,
            "latent": self.latent,
            "generator": generator,
        }

    def restore(self, counts: sp.csr_matrix, period: np.ndarray, state: Tree) -> None:
        """Go on from `state`, on the documents that it was made for."""
        self.rng = np.random.default_rng(0)
        tokens = random_tokens(counts, self._periods(period), self.num_topics, self.rng)
        self.rng.bit_generator.state = state["generator"]
        self._check_state(state, len(tokens.topic))
        self.values, self.latent = state["values"], state["latent"]
        self._adopt(tokens._replace(topic=state["topic"]))

    def _check_state(self, state: Tree, num_tokens: int) -> None:
        """The compiled sweeps do not check their indices, and these come from a file."""
        labels = [state["topic"], state["latent"].get("source", state["topic"])]
        fresh = hyper.initial_values(self.priors)
        if not all(
            own.shape == (num_tokens,) and 0 <= own.min() <= own.max() < self.num_topics
            for own in labels
        ) or any(
            np.shape(v) != np.shape(fresh.get(name, v)) for name, v in state["values"].items()
        ):
            raise ValueError("The checkpoint is damaged. Name another file to start afresh.")

    def _periods(self, period: np.ndarray) -> np.ndarray:
        return np.array(period if self.priors.num_periods else np.zeros_like(period), np.int64)

    def _adopt(self, tokens: Tokens) -> None:
        self.tokens, self.lengths = tokens, np.diff(tokens.offsets)
        self.word_counts = count_words(tokens.word, tokens.topic, (self.num_words, self.num_topics))
        self.word_counts[self.seeds.col, self.seeds.row] += self.seeds.data
        periods = range(self.priors.alpha_shape[0])
        self.documents_by_period = [np.flatnonzero(tokens.period == t) for t in periods]

    def _collapsed_topics(self) -> Topics:
        eta = float(self.values["eta"])
        totals = self.word_counts.sum(0)[: self.num_topics] + self.num_words * eta
        return Topics(self.word_counts, eta, totals, np.ones(self.num_topics), True)

    def _by_period(self, rows: np.ndarray) -> np.ndarray:
        return np.stack([rows[d].sum(0, dtype=float) for d in self.documents_by_period])

    def _as_theta(self, sources: np.ndarray) -> np.ndarray:
        mixing = self.values.get("confusability")
        return sources if mixing is None else self._mixed(sources, mixing)

    def _mixed(self, rows: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        """Each document's row times its period's matrix."""
        product = np.empty((len(rows), matrices.shape[-1]), rows.dtype)
        for documents, matrix in zip(self.documents_by_period, matrices, strict=True):
            product[documents] = rows[documents] @ matrix.astype(rows.dtype)
        return product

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
        phi = hyper.dirichlet_draw(self.topic_counts() + self.values["eta"], self.rng)
        sources = self.draw_sources()
        sites = self.sites() | {"phi": phi, "theta": self._as_theta(sources)}
        if "confusability" in sites:
            sites["theta_source"] = sources
        values = {name: torch.tensor(value).float() for name, value in sites.items()}
        return {n: v.where(v != 0, torch.finfo(v.dtype).tiny) for n, v in values.items()}
