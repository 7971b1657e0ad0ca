"""One Markov chain: warm-up, draws, and averages in bounded memory."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
import xarray as xr
from torch import Tensor

from pyrotopics import ops
from pyrotopics.archive import Tree
from pyrotopics.corpus import Corpus
from pyrotopics.inference.mcmc.base import Kernel
from pyrotopics.inference.mcmc.lengths import Stage
from pyrotopics.posterior.parameters import Hyperparameters
from pyrotopics.posterior.posterior import DRAW_BUDGET, MIN_DRAWS, Posterior
from pyrotopics.runtime.run import Run
from pyrotopics.shares.dirichlet import DirichletShares
from pyrotopics.shares.period_shares import PeriodShares

# Sweeps for each update of the global variables. A GPU waits for the host at each, so there they
# are updated once for a draw, and half as often before.
_WARMUP_STRIDE, _MAX_STRIDE = 4, 8
_ON_DEVICE = ("topics", "shares", "squares")  # the sums that are large
# In tokens. A sampler can find a far smaller concentration. Under that, CVB0 lets the few tokens of
# a new text agree on a topic whatever its features say, although the exact posterior heeds them.
_LEAST_FEATURE_WEIGHT = 1.0
_AVERAGED = ("alpha", "eta", "confusability", "coefficients", "psi")
_BOOKKEEPING = ("sweep", "warmup", "alpha_total", "eta", "seconds")  # the rest are statistics


@dataclass
class Record:
    """Sums over all draws, and every `stride`-th draw in full. A sum stays where its terms are."""

    num_draws: int = 0
    stride: int = 1
    sums: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    def add(self, **terms: Any) -> None:
        for name, term in terms.items():
            if name in self.sums:
                self.sums[name] += term
            else:
                self.sums[name] = term.clone() if isinstance(term, Tensor) else np.array(term)

    def mean(self, name: str) -> np.ndarray:
        return _on_host(self.sums[name] / float(self.num_draws))

    def stacked(self, name: str) -> np.ndarray:
        return np.stack([draw[name] for draw in self.kept.values()])[None]

    def state(self) -> Tree:
        return vars(self) | {"sums": {name: _on_host(sums) for name, sums in self.sums.items()}}

    @classmethod
    def restored(cls, state: Tree, device: torch.device) -> "Record":
        sums = state["sums"]
        large = {name: ops.send(sums[name], device) for name in _ON_DEVICE if name in sums}
        return cls(**state | {"sums": sums | large})


def _on_host(values: Any) -> np.ndarray:
    return ops.to_numpy(values) if isinstance(values, Tensor) else values


class Chain:
    """A kernel on its way through its stages, from the start or from a checkpoint.

    Each stage after the first takes all earlier sweeps as its warm-up, and draws afresh.

    Args:
        first: the lengths of the first stage.
        saved: the state that a checkpoint held, if any.
        topics: those under which a new chain starts, if any.
        expected_sweeps: what the progress is measured against, unless a stage goes further.
    """

    def __init__(
        self,
        kernel: Kernel,
        corpus: Corpus,
        first: Stage,
        run: Run,
        saved: Tree | None,
        topics: np.ndarray | None,
        expected_sweeps: int = 0,
    ) -> None:
        self.kernel, self.run, self.expected_sweeps = kernel, run, expected_sweeps
        self.period_shares = PeriodShares(corpus.period_index, len(corpus.timeline))
        self.stages, self._clock = [first, *later_stages(saved)], time.perf_counter()
        self.by_period = ops.GroupSums(corpus.period_index, len(corpus.timeline), run.device)
        kernel.use(run)
        if saved:
            kernel.restore(corpus.counts, corpus.period_index, saved["kernel"])
            self.sweeps, self.rows = saved["sweeps"], saved["rows"]
            self.record = Record.restored(saved["record"], run.device)
            self._clock -= self.rows[-1]["seconds"]
        else:
            self.sweeps = kernel.start(
                corpus.counts, corpus.period_index, run.generator(0), first.warmup, topics
            )
            self.rows, self.record = [], Record()

    def run_through(self, stages: list[Stage]) -> None:
        """Go to the end of `stages`, which begin with those that this chain has entered."""
        try:
            self._finish_stage()
            for stage in stages[len(self.stages) :]:
                self.stages.append(stage)
                self.rows, self.record = [row | {"warmup": True} for row in self.rows], Record()
                self._finish_stage()
        finally:
            self.kernel.cleanup()

    def close(self) -> None:
        """Save the last state of a chain that ends earlier than expected."""
        if self.stages[-1].sweeps < self.expected_sweeps:
            self.run.checkpoint_and_report(1, self._state)

    def _finish_stage(self) -> None:
        warmup, draws, thin = stage = self.stages[-1]
        total = max(stage.sweeps, self.expected_sweeps)
        stride = _MAX_STRIDE if ops.is_gpu(self.run.device) else _WARMUP_STRIDE
        while len(self.stages) == 1 and self.sweeps < warmup and not self.record.num_draws:
            self._advance(min(stride, warmup - self.sweeps), warming_up=True)
            self.run.checkpoint_and_report(self.sweeps / total, self._state)
        # By draws, since a chain of an earlier release may have had other default lengths.
        while self.record.num_draws < draws:
            self._take_draw(self._advance(thin, warming_up=False))
            done = warmup + self.record.num_draws * thin
            self.run.checkpoint_and_report(done / total, self._state)

    def _advance(self, sweeps: int, warming_up: bool) -> dict[str, float]:
        """Returns the statistics of the new state."""
        updates = 1 if ops.is_gpu(self.run.device) else math.ceil(sweeps / _MAX_STRIDE)
        for part in np.array_split(np.arange(sweeps), updates):
            self.run.stop_if_cancelled()
            statistics = self.kernel.step(len(part), tuning=warming_up)
        self.sweeps += sweeps
        self._log(statistics, warming_up)
        return statistics

    def posterior(self, parts: dict[str, Any]) -> Posterior:
        """The means and the draws, with the program's `parts`."""
        record, priors = self.record, self.kernel.priors
        shares = record.sums["shares"] / record.sums["shares"].sum(1, keepdim=True)
        squares = shares.square().sum(1)
        spread = record.sums["squares"] / record.num_draws - squares
        uncertainty = (spread / (1 - squares).clamp(min=1e-6)).clamp(0, 1).float()
        dims = priors.site_dims | {"share": ("period", "topic")}
        by_draw = ("chain", "draw")
        statistics = [name for name in self.rows[-1] if name not in _BOOKKEEPING]
        parts = parts | {"hyperparameters": Hyperparameters(eta=float(record.mean("eta")))}
        return Posterior(
            topics=record.mean("topics")[None].astype(np.float32, order="C"),
            shares=ops.to_numpy(shares),
            uncertainty=ops.to_numpy(uncertainty),
            prior=self._mean_prior(),
            draws=xr.Dataset({n: ((*by_draw, *dims[n]), record.stacked(n)) for n in dims}),
            stats=xr.Dataset({name: (by_draw, record.stacked(name)) for name in statistics}),
            history=pd.DataFrame(self.rows),
            topic_counts=self._topic_counts(),
            **parts,
        )

    def _take_draw(self, statistics: dict[str, float]) -> None:
        kernel, record = self.kernel, self.record
        weights = kernel.topic_counts().float().add_(float(kernel.values["eta"]))
        shares, variance = kernel.shares()
        record.add(
            topics=weights.div_(weights.sum(0)).T,
            shares=shares,
            squares=(shares.square().sum(1) + variance).double(),
            **{name: kernel.values[name] for name in _AVERAGED if name in kernel.values},
        )
        if record.num_draws % record.stride == 0:
            draw = self._full_draw(shares, variance)
            draw |= {name: np.array(value) for name, value in statistics.items()}
            record.kept[str(record.num_draws)] = draw
            if record.num_draws == 0:
                affordable = max(DRAW_BUDGET // sum(value.size for value in draw.values()), 1)
                draws = self.stages[-1].draws
                record.stride = min(math.ceil(draws / affordable), max(draws // MIN_DRAWS, 1))
        record.num_draws += 1

    def _full_draw(self, shares: Tensor, variance: Tensor) -> dict[str, np.ndarray]:
        values = self.kernel.values
        prior_mean = values["alpha"] / values["alpha"].sum(1, keepdims=True)
        if "confusability" in values:
            prior_mean = np.einsum("ts,tsk->tk", prior_mean, values["confusability"])
        sums = torch.cat([self.by_period(shares), self.by_period(variance[:, None])], 1)
        means = ops.to_numpy(sums) / self.period_shares.sizes.clip(min=1)[:, None]
        moments = self.period_shares.moments_of_means(means[:, :-1], means[:, -1], prior_mean)
        share = self.period_shares.draw(*moments, self.run.generator(1, self.record.num_draws))
        table = self.kernel.word_counts
        word, topic = table.nonzero().unbind(1)
        counts = ops.to_numpy(torch.stack([word.int(), topic.int(), table[word, topic]]))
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
        if "coefficients" in means:
            means["least_weight"] = _LEAST_FEATURE_WEIGHT
        return DirichletShares.from_state(means)

    def _topic_counts(self) -> sp.csr_matrix:
        size, draws = self.kernel.num_topics, [draw["counts"] for draw in self.record.kept.values()]
        word, row, count = np.concatenate(draws, axis=1)
        row += np.repeat(size * np.arange(len(draws), dtype=np.int32), [d.shape[1] for d in draws])
        return sp.csr_matrix((count, (row, word)), (size * len(draws), self.kernel.num_words))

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
            "record": self.record.state(),
            "sweeps": self.sweeps,
            "rows": self.rows,
            "later_stages": [stage._asdict() for stage in self.stages[1:]],
        }


def later_stages(saved: Tree | None) -> list[Stage]:
    """The stages after the first that a saved chain had entered."""
    return [Stage(**stage) for stage in saved["later_stages"]] if saved else []
