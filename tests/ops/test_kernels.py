"""Triton's kernels against the reference and against enumeration.

They run on a GPU if there is one, and otherwise on small cases in Triton's interpreter.
"""

import itertools
import math
import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.stats import chi2

from pyrotopics import ops
from pyrotopics.ops import cpu, reference
from pyrotopics.ops.workers import ALONE

pytest.importorskip("triton")

from pyrotopics.ops import cuda
from pyrotopics.ops.cuda import checks, kernels

HAS_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda:0" if HAS_GPU else "cpu")
SIZES = [3, 20, 100, 1000, 5000] if HAS_GPU else [3, 40]


@pytest.fixture(autouse=True)
def without_self_checks(monkeypatch):
    """In the interpreter they are slow, and a test below runs them."""
    monkeypatch.setattr(cuda, "checks", mock.Mock())


def random(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape))).to(DEVICE)


def documents(lengths):
    rng = np.random.default_rng(0)
    counts = [rng.multinomial(length, np.full(50, 1 / 50)) for length in lengths]
    return ops.SparseCounts.of(sp.csr_matrix(np.array(counts, np.int32)), DEVICE)


def padded(values, width):
    return torch.nn.functional.pad(values, (0, width - values.shape[1]))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("also", "priors"), [("cells", 4), ("words", 1)])
def test_the_steps_under_a_dirichlet_are_the_references(size, also, priors):
    counts = documents([0, 1, 60, 3000 if HAS_GPU else 7])
    arguments = counts, random(size, 50).T ** 4, random(priors, size), random(4, size), 3, 0.8, also
    found, expected = cuda.cvb0(*arguments), reference.cvb0(*arguments)
    torch.testing.assert_close(found, expected, rtol=2e-3, atol=1e-5)


