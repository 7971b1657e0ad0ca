"""Running a kernel: warm-up, draws, and averages in bounded memory."""

import math
import time
import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import xarray as xr

from pyrotopics.archive import Tree
from pyrotopics.corpus import Corpus
from pyrotopics.inference.mcmc.base import Kernel
from pyrotopics.inference.methods import Gibbs, Sampling
from pyrotopics.inference.protocol import TopicModel
from pyrotopics.inference.start import Start
from pyrotopics.posterior.parameters import Hyperparameters
from pyrotopics.posterior.posterior import DRAW_BUDGET, MIN_DRAWS, Posterior, stalled_proposals
from pyrotopics.runtime.isolation import own_random_state
from pyrotopics.runtime.run import Run
from pyrotopics.shares.dirichlet import DirichletShares
from pyrotopics.shares.hyperpriors import MANY_TOPICS
from pyrotopics.shares.period_shares import PeriodShares

MAX_TOKENS = 2**31 - 1

_WARMUP_STRIDE = 4  # sweeps for each update of the global variables
_TOKEN_VISITS = 3e8  # the work of a default chain, within the limits on its sweeps
_STARTED_TOKEN_VISITS = 4e7
_PARALLEL_FROM = 5_000_000  # tokens
_AVERAGED = ("alpha", "eta", "confusability", "coefficients", "psi")
_BOOKKEEPING = ("sweep", "warmup", "alpha_total", "eta", "seconds")  # the rest are statistics


