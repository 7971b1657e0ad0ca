"""The steps that carry the state of SVI in format 1 over to today's guides."""

import re
from collections import defaultdict
from typing import Any

import torch

from pyrotopics.archive import Tree
from pyrotopics.distributions.random_walk import AutoregressiveNormal
from pyrotopics.inference.job import Job
from pyrotopics.models.dsntm import DSNTM
from pyrotopics.models.logistic_normal import period_frequencies
from pyrotopics.models.options import DynamicModel, LogisticNormalModel
from pyrotopics.nn.attention import SelfAttention
from pyrotopics.nn.encoders import PeriodEncoder
from pyrotopics.runtime.isolation import own_random_state
from pyrotopics.storage.upgrades.checkpoints import built

# In both tables the first pattern that fits holds. The optimiser numbered the parameters group by
# group, where a group had one multiple of the learning rate.
_GROUPS = {
    r"decoder\.vectors": "vectors",
    r"topic_walk\.(origin\.)?loc": "origin",
    r".*\.network\.(locs|log_scales|lag_bias)": 6,
    r".*\.network\.(first|innovations)": 3,
    r".*\.network\.loc\..*|trend\.offsets|share_precision\.dependence": 0.5,
    r".*\.network\..*": 0.15,
    r".*\.step_scale\..*": 2,
    r"trend\.(reader|head).*": 0.05,
    r".*": 1,
}
_NAMES = {
    r"decoder\.(.*)": r"rho.\1",
    r"topic_walk\.(origin\.)?loc": "origin",
    r"topic_walk\.network\.(.*)": r"alpha_guide.\1",
    r"topic_walk\.step_scale\.(.*)": r"topic_scale.\1",
    r"trend\.step_scale\.(.*)": r"trend_scale.\1",
    r"trend\.(.*)": r"eta_guide.\1",
    r"cache\.(.*)": r"links.cache.\1",
    r"(.*)": r"\1",
}


def name_the_moments(state: Tree, job: Job) -> None:
    """Adam's moments went by the numbers of their parameters."""
    if isinstance(job.model, LogisticNormalModel):
        order = _numbered(list(state["program"]), job.model)
    else:
        program = built(job)
        names = {id(parameter): name for name, parameter in program.named_parameters()}
        order = [names[id(p)] for group, _ in program.parameter_groups() for p in group]
    state["moments"] = {order[int(number)]: value for number, value in state["moments"].items()}


def _numbered(names: list[str], model: Any) -> list[str]:
    is_fixed = {
        r"decoder\.(start|given)|cache\..*": True,
        r"decoder\.vectors": not getattr(model, "train_embeddings", False),
        r"topic_walk\.step_scale.*": getattr(model, "topic_variance", None) is not None,
        r"trend\.step_scale.*": getattr(model, "trend_variance", None) is not None,
        r"share_precision.*": model.share_variance is not None,
        r"trend\.(level|offsets)|.*\.(lag_bias|innovations)": model.published,
        r".*": False,
    }
    groups = defaultdict(list)
    for name in names:
        if not _look_up(is_fixed, name)[1]:
            group = 1 if model.published else _look_up(_GROUPS, name)[1]
            groups[6 if group == "origin" and "decoder.vectors" not in names else group].append(
                name
            )
    return [name for group in groups.values() for name in group]


def rename(state: Tree, job: Job) -> None:
    def renamed(name: str) -> str:
        if name == "trend.level" and not isinstance(job.model, DynamicModel):
            return "eta"
        found, template = _look_up(_NAMES, name)
        return found.expand(template)

    if isinstance(job.model, LogisticNormalModel):
        del state["program"]["decoder.start"]
        for part in ("program", "moments"):
            state[part] = {renamed(name): value for name, value in state[part].items()}


def fold_in_trend_network(state: Tree, job: Job) -> None:
    """A small LSTM added to eta's offsets. They take over its part, so that eta stays as it was."""
    if not isinstance(job.model, DynamicModel):
        return
    if job.model.published:  # its LSTM stays, and its level and offsets were zero
        del state["program"]["eta_guide.level"], state["program"]["eta_guide.offsets"]
        return
    values, frequencies = state["program"], period_frequencies(job.corpus)
    with own_random_state():
        network = PeriodEncoder(frequencies, job.model.num_topics, units=32, layers=1)
    for name, parameter in network.state_dict().items():
        parameter.copy_(torch.from_numpy(values.pop(f"eta_guide.{name}")))
        del state["moments"][f"eta_guide.{name}"]
    drive, feedback = network.requires_grad_(False)()
    free = torch.from_numpy(values["eta_guide.level"] + values["eta_guide.offsets"])
    previous = torch.nn.functional.pad(
        AutoregressiveNormal(drive + free, feedback).mean, (0, 0, 1, 0)
    )
    values["eta_guide.offsets"] += (drive + previous[:-1] @ feedback).numpy()


def follow_recurrent_attention(state: Tree, job: Job) -> None:
    """DSNTM's layer read its own output. Innovations are found that give the same topics."""
    model, values = job.model, state["program"]
    if not isinstance(model, DSNTM) or model.published or not model.attention:
        return
    guide: Any = built(job).alpha_guide
    guide.load_state_dict({n: torch.tensor(values[f"alpha_guide.{n}"]) for n in guide.state_dict()})
    target = SelfAttention.forward(guide)[0].detach()
    optimizer = torch.optim.LBFGS([guide.innovations], max_iter=100, line_search_fn="strong_wolfe")

    def error() -> torch.Tensor:
        optimizer.zero_grad()
        squares = (guide()[0] - target).square().sum()
        squares.backward()
        return squares.detach()

    optimizer.step(error)
    values["alpha_guide.innovations"] = guide.innovations.detach().numpy()


def _look_up(table: dict[str, Any], name: str) -> tuple[re.Match[str], Any]:
    matches = ((re.fullmatch(pattern, name), value) for pattern, value in table.items())
    return next((found, value) for found, value in matches if found)
