"""The experiments of Haley, Hall and Rodgers, "Topic Correlations over Time", on dated papers."""

from argparse import Namespace

import numpy as np
import pandas as pd
from experiment import Experiment, parser
from matplotlib.dates import AutoDateLocator
from matplotlib.figure import Figure

import pyrotopics as pt

PARTS = ["topics", "revolution", "alpha", "confusability", "correlations", "proposal", "held_out"]
MODELS = {
    "LDA": (pt.LDA, {}),
    "ToT": (pt.ToT, {}),
    "UTM": (pt.UTM, {}),
    "CUTM": (pt.CUTM, {}),
    "Markov UTM": (pt.UTM, {"markov": True}),
    "Markov CUTM": (pt.CUTM, {"markov": True}),
    "DTM": (pt.DTM, {}),
}
MARKERS = ["probability", "evaluation", "performance"]  # the paper's signs of the revolution
OLD_TOPICS = 5
THIN = 100  # documents


class Paper(Experiment):
    def topics(self):
        """Figure 5: CUTM's three largest topics, and the others that fell and rose most."""
        result = self.fitted("CUTM")
        words = top_words(result).map(", ".join).rename("words")
        trends = result.trends().join(words, on="topic").set_index("topic")
        trends.to_csv(self.folder / "all_topics.csv")
        self.table("topics", trends.loc[shown_topics(result), ["change", "verdict", "words"]])

    def revolution(self):
        """The summed share of CUTM's topics that have a marker among their 20 top words."""
        result, markers = self.fitted("CUTM"), set(self.arguments.markers)
        marked = [topic for topic, words in top_words(result).items() if markers & set(words)]
        print("Topics:", "; ".join(result.labels[topic] for topic in marked))
        shares = result.prevalence().dropna(subset="share")
        sums = shares[shares["topic"].isin(marked)].groupby("period", sort=False)["share"].sum()
        self.table("revolution", sums.to_frame())
        self.figure("prevalence", pt.plot.prevalence(result))

    def alpha(self):
        """Figure 6, and how jagged the priors are with and without the Markov link."""
        plain, linked = self.fitted("CUTM"), self.fitted("Markov CUTM")
        self.figure("alpha", alpha_figure(plain, linked))
        names = [name for name in MODELS if "UTM" in name]
        rows = {name: jaggedness(self.fitted(name).topic_prior(), self.train) for name in names}
        self.table("jaggedness", pd.DataFrame(rows).T)

    def confusability(self):
        """Figure 7, and whether the topics that fell most grow more confusable with each other."""
        rows = {}
        for name in ("CUTM", "Markov CUTM"):
            result = self.fitted(name)
            mixing, changes = result.confusability(), result.confusability_changes()
            old = result.trends().nsmallest(OLD_TOPICS, "change")["topic"].to_numpy()
            among = mixing.values[:, old][:, :, old][:, ~np.eye(len(old), dtype=bool)]
            early, late = np.array_split(among[filled(self.train)], 2)
            rows[name] = {
                "entries that change": len(changes.groupby(["source_topic", "topic"])),
                "old topics, early": early.mean(),
                "old topics, late": late.mean(),
                **jaggedness(mixing, self.train),
            }
            self.figure(name.lower().replace(" ", "_"), pt.plot.confusability_over_time(result))
        self.table("confusability", pd.DataFrame(rows).T)

    def correlations(self):
        """The paper's question, asked of the shares: which topics go together, and when."""
        result = self.fitted("CUTM")
        names, pooled = (
            ["label", "other_label"],
            result.correlations().query("robust and excess > 0"),
        )
        self.table("pairs", pooled.sort_values("excess", ascending=False)[[*names, "excess"]])
        moved = result.correlations(of="trends").query("verdict != 'unclear'")
        self.table("pair_trends", moved[[*names, "change", "rerun_lower", "rerun_upper", "robust"]])
        print(f"{len(result.confusability_changes())} entries of B change clearly in some period.")
        self.figure("correlations", pt.plot.correlations(result))

    def proposal(self):
        """Appendix A: how often its proposals are accepted, on a fiftieth of the documents."""
        sample, rows = self.corpus.split(0.02)[1], {}
        method = pt.MetropolisHastings(warmup=100, draws=50, thin=1)
        for size in (5, 20, self.num_topics):
            history = pt.fit(pt.CUTM(size), sample, method=method).history
            rows[f"K={size}"] = history.tail(50).filter(like="acceptance").mean()
        self.table("acceptance", pd.DataFrame(rows).T)

    def held_out(self):
        """The comparison that the paper asks for, and each model's time."""
        longer = Namespace(**vars(self.arguments) | {"period": self.arguments.dtm_period})
        rows = {}
        for name, (kind, options) in MODELS.items():
            setting = Experiment(longer, "cutm") if kind.changing_words else self
            result, seconds = setting.fit(name, kind(self.num_topics, **options))
            rows[name] = result.evaluate(setting.test) | {"seconds": seconds}
            print(f"{name}: perplexity {rows[name]['perplexity']:.1f}, {seconds:.0f} s")
        table = pd.DataFrame(rows).T
        self.table("held_out", table[["perplexity", "perplexity_se", "npmi", "seconds"]])
        print(f"UTM takes {table['seconds']['UTM'] / table['seconds']['CUTM']:.2f} of CUTM's time")

    def fitted(self, name):
        kind, options = MODELS[name]
        return self.fit(name, kind(self.num_topics, **options))[0]


