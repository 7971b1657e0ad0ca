"""Word vectors, from the corpus and from the user."""

import gzip

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import pyrotopics as pt
from pyrotopics.nn import corpus_vectors as module
from pyrotopics.nn.corpus_vectors import corpus_vectors
from pyrotopics.nn.embeddings import WordEmbeddings
from pyrotopics.nn.user_vectors import user_vectors

WORDS = ["paris", "café", "rome"]
COUNTS = sp.csr_matrix([[1, 2, 0], [0, 1, 1]])
VECTORS = np.array([[1, 2], [3, 4], [5, 6.5]], np.float32)
LINES = (
    "Paris 1 2\nrome\u00a01 8 8\nrome\u00a0 8 8\nrome 66 8 8\nRome 9 9\nother 0 0\n. . . 7 7\n"
    "cafe\u0301 3 4\n\nrome 5 6.5 \n"
)


@pytest.fixture(scope="module")
def corpus():
    return pt.datasets.simulate(3, 2, 200, 60, 12, concentration=0.3)[0]


def test_corpus_vectors_factorise_the_dense_positive_pmi(corpus):
    present = (corpus.counts.toarray() > 0).astype(float)
    together = present.T @ present * (1 - np.eye(60))
    context = together.sum(0) ** 0.75
    ratio = together / together.sum(1, keepdims=True) / (context / context.sum())
    left, values, _ = np.linalg.svd(np.log(ratio.clip(min=1)))
    dense = left[:, :3] * values[:3]
    dense *= 3 / np.linalg.norm(dense, axis=1, keepdims=True)
    vectors = corpus_vectors(corpus.counts, 4).numpy()
    np.testing.assert_allclose(vectors[:, :3] @ vectors[:, :3].T, dense @ dense.T, atol=0.02)
    frequency = np.log(corpus.counts.toarray().sum(0) + 0.5)
    np.testing.assert_allclose(vectors[:, 3], frequency - frequency.mean(), atol=1e-5)


def test_a_sample_of_documents_and_contexts_keeps_the_neighbours(corpus, monkeypatch):
    whole = corpus_vectors(corpus.counts, 4)
    monkeypatch.setattr(module, "_MAX_CELLS", corpus.counts.nnz // 2)
    monkeypatch.setattr(module, "MAX_CONTEXTS", 30)
    vectors = corpus_vectors(corpus.counts, 4)
    assert not torch.allclose(vectors, whole)
    nearest = (vectors[:, :3] @ vectors[:, :3].T).fill_diagonal_(-99).argmax(1)
    assert (nearest // 20 == torch.arange(60) // 20).float().mean() > 0.9


def test_an_unused_word_and_a_size_past_the_vocabulary_give_zeros():
    vectors = corpus_vectors(sp.csr_matrix([[1, 2, 0, 0], [0, 1, 0, 1]]), 300)
    assert vectors.shape == (4, 300)
    assert vectors.isfinite().all()
    assert not vectors[2, :-1].any()


@pytest.mark.parametrize("kind", ["array", "tensor", "mapping", "glove", "word2vec", "gzip"])
def test_every_form_gives_the_same_vectors(kind, tmp_path):
    (tmp_path / "glove").write_text(LINES, encoding="utf-8")
    (tmp_path / "word2vec").write_text("6 2\n" + LINES, encoding="utf-8")
    (tmp_path / "vectors.gz").write_bytes(gzip.compress(LINES.encode()))
    source = {
        "array": VECTORS,
        "tensor": torch.tensor(VECTORS, requires_grad=True),
        "mapping": dict(zip(WORDS[::-1], VECTORS[::-1].tolist(), strict=True)),
        "glove": tmp_path / "glove",
        "word2vec": str(tmp_path / "word2vec"),
        "gzip": tmp_path / "vectors.gz",
    }[kind]
    vectors, num_missing = user_vectors(source, WORDS, COUNTS)
    np.testing.assert_array_equal(vectors, VECTORS)
    assert num_missing == 0


def test_a_word_without_a_vector_is_counted_and_placed_among_its_neighbours(corpus):
    given = {f"w{word}": np.eye(3)[word // 20] for word in range(60) if word % 20 != 1}
    with pytest.warns(UserWarning, match="3 of 60 words have no vector.*'w1'"):
        vectors, num_missing = user_vectors(given, corpus.vocabulary, corpus.counts)
    assert num_missing == 3
    assert vectors.argmax(1).tolist() == [word // 20 for word in range(60)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (VECTORS[:2], "a row for each of the corpus's 3 words"),
        (VECTORS * [[1], [np.nan], [1]], "'café' holds NaN"),
        (VECTORS * 0, "is zero"),
        ({"london": [1, 2]}, "no vector for any word"),
        ({"paris": [1, 2], "rome": [1]}, "of one size"),
        ({"paris": ["a", "b"]}, "array of numbers"),
    ],
)
def test_bad_vectors_are_refused(source, message):
    with pytest.raises(ValueError, match=message):
        user_vectors(source, WORDS, COUNTS)


def test_a_binary_or_missing_file_is_refused(tmp_path):
    (tmp_path / "binary").write_bytes(b"1 2\nparis \xff\xfe\x80\x81")
    with pytest.raises(ValueError, match="binary"):
        user_vectors(tmp_path / "binary", WORDS, COUNTS)
    with pytest.raises(FileNotFoundError, match="no file of word vectors"):
        user_vectors(tmp_path / "absent", WORDS, COUNTS)


def test_topics_are_matched_to_counts(corpus):
    topics = (2 * torch.randn(3, 60)).softmax(-1)
    rho = WordEmbeddings(corpus_vectors(corpus.counts, 60), trained=True)
    found = (rho.fit_topics(10_000 * topics) @ rho.vectors.T).softmax(-1)
    assert (found - topics).abs().sum(-1).max() / 2 < 0.05
