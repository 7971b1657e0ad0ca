"""Every estimate on every kind of fit, since most faults lie where two features meet."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import pyrotopics as pt
from tests.analysis.panels import panel

SAMPLE, TRAIN = pt.Gibbs(warmup=20, draws=20, thin=1), pt.SVI(epochs=2, batch_size=128)
ESTIMATES = {
    "prevalence": lambda fit: fit.prevalence(by="group", weight="tokens"),
    "group_shares": lambda fit: fit.group_shares("group"),
    "trends": lambda fit: fit.trends(),
    "trends by": lambda fit: fit.trends(by="group"),
    "difference": lambda fit: fit.difference("group", "a", "b"),
    "difference of trends": lambda fit: fit.difference("group", "a", "b", of="trends"),
    "shift": lambda fit: fit.shift(2002),
    "effects": lambda fit: fit.effects("group * time"),
    "predicted": lambda fit: fit.predicted("group * time", "time", by="group"),
    "lifespans": lambda fit: fit.lifespans(),
    "flows": lambda fit: fit.flows(),
    "flows by words": lambda fit: fit.flows(links="words", of="trends"),
    "merges": lambda fit: fit.merges(),
    "branches": lambda fit: fit.branches(),
    "correlations": lambda fit: fit.correlations(of="periods"),
    "correlations by": lambda fit: fit.correlations(by="group"),
    "correlation trends": lambda fit: fit.correlations(of="trends"),
    "word_changes": lambda fit: fit.word_changes(n=None),
    "word_differences": lambda fit: fit.word_differences("group", "a", "b", n=None),
    "emerging": lambda fit: fit.emerging(n=None),
    "pioneers": lambda fit: fit.pioneers(),
}
MAY_BE_EMPTY = ("merges", "branches")
KINDS = {
    "LDA": (pt.LDA(3), {}),
    "UTM": (pt.UTM(3), {}),
    "CUTM": (pt.CUTM(3), {}),
    "ToT": (pt.ToT(3), {}),
    "ETM": (pt.ETM(3), {}),
    "DTM": (pt.DTM(3), {}),
    "DETM": (pt.DETM(3), {}),
    "DSNTM": (pt.DSNTM(3), {}),
    "passages": (pt.UTM(3), {"passage_words": 15}),
    "covariates": (pt.LDA(3, covariates="group + time"), {}),
    "keywords": (pt.UTM(3, keywords={"first": ["aa", "ab"]}), {}),
    "vectors": (pt.UTM(3, covariates="group"), {"document_vectors": True}),
}
EDITS = ["fitted", "combined", "extended", "with metadata", "edited and loaded"]


@cache
def table():
    """Speeches of 30 units in five years, of which the last has a theme of its own."""
    rng = np.random.default_rng(0)
    shares, frame = panel(rng, units=30, periods=5, each=3, effect=0.1, concentration=3)
    shares[frame["year"] < 2004, 3] = 0
    shares /= shares.sum(1, keepdims=True)
    words = [first + second for first in "abcd" for second in "abcdefghijkl"]
    texts = [rng.choice(words, 45, p=own.repeat(12) / 12).tolist() for own in shares]
    earlier = [np.flatnonzero(frame["year"] <= year) for year in frame["year"]]
    references = [rng.choice(rows, 3).tolist() for rows in earlier]
    vectors = list(shares + 0.1 * rng.normal(size=shares.shape))
    return frame.assign(text=texts, references=references, vectors=vectors)


def corpus(frame, document_vectors=False, **options):
    return pt.Corpus.from_texts(
        frame["text"].tolist(),
        times=frame["year"].tolist(),
        ids=frame.index.tolist(),
        references=frame["references"].tolist(),
        metadata=frame[["unit", "group"]],
        document_vectors=np.stack(frame["vectors"]) if document_vectors else None,
        period=1,
        max_df=1.0,
        **options,
    )


@cache
def fitted(kind):
    model, options = KINDS[kind]
    method = SAMPLE if "gibbs" in model.methods else TRAIN
    old = corpus(table().query("year < 2004"), **options)
    return pt.fit(model, old, method=method, reruns=4, threads=1)


def edited(kind, edit, folder):
    result, is_all = fitted(kind), edit == "edited and loaded"
    if edit == "combined" or is_all:
        result = result.combine({"both": [1, 2]})
    if edit == "extended" or is_all:
        new = corpus(table().query("year == 2004"), **KINDS[kind][1])
        result = result.extend(new, new_topics=2)  # of which the second stays empty
    if edit == "with metadata" or is_all:
        result = result.with_metadata(
            pd.DataFrame({"unit": range(30), "region": [*"xyz"] * 10}), "unit"
        )
    if is_all:
        result.save(folder / "fit")
        return result, pt.load(folder / "fit")
    return result, None


def check(name, found, result):
    assert len(found) or name in MAY_BE_EMPTY
    assert not set(found) & set(dir(pd.DataFrame))
    assert found["label"].tolist() == [result.labels[topic] for topic in found["topic"]]
    if "lower" not in found:
        return
    used = result.doc_topics().columns[result.doc_topics().any()]
    topics = found.filter(items=["topic", "source_topic", "other_topic"])
    known = found[topics.isin(used).all(axis=1)].dropna(subset="lower")
    value = next(c for c in ("effect", "difference", "change", "excess", "share") if c in found)
    ordered = known[["rerun_lower", "lower", value, "upper", "rerun_upper"]].to_numpy()
    assert (np.diff(ordered) >= -1e-9).all()
    assert len(known) >= len(found) / 4
    if "verdict" in found:
        clear = found[found["verdict"] != "unclear"]
        assert (clear["lower"] * clear["upper"] > 0).all()
        assert set(found.index[found["robust"]]) <= set(clear.index)
        has_reason = found["why_not_robust"].notna()
        assert has_reason.equals((found["verdict"] != "unclear") & ~found["robust"])
        assert topics.loc[clear.index].isin(used).all(axis=None)


@pytest.mark.parametrize(
    ("kind", "edit"),
    [
        pytest.param(kind, edit, marks=() if edit == EDITS[-1] else pytest.mark.slow)
        for kind in KINDS
        for edit in EDITS
    ],
)
def test_every_estimate_is_a_sound_table(kind, edit, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        result, loaded = edited(kind, edit, tmp_path)
    for name, estimate in ESTIMATES.items():
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            found = estimate(result)
        check(name, found, result)
        if loaded is not None:
            pd.testing.assert_frame_equal(estimate(loaded), found, check_exact=True)
    assert set(result.difference("group", "a", "b")["cluster"]) == {"unit"}
