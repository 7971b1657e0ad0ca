"""Updates of the coefficients by which covariates enter the prior of a document's shares.

Given the auxiliary variables of `hyperparameters`, each topic's coefficients are those of a Poisson
regression of the table counts, with mean `exposure * exp(features @ coefficients)`.
"""

import numpy as np
import torch
from torch import Tensor

from pyrotopics import ops
from pyrotopics.inference.mcmc.hyperparameters import accept, random_walk
from pyrotopics.shares import hyperpriors
from pyrotopics.shares.dirichlet import MAX_LOG_RATIO

_STEPS = 2
_MIN_STEP_SIZE = 0.03
_MAX_CURVATURE_ROWS = 20_000


def log_ratios(features: Tensor, coefficients: Tensor) -> Tensor:
    """The log of the factor on each document's concentrations, (documents, K)."""
    return (features @ coefficients).clamp_(-MAX_LOG_RATIO, MAX_LOG_RATIO)


def draw_coefficients(
    coefficients: np.ndarray,
    scale: np.ndarray,
    features: Tensor,
    tables: Tensor,
    exposure: Tensor,
    rng: np.random.Generator,
) -> np.ndarray:
    """Metropolis-Hastings steps, for each topic by itself, that move part of a Newton step.

    The curvature is taken from the tables, and so does not depend on the coefficients.
    """
    precision = _curvature(features, tables) + np.diag(scale**-2.0)
    root = np.linalg.inv(np.linalg.cholesky(precision))  # root.T @ root is the covariance

    def evaluate(value: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each topic's log density (K,), and its gradient times `root`, (K, P)."""
        logs = log_ratios(features, ops.as_tensor(value.T, features.device))
        mean = exposure * logs.exp()
        likelihood = logs.mul_(tables).sub_(mean).sum(0, dtype=torch.float64)
        density = ops.to_numpy(likelihood) - ((value / scale) ** 2).sum(1) / 2
        gradient = ops.to_numpy((tables - mean).T @ features) - value / scale**2
        return density, np.einsum("kpq,kq->kp", root, gradient)

    current = coefficients.T.copy()
    density, gradient = evaluate(current)
    for _ in range(_STEPS):
        size = _MIN_STEP_SIZE ** rng.random((len(current), 1))
        spread, noise = np.sqrt(size * (2 - size)), rng.standard_normal(current.shape)
        move = size * gradient + spread * noise
        proposal = current + np.einsum("kpq,kp->kq", root, move)
        new_density, new_gradient = evaluate(proposal)
        back = (move + size * new_gradient) / spread
        accepted = accept(new_density - density + (noise**2 - back**2).sum(1) / 2, rng)
        current[accepted], gradient[accepted] = proposal[accepted], new_gradient[accepted]
        density[accepted] = new_density[accepted]
    return current.T


def draw_scale(scale: np.ndarray, coefficients: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How far each feature matters: the scale of its coefficients over the topics."""
    size, squares = coefficients.shape[1], np.square(coefficients).sum(1)

    def log_density(log_scale: np.ndarray) -> np.ndarray:
        prior = ((log_scale - hyperpriors.FEATURE_LOG_MEAN) / hyperpriors.FEATURE_LOG_SD) ** 2
        return -size * log_scale - (squares * np.exp(-2 * log_scale) + prior) / 2

    return np.exp(random_walk(log_density, np.log(scale), 1.7 / np.sqrt(size), 3, rng))


def _curvature(features: Tensor, tables: Tensor) -> np.ndarray:
    """`features.T @ diag(tables[:, k]) @ features` for each topic, from a sample of many rows."""
    step = 1 + len(features) // _MAX_CURVATURE_ROWS
    return step * ops.to_numpy(ops.weighted_grams(features[::step], tables[::step]))
