"""Checkpoints of SVI in format 1, whose parameters had other names and whose guides were others."""

import re
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from pyrotopics.archive import Tree
from pyrotopics.corpus import Corpus
from pyrotopics.inference.protocol import Program, TopicModel
from pyrotopics.models.dsntm import DSNTM
from pyrotopics.models.logistic_normal import (
    DynamicProgram,
    LogisticNormalProgram,
    period_frequencies,
)
from pyrotopics.nn.attention import SelfAttention
from pyrotopics.nn.encoders import PeriodEncoder
from pyrotopics.runtime.checkpoint import VERSION, Checkpoint

# The first pattern that fits holds, and None drops the entry.
_NAMES = {
    r"decoder\.start": None,
    r"decoder\.(.*)": r"rho.\1",
    r"topic_walk\.(origin\.)?loc": "origin",
    r"topic_walk\.network\.(.*)": r"alpha_guide.\1",
    r"topic_walk\.step_scale\.(.*)": r"topic_scale.\1",
    r"trend\.step_scale\.(.*)": r"trend_scale.\1",
    r"trend\.(.*)": r"eta_guide.\1",
    r"cache\.(.*)": r"links.cache.\1",
}


def resumable(model: TopicModel, corpus: Corpus, checkpoints: list[Checkpoint]) -> TopicModel:
    """What to train in place of `model`. The checkpoints' states are brought into today's form."""
    first = _WithFirstGuides(model.num_topics, model)
    for parts in (checkpoint.parts for checkpoint in checkpoints):
        if "state" in parts and "version" not in parts["state"]:
            with torch.random.fork_rng([]):
                parts["state"] = _upgraded(first.build(corpus), parts["state"])
    return first


@dataclass(frozen=True)
class _WithFirstGuides(TopicModel):
    """Builds `model` with the guides and penalties of format 1, so that training can go on."""

    model: Any = None

    def build(self, corpus: Corpus) -> Program:
        model = self.model
        if isinstance(model, DSNTM) and model.attention:
            model = replace(model, window=len(corpus.timeline))
        program: Any = model.build(corpus)
        if isinstance(program, DynamicProgram) and not model.published:
            program.anchoring_weight = 0
            program.eta_guide = _PeriodEncoderWithOffsets(corpus, program)
            if isinstance(model, DSNTM) and model.attention:
                program.alpha_guide.__class__ = SelfAttention  # it has the same parameters
        return program


def _upgraded(program: Program, state: Tree) -> Tree:
    """A trainer's state in today's form, where Adam's moments go by name and not by number."""
    values = state["program"]
    if isinstance(program, LogisticNormalProgram):
        values = {_renamed(name, program): value for name, value in values.items()}
        values = {name: value for name, value in values.items() if name in program.state_dict()}
    names = {id(parameter): name for name, parameter in program.named_parameters()}
    groups = [[names[id(p)] for p in group] for group, _ in program.parameter_groups()]
    if isinstance(program, LogisticNormalProgram):  # the same groups, in another order
        place = list(values).index
        groups = sorted((sorted(g, key=place) for g in groups), key=lambda g: place(g[0]))
    order = [name for group in groups for name in group]
    moments = {order[int(number)]: value for number, value in state["moments"].items()}
    return state | {"version": VERSION, "program": values, "moments": moments}


def _renamed(name: str, program: Program) -> str | None:
    if name == "trend.level" and not isinstance(program, DynamicProgram):
        return "eta"
    for pattern, new in _NAMES.items():
        if found := re.fullmatch(pattern, name):
            return new and found.expand(new)
    return name


class _PeriodEncoderWithOffsets(PeriodEncoder):
    def __init__(self, corpus: Corpus, program: DynamicProgram) -> None:
        super().__init__(period_frequencies(corpus), program.num_topics, units=32, layers=1)
        self.level: nn.Parameter = program.eta_guide.level
        self.offsets: nn.Parameter = program.eta_guide.offsets

    def forward(self) -> tuple[Tensor, Tensor]:
        drive, feedback = super().forward()
        return drive + self.level + self.offsets, feedback
