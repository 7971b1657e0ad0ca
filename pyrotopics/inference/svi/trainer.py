"""Stochastic variational inference for any `Program`."""

import copy
import math
import time
import warnings
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from pyrotopics import ops
from pyrotopics.archive import Tree
from pyrotopics.corpus import Corpus
from pyrotopics.inference.methods import SVI
from pyrotopics.inference.protocol import Program, TopicModel
from pyrotopics.inference.start import Start
from pyrotopics.inference.svi.cuda_graphs import CudaGraphStep, can_capture
from pyrotopics.inference.svi.elbo import negative_elbo
from pyrotopics.inference.svi.exact_draws import with_exact_draws
from pyrotopics.inference.svi.guide_summary import summarise
from pyrotopics.inference.svi.schedule import Schedule
from pyrotopics.inference.svi.self_test import check_first_loss
from pyrotopics.nn.adam import Adam
from pyrotopics.ops.devices import seed_torch
from pyrotopics.posterior.posterior import Posterior
from pyrotopics.runtime.distributed import ProcessGroup
from pyrotopics.runtime.run import Run, placed
from pyrotopics.shares.batch import Batch

_MAX_RETRIES = 6
_BACK_OFF = 0.25
_DIVERGED = 0.5  # nats a token, by which a round's loss exceeds the best so far
_BUILD, _WARM_START, _SHUFFLE, _NOISE, _SUMMARY, _EXACT = range(6)


def run_svi(
    model: TopicModel, corpus: Corpus, method: SVI, run: Run, start: Start
) -> tuple[Posterior, SVI, Program]:
    """Build, start and train a program. Returns its posterior, the settings used, and itself.

    The program is then on the CPU. The caller surrounds it with `isolation.training`.
    """
    _seed_torch(run, _BUILD)
    program, processes = model.build(corpus), run.processes
    program.uses_param_store = False
    method = method.completed_by(program.default_svi).completed_by(Program.default_svi)
    saved = run.resume()
    program.to(run.device)
    if saved is None:
        start.move(program, corpus, run, run.generator(_WARM_START))
    if ops.is_gpu(run.device):
        check_first_loss(program, run.device)
    processes.broadcast(program)
    program.documents.counts = _own_counts(corpus, run)

    trainer = Trainer(program, method, run, start.has_topics_for(program))
    if saved is not None:
        trainer.restore(saved)
    trainer.train()

    seed = np.random.SeedSequence(int(run.generator(_EXACT).integers(2**63)))
    closing = Run(seed, run.threads, cancelled=run.cancelled)
    if ops.has_kernels(run.device):
        closing = replace(closing, device=run.device, resident=run.resident)
    exact = program.exact_draws(corpus, closing)
    _seed_torch(run, _SUMMARY)
    posterior = summarise(program.eval(), trainer.history(), processes, run.generator(_SUMMARY))
    program.zero_grad()
    program.documents.counts = ops.SparseCounts.of(corpus.counts)
    return with_exact_draws(posterior, exact) if exact else posterior, method, program.cpu()