def top_words(result):
    return result.top_words(20, rank="mutual_information").groupby("topic")["word"].agg(list)


def shown_topics(result):
    others = result.trends().iloc[3:].sort_values("change")["topic"].tolist()
    return list(dict.fromkeys([0, 1, 2, *others[:2], *others[:-3:-1]]))


def filled(corpus):
    return np.flatnonzero(corpus.periods["num_documents"])


def jaggedness(distributions, corpus):
    """The mean total variation between a period's distribution and its two neighbours' average."""
    periods = filled(corpus)
    values = distributions.values[periods]
    gaps = np.abs(values[1:-1] - (values[:-2] + values[2:]) / 2).sum(-1) / 2
    gaps = pd.Series(gaps.reshape(len(gaps), -1).mean(1))
    is_thin = corpus.periods["num_documents"].to_numpy()[periods[1:-1]] < THIN
    return {"jaggedness, thin": gaps[is_thin].mean(), "jaggedness, other": gaps[~is_thin].mean()}


def alpha_figure(plain, linked):
    """A panel for each topic of `plain`, with the topic of `linked` that is most like it."""
    topics, periods = shown_topics(plain)[-6:], filled(plain.corpus)
    dates = plain.corpus.periods["start"].iloc[periods]
    words, other_words = (result.topic_word().values[0] for result in (plain, linked))
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    for ax, topic in zip(figure.subplots(2, 3, sharex=True).flat, topics, strict=False):
        match = np.minimum(words[topic], other_words).sum(1).argmax()
        ax.plot(dates, plain.topic_prior()[periods, topic], ".-", color="0.6", label="CUTM")
        color = pt.plot.topic_color(topic)
        ax.plot(dates, linked.topic_prior()[periods, match], color=color, label="Markov CUTM")
        ax.set_title(f"{topic} {plain.labels[topic]}", size="medium", parse_math=False)
        ax.set_ylim(0)
        ax.tick_params(labelsize="small")
        ax.xaxis.set_major_locator(AutoDateLocator(minticks=3, maxticks=6))
    figure.axes[0].legend(frameon=False)
    figure.supylabel("mean share under the prior", size="medium")
    return figure


def main():
    options = parser(__doc__, PARTS, period=1, topics=100)
    options.add_argument("--markers", nargs="+", default=MARKERS, help="(default: %(default)s)")
    options.add_argument(
        "--dtm-period", type=int, default=6, help="DTM's cost grows with its periods (default: 6)"
    )
    Paper(options.parse_args(), "cutm").run(PARTS)


if __name__ == "__main__":
    main()
