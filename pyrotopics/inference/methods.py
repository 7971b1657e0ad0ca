"""Settings for the ways to fit a model. Whatever is left as None is chosen from the corpus."""

from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

from pyrotopics.checks import check_choice, check_count, check_positive


@dataclass(frozen=True, kw_only=True)
class Method:
    """What `SVI`, `Gibbs` and `MetropolisHastings` have in common."""

    name: ClassVar[str]

    def completed_by(self, defaults: Self) -> Self:
        """These settings, with each None taken from `defaults`."""
        unset = [item.name for item in fields(self) if getattr(self, item.name) is None]
        return replace(self, **{name: getattr(defaults, name) for name in unset})


@dataclass(frozen=True, kw_only=True)
class SVI(Method):
    """Stochastic variational inference: Adam on the ELBO of the program's model and guide.

    Args:
        epochs: passes over the corpus. By default training stops when the loss levels off.
        batch_size: documents in a step.
        learning_rate: Adam's peak rate, which falls to zero at the end.
    """

    name: ClassVar[str] = "svi"
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None

    def __post_init__(self) -> None:
        if self.epochs is not None:
            check_count("epochs", self.epochs, least=0)
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size)
        if self.learning_rate is not None:
            check_positive("learning_rate", self.learning_rate)


@dataclass(frozen=True, kw_only=True)
class Sampling(Method):
    """The length of a Markov chain: `warmup + draws * thin` sweeps over the corpus.

    If none of the three is given, the length adapts. One chain goes on while its likelihood, alpha
    or B still clearly climbs, or while the Monte Carlo error of its trends is not small. Several go
    on until they meet a target for R-hat and the effective sample size.
    Both stop at a budget of sweeps: see docs/diagnostics.md.
    """

    warmup: int | None = None
    draws: int | None = None
    thin: int | None = None

    def __post_init__(self) -> None:
        for name, least in [("warmup", 0), ("draws", 1), ("thin", 1)]:
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)

    @property
    def is_adaptive(self) -> bool:
        return self.warmup is None and self.draws is None and self.thin is None


@dataclass(frozen=True, kw_only=True)
class Gibbs(Sampling):
    """Gibbs sampling, compiled. If no length is given, it adapts to how the chains behave.

    Args:
        warmup: sweeps before the first draw.
        draws: draws that are kept, in each chain.
        thin: sweeps for each kept draw.
        parallel: draw the topics instead of integrating them out, so that many documents are swept
            at once: by one core, by all threads or by a GPU. It has the same posterior. By
            default it is chosen on a GPU, and wherever the topics have enough tokens for each word.
    """

    name: ClassVar[str] = "gibbs"
    parallel: bool | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("parallel", self.parallel, (None, True, False))


@dataclass(frozen=True, kw_only=True)
class MetropolisHastings(Sampling):
    """CUTM's published sampler. It suits few topics and short documents; prefer `Gibbs`.

    Args:
        warmup: sweeps before the first draw, half of them by Gibbs, and half to tune the proposal.
        draws: draws that are kept, in each chain.
        thin: sweeps for each kept draw.
    """

    name: ClassVar[str] = "mh"


METHODS: dict[str, type[Method]] = {kind.name: kind for kind in (SVI, Gibbs, MetropolisHastings)}
