"""How many tensor operations one step of SVI launches. A GPU waits for each of them."""

import argparse
from collections import Counter

import pyro
from torch.utils._python_dispatch import TorchDispatchMode

import pyrotopics as pt
from pyrotopics import ops


class Operations(TorchDispatchMode):
    """Counts every operation but the views."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.counts[str(function)] += not function.is_view
        return function(*args, **kwargs or {})


def count(name, num_periods=30):
    """In one `TraceMeanField_ELBO` loss and its gradient, with K=4 and 10 documents a period."""
    corpus, _ = pt.datasets.simulate(4, num_periods, 10, citations=3)
    program, elbo = getattr(pt, name)(4).build(corpus), pyro.infer.TraceMeanField_ELBO()
    batch = program.batch()
    with pyro.validation_enabled(False), pyro.get_param_store().scope(), Operations() as seen:
        elbo.differentiable_loss(program.model, program.guide, batch).backward()
    return seen.counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["UTM", "ETM", "DETM", "DSNTM"])
    parser.add_argument("--most", type=int, default=0, help="also list this many operations")
    arguments = parser.parse_args()
    for name in arguments.models:
        with ops.reference_only():
            counts = count(name)
        print(f"{name}: {counts.total()} as on a GPU, {count(name).total()} with the CPU's loops")
        for operation, number in counts.most_common(arguments.most):
            print(f"  {number} {operation}")


if __name__ == "__main__":
    main()