def default_settings(method: Sampling, corpus: Corpus, is_started: bool) -> Sampling:
    """Fill in `method`: a small corpus gets many sweeps, and a large one enough.

    A chain that `is_started` from the consensus has found its topics, and needs fewer.
    """
    tokens = int(corpus.lengths.sum())
    if is_started and isinstance(method, Gibbs):
        sweeps = int(np.clip(_STARTED_TOKEN_VISITS / tokens, 170, 1500))
    else:
        sweeps = int(np.clip(_TOKEN_VISITS / tokens, 200 if tokens > 2e7 else 400, 1500))
    draws = int(np.clip(sweeps // 8, 40, 250))
    thin = round(0.7 * sweeps / draws)
    lengths: dict[str, Any] = {"warmup": int(0.3 * sweeps), "draws": draws, "thin": thin}
    if isinstance(method, Gibbs):
        lengths["parallel"] = tokens > _PARALLEL_FROM
    return method.completed_by(type(method)(**lengths))


def run_sampler(
    model: TopicModel, corpus: Corpus, method: Sampling, run: Run, start: Start
) -> tuple[Posterior, Sampling]:
    """Run one chain. Returns its posterior and the settings that were used."""
    if corpus.lengths.sum() > MAX_TOKENS:
        raise ValueError(f"The samplers take up to {MAX_TOKENS:,} tokens; use method='svi'.")
    is_started = start.topics is not None and model.num_topics <= MANY_TOPICS
    method = default_settings(method, corpus, is_started)
    options = {"parallel": method.parallel} if isinstance(method, Gibbs) else {}
    with own_random_state():
        program = model.build(corpus)
    kernel, parts = program.kernel(method.name, **options), program.parts()
    del program
    kernel.threads = run.threads
    chain = Chain(kernel, corpus, method, run, start.topics)
    try:
        chain.run_to_end()
    finally:
        kernel.cleanup()
    posterior = chain.posterior(parts)
    _warn_if_stalled(posterior.stats)
    return posterior, method


@dataclass
class Record:
    """Sums over all draws, and every `stride`-th draw in full."""

    num_draws: int = 0
    stride: int = 1
    sums: dict[str, np.ndarray] = field(default_factory=dict)
    kept: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    def add(self, **terms: Any) -> None:
        for name, term in terms.items():
            if name in self.sums:
                self.sums[name] += term
            else:
                self.sums[name] = np.array(term)

    def mean(self, name: str) -> np.ndarray:
        return self.sums[name] / np.float32(self.num_draws)

    def stacked(self, name: str) -> np.ndarray:
        return np.stack([draw[name] for draw in self.kept.values()])[None]


class Chain:
    """A kernel on its way through `method`, from the start or from a checkpoint."""

    def __init__(
        self, kernel: Kernel, corpus: Corpus, method: Sampling, run: Run, topics: np.ndarray | None
    ) -> None:
        assert method.warmup is not None and method.draws and method.thin
        self.kernel, self.run = kernel, run
        self.warmup, self.draws, self.thin = method.warmup, method.draws, method.thin
        self.period_shares = PeriodShares(corpus.period_index, len(corpus.timeline))
        self._clock = time.perf_counter()
        if saved := run.resume():
            kernel.restore(corpus.counts, corpus.period_index, saved["kernel"])
            self.sweeps, self.rows = saved["sweeps"], saved["rows"]
            self.record = Record(**saved["record"])
            self._clock -= self.rows[-1]["seconds"]
        else:
            self.sweeps = kernel.start(
                corpus.counts, corpus.period_index, run.generator(0), self.warmup, topics
            )
            self.rows, self.record = [], Record()

    def run_to_end(self) -> None:
        total = self.warmup + self.draws * self.thin
        # By draws, since a chain of an earlier release may have had other default lengths.
        while self.record.num_draws < self.draws:
            warming_up = self.sweeps < self.warmup and not self.record.num_draws
            sweeps = min(_WARMUP_STRIDE, self.warmup - self.sweeps) if warming_up else self.thin
            statistics = self.kernel.step(sweeps, tuning=warming_up)
            self.sweeps += sweeps
            self._log(statistics, warming_up)
            if not warming_up:
                self._take_draw(statistics)
            done = self.sweeps if warming_up else self.warmup + self.record.num_draws * self.thin
            self.run.checkpoint_and_report(done / total, self._state)

    def posterior(self, parts: dict[str, Any]) -> Posterior:
        """The means and the draws, with the program's `parts`."""
        record, priors = self.record, self.kernel.priors
        shares = record.mean("shares")
        shares /= shares.sum(1, keepdims=True)
        squares = np.einsum("dk,dk->d", shares, shares)
        uncertainty = (record.mean("squares") - squares) / (1 - squares).clip(min=1e-6)
        dims = priors.site_dims | {"share": ("period", "topic")}
        by_draw = ("chain", "draw")
        statistics = [name for name in self.rows[-1] if name not in _BOOKKEEPING]
        return Posterior(
            topics=record.mean("topics")[None].astype(np.float32, order="C"),
            shares=shares,
            uncertainty=uncertainty.clip(0, 1).astype(np.float32),
            prior=self._mean_prior(),
            draws=xr.Dataset({n: ((*by_draw, *dims[n]), record.stacked(n)) for n in dims}),
            stats=xr.Dataset({name: (by_draw, record.stacked(name)) for name in statistics}),
            history=pd.DataFrame(self.rows),
            topic_counts=self._topic_counts(),
            **parts | {"hyperparameters": Hyperparameters(eta=float(record.mean("eta")))},
        )

    def _take_draw(self, statistics: dict[str, float]) -> None:
        kernel, record = self.kernel, self.record
        counts, eta = kernel.topic_counts(), kernel.values["eta"]
        shares, variance = kernel.shares()
        record.add(
            topics=(counts + eta) / (counts.sum(1, keepdims=True) + kernel.num_words * eta),
            shares=shares,
            squares=(np.einsum("dk,dk->d", shares, shares) + variance).astype(float),
            **{name: kernel.values[name] for name in _AVERAGED if name in kernel.values},
        )
        if record.num_draws % record.stride == 0:
            draw = self._full_draw(shares, variance)
            draw |= {name: np.array(value) for name, value in statistics.items()}
            record.kept[str(record.num_draws)] = draw
            if record.num_draws == 0:
                affordable = max(DRAW_BUDGET // sum(value.size for value in draw.values()), 1)
                longest = max(self.draws // MIN_DRAWS, 1)
                record.stride = min(math.ceil(self.draws / affordable), longest)
        record.num_draws += 1

    def _full_draw(self, shares: np.ndarray, variance: np.ndarray) -> dict[str, np.ndarray]:
        values = self.kernel.values
        prior_mean = values["alpha"] / values["alpha"].sum(1, keepdims=True)
        if "confusability" in values:
            prior_mean = np.einsum("ts,tsk->tk", prior_mean, values["confusability"])
        moments = self.period_shares.moments(shares, variance, prior_mean)
        share = self.period_shares.draw(*moments, self.run.generator(1, self.record.num_draws))
        table = self.kernel.word_counts
        cells = np.flatnonzero(table.ravel() > 0)
        counts = np.stack([*divmod(cells, table.shape[1]), table.ravel()[cells]]).astype(np.int32)
        return self.kernel.sites() | {"share": share.astype(np.float32), "counts": counts}

    def _mean_prior(self) -> DirichletShares:
        record, priors = self.record, self.kernel.priors
        means: dict[str, Any] = {
            name: record.mean(name) for name in DirichletShares.variables if name in record.sums
        }
        shape = len(self.period_shares.sizes), priors.num_topics
        means["alpha"] = np.broadcast_to(means["alpha"], shape)
        if priors.time_weight is not None:
            means["time_weight"] = priors.time_weight
        return DirichletShares.from_state(means)

    def _topic_counts(self) -> sp.csr_matrix:
        shape = self.kernel.num_topics, self.kernel.num_words
        cells = (draw["counts"] for draw in self.record.kept.values())
        return sp.vstack([sp.csr_matrix((n, (k, w)), shape) for w, k, n in cells], format="csr")

    def _log(self, statistics: dict[str, float], warming_up: bool) -> None:
        self.rows.append(
            {
                "sweep": self.sweeps,
                "warmup": warming_up,
                **statistics,
                "alpha_total": float(self.kernel.values["alpha"].sum(1).mean()),
                "eta": float(self.kernel.values["eta"]),
                "seconds": time.perf_counter() - self._clock,
            }
        )

    def _state(self) -> Tree:
        return {
            "kernel": self.kernel.state(),
            "record": vars(self.record),
            "sweeps": self.sweeps,
            "rows": self.rows,
        }


def _warn_if_stalled(stats: xr.Dataset) -> None:
    for name, rate in stalled_proposals(stats).items():
        warnings.warn(
            f"The Metropolis-Hastings proposal for {name} has stalled: {rate:.1%} were accepted, "
            "so the draws cannot be trusted. Use method='gibbs', which has the same posterior.",
            stacklevel=2,
        )
