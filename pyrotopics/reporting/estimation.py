"""How a study's estimates were made, as sentences of the methods paragraph."""

from collections.abc import Iterator

from pyrotopics.reporting import sources
from pyrotopics.study import Study


def sentences(study: Study) -> Iterator[str]:
    if not (tables := study.estimates):
        return
    yield from _shares(study)
    yield from _relations(study)
    clusters = dict.fromkeys(
        name for table in tables for name in table["cluster"].dropna().unique()
    )
    level, rate = 100 * study.questions.prob, 100 * (1 - study.questions.prob)
    yield (
        f"The {level:g}% intervals join the posterior with the sampling of independent units, and "
        "do not cover the choice of model or of the number of topics."
    )
    yield _units(study, list(map(str, clusters)))
    yield f"Verdicts hold a false discovery rate of {rate:.3g}% (Benjamini-Hochberg)."
    if study.has_reruns:
        yield (
            "The intervals shown also hold the variance of the same estimate under the topics of "
            "the quick fits, and a finding is called robust if it stays clear with that variance, "
            f"at a false discovery rate of {rate / 2:.3g}%. It must also hold without any partial "
            "period and without any topic that is spread evenly over a period's texts, and a "
            "difference in shares must agree in sign with that in the topic's distinctive words."
        )


def _units(study: Study, clusters: list[str]) -> str:
    if not clusters:
        whole = ", each with all of its passages" if _unit(study) == "passage" else ""
        return f"The units were the texts{whole}, with no clustering."
    why = ", since documents resembled each other within its values"
    return (
        f"Variances were clustered by {' or by '.join(clusters)}"
        f"{why if study.questions.cluster is None else ''} (for shares and effects by CR2, with t "
        "quantiles)."
    )


def _unit(study: Study) -> str:
    return sources.unit(study.result.corpus)


def _shares(study: Study) -> Iterator[str]:
    asked = study.questions
    parts = ["period"] if study.is_over_time else []
    parts += [] if asked.by is None else [f"group by {asked.by}"]
    if parts:
        where = " or of a ".join(parts)
        yield f"A topic's share of a {where} is its mean share of the {_unit(study)}s in it."
    if asked.weight != "documents":
        weights = (
            "its tokens" if asked.weight == "tokens" else f"the sampling weight {asked.weight}"
        )
        yield f"In all estimates, each {_unit(study)} was weighted by {weights}."
    if study.trends is not None:
        yield (
            "A topic rose or fell if its share of the late periods clearly differs from that of "
            "the early ones. It turned if a window around its peak or trough lies clearly above or "
            "below both ends, allowing for the number of windows. We also give the rise of a "
            "weighted straight line through all periods."
        )
        if columns := list(map(str, study.trends["mix_column"].dropna().unique())):
            yield (
                f"Where the changing mix of {' or '.join(columns)} explained much of a trend, we "
                "estimated it again with a level for each value."
            )
    if asked.effects is not None:
        yield f"We regressed each topic's share on “{asked.effects}” by least squares."


def _relations(study: Study) -> Iterator[str]:
    if study.flows is not None:
        links = "citations" if study.is_cited else "links to the most alike earlier texts by tf-idf"
        yield (
            f"A flow is the part of one topic's {links} that goes to another, less what the shares "
            "of the linked periods would give by chance."
        )
    if study.correlations is not None:
        yield (
            "Topics' shares were correlated within periods, and compared with the correlation "
            "that independent topics have, whether they are equally bursty or have these margins."
        )
    if study.word_changes is not None or study.word_differences is not None:
        yield "To test words, we divided each token among the topics by its posterior probability."
