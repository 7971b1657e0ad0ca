"""Files that were saved in each format version still open, and give the same answers."""

import json
import shutil

import numpy as np
import pytest

import pyrotopics as pt
from pyrotopics.runtime.run import Run
from tests.formats.write import FOLDER, INTERRUPTED, answers, corpus, jobs

VERSIONS = sorted(int(folder.name[1:]) for folder in FOLDER.glob("v*"))
FITS = [*((v, name) for v in VERSIONS for name in jobs(v)), *((v, "edited") for v in VERSIONS[1:])]
CHECKPOINTS = [(version, name) for version in VERSIONS for name in jobs(version, INTERRUPTED)]

pytestmark = pytest.mark.filterwarnings("ignore:.*dropped", "ignore:.*texts are the same")


@pytest.mark.parametrize(("version", "name"), FITS)
def test_a_saved_fit_gives_the_answers_that_it_gave(version, name, tmp_path):
    path = FOLDER / f"v{version}" / f"{name}.fit"
    result = pt.load(path)
    found = answers(result)
    for key, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[key], expected, atol=1e-4, err_msg=key)
        else:
            assert found[key] == expected, key
    assert result.to_arviz().posterior["share"].sizes["period"] == 4
    assert "mine" in pt.report(result, tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(("version", "name"), CHECKPOINTS)
def test_a_saved_checkpoint_resumes_where_it_stopped(version, name, tmp_path, monkeypatch):
    folder = FOLDER / f"v{version}"
    path = shutil.copy(folder / f"{name}.checkpoint", tmp_path)
    reached = []
    monkeypatch.setattr(
        Run, "checkpoint_and_report", lambda run, fraction, state: reached.append(fraction)
    )
    job = jobs(version, INTERRUPTED)[name]
    result = pt.fit(corpus=corpus(), **job, threads=1, checkpoint=path)
    assert reached[0] > 0.5 and reached[-1] == 1
    unbroken = json.loads((folder / "resumed.json").read_text())[name]
    # Another CPU rounds otherwise, and may then take other draws. The topics themselves stay.
    found = result.topic_word().values[-1]
    assert (np.sqrt(unbroken) @ np.sqrt(found).T).max(1).min() > 0.99
