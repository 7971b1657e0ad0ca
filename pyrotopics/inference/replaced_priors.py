"""The Pyro handler behind `Program.set_prior`."""

from collections.abc import Callable, Collection
from typing import Any

from pyro.poutine.messenger import Messenger


class ReplacedPriors(Messenger):
    """Gives each of these `sites` the distribution `prior(site)`, broadcast to the site's shape."""

    def __init__(self, sites: Collection[str], prior: Callable[[str], Any]) -> None:
        super().__init__()
        self.sites, self.prior = sites, prior

    def _pyro_sample(self, msg: Any) -> None:
        if msg["name"] not in self.sites:
            return
        old, new = msg["fn"], self.prior(msg["name"])
        shape = old.shape()
        batch_shape, event_shape = (
            shape[: len(shape) - new.event_dim],
            shape[len(shape) - new.event_dim :],
        )
        if new.event_dim > old.event_dim or new.event_shape != event_shape:
            raise ValueError(
                f"The site {msg['name']!r} has the shape {tuple(shape)}, which a prior with events "
                f"of the shape {tuple(new.event_shape)} cannot fill."
            )
        msg["fn"] = new.expand(batch_shape).to_event(old.event_dim - new.event_dim)
