"""Exact updates of alpha, eta and B, and of the strengths of their Markov links.

`values` holds the current value of every global variable, fixed or learned, under its site's name.
alpha always has a period axis there. The concentrations are made conjugate by drawing
`s ~ Beta(sum of concentrations, tokens)` and table counts from Chinese restaurants.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.special import gammaln
from torch import Tensor

from pyrotopics import ops
from pyrotopics.shares import hyperpriors
from pyrotopics.shares.hyperpriors import Priors

Values = dict[str, Any]
Generator = np.random.Generator

_START_ALPHA = 0.1
_START_ETA = 0.05


def initial_values(priors: Priors) -> Values:
    link = math.exp(hyperpriors.LINK_LOG_MEAN) if priors.markov else 0.0
    values = {
        "alpha": np.full(
            priors.alpha_shape, float(priors.alpha or _START_ALPHA + priors.min_alpha)
        ),
        "alpha_scale": priors.alpha_scale or hyperpriors.TYPICAL_ALPHA_SCALE,
        "alpha_link": link,
        "eta": priors.eta or max(_START_ETA, priors.min_eta),
    }
    if priors.mixing is not None:
        mean = priors.mixing / priors.mixing.sum(-1, keepdims=True)
        values["confusability"] = np.tile(mean, (priors.alpha_shape[0], 1, 1))
        values["confusability_link"] = link
    if priors.num_features:
        values["feature_scale"] = np.full(priors.num_features, hyperpriors.START_FEATURE_SCALE)
        values["coefficients"] = np.zeros((priors.num_features, priors.num_topics))
    if priors.vectors_lead:
        values["coefficients"] = np.eye(priors.num_topics)
    if priors.time_weight is not None:
        values["psi"] = np.ones((priors.num_topics, 2))
    return values


def accept(log_ratio: np.ndarray, rng: Generator) -> np.ndarray:
    """Which of these independent proposals are accepted."""
    return -rng.standard_exponential(log_ratio.shape) < log_ratio


def random_walk(
    log_density: Callable[[np.ndarray], np.ndarray],
    value: np.ndarray,
    direction: Any,
    steps: int,
    rng: Generator,
) -> np.ndarray:
    """Metropolis steps for independent rows, each a normal multiple of its `direction`."""
    value, density = value.copy(), log_density(value)
    for _ in range(steps):
        proposal = value + direction * rng.standard_normal((len(value), *[1] * (value.ndim - 1)))
        new_density = log_density(proposal)
        accepted = accept(new_density - density, rng)
        value[accepted], density[accepted] = proposal[accepted], new_density[accepted]
    return value


def log_gamma_draw(shape: Any, rng: Generator) -> np.ndarray:
    """The logs of Gamma(shape, 1) draws, exact also where the draws would underflow."""
    return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(np.shape(shape)) / shape


def dirichlet_draw(concentration: np.ndarray, rng: Generator) -> np.ndarray:
    """Dirichlet draws along the last axis, kept above zero so that their logs are finite."""
    logs = log_gamma_draw(concentration, rng)
    weights = np.exp((logs - logs.max(-1, keepdims=True)).clip(min=-690))
    return weights / weights.sum(-1, keepdims=True)


def beta_rates(concentration: Tensor, tokens: Tensor, rng: Generator) -> Tensor:
    """`-log s` for `s ~ Beta(concentration, tokens)`; zero where there are no tokens.

    The Gamma draw of the concentration is taken as in `log_gamma_draw`.
    """
    shapes = torch.stack([concentration + 1, torch.ones_like(concentration), tokens.clamp(min=1)])
    raised, exponential, second = ops.gamma(shapes, ops.new_key(rng))
    log_odds = (second / raised).log_() + exponential / concentration
    return torch.nn.functional.softplus(log_odds) * (tokens > 0)


def draw_eta(
    eta: float,
    tail_counts: np.ndarray,
    totals: np.ndarray,
    seeded: np.ndarray,
    num_words: int,
    least: float,
    rng: Generator,
) -> float:
    """`tail_counts[j]` counts the (word, topic) cells in which a token follows j others.

    Those may be a keyword's pseudo-counts, of which each topic has `seeded`. Where the draw falls
    below `least`, a Metropolis-Hastings step from an exponential tail takes its place.
    """
    tables = rng.binomial(tail_counts, eta / (eta + np.arange(len(tail_counts)))).sum()
    with np.errstate(divide="ignore"):  # `beta_rates` on the host; an empty topic adds nothing
        log_odds = np.log(rng.standard_gamma(totals)) - log_gamma_draw(
            seeded + num_words * eta, rng
        )
    rate = hyperpriors.ETA_RATE + num_words * np.logaddexp(0, log_odds).sum()
    if (drawn := rng.standard_gamma(1 + tables) / rate) >= least:
        return drawn
    slope = max(rate - tables / least, rate / math.sqrt(1 + tables))
    drawn = least + rng.standard_exponential() / slope
    log_ratio = tables * np.log(drawn / eta) - (rate - slope) * (drawn - eta)
    return drawn if accept(np.array(log_ratio), rng) else eta


def draw_alpha(values: Values, tables: np.ndarray, rates: np.ndarray, rng: Generator) -> np.ndarray:
    """Draw alpha, whose likelihood is `alpha ** tables * exp(-rates * alpha)`.

    In a Markov model each period first hands a part of its evidence to the one before.
    """
    alpha, base, link = values["alpha"], 1 / values["alpha_scale"], values["alpha_link"]
    if not link:
        return rng.standard_gamma(1 + tables) / (base + rates)
    tables, rates = tables.copy(), rates.copy()
    for t in range(len(alpha) - 1, 0, -1):
        tables[t - 1] += _hand_back(tables[t], 1.0, link * alpha[t - 1], rng)
        rates[t - 1] += link * np.log1p(rates[t] / (base + link))
    drawn = [rng.standard_gamma(1 + tables[0]) / (base + rates[0])]
    for t in range(1, len(alpha)):
        drawn.append(
            rng.standard_gamma(1 + link * drawn[-1] + tables[t]) / (base + link + rates[t])
        )
    return np.stack(drawn)


def draw_confusability(
    values: Values, prior: np.ndarray, transitions: np.ndarray, rng: Generator
) -> np.ndarray:
    """Draw B given the tokens that went from each source to each topic in each period."""
    mixing, link = values["confusability"], values["confusability_link"]
    if not link:
        return dirichlet_draw(prior + transitions, rng)
    counts = transitions.copy()
    for t in range(len(mixing) - 1, 0, -1):
        counts[t - 1] += _hand_back(counts[t], prior, link * mixing[t - 1], rng)
    drawn = [dirichlet_draw(prior + counts[0], rng)]
    for t in range(1, len(mixing)):
        drawn.append(dirichlet_draw(prior + link * drawn[-1] + counts[t], rng))
    return np.stack(drawn)


def _hand_back(counts: np.ndarray, base: Any, inherited: np.ndarray, rng: Generator) -> np.ndarray:
    """Of the tables that `counts` open, those owed to the inherited part of the concentration."""
    concentration = base + inherited
    tables = ops.restaurant_tables(counts, concentration, ops.new_key(rng))
    return rng.binomial(tables, inherited / concentration)


def alpha_log_prior(alpha: np.ndarray, scale: float, link: float) -> np.ndarray:
    """The log density of each entry of alpha, given the period before."""
    shape, rate = np.ones_like(alpha), np.full_like(alpha, 1 / scale)
    shape[1:] += link * alpha[:-1]
    rate[1:] += link
    return shape * np.log(rate) - gammaln(shape) + (shape - 1) * np.log(alpha) - rate * alpha


def confusability_log_prior(mixing: np.ndarray, prior: np.ndarray, link: float) -> np.ndarray:
    """The log density of each row of B, given the period before. Periods are the first axis."""
    concentration = np.broadcast_to(prior, mixing.shape).copy()
    concentration[1:] += link * mixing[:-1]
    return dirichlet_log_density(mixing, concentration)


def dirichlet_log_density(value: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    terms = (concentration - 1) * np.log(value) - gammaln(concentration)
    return terms.sum(-1) + gammaln(concentration.sum(-1))


def update_alpha_prior(values: Values, priors: Priors, rng: Generator) -> None:
    """Draw alpha's scale and link, where they are learned."""
    alpha = values["alpha"]
    if priors.alpha_scale is None:
        values["alpha_scale"] = _slice_log_normal(
            lambda scale: alpha_log_prior(alpha, scale, values["alpha_link"]).sum(),
            values["alpha_scale"],
            (math.log(hyperpriors.TYPICAL_ALPHA_SCALE), hyperpriors.SCALE_LOG_SD),
            rng,
        )
    if priors.markov:
        values["alpha_link"] = _slice_link(
            lambda link: alpha_log_prior(alpha, values["alpha_scale"], link).sum(),
            values["alpha_link"],
            rng,
        )


