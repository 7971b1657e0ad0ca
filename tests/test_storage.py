import json
import os
import zipfile

import numpy as np
import pytest

import pyrotopics as pt


@pytest.fixture(scope="module")
def result():
    corpus, _ = pt.datasets.simulate(2, 2, 10, 20, 10)
    return pt.fit(pt.UTM(2), corpus, method=pt.Gibbs(warmup=3, draws=3))


@pytest.fixture
def path(result, tmp_path):
    result.save(tmp_path / "saved.fit")
    return tmp_path / "saved.fit"


def test_the_file_holds_no_pickle(path):
    with zipfile.ZipFile(path) as archive:
        assert {name.rsplit(".")[-1] for name in archive.namelist()} == {"json", "npy", "parquet"}
        for name in archive.namelist():
            if name.endswith(".npy"):
                assert np.load(archive.open(name), allow_pickle=False).dtype != object


def test_a_damaged_file_is_refused_or_still_right(path, result):
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="truncated or damaged"):
            pt.load(path)
    for position in rng.integers(len(whole), size=150):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 255]) + whole[position + 1 :])
        try:
            assert pt.load(path).doc_topics().equals(result.doc_topics())
        except ValueError as error:
            assert "truncated or damaged" in str(error)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.fit", "w") as archive:
        header = {"kind": "fit", "version": 99, "written_by": "9.0"}
        archive.writestr("manifest.json", json.dumps(header))
    with pytest.raises(ValueError, match=r"newer pyrotopics \(9.0"):
        pt.load(tmp_path / "new.fit")


def test_a_failed_save_leaves_the_good_file(path, result, monkeypatch):
    def fail(*_, **__):
        raise OSError("No space left on device")

    good = path.read_bytes()
    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(OSError, match=r"No space.*saved\.fit"):
        result.with_labels({0: "new"}).save(path)
    assert path.read_bytes() == good
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs the modes of POSIX")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_that_is_replaced_keeps_its_mode(path, result, mode):
    path.chmod(mode)
    result.save(path)
    assert path.stat().st_mode & 0o777 == mode
