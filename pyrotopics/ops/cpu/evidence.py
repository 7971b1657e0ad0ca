"""The probability of a document's words with its Dirichlet shares integrated out."""

import numpy as np

from pyrotopics.ops.cpu.compiling import compiled, uniform

_PARTICLES = 64
_KEY = np.uint64(1)


@compiled
def log_evidence(
    document: np.ndarray,
    count: np.ndarray,
    likelihood: np.ndarray,
    alpha: np.ndarray,
    particles: int = _PARTICLES,
) -> np.ndarray:
    """An estimate of each document's log p(tokens), by a particle filter over the Polya urn.

    Cells come in order of `document`. `likelihood` is (cells, K) and `alpha` (documents, K).
    Every document uses the same random numbers, so its estimate does not depend on the others.
    """
    result = np.zeros(len(alpha))
    urns, spare = np.empty((particles, alpha.shape[1])), np.empty((particles, alpha.shape[1]))
    position, mass = 0, 0.0
    for cell in range(len(document)):
        if cell == 0 or document[cell] != document[cell - 1]:
            for particle in range(particles):
                for k in range(alpha.shape[1]):
                    urns[particle, k] = alpha[document[cell], k]
            position, mass = 0, alpha[document[cell]].sum()
        for _ in range(count[cell]):
            total = _extend(urns, spare, likelihood[cell], uniform(_KEY, position))
            result[document[cell]] += np.log(total / (particles * (mass + position)))
            urns, spare = spare, urns
            position += 1
    return result


@compiled
def _extend(urns: np.ndarray, extended: np.ndarray, likelihood: np.ndarray, u: float) -> float:
    """Resample (particle, topic) pairs systematically into `extended`. Returns their weight."""
    num_particles, num_topics = urns.shape
    total = 0.0
    for particle in range(num_particles):
        for k in range(num_topics):
            total += urns[particle, k] * likelihood[k]
    done, passed = 0, 0.0
    for k in range(num_topics):  # topic by topic, so that each gets its due number of particles
        for particle in range(num_particles):
            passed += urns[particle, k] * likelihood[k]
            while done < num_particles and (done + u) * total <= passed * num_particles:
                for j in range(num_topics):
                    extended[done, j] = urns[particle, j]
                extended[done, k] += 1
                done += 1
    return total
