"""Run by `test_distributed.py`, under torchrun and alone. Saves gradients and fits to compare."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch

import pyrotopics as pt
from pyrotopics.inference.svi import trainer as svi
from pyrotopics.reruns import consensus
from pyrotopics.runtime.distributed import ProcessGroup

# Uneven between the processes, across periods; and all in one process.
BATCHES = {"shared": np.array([0, 41, 43, 77, 85, 100, 119]), "one-sided": np.array([50, 90])}


def results(processes):
    corpus, _ = pt.datasets.simulate(3, 3, 40, 45, 20, citations=3)
    found, method = {}, pt.SVI(epochs=3, batch_size=25)
    # The noise of a document must not depend on which others are in its process.
    noise = lambda shape, dtype, device: torch.full(shape, 0.3, dtype=dtype)  # noqa: E731
    with mock.patch("torch.distributions.normal._standard_normal", noise):
        for name, rows in BATCHES.items():
            torch.manual_seed(0)
            program = pt.DSNTM(3, citations=True).build(corpus)
            program.warm_start(corpus, np.random.default_rng(0), 1)
            found[f"{name} loss"] = processes.sum(svi.backward(program, rows, processes)).numpy()
            for key, value in program.named_parameters():
                gradient = torch.zeros_like(value) if value.grad is None else value.grad
                found[f"{name} gradient {key}"] = gradient.numpy()
            program.after_step(lambda values, rows=rows: processes.gather(rows, values))
            found |= {
                f"{name} {key}": b.numpy() for key, b in program.links.cache.state_dict().items()
            }

        def summarise_and_count(program, *arguments, summarise=svi.summarise):
            found["held"] = np.array(len(program.documents.counts.word) / corpus.counts.nnz)
            return summarise(program, *arguments)

        with (
            mock.patch.object(svi, "summarise", summarise_and_count),
            mock.patch.object(consensus, "quick_fits", side_effect=consensus.quick_fits) as rerun,
        ):
            result = pt.fit(pt.DSNTM(3), corpus, method=method, threads=1, reruns=8)
    found["rerun interval"] = result.trends().sort_values("topic")["rerun_upper"].to_numpy()
    return found | {
        "fitted shares": result.doc_topics().values,
        "reruns made": np.array(rerun.call_count),
    }


if __name__ == "__main__":
    processes = ProcessGroup.join(torch.device("cpu"))
    np.savez(Path(sys.argv[1]) / f"{processes.rank}.npz", **results(processes))
    torch.distributed.destroy_process_group()