@pytest.mark.parametrize("size", SIZES)
def test_the_update_of_a_factor_is_the_references(size):
    factor, other = random(2, 45, size), random(2, 60, size) ** 4
    gram, target = other.mT @ other, size * random(2, 45, 60) ** 4 @ other
    expected = reference.hals(factor.double(), gram.double(), target.double(), 1.7)
    assert (cuda.hals(factor, gram, target, 1.7) - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("size", SIZES)
def test_a_sweep_keeps_its_counts_and_repeats_itself(size):
    """With an empty document, and on a GPU a very long one."""
    counts = documents([0, 1, 9, 20] + ([100_000] + [5] * 30_000 if HAS_GPU else []))
    width, results = kernels.width(size), []
    alpha, phi = padded(random(2, size) + 1, width), padded(random(50, size), width)
    row = torch.arange(len(counts), dtype=torch.int32, device=DEVICE) % 2
    for _ in range(2):
        tokens = counts.tokens()
        by_word = cuda.pair_counts(tokens.word, tokens.topic, (50, width))
        cuda.sweep(tokens, phi, alpha, row, np.uint64(2**64 - 1), None, by_word, size, ALONE)
        on_host = ops.Tokens(*(part.cpu() for part in tokens))
        assert on_host.topic.min() >= 0 and 0 < on_host.topic.max() < size
        assert by_word.cpu().equal(cpu.pair_counts(on_host.word, on_host.topic, (50, width)))
        assert cuda.topic_counts(tokens, size).cpu().equal(cpu.topic_counts(on_host, size))
        results.append(on_host.topic)
    assert results[0].equal(results[1])


@pytest.mark.parametrize(
    ("backend", "size"),
    [(cpu, 3), (cpu, 40), (cpu, 300), *((cuda, size) for size in (SIZES if HAS_GPU else [3]))],
)
def test_a_sweep_keeps_exact_draws_exact(backend, size, monkeypatch):
    """Many copies of one document of four tokens, which only three of the topics can explain."""
    device, copies = (DEVICE, 100_000) if HAS_GPU and backend is cuda else (ops.CPU, 6000)
    if not HAS_GPU:  # the interpreter takes as long for a large block as for a small one
        monkeypatch.setattr(kernels, "_launch", lambda *_: (2048, {}))
    words, used = [0, 0, 1, 2], torch.tensor([0, size // 2, size - 1])
    phi, alpha = random(3, 3).cpu() + 0.3, torch.tensor([0.3, 0.9, 0.5])
    tilt, states = torch.tensor([1, 0.5, 1.6]), list(itertools.product(range(3), repeat=4))
    chance = torch.tensor(
        [
            math.prod(float(phi[word, k] * tilt[k]) for word, k in zip(words, state, strict=True))
            * math.prod(math.gamma(float(alpha[k]) + state.count(k)) for k in range(3))
            for state in states
        ]
    )
    chance /= chance.sum()

    def spread(values):
        table = torch.zeros(len(values), backend.table_width(size))
        return table.index_copy(1, used, values).to(device)

    first = torch.multinomial(chance, copies, True, generator=torch.Generator().manual_seed(0))
    counts = ops.SparseCounts.of(sp.csr_matrix(np.tile([2, 1, 1], (copies, 1))), device)
    tokens = counts.tokens()
    tokens.topic.copy_(used[torch.tensor(states)[first]].flatten())
    row, prior = torch.zeros_like(tokens.order), spread(alpha[None])
    tilts = spread(tilt.expand(copies, 3))
    for key in range(3):
        backend.sweep(tokens, spread(phi), prior, row, key, tilts, None, size, ALONE)
    labels = torch.searchsorted(used, tokens.topic.cpu().long()).view(copies, 4)
    state, expected = (labels * torch.tensor([27, 9, 3, 1])).sum(1), copies * chance
    assert (state != first).float().mean() > 0.5
    assert chi2.sf(((state.bincount(minlength=81) - expected) ** 2 / expected).sum(), 80) > 1e-3

    tables = backend.table_counts(tokens, prior, row, 99).cpu()[0, used]
    customers = torch.nn.functional.one_hot(labels, 3).sum(1)
    mean = (alpha * ((alpha + customers).digamma() - alpha.digamma())).sum(0)
    assert ((tables - mean).abs() < 4 * mean.sqrt()).all()


def test_the_cpus_sweep_of_uneven_documents_is_the_same_for_any_threads(monkeypatch):
    monkeypatch.setattr(cpu, "_MIN_THREAD_WORK", 1)
    counts = documents(np.random.default_rng(0).integers(0, 300, 53)).to(ops.CPU)
    table, results = torch.eye(5).repeat(10, 1) + 1e-9, []  # each word has one topic
    for threads, noise in (1, 0), (1, 0.3), (3, 0.3):
        tokens, row = counts.tokens(), torch.zeros(53, dtype=torch.int32)
        by_word, workers = ops.word_counts(tokens, 50, 5), ops.Workers(threads)
        ops.sweep(tokens, table + noise, torch.ones(1, 5), row, 7, None, by_word, workers)
        assert by_word.equal(ops.word_counts(tokens, 50, 5))
        results.append(tokens.topic)
    assert results[0].equal((tokens.word % 5).short())
    assert results[1].equal(results[2]) and not results[1].equal(results[0])


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("cvb0", (5,)),
        ("hals", (5,)),
        ("sweep", (16, False, True, True)),
        ("sweep", (16, False, False, False)),
        ("count", (16, False, True)),
        ("count", (16, False, False)),
    ],
)
def test_the_check_before_a_fit_passes_a_kernel_and_catches_a_wrong_one(name, form, monkeypatch):
    if not HAS_GPU:
        monkeypatch.setattr(kernels, "_launch", lambda *_: (2048, {}))
    check, kernel = getattr(checks, f"check_{name}").__wrapped__, getattr(kernels, name)
    check(DEVICE, *form)

    def wrong(*arguments):
        """It adds one to alpha or to the Gram matrix, or else counts a document's first topic."""
        arguments, place = list(arguments), {"cvb0": 4, "hals": 1, "sweep": 4, "count": 2}[name]
        arguments[place] = arguments[place] * 0 if name == "count" else arguments[place] + 1
        return kernel(*arguments)

    monkeypatch.setattr(kernels, name, wrong)
    with pytest.raises(RuntimeError, match=f"The {name} kernel gives a wrong result"):
        check(DEVICE, *form)


_COMPILE = """
import itertools
import triton
from triton.backends.compiler import GPUTarget
from pyrotopics.ops.cuda import kernels

cases = [
    (kernels._cvb0, "*i64 *i32 *fp32 *fp32 *fp32 *i32 *fp32 *fp32 *fp32 i32 fp32 i32", (16, 32)),
    (kernels._hals, "*fp32 *fp32 *fp32 i32 i32 i32 fp32", (32, 32)),
    (kernels._sweep, "*i32 *i64 *i32 *i16 *fp32 *i32 *fp32 *fp32 *i32 i32 i64", (8, 32)),
    (kernels._sweep, "*i32 *i64 *i32 *i16 *fp32 *i32 None *fp32 None i32 i64", (1, 64)),
    (kernels._count, "*i32 *i64 *i16 *fp32 *i32 None *i32 i32 i64", (8, 32)),
    (kernels._count, "*i32 *i64 *i16 *fp32 *i32 *fp32 None i32 i64", (1, 64)),
]
for (kernel, types, sizes), chip in itertools.product(cases, (75, 80, 90)):
    given = dict(zip(kernel.arg_names, [*types.split(), *sizes]))
    constants = {n: None if v == "None" else v for n, v in given.items() if v in ("None", *sizes)}
    signature = given | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(kernel, signature, constants)
    assert triton.compile(source, GPUTarget("cuda", chip, 32), {"num_warps": 1}).asm["cubin"]
"""


@pytest.mark.slow
def test_each_kernel_compiles_for_three_generations_of_chips(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", _COMPILE], env=environment, check=True)