class Trainer:
    """Adam on `negative_elbo`. A round that diverges is undone, and the learning rate is cut."""

    def __init__(self, program: Program, method: SVI, run: Run, is_started: bool = False) -> None:
        assert method.batch_size is not None and method.learning_rate is not None
        self.program, self.run = program, run
        self.learning_rate, self.retries = method.learning_rate, 0
        self.rows: list[dict[str, float]] = []

        self.num_batches = math.ceil(len(program.documents) / method.batch_size)
        self.schedule = Schedule.start(self.num_batches, method.epochs, is_started)
        self.optimizer = Adam(program.parameter_groups(), betas=(0.9, 0.99))
        self.graph_step: CudaGraphStep | None = None
        if can_capture(run.device) and program.can_replay and run.processes.size == 1:
            self.use_graphs()
        self._epoch, self._batches = -1, [np.empty(0)]

    def use_graphs(self) -> None:
        """They stay valid when a state is restored, since that is copied into the same tensors."""
        parts = self.program, self.optimizer
        self.graph_step = CudaGraphStep(partial(step_on, *parts), partial(_changing, *parts))
        self.optimizer.rate = self.program.constant(0)

    def train(self) -> None:
        self.program.train()
        # Where to go back to: the start of the latest round that came out well.
        verified = self._snapshot()
        while not self.schedule.finished:
            before, steps, start = self._snapshot(), self.schedule.next_round(), time.perf_counter()
            first_loss, loss = self.take_steps(steps)
            if self._has_diverged(steps, loss, first_loss):
                self._back_off(verified)
                continue
            verified = before
            self.schedule.record(steps, loss)
            self._log(loss, time.perf_counter() - start)
            self.run.checkpoint_and_report(self.schedule.fraction, self.state)

    def history(self) -> pd.DataFrame:
        return pd.DataFrame(
            self.rows, columns=["step", "epoch", "loss", "learning_rate", "seconds"]
        )

    def state(self) -> Tree:
        return {
            "program": _arrays(self.program.state_dict()),
            "moments": {name: _arrays(own) for name, own in self._moments().items() if own["step"]},
            "schedule": asdict(self.schedule),
            "learning_rate": self.learning_rate,
            "retries": self.retries,
            "rows": self.rows,
            "padding": dict(self.graph_step.padded.sizes) if self.graph_step else {},
        }

    def restore(self, state: Tree) -> None:
        moments = {name: _tensors(values) for name, values in state["moments"].items()}
        self._load(_tensors(state["program"]), moments, Schedule(**state["schedule"]))
        self.learning_rate, self.retries = state["learning_rate"], state["retries"]
        self.rows = state["rows"]
        if self.graph_step is not None:  # other sizes would round otherwise
            self.graph_step.padded.sizes.update(state.get("padding", {}))

    def _moments(self) -> dict[str, dict[str, torch.Tensor]]:
        """Adam's, by the name of their parameter."""
        moments = self.optimizer.moments
        return {name: moments[p] for name, p in self.program.named_parameters() if p in moments}

    def take_steps(self, steps: range) -> tuple[float, float]:
        """Returns the loss a token in the first of these steps, and in all."""
        _seed_torch(self.run, _NOISE, steps.start)
        losses, tokens = [], []
        for step in steps:
            rows = self._rows(step)
            rate, kept = self._rate(step), self.optimizer.rate
            self.optimizer.rate = kept.fill_(rate) if isinstance(kept, torch.Tensor) else rate
            losses.append(self._step(rows))
            self.run.stop_if_cancelled()
            tokens.append(self._scaled_tokens(rows))
        values = self.run.processes.sum(torch.stack(losses)).tolist()
        return values[0] / tokens[0], sum(values) / sum(tokens)

    def _scaled_tokens(self, rows: np.ndarray) -> float:
        """A batch's tokens, scaled to the corpus as its loss is."""
        return self.program.documents.lengths[rows].mean() * len(self.program.documents)

    def _step(self, rows: np.ndarray) -> torch.Tensor:
        if self.graph_step is not None:
            return self.graph_step(self.program.batch(rows))
        self.optimizer.zero_grad()
        loss = backward(self.program, rows, self.run.processes)
        self.optimizer.step()
        self.program.after_step(partial(self.run.processes.gather, rows))
        return loss

    def _rows(self, step: int) -> np.ndarray:
        """This step's documents. Batches are of nearly equal size, so none is left with one."""
        epoch, number = divmod(step, self.num_batches)
        if epoch != self._epoch:
            rows = np.arange(len(self.program.documents))
            size = math.ceil(len(rows) / self.num_batches)
            order = self.program.shuffle(rows, size, self.run.generator(_SHUFFLE, epoch))
            self._epoch, self._batches = epoch, np.array_split(order, self.num_batches)
        return self._batches[number]

    def _rate(self, step: int) -> float:
        return self.learning_rate * self.schedule.rate(step)

    def _has_diverged(self, steps: range, loss: float, first_loss: float) -> bool:
        best = min(self.schedule.losses, default=first_loss)
        if not self.schedule.losses and math.isfinite(loss) and not _is_near(loss, best):
            # One batch can be far easier than the rest, as early periods have no references.
            loss = self._loss_now(self._rows(steps.start))
        is_finite = torch.stack([value.isfinite().all() for value in self.program.parameters()])
        return not (_is_near(loss, best) and is_finite.all())

    def _loss_now(self, rows: np.ndarray) -> float:
        """The loss a token of one batch, without a step."""
        loss = self.run.processes.sum(backward(self.program, rows, self.run.processes)[None])
        return loss.item() / self._scaled_tokens(rows)

    def _back_off(self, verified: tuple[Any, Any, Schedule]) -> None:
        if self.retries == _MAX_RETRIES:
            raise FloatingPointError(
                f"The loss diverged or turned NaN at step {self.schedule.step}, also with the "
                f"learning rate cut to {self.learning_rate:.2g}. Check any word vectors and "
                "hyperparameters that you set; in a model of your own, look for a log of zero."
            )
        self.retries += 1
        self._load(*copy.deepcopy(verified))
        del self.rows[len(self.schedule.losses) :]
        usual = self.program.default_svi.learning_rate or self.learning_rate
        rate = self.learning_rate = min(self.learning_rate * _BACK_OFF, usual)
        message = f"The loss diverged; going back, with the learning rate cut to {rate:.2g}."
        warnings.warn(message, stacklevel=2)

    def _snapshot(self) -> tuple[Any, Any, Schedule]:
        return copy.deepcopy((self.program.state_dict(), self._moments(), self.schedule))

    def _load(self, parameters: Any, moments: Any, schedule: Schedule) -> None:
        self.program.load_state_dict(parameters)
        for name, own in self._moments().items():
            for key, values in own.items():
                values.copy_(moments[name][key] if name in moments else torch.zeros(()))
        self.schedule = schedule

    def _log(self, loss: float, seconds: float) -> None:
        step = self.schedule.step
        self.rows.append(
            {
                "step": step,
                "epoch": step / self.num_batches,
                "loss": loss,
                "learning_rate": self._rate(step - 1),
                "seconds": seconds + (self.rows[-1]["seconds"] if self.rows else 0),
            }
        )


