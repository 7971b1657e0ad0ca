"""Files that were saved in each format version still open, and give the same answers."""

import errno
import json
import re
import shutil
from dataclasses import dataclass

import numpy as np
import pytest

import pyrotopics as pt
from pyrotopics import archive
from pyrotopics.inference.mcmc.chain import Chain
from pyrotopics.inference.svi.trainer import Trainer
from pyrotopics.storage.upgrades import FORMAT_VERSION
from tests.formats.write import FOLDER, INTERRUPTED, JOBS, answers, corpus, further_fits, jobs

VERSIONS = sorted(int(folder.name[1:]) for folder in FOLDER.glob("v*"))
FITS = [(version, name) for version in VERSIONS for name in jobs(version) | further_fits(version)]
CHECKPOINTS = [(version, name) for version in VERSIONS for name in jobs(version, INTERRUPTED)]
# These are computed anew from the saved arrays, by an estimator that a later release may mend.
ESTIMATES = ("prevalence", "trends", "reruns")

pytestmark = pytest.mark.filterwarnings("ignore:.*dropped", "ignore:.*texts are the same")


@pytest.mark.parametrize(("version", "name"), FITS)
def test_a_saved_fit_gives_the_answers_that_it_gave(version, name, tmp_path):
    path = FOLDER / f"v{version}" / f"{name}.fit"
    result = pt.load(path)
    found = answers(result)
    for key, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if key in ESTIMATES and version < FORMAT_VERSION:
            assert np.array_equal(np.isnan(found[key]), np.isnan(expected)), key
        elif np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[key], expected, atol=1e-4, err_msg=key)
        else:
            assert found[key] == expected, key
    assert result.to_arviz().posterior["share"].sizes["period"] == 4
    assert "mine" in pt.report(result, tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(("version", "name"), FITS)
def test_a_saved_fit_keeps_the_arrays_behind_its_estimates(version, name):
    path = FOLDER / f"v{version}" / f"{name}.fit"
    saved, posterior = read(path, "fit")["posterior"], pt.load(path)._fitted
    np.testing.assert_array_equal(posterior.uncertainty, saved["uncertainty"])
    assert posterior.draws.keys() == saved["draws"].keys()
    for site, array in saved["draws"].items():
        np.testing.assert_array_equal(posterior.draws[site], array["values"])
    for field, values in (saved.get("reruns") or {}).items():
        np.testing.assert_array_equal(getattr(posterior.reruns, field), values)


def read(path, kind):
    return archive.read(path, kind=kind, version=FORMAT_VERSION)[0]


def resume(version, name, folder, **changes):
    path = shutil.copy(FOLDER / f"v{version}" / f"{name}.checkpoint", folder)
    job = jobs(version, INTERRUPTED)[name] | changes
    return pt.fit(corpus=corpus(), **job, threads=1, checkpoint=path)


def check_trainer(trainer, saved, version, name):
    """Arrays are found by their values, since an upgrade may rename them."""

    def is_among(array, others):
        return any(np.array_equal(array, other) for other in others)

    state = trainer.state()
    assert state["schedule"]["step"] == saved["schedule"]["step"] > 0
    assert state["rows"] == saved["rows"]
    is_lost = {
        key: not is_among(v, state["program"].values()) for key, v in saved["program"].items()
    }
    lost = [key for key in is_lost if is_lost[key] and key != "decoder.start"]
    folded = [key for key in lost if re.match(r"trend\.(reader|head)", key)]
    for moment in ("exp_avg", "exp_avg_sq", "step"):
        restored = [moments[moment] for moments in state["moments"].values()]
        assert len(restored) == len(saved["moments"]) - len(folded)
        assert all(
            is_among(array, [m[moment] for m in saved["moments"].values()]) for array in restored
        )
    for key, moments in state["moments"].items():
        assert moments["exp_avg"].shape == state["program"][key].shape
        if key in saved["moments"]:
            np.testing.assert_array_equal(moments["exp_avg"], saved["moments"][key]["exp_avg"])
    if version == 1 and folded:
        # What the first release computed from these parameters, with guides that are gone.
        expected = json.loads((FOLDER / "first_guides.json").read_text())[name]
        program = trainer.program
        np.testing.assert_allclose(program.topics()[-1].detach(), expected["topics"], atol=1e-5)
        np.testing.assert_allclose(program.eta_mean().detach(), expected["eta"], atol=1e-5)
        folded += ["trend.offsets", "topic_walk.network.innovations"]
    assert set(lost) <= set(folded)


def check_chain(chain, saved):
    assert chain.sweeps == saved["sweeps"] and chain.rows == saved["rows"]
    np.testing.assert_array_equal(chain.kernel.tokens.topic, saved["kernel"]["topic"])
    np.testing.assert_equal(chain.kernel.values, saved["kernel"]["values"])
    np.testing.assert_equal(chain.record.state(), saved["record"])


@pytest.mark.parametrize(("version", "name"), CHECKPOINTS)
def test_a_saved_checkpoint_resumes_with_all_of_its_work(version, name, tmp_path, monkeypatch):
    saved = read(FOLDER / f"v{version}" / f"{name}.checkpoint", "checkpoint")["state"]
    train, run_through, checked = Trainer.train, Chain.run_through, []

    def checked_train(trainer):
        checked.append(check_trainer(trainer, saved, version, name))
        train(trainer)

    def checked_run(chain, stages):
        if chain.sweeps and not checked:  # the other chains start afresh
            checked.append(check_chain(chain, saved))
        run_through(chain, stages)

    monkeypatch.setattr(Trainer, "train", checked_train)
    monkeypatch.setattr(Chain, "run_through", checked_run)
    result = resume(version, name, tmp_path)
    assert checked
    unbroken = json.loads((FOLDER / f"v{version}" / "resumed.json").read_text())[name]
    # Another CPU rounds otherwise, and may then take other draws. The topics themselves stay.
    found = result.topic_word().values[-1]
    assert (np.sqrt(unbroken) @ np.sqrt(found).T).max(1).min() > 0.99


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_checkpoint_knows_its_call_after_a_default_has_changed(version, tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class DTM(pt.DTM):
        separation: float = 0.3
        a_new_option: int = 1

    for model in [DTM(2), DTM(2, separation=0.6)]:  # the call of then, and the value of then
        assert resume(version, "dtm", tmp_path, model=model).history["step"].iloc[-1] == 12
    for model in [DTM(2, separation=0.5), DTM(2, a_new_option=2), DTM(3)]:
        with pytest.raises(ValueError, match="another model"):
            resume(version, "dtm", tmp_path, model=model)


def test_a_checkpoint_that_cannot_be_written_stops_no_fit(tmp_path, monkeypatch):
    def write(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(archive, "write", write)
    job = JOBS["cutm"] | {"corpus": corpus(), "reruns": 2}
    with pytest.warns(UserWarning, match="could not be written.*No space left") as caught:
        result = pt.fit(**job, checkpoint=tmp_path / "run")
    assert sum("could not be written" in str(warning.message) for warning in caught) == 1
    np.testing.assert_array_equal(result.topic_word(), pt.fit(**job).topic_word())
