"""`pyrotopics demo`: the subjects of the State of the Union addresses since 1790.

Over two centuries, one subject has a topic for each era's words: "revenue, receipts" gives way to
"budget, spending". Other topics are only a way of speaking, such as "tonight, know". Neither is a
finding, so the demo does what a user would: it fits many topics, and combines them by subject.
"""

import argparse
from typing import TYPE_CHECKING, Any

import pyrotopics as pt
from pyrotopics.cli import output
from pyrotopics.cli.commands import note_command
from pyrotopics.cli.folder import Folder

if TYPE_CHECKING:
    from pyrotopics.result import Fit

NUM_TOPICS = 40
SUBJECTS = {
    "public finance": "tax taxes revenue budget debt deficit expenditures spending receipts",
    "tariffs": "tariff duties imports manufactures",
    "money and banks": "bank banks gold silver currency",
    "Native Americans and public lands": "indian indians tribes lands",
    "war and defence": "army navy military naval defense forces troops war weapons terrorists",
    "foreign relations": "treaty minister negotiations relations nations peace",
    "law and the Constitution": "constitution court courts crime justice",
    "jobs": "jobs workers wages unemployment",
    "farming": "agriculture farmers farm agricultural",
    "health and welfare": "health medical insurance welfare",
    "education": "education schools school college",
    "energy and resources": "energy oil resources conservation",
    "mail and public works": "mail postal railroads roads canal",
}
NO_SUBJECT = "no single subject"

_MIN_PART = 0.025  # of a topic's tokens that a subject's words take. Ways of speaking have half.
_NUM_SHOWN = 9  # curves in the picture
_NOTE = (
    f"{NUM_TOPICS} topics, combined by subject, since each era has its own words for one. "
    "Texts from the American Presidency Project (Gerhard Peters and John T. Woolley)"
)


def add_parser(subparsers: Any) -> None:
    summary = "do the same for the State of the Union addresses since 1790"
    description = "Fit UTM to the State of the Union addresses, and write a report."
    parser = subparsers.add_parser("demo", help=summary, description=description)
    parser.add_argument("--out", default=".", metavar="DIR", help="the folder (default: this one)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    folder = Folder(arguments.out, overwrite=True, prefix="demo-")
    print("Reading the State of the Union addresses, paragraph by paragraph.", flush=True)
    from pyrotopics.reporting.used import device

    corpus = pt.datasets.state_of_the_union()
    print(corpus)
    print(f"Fitting UTM({NUM_TOPICS}). The first run also compiles the sampler.", flush=True)
    fitted = pt.fit(pt.UTM(NUM_TOPICS), corpus)
    subjects = topics_by_subject(fitted)
    print(f"Fitted on {device(fitted.settings)}.")
    print("Each era has its own words for a subject, so `combine` now adds up its topics:")
    for subject, topics in subjects.items():
        labels = [fitted.labels[topic] for topic in topics]
        more = f"; and {len(labels) - 3} more" if len(labels) > 3 else ""
        print(f"  {subject}: {'; '.join(labels[:3])}{more}")

    result = fitted.combine(subjects)
    note_command(result, arguments)
    shown = _most_changed(result)
    output.present(result, folder, None, "The State of the Union", _NOTE, shown)


def topics_by_subject(result: "Fit") -> dict[str, list[int]]:
    """Each topic goes to the subject whose words it has most of, unless it has hardly any."""
    topics = result.topic_word()[0].to_pandas()
    parts = {name: topics.filter(words.split()).sum(axis=1) for name, words in SUBJECTS.items()}
    found: dict[str, list[int]] = {name: [] for name in [*SUBJECTS, NO_SUBJECT]}
    for topic in range(result.num_topics):
        best = max(SUBJECTS, key=lambda name: parts[name][topic])
        found[best if parts[best][topic] >= _MIN_PART else NO_SUBJECT].append(topic)
    return {name: topics for name, topics in found.items() if topics}


def _most_changed(result: "Fit") -> list[int]:
    from pyrotopics.plot.shares import most_changed

    trends = result.trends()
    return most_changed(trends[trends["label"] != NO_SUBJECT], _NUM_SHOWN)[0]
