"""How far the inner loops are from the cost of only reading the memory that they need."""

import argparse
import time

import numba
import numpy as np
import task as tasks
import torch

import pyrotopics as pt
from pyrotopics.distributions import BagOfWords
from pyrotopics.distributions.bag_of_words import cell_likelihood
from pyrotopics.ops.cpu.lanes import WIDTH, lane, load, running_sum, splat


@numba.njit
def read_rows(table, word):
    """Read each token's row of counts, and do no more than add it up."""
    total = splat(0)
    for w in word:
        row = splat(0)
        for block in range(0, table.shape[1], WIDTH):
            row = row + load(table, w * table.shape[1] + block)
        total = total + row
    return lane(running_sum(total), WIDTH - 1)


def seconds(function, *arguments):
    times = []
    for _ in range(8):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return np.median(times)


def sweep(corpus, num_topics):
    kernel = pt.LDA(num_topics).build(corpus).kernel()
    kernel.start(corpus.counts, corpus.period_index, np.random.default_rng(0), warmup=90)
    table, word = kernel.word_counts.numpy(), kernel.tokens.word.numpy()
    whole, reading = seconds(kernel.sweep) / len(word), seconds(read_rows, table, word) / len(word)
    print(
        f"Sweep, K={num_topics}: {whole * 1e9:.0f} ns a token, {whole / reading:.1f} times that "
        f"of reading its row ({table[0].nbytes / reading / 1e9:.0f} GB/s)"
    )


def likelihood(corpus, num_topics):
    batch = pt.LDA(num_topics).build(corpus).batch(np.arange(min(512, len(corpus))))
    shares = torch.rand(len(batch), num_topics, requires_grad=True)
    topics = torch.rand(len(corpus.vocabulary), num_topics, requires_grad=True)
    words = BagOfWords(shares, topics.T, batch.lengths)
    whole = seconds(lambda: words.log_prob(batch.words).sum().backward())
    gathering = seconds(cell_likelihood, topics.detach().T, batch.words)
    print(f"Likelihood and gradient, K={num_topics}: {whole / gathering:.0f} times one gather")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    tasks.add_arguments(parser)
    corpus = tasks.load(parser.parse_args()).corpus()
    torch.set_num_threads(1)
    for loop in (sweep, likelihood):
        for num_topics in (20, 100, 500):
            loop(corpus, num_topics)


if __name__ == "__main__":
    main()
