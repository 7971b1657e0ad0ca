"""The cache of compiled code may cost time, and nothing else."""

import os

import numba
import numpy as np
import pytest

from pyrotopics.ops.cpu import cache
from pyrotopics.ops.cpu.compiling import compiled


def first(values):
    return values[0]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return lambda: sorted(path for path in tmp_path.rglob("*") if path.is_file())


def was_loaded(dtype=np.float32):
    """Whether a new process would find the code. It must give the right result either way."""
    function = compiled(first)
    assert function(np.array([3, 4], dtype)) == 3
    return bool(function.stats.cache_hits)


def test_one_signatures_code_is_never_taken_for_anothers(files):
    assert not was_loaded(np.float32) and not was_loaded(np.int64)
    assert was_loaded(np.float32) and was_loaded(np.int64)
    one, other = files()
    contents = one.read_bytes(), other.read_bytes()
    other.write_bytes(contents[0])
    one.write_bytes(contents[1])
    assert not was_loaded(np.float32) and not was_loaded(np.int64)


@pytest.mark.parametrize("kept", [0, 10, -10])
def test_an_empty_or_cut_file_is_written_again(files, kept):
    was_loaded()
    (path,) = files()
    path.write_bytes(path.read_bytes()[:kept])
    assert not was_loaded() and was_loaded()


def test_a_file_that_can_be_neither_read_nor_replaced_stops_nothing(files):
    was_loaded()
    (path,) = files()
    path.unlink()
    path.mkdir()
    assert not was_loaded() and not files()


def test_a_change_in_any_file_outdates_the_code_and_removes_it(
    files, tmp_path_factory, monkeypatch
):
    source = tmp_path_factory.mktemp("source")
    stamp = cache.source_stamp.__wrapped__
    monkeypatch.setattr(cache, "source_stamp", lambda: stamp(source))
    for constant in "12":  # of the same size and time, as an installer can leave them
        (source / "callee.py").write_text(f"LIMIT = {constant}")
        os.utime(source / "callee.py", (0, 0))
        assert not was_loaded() and was_loaded() and len(files()) == 1
