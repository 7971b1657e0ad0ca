"""The library's messages in the words of the command line."""

import re

from pyrotopics.cli import reading
from pyrotopics.cli.reading import as_flag

_NAMES = (
    "warmup|draws|thin|epochs|batch_size|learning_rate|method|chains|device|reruns|"
    "cluster|by|covariates|new_topics|window"
)


def in_flags(message: str) -> str:
    """A message of the library, with the arguments of `pt.fit` spelled as options too."""
    if message.startswith("The formula uses"):  # there, `time` is a variable and not the option
        return message.replace("`", "'")
    message = re.sub(r"method=pt\.\w+\(([^)]*)\)", lambda call: call[1].replace(",", ""), message)
    message = re.sub(rf"`({_NAMES})`", lambda name: as_flag(name[1]), message)
    message = re.sub(
        r"\b(num|new)_topics\b(?!=)", lambda m: as_flag(m[0]).replace("num-", ""), message
    )
    keyword = rf"""(?<!\S)({_NAMES})=(?:'([\w:]+)'|(?=['"\w]))"""
    return reading.in_flags(re.sub(keyword, lambda m: f"{as_flag(m[1])} {m[2] or ''}", message))