def update_confusability_prior(values: Values, priors: Priors, rng: Generator) -> None:
    """Draw the strength of B's link, in a Markov model."""
    mixing, prior = values["confusability"], priors.mixing
    if priors.markov and prior is not None:
        values["confusability_link"] = _slice_link(
            lambda link: confusability_log_prior(mixing, prior, link).sum(),
            values["confusability_link"],
            rng,
        )


def _slice_link(log_likelihood: Callable[[float], float], link: float, rng: Generator) -> float:
    moments = hyperpriors.LINK_LOG_MEAN, hyperpriors.LINK_LOG_SD
    return _slice_log_normal(log_likelihood, link, moments, rng)


def _slice_log_normal(
    log_likelihood: Callable[[float], float],
    value: float,
    log_moments: tuple[float, float],
    rng: Generator,
) -> float:
    """One slice step (Neal, 2003) on the log of a value that has a LogNormal prior."""
    mean, sd = log_moments

    def log_density(x: float) -> float:
        return log_likelihood(math.exp(x)) - ((x - mean) / sd) ** 2 / 2

    current = math.log(value)
    level = log_density(current) - rng.standard_exponential()
    low = current - 2 * sd * rng.random()
    high = low + 2 * sd
    while log_density(proposal := rng.uniform(low, high)) < level:
        low, high = (proposal, high) if proposal < current else (low, proposal)
    return math.exp(proposal)
