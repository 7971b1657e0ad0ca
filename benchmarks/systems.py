"""Each library's fit, in a process of its own.

A system takes the task, K, the threads and an effort (None for its usual one). It puts the data
in its own format, and returns the function that is timed, which gives the topics.
"""

import multiprocessing
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil


def _in_our_order(topics, words, task):
    column = {word: number for number, word in enumerate(words)}
    return np.asarray(topics)[..., [column[word] for word in task.vocabulary]]


def _ours(name, reruns=None):
    def system(task, num_topics, threads, effort):
        import pyrotopics as pt

        model, corpus = getattr(pt, name)(num_topics), task.corpus()

        def method(amount):
            if model.methods[0] == "svi":
                return pt.SVI(epochs=amount)
            if amount is None:
                return pt.Gibbs()
            thin = 5 if amount >= 100 else 2
            draws = round(0.7 * amount / thin)
            return pt.Gibbs(warmup=amount - draws * thin, draws=draws, thin=thin)

        # A first, tiny fit loads the compiled code, as importing does for the peers.
        tiny = pt.datasets.simulate(2, 2, 5, 10, 5, citations=1)[0]
        pt.fit(getattr(pt, name)(2), tiny, method=method(6), device="cpu")
        options = {"method": method(effort), "threads": threads, "device": "cpu", "progress": False}
        return lambda: pt.fit(model, corpus, reruns=reruns, **options).topic_word().values

    return system


def _tomotopy(task, num_topics, threads, effort):
    import tomotopy

    model = tomotopy.LDAModel(k=num_topics, seed=1)  # it learns alpha, every ten sweeps
    for words in task.token_lists():
        model.add_doc(words)

    def fit():
        model.train(effort or 1000, workers=threads)
        topics = [model.get_topic_word_dist(topic) for topic in range(num_topics)]
        return _in_our_order(topics, model.used_vocabs, task)

    return fit


def _topica_lda(task, num_topics, threads, effort):
    import topica

    model, documents = topica.LDA(num_topics, num_threads=threads), task.token_lists()

    def fit():
        model.fit(documents, iters=effort or 1000, progress=False)
        return _in_our_order(model.topic_word, model.vocabulary, task)

    return fit


def _topica_dtm(task, num_topics, threads, effort):
    import topica

    model, documents = topica.DTM(num_topics), task.token_lists()

    def fit():
        model.fit(documents, task.period.tolist(), iters=effort or 20)
        topics = [model.topic_word(period) for period in range(model.num_times)]
        return _in_our_order(topics, model.vocabulary, task)

    return fit


def _gensim(task, num_topics, threads, effort):
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    documents = list(Sparse2Corpus(task.counts, documents_columns=False))
    options = {"id2word": dict(enumerate(task.vocabulary)), "alpha": "auto", "eta": "auto"}
    options |= {"passes": effort or 10, "eval_every": None, "random_state": 0}
    return lambda: LdaModel(documents, num_topics, **options).get_topics()


def _scikit_learn(task, num_topics, threads, effort):
    from sklearn.decomposition import LatentDirichletAllocation

    model = LatentDirichletAllocation(
        num_topics, learning_method="online", max_iter=effort or 10, n_jobs=threads, random_state=0
    )

    def fit():
        weights = model.fit(task.counts).components_
        return weights / weights.sum(1, keepdims=True)

    return fit


SYSTEMS = {
    **{name: _ours(name) for name in ("LDA", "UTM", "CUTM", "DETM", "DSNTM")},
    "LDA, sweeps alone": _ours("LDA", reruns=0),
    "tomotopy LDA": _tomotopy,
    "topica LDA": _topica_lda,
    "topica DTM": _topica_dtm,
    "gensim LDA": _gensim,
    "scikit-learn LDA": _scikit_learn,
}


def measured(function):
    """`function()`, its seconds, and the process's resident bytes before it and at their peak."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.05):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    start = time.perf_counter()
    value = function()
    seconds = time.perf_counter() - start
    done.set()
    watcher.join()
    return value, seconds, sizes[0], max(*sizes, process.memory_info().rss)


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run(name, task, num_topics, threads, efforts):
    """For each effort: the topics, the seconds and the peak bytes."""
    from threadpoolctl import threadpool_limits

    os.environ["RAYON_NUM_THREADS"] = str(threads)  # topica's pool
    results = []
    for effort in efforts:
        fit = SYSTEMS[name](task, num_topics, threads, effort)
        with threadpool_limits(threads):
            topics, seconds, _, peak = measured(fit)
        results.append((topics, seconds, peak))
    return results
