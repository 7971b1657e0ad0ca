"""A fit keeps its design, whatever happens to the metadata afterwards."""

from contextlib import suppress
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from pyrotopics import archive
from pyrotopics.analysis.new_documents.fold_in import FoldIn
from pyrotopics.formulas import Design, corpus_variables
from pyrotopics.runtime.run import Run
from pyrotopics.storage.upgrades import FORMAT_VERSION
from tests.analysis.panels import panel, planted
from tests.formats.write import stop_half_way

FORMULA = "group * age + bs(time, df=3) + C(district)"

pytestmark = pytest.mark.filterwarnings("ignore:A value of")


def speeches(seed, first_year=2000, **columns):
    rng = np.random.default_rng(seed)
    shares, frame = panel(rng, units=20, periods=4, each=1, effect=0.1)
    frame = frame.assign(
        year=frame["year"] - 2000 + first_year,
        age=rng.integers(20, 80, len(frame)),
        district=rng.integers(1, 4, len(frame)),
    ).assign(**columns)
    corpus = planted(shares, frame, 12, rng, ids=[f"{seed}-{row}" for row in frame.index])
    return corpus.take(rng.permutation(len(corpus)))


@pytest.fixture(scope="module")
def result():
    corpus = speeches(0, age=lambda frame: frame["age"].mask(frame.index % 9 == 0))
    model, method = pt.UTM(4, covariates=FORMULA), pt.Gibbs(warmup=20, draws=10)
    return pt.fit(model, corpus, method=method, reruns=0)


def fitted(result):
    return result._fitted.features.fitted_covariates()


def test_the_kept_values_are_those_of_the_documents_in_their_own_order(result):
    features, corpus = result._fitted.features, result.corpus
    np.testing.assert_array_equal(fitted(result), features.of(corpus.conform(corpus), corpus))
    assert (fitted(result) == 0).all(1).tolist() == corpus.metadata["age"].isna().tolist()


def test_filling_gaps_moves_nothing_even_after_saving(result, tmp_path):
    ages = result.corpus.metadata[["age"]].fillna(300)
    result.with_metadata(ages).save(tmp_path / "filled.fit")
    filled, new = pt.load(tmp_path / "filled.fit"), speeches(1)
    assert filled.corpus.metadata["age"].notna().all()
    np.testing.assert_array_equal(fitted(filled), fitted(result))
    pd.testing.assert_frame_equal(filled.transform(new), result.transform(new))


def test_later_documents_may_have_gaps_new_levels_and_later_times(result, tmp_path):
    later = speeches(
        2,
        2010,
        age=lambda frame: frame["age"].astype(object).mask(frame.index == 0, "n/a"),
        district=lambda frame: frame["district"].mask(frame.index == 1, 0),
        group=lambda frame: pd.Categorical(frame["group"], ["b", "a"]),
    )
    with pytest.warns(UserWarning, match="missing or new in 2 documents"):
        result.extend(later).save(tmp_path / "both.fit")
    both, size = pt.load(tmp_path / "both.fit"), len(result.corpus)
    np.testing.assert_array_equal(fitted(both)[:size], fitted(result))
    features, held = result._fitted.features, corpus_variables(both.corpus)[size:].assign(time=2003)
    np.testing.assert_array_equal(
        fitted(both)[size:], features.standardised(features.covariates.of(held))
    )
    posteriors = replace(both._fitted, calibration=None), result._fitted
    rows, counts = np.arange(size), result.corpus.counts
    after, before = (FoldIn.of_fitted(p, both.corpus, rows).shares(counts) for p in posteriors)
    np.testing.assert_allclose(after, before, atol=1e-6)
    errors = [(fit.transform(result.corpus) - result.doc_topics()).abs() for fit in (both, result)]
    assert errors[0].mean(axis=None) < errors[1].mean(axis=None)


OLD_MEANING = "I(age > 30 & age < 60) + I(age > 50) + s(age)"


def in_format_3(path, kind, change):
    tree, _ = archive.read(path, kind=kind, version=FORMAT_VERSION)
    change(tree)
    archive.write(path, tree, kind=kind, version=3)
    return path


def test_what_format_3_saved_keeps_what_its_formula_meant(tmp_path):
    corpus = speeches(0)
    job = {"method": pt.Gibbs(warmup=4, draws=10), "reruns": 0, "threads": 1}
    job |= {"model": pt.LDA(2, covariates=OLD_MEANING), "corpus": corpus}
    with patch.dict(Design.__init__.__kwdefaults__, rules=1):
        (old := pt.fit(**job)).save(tmp_path / "fit")
        with patch.object(Run, "checkpoint_and_report", stop_half_way), suppress(KeyboardInterrupt):
            pt.fit(**job, checkpoint=tmp_path / "run")
    expected = fitted(old)
    assert expected.shape[1] == 11  # Python reads age > (30 & age) < 60, which is always true

    def without_rules(fit):
        del fit["posterior"]["features"]["covariates"]["design"]["rules"]

    pt.load(in_format_3(tmp_path / "fit", "fit", without_rules)).save(tmp_path / "again")
    np.testing.assert_array_equal(fitted(pt.load(tmp_path / "again")), expected)
    resumed = pt.fit(**job, checkpoint=in_format_3(tmp_path / "run", "checkpoint", dict))
    np.testing.assert_array_equal(fitted(resumed), expected)
    assert fitted(pt.fit(**job)).shape[1] == 12