def backward(program: Program, rows: np.ndarray, processes: ProcessGroup) -> torch.Tensor:
    """Set the gradients for the batch `rows`. Returns this process's part of the loss."""
    own = rows[processes.owns(rows)]
    # A process with no document in the batch takes a step of no weight, to keep in time.
    batch = program.batch(own if len(own) else [min(processes.rank, len(program.documents) - 1)])
    loss = negative_elbo(program, batch) * (len(own) / len(rows))
    loss.backward()
    processes.sum_gradients(program.parameters())
    return loss.detach()


def step_on(program: Program, optimizer: Adam, batch: Batch) -> torch.Tensor:
    """A lone process's step, which depends on nothing but tensors."""
    optimizer.zero_grad()
    loss = negative_elbo(program, batch)
    loss.backward()
    optimizer.step()
    program.after_step()
    return loss.detach()


def _changing(program: Program, optimizer: Adam) -> list[torch.Tensor]:
    """Every tensor that a step can change."""
    moments = [value for state in optimizer.moments.values() for value in state.values()]
    return [*program.state_dict().values(), *moments]


def _is_near(loss: float, best: float) -> bool:
    return loss <= best + max(_DIVERGED, 0.1 * abs(best))


def _own_counts(corpus: Corpus, run: Run) -> ops.SparseCounts:
    """The words of this process's documents, on the device if they fit. The others are empty."""
    counts, rows = run.counts(corpus.counts), np.arange(len(corpus))
    if run.processes.size == 1:
        return counts
    return placed(counts.take(np.where(run.processes.owns(rows), rows, -1)), run.device)


def _seed_torch(run: Run, *purpose: int) -> None:
    seed_torch(int(run.generator(*purpose).integers(2**63)), run.device)


def _arrays(tensors: dict[str, torch.Tensor]) -> Tree:
    return {name: value.detach().cpu().numpy() for name, value in tensors.items()}


def _tensors(arrays: Tree) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(value) for name, value in arrays.items()}
