"""The correlations that the shares of independent topics have, since shares sum to one.

Let a document have an amount `x[k] ~ Gamma(shape a[k], scale s[k])` of each topic, and let its
shares be `x / sum(x)`. With equal scales they are Dirichlet, and all topics are equally bursty.
A topic that is in nearly every text has a large shape and a small scale. Two such topics are
correlated, as both give way wherever a bursty one is strong.

Since `1 / S` and `1 / S**2` are the integrals of `exp(-t S)` and of `t exp(-t S)` over t > 0,

    E[share[k]]            = integral of L(t) g[k](t)                over log t
    E[share[k] * share[l]] = integral of L(t) g[k](t) g[l](t)        times 1 + 1 / a[k] if k = l

with `L(t) = prod((1 + s t) ** -a)` and `g[k](t) = a[k] s[k] t / (1 + s[k] t)`.
"""

import numpy as np

# The integrands are smooth bumps in log t, for which equal steps converge exponentially.
_STEP = 0.75
_NODES = np.exp(np.arange(-14, 12, _STEP))
_MAX_SCALE = 100  # and its inverse, so that each bump lies among the nodes
_ITERATIONS = 20  # bring the correlations within 0.001 of their limit
_DAMPING = 0.7  # a full step oscillates, as each topic's amount moves all shares
_RIDGE = 1e-9  # for an unused topic, and for two topics, whose one covariance cannot give two sums


def equally_bursty(mean: np.ndarray) -> np.ndarray:
    """The covariance of Dirichlet shares with these means (..., K), up to a factor."""
    return mean[..., None] * (np.eye(mean.shape[-1]) - mean[..., None, :])


def with_margins(mean: np.ndarray, relative_variance: np.ndarray) -> np.ndarray:
    """The covariance (..., K, K) of independent topics whose shares have these margins.

    Args:
        mean: the mean shares m, (..., K).
        relative_variance: their variance as a part of `m (1 - m)`.
    """
    mean = mean.clip(1e-6, 1 - 1e-6)
    precision = _precision(relative_variance)
    shape = mean * precision
    scale = np.ones(mean.shape)
    for _ in range(_ITERATIONS):
        weights, factors = _integrand(shape, scale)
        fitted_mean = np.einsum("...n,...kn->...k", weights, factors).clip(1e-12, 1 - 1e-12)
        square = np.einsum("...n,...kn,...kn->...k", weights, factors, factors) * (1 + 1 / shape)
        fitted_variance = (square - fitted_mean**2) / (fitted_mean * (1 - fitted_mean))
        steadier = (precision / _precision(fitted_variance)) ** _DAMPING
        shape = (shape * steadier * (mean / fitted_mean) ** _DAMPING).clip(1e-9, 1e4)
        scale = scale / steadier
        scale /= np.exp((mean * np.log(scale)).sum(-1, keepdims=True))  # only their ratios matter
        scale = scale.clip(1 / _MAX_SCALE, _MAX_SCALE)
    weights, factors = _integrand(shape, scale)
    fitted_mean = factors @ weights[..., None]
    products = (factors * weights[..., None, :]) @ factors.mT
    return products * (1 + np.eye(mean.shape[-1]) / shape[..., None]) - fitted_mean * fitted_mean.mT


def with_row_sums(covariance: np.ndarray, mean: np.ndarray, row_sums: np.ndarray) -> np.ndarray:
    """The covariance with `m[k] m[l] (r[k] + r[l])` added off the diagonal, to get these row sums.

    To first order, that is how other variances of independent amounts move the covariances. It
    completes the match where no gamma distributions have the margins.
    """
    identity = np.eye(mean.shape[-1])
    weights = mean[..., None] * mean[..., None, :] * (1 - identity)
    system = weights + identity * (weights.sum(-1, keepdims=True) + _RIDGE)
    r = np.linalg.solve(system, (row_sums - covariance.sum(-1))[..., None])
    return covariance + weights * (r + r.mT)


def _precision(relative_variance: np.ndarray) -> np.ndarray:
    """The total concentration of the Dirichlet that has this."""
    return 1 / relative_variance.clip(1e-3, 0.99) - 1


def _integrand(shape: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """L times the nodes' weights (..., nodes), and g (..., K, nodes)."""
    scaled = scale[..., None] * _NODES
    weights = _STEP * np.exp(-np.einsum("...k,...kn->...n", shape, np.log1p(scaled)))
    weights[..., -1] /= -np.expm1(-_STEP * shape.sum(-1))  # beyond it, L falls geometrically
    return weights, shape[..., None] * scaled / (1 + scaled)
