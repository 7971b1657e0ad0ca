"""The consensus of reruns, and the intervals that they widen."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from scipy import stats
from scipy.optimize import linear_sum_assignment

import pyrotopics as pt
from pyrotopics import ops
from pyrotopics.corpus.matrices import best_matching
from pyrotopics.posterior import deviations
from pyrotopics.posterior.reruns import Reruns
from pyrotopics.reruns import consensus, quick_fit
from pyrotopics.reruns.nmf import factorise
from pyrotopics.runtime import checkpoint
from pyrotopics.runtime.run import Run
from tests.analysis.handmade import dated, handmade
from tests.plot import own_model

SHORT = pt.Gibbs(warmup=20, draws=20, thin=1)


@pytest.fixture(scope="module")
def planted():
    return pt.datasets.simulate(4, 4, 100, 120, 50, trends={0: 0.3, 1: -0.3})


@pytest.fixture(scope="module")
def result(planted):
    return pt.fit(pt.UTM(4), planted[0], method=SHORT)


def test_nmf_finds_an_exact_factorisation():
    rng = np.random.default_rng(0)
    left, right = (rng.random((size, 3)) * (rng.random((size, 3)) < 0.5) for size in (40, 30))
    matrix = sp.csr_matrix(left @ right.T, dtype=np.float32)
    for rank in (3, 35):
        [weights], [parts] = factorise(ops.SparseCounts.of(matrix), rank, 300, [rng])
        assert min(weights.min(), parts.min()) >= 0
        np.testing.assert_allclose(weights @ parts.T, matrix.toarray(), atol=0.01)


def test_the_consensus_alone_holds_the_planted_topics_for_any_threads(planted):
    corpus, truth = planted
    one, three = (
        consensus.find_consensus(corpus, 4, 6, Run(np.random.SeedSequence(0), n)) for n in (1, 3)
    )
    np.testing.assert_array_equal(one.topics, three.topics)
    assert (np.sqrt(truth.topic_word.values[0]) @ np.sqrt(one.topics).T).max(1).min() > 0.98


def test_a_subsample_takes_whole_texts_and_is_capped(monkeypatch):
    texts = [[f"w{number}"] * 30 for number in range(40)]
    corpus, seen = pt.Corpus.from_texts(texts, passage_words=10), []

    def record(counts, samples, *_):
        seen.append(quick_fit._blocks(counts, samples, ops.CPU).to_scipy())
        return torch.ones((len(samples), 2, 40))

    monkeypatch.setattr(consensus, "quick_fits", record)
    consensus.find_consensus(corpus, 2, 4, Run(np.random.SeedSequence(0)))
    totals = np.array([counts.sum(0).A1 for counts in seen])
    assert set(totals.ravel()) == {0, 30} and (totals.sum(0) == 60).all()
    monkeypatch.setattr(consensus, "_MAX_TOKENS", 300)
    assert consensus.find_consensus(corpus, 2, 2, Run(np.random.SeedSequence(0))).fraction == 0.25
    assert seen[-1].sum() == 300


def test_well_separated_topics_add_little_and_keep_their_findings(planted, result):
    trends = result.trends().iloc[planted[1].match(result.topic_word())]
    assert trends["robust"].tolist() == [True, True, False, False]
    for table in (trends, result.prevalence()):
        ratio = table.eval("(rerun_upper - rerun_lower) / (upper - lower)")
        assert ratio.between(1, 1.3).all()
    assert (result.stability() > 0.95).all()


def test_a_finding_that_other_topics_undo_is_not_robust():
    years = np.repeat([2000, 2001], 400)
    first = np.where(years == 2001, 0.5, 0.4)
    sure = handmade(dated(years), np.c_[first, 1 - first])
    moves = np.outer(years == 2001, [25, -25] * 4)[..., None] * np.array([1, -1])
    other = Reruns(np.ones((8, 2, 1)), moves.astype(np.int8), np.zeros(800, np.uint8), 0.5)
    row = pt.Fit(sure.corpus, replace(sure._posterior, reruns=other), sure._provenance).trends()
    assert row["verdict"].tolist() == ["rising", "falling"] and not row["robust"].any()
    by_hand = stats.t.ppf(0.95, 7) * np.sqrt(0.5 * np.pi / 2) * 25 / 127
    assert row["rerun_upper"][0] - row["change"][0] == pytest.approx(by_hand, rel=0.01)


def test_a_large_corpus_keeps_one_deviation_a_document_for_the_same_interval(monkeypatch):
    corpus, _ = pt.datasets.simulate(4, 3, 1500, 120, 15, trends={0: 0.3, 1: -0.3})

    def widths(deviations_a_document):
        """With too few topics, so that the reruns differ."""
        fits = [pt.fit(pt.UTM(3), corpus, method=SHORT, reruns=8, seed=seed) for seed in range(4)]
        assert fits[0]._posterior.reruns.deviations.shape == (4500, deviations_a_document, 3)
        trends = pd.concat(fit.trends() for fit in fits)
        assert trends.eval("(rerun_upper - rerun_lower) / (upper - lower)").max() > 1.5
        return trends.eval("rerun_upper - rerun_lower").values

    whole = widths(8)
    monkeypatch.setattr(deviations, "_MAX_BYTES", 1)
    errors = np.log(widths(1) / whole)  # over many seeds, their sd is 0.12
    assert abs(errors.mean()) < 0.12 and errors.std() < 0.2


@pytest.mark.parametrize(
    ("model", "options"),
    [(pt.UTM(3), {"reruns": 0}), (pt.UTM.paper(3), {}), (pt.DTM(3, warm_start=False), {})],
)
def test_a_fit_without_reruns_says_so(planted, model, options):
    found = pt.fit(model, planted[0], method=pt.SVI(epochs=1), **options)
    assert found.settings["reruns"] == 0 and "no reruns" in [f.kind for f in found.diagnose()]
    assert found.trends()["rerun_lower"].isna().all() and not found.trends()["robust"].any()
    assert found.prevalence()["rerun_upper"].isna().all()


@pytest.mark.parametrize("number", [1, -1, 2.5, True, 1000])
def test_a_wrong_number_of_reruns_is_refused(planted, number):
    with pytest.raises(ValueError, match="reruns"):
        pt.fit(pt.UTM(3), planted[0], reruns=number)


def test_a_users_model_keeps_its_own_start_and_gets_the_intervals(planted, monkeypatch):
    started = []
    monkeypatch.setattr(pt.Program, "warm_start", lambda *_: started.append(1))
    found = pt.fit(own_model.LDA(3), planted[0], method=pt.SVI(epochs=1), reruns=2)
    assert started == [1] and found.trends()["rerun_lower"].notna().all()


def test_an_interrupted_consensus_resumes_without_repeating_a_rerun(
    planted, result, tmp_path, monkeypatch
):
    monkeypatch.setattr(checkpoint, "_MIN_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpoint, "_WORK_FOR_EACH_SAVE", 0)
    quick_fits, calls = consensus.quick_fits, []

    def failing_after(number):
        def fit(*arguments):
            if len(calls) == number:
                raise KeyboardInterrupt
            calls.append(1)
            return quick_fits(*arguments)

        monkeypatch.setattr(consensus, "quick_fits", fit)

    job = {"method": SHORT, "threads": 1, "checkpoint": tmp_path / "run"}
    failing_after(10)
    with pytest.raises(KeyboardInterrupt):
        pt.fit(pt.UTM(4), planted[0], **job)
    failing_after(consensus.default_reruns(planted[0], 4))
    pd.testing.assert_frame_equal(pt.fit(pt.UTM(4), planted[0], **job).trends(), result.trends())
    with pytest.raises(ValueError, match="another reruns"):
        pt.fit(pt.UTM(4), planted[0], **job, reruns=0)


@pytest.mark.parametrize("shape", [(1, 1), (12, 12), (5, 9), (9, 5)])
def test_the_best_matching_has_the_sum_of_the_optimal_assignment(shape):
    rng = np.random.default_rng(0)
    for likeness in rng.random(shape), rng.integers(2, size=shape), np.zeros(shape):
        rows, columns = best_matching(likeness)
        assert len(set(rows)) == len(set(columns)) == min(shape) and (np.diff(rows) > 0).all()
        best = likeness[linear_sum_assignment(likeness, maximize=True)].sum()
        assert likeness[rows, columns].sum() == pytest.approx(best, abs=1e-5)


def test_a_matching_of_broken_topics_is_refused():
    with pytest.raises(ValueError, match="NaN"):
        best_matching(np.array([[1, 0], [0, np.nan]]))
