"""Write the files of a new format version: `python -m tests.formats.write`."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import pyrotopics as pt
from pyrotopics.runtime.run import Run
from pyrotopics.storage.upgrades import FORMAT_VERSION

FOLDER = Path(__file__).parent
SAMPLE, TRAIN = pt.Gibbs(warmup=20, draws=20, thin=1), pt.SVI(epochs=4, batch_size=16)
JOBS = {
    "lda": {"model": pt.LDA(2), "method": TRAIN},
    "utm": {"model": pt.UTM(2), "method": SAMPLE, "chains": 2},
    "cutm": {"model": pt.CUTM(2, markov=True), "method": SAMPLE},
    "dtm": {"model": pt.DTM(2), "method": TRAIN},
    "etm": {"model": pt.ETM(2), "method": TRAIN},
    "detm": {"model": pt.DETM(2), "method": TRAIN},
    "dsntm": {"model": pt.DSNTM(2), "method": TRAIN},
}
# Each model has a checkpoint, and so has each further kind of training state.
INTERRUPTED = JOBS | {
    "utm-default": {"model": pt.UTM(2)},
    "utm-svi": {"model": pt.UTM(2, markov=True, alpha_scale=None), "method": TRAIN},
    "cutm-svi": {"model": pt.CUTM(2, markov=True), "method": TRAIN},
    "cutm-mh": {"model": pt.CUTM(2), "method": pt.MetropolisHastings(warmup=20, draws=20, thin=1)},
    "lda-gibbs": {"model": pt.LDA(2), "method": replace(SAMPLE, parallel=True)},
    "dsntm-linear": {"model": pt.DSNTM(2, attention=False, embedding_size=4), "method": TRAIN},
}

ADDED_IN_2 = {
    "tot": {"model": pt.ToT(2), "method": SAMPLE},
    "covariates": {
        "model": pt.UTM(2, covariates="venue", keywords={"a": ["rain"]}),
        "method": SAMPLE,
    },
}


def jobs(version, first=JOBS):
    return first | (ADDED_IN_2 if version >= 2 else {})


def edited():
    """A fit with document vectors that was extended and combined."""
    whole = corpus(
        document_vectors=np.random.default_rng(0).random((37, 2)) + np.resize(np.eye(2), (37, 2))
    )
    old, new = whole.split(after=2001)
    result = pt.fit(pt.UTM(3), old, method=SAMPLE, reruns=2).extend(new, new_topics=1)
    return result.combine({"both": [1, 2]})


def stemmed():
    """A fit with stems, passages and mentions, and a formula that the first rules misread."""
    frame = texts().assign(text=lambda frame: "@a_user floods " + frame["text"] + " rivers genes")
    frame["pages"] = frame.index % 7
    options = {"text": "text", "period": 1, "stem": "en", "passage_words": 9}
    model = pt.LDA(2, covariates="I(pages > 1 & pages < 4) + s(time, df=4)")
    return pt.fit(model, pt.Corpus.from_frame(frame, **options), method=SAMPLE, reruns=2)


def further_fits(version):
    """The fits that have no checkpoint, by name, each as the function that makes it."""
    return ({"edited": edited} if version >= 2 else {}) | (
        {"stemmed": stemmed} if version >= 4 else {}
    )


def corpus(**options):
    return pt.Corpus.from_frame(texts(), text="text", period=1, phrases=["river delta"], **options)


def texts():
    """Text with dates, phrases, references, metadata, an empty period and a dropped record."""
    rng = np.random.default_rng(0)
    themes = ["river delta", "rain", "flood", "café"], ["gene", "cell", "virus", "protein"]
    rows = [
        {
            "id": f"d{row}",
            "title": f"Note {row}",
            "text": " ".join(rng.choice(themes[row % 2], 12)) + " and the rest",
            "date": f"{[2000, 2001, 2003][row // 12]}-{row % 12 + 1:02}-15",
            "references": [f"d{row - 12}"] if row >= 12 else [],
            "venue": "AB"[row % 3 > 0],
        }
        for row in range(36)
    ]
    return pd.DataFrame([*rows, {"id": "undated", "text": "rain"}])


def answers(result):
    """What a user reads from a fit, as plain lists. A later release may give more."""
    known = {"metadata": {"venue": ["A"], "pages": [2]}, "document_vectors": [[1, 0]]}
    found = {
        "settings": result.settings,
        "labels": result.labels,
        "vocabulary": result.corpus.vocabulary,
        "periods": result.corpus.periods["label"],
        "times": result.corpus.times.astype(str),
        "venues": result.corpus.metadata["venue"],
        "citations": result.corpus.citations,
        "dropped": result.corpus.dropped,
        "documents": result.top_documents(0, n=2)[["id", "title", "excerpt"]],
        "topic_word": result.topic_word(),
        "doc_topics": result.doc_topics(),
        "topic_prior": result.topic_prior(),
        "prevalence": result.prevalence()[["share", "lower", "upper"]],
        "trends": result.trends()[["change", "lower", "upper"]],
        "transform": result.transform(["A river delta and a virus"], times=[2001], **known),
        "forecast": result.forecast().topic_word(),
        "seconds": result.history["seconds"],
    }
    if "digest" in result.corpus.source:
        found["digest"] = result.corpus.source["digest"]
    if result.corpus.passages is not None:
        found["passages"] = result.corpus.passages
        new = result.corpus.conform("@river flooding genes")
        found["stems"] = [result.corpus.vocabulary[word] for word in new.counts.indices]
    if result.settings.get("reruns"):
        found["reruns"] = result.trends()[["rerun_lower", "rerun_upper"]]
    further = {"UTM": "stability", "CUTM": "confusability", "DSNTM": "attention"}
    if name := further.get(result.settings["model"]):
        found[name] = getattr(result, name)()
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def stop_half_way(run, fraction, state):
    if run.checkpoint and fraction >= 0.5:
        run.checkpoint.save(state, force=True)
        raise KeyboardInterrupt


def main():
    folder = FOLDER / f"v{FORMAT_VERSION}"
    folder.mkdir()  # the files of a released version are never rewritten
    fits = {
        name: pt.fit(corpus=corpus(), **job, reruns=2) for name, job in jobs(FORMAT_VERSION).items()
    }
    fits |= {name: make() for name, make in further_fits(FORMAT_VERSION).items()}
    for name, result in fits.items():
        result = result.with_labels({1: "mine"})
        result.save(folder / f"{name}.fit")
        (folder / f"{name}.json").write_text(json.dumps(answers(result)) + "\n")
    unbroken = {}
    for name, job in jobs(FORMAT_VERSION, INTERRUPTED).items():
        with patch.object(Run, "checkpoint_and_report", stop_half_way), suppress(KeyboardInterrupt):
            pt.fit(corpus=corpus(), **job, threads=1, checkpoint=folder / f"{name}.checkpoint")
        topics = pt.fit(corpus=corpus(), **job).topic_word().values[-1]
        unbroken[name] = topics.astype(float).round(5).tolist()
    (folder / "resumed.json").write_text(json.dumps(unbroken) + "\n")


if __name__ == "__main__":
    main()
