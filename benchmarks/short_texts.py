"""Topics of short texts against the subject codes that people gave them, beside BERTopic's.

The table has the columns `text` and `code`. Both libraries get the same vectors, and neither the
codes. The score is the normalised mutual information of a text's main topic and its code.
"""

import argparse
import time

import numpy as np
import pandas as pd
import systems
from sklearn.metrics import normalized_mutual_info_score


def ours(texts, vectors, num_topics):
    import pyrotopics as pt

    corpus = pt.Corpus.from_texts(texts, document_vectors=vectors)
    return pt.fit(pt.LDA(num_topics), corpus, threads=1).doc_topics().idxmax(axis=1).to_numpy()


def bertopic(texts, vectors, num_topics):
    """Reduced to as many topics, with its outliers given to the nearest of them."""
    from bertopic import BERTopic
    from umap import UMAP

    reduction = UMAP(n_neighbors=15, n_components=5, min_dist=0, metric="cosine", random_state=0)
    model = BERTopic(umap_model=reduction, nr_topics=num_topics + 1)
    topics, _ = model.fit_transform(texts, vectors)
    if -1 not in topics:
        return topics
    return model.reduce_outliers(texts, topics, strategy="embeddings", embeddings=vectors)


def run(system, *task):
    """The second of two fits is timed, so that neither library pays for compiling."""
    from threadpoolctl import threadpool_limits

    system(*task)
    with threadpool_limits(1):
        start = time.perf_counter()
        return system(*task), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="a Parquet file")
    parser.add_argument("vectors", help="a .npy file with a row for each text")
    parser.add_argument("--topics", type=int, default=20)
    arguments = parser.parse_args()
    table, vectors = pd.read_parquet(arguments.table), np.load(arguments.vectors).astype(np.float32)
    task, times = (table["text"].tolist(), vectors, arguments.topics), []
    for name, system in (("pyrotopics", ours), ("BERTopic", bertopic)):
        topics, seconds = systems.in_new_process(run, system, *task)
        print(f"{name}: {normalized_mutual_info_score(table['code'], topics):.3f}, {seconds:.1f} s")
        times.append(seconds)
    print(f"{times[1] / times[0]:.2f} times as fast")


if __name__ == "__main__":
    main()
