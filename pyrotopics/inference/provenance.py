"""How a fit was made."""

import hashlib
import pickle
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from typing import Any, Self

from pyrotopics import __version__
from pyrotopics.inference.methods import Method
from pyrotopics.inference.protocol import TopicModel

FIT_DEFAULTS = ("training", "reruns")  # fields of a model that are arguments of `fit`

_LIBRARIES = ("pyro-ppl", "torch", "numpy", "numba")


@dataclass(frozen=True)
class Provenance:
    """The model, method and software behind a fit, as plain values.

    Attributes:
        model: the model's class name.
        description: the model with the settings that differ from its defaults.
        settings: all of its settings.
        over_time: whether the model uses the documents' times.
        method: "gibbs", "mh" or "svi".
        method_settings: those that were used, with the defaults filled in.
        reruns: how many there were; None if the release that saved the fit made none.
        extensions: for each call of `extend`, how many "documents" and "topics" it added, the part
            of those documents that is "taken" by those topics, the part of their tokens that
            stayed "unexplained", and the commonest of those "words".
        call: the call of `fit` as it was given; None if the release that saved the fit kept none.
    """

    model: str
    description: str
    settings: dict[str, Any]
    over_time: bool
    method: str
    method_settings: dict[str, Any]
    seed: int
    chains: int
    device: str
    seconds: float
    versions: dict[str, str]
    reruns: int | None = None
    extensions: list[dict[str, Any]] | None = None
    call: str | None = None

    @classmethod
    def of(
        cls,
        model: TopicModel,
        method: Method,
        seed: int,
        chains: int,
        device: Any,
        seconds: float,
        reruns: int = 0,
    ) -> Self:
        names = [item.name for item in fields(model) if item.name not in FIT_DEFAULTS]
        return cls(
            model=type(model).__name__,
            description=describe(model),
            settings={name: _plain(getattr(model, name)) for name in names},
            over_time=model.over_time,
            method=method.name,
            method_settings={name: _plain(value) for name, value in asdict(method).items()},
            seed=int(seed),
            chains=int(chains),
            device=str(device),
            seconds=seconds,
            versions={"pyrotopics": __version__} | {name: version(name) for name in _LIBRARIES},
            reruns=int(reruns),
        )


def describe(model: TopicModel, *, fingerprint: bool = False) -> str:
    """Such as "UTM(20, markov=True)". With `fingerprint`, bulky settings appear as digests."""
    parts = [str(model.num_topics)]
    for item in fields(model):
        value = getattr(model, item.name)
        plain = _plain(value)
        if item.name in ("num_topics", *FIT_DEFAULTS) or plain == _plain(item.default):
            continue
        if fingerprint and plain is not value:
            plain = hashlib.sha256(pickle.dumps(value)).hexdigest()  # hashed, never loaded
        parts.append(f"{item.name}={plain!r}")
    return f"{type(model).__name__}({', '.join(parts)})"


def describe_call(
    model: TopicModel,
    method: str | Method | None,
    seed: int,
    chains: int,
    device: Any,
    reruns: int | None,
) -> str:
    """With the arguments as given: the settings that were used do not repeat an adaptive fit."""
    arguments = [f"pt.{describe(model)}", "corpus", f"seed={seed}"]
    if model.training is not None and method in (None, model.training.name):
        method = model.training
    if isinstance(method, Method):
        if type(model.training) is type(method):
            method = method.completed_by(model.training)  # type: ignore[arg-type]
        given = {name: _plain(value) for name, value in asdict(method).items() if value is not None}
        settings = ", ".join(f"{name}={value!r}" for name, value in given.items())
        arguments.append(f"method=pt.{type(method).__name__}({settings})")
    elif method is not None:
        arguments.append(f"method={method!r}")
    if chains != 1:
        arguments.append(f"chains={chains}")
    if device != "auto":
        arguments.append(f"device={str(device)!r}")
    reruns = model.reruns if reruns is None else reruns
    if reruns is not None:
        arguments.append(f"reruns={reruns}")
    return f"pt.fit({', '.join(arguments)})"


def _plain(value: Any) -> Any:
    """A JSON value: the value itself, or else what kind of thing it is."""
    if getattr(value, "shape", None) == ():
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, dict) and all(
        isinstance(words, list) and all(isinstance(w, str) for w in words)
        for words in value.values()
    ):
        return value  # keywords
    is_small = isinstance(value, tuple | list) and len(value) <= 10
    return repr(value) if is_small else f"<{type(value).__name__}>"
