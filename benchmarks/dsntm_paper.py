"""The experiments of Miyamoto et al. (2023), on a corpus of dated papers with references."""

import pandas as pd
from experiment import Experiment, half_width, parser

import pyrotopics as pt

USUAL_PARTS = ["tables", "figures", "words", "forecast"]
SCORES = ["perplexity", "elbo_perplexity", "same_words_perplexity", "npmi", "diversity"]
MODELS = {
    "ETM": (pt.ETM, {}),
    "D-ETM": (pt.DETM, {}),
    "DSNTM without attention": (pt.DSNTM, {"attention": False}),
    "DSNTM": (pt.DSNTM, {"citations": False}),
    "DSNTM with citations": (pt.DSNTM, {"citations": True}),
}


class Paper(Experiment):
    def tables(self):
        """Tables 2 to 4 with the default settings: means over seeds, and 95% half-widths."""
        size = self.num_topics
        jobs = [("LDA", pt.LDA(size), None), ("The start alone", pt.DETM(size), pt.SVI(epochs=0))]
        jobs += [(name, kind(size, **options), None) for name, (kind, options) in MODELS.items()]
        seeds = range(self.arguments.seeds)
        rows = pd.DataFrame([self.score(*job, seed) for job in jobs for seed in seeds])
        rows.to_csv(self.folder / "defaults_by_seed.csv", index=False)
        by_model = rows.drop(columns="seed").groupby("model", sort=False)
        self.table("defaults", by_model.agg(["mean", half_width]))

    def published(self):
        """Tables 2 to 4 with the published settings, once. This takes an hour or two on a CPU."""
        rows = [
            self.score(f"{name}, published", kind.paper(self.num_topics, **options), None, 0)
            for name, (kind, options) in MODELS.items()
        ]
        self.table("published", pd.DataFrame(rows).set_index("model"))

    def figures(self):
        """Figures 4 to 6: the merge and the branch with most citations, and the overview."""
        model = pt.DSNTM(self.num_topics, citations=True)
        result, _ = self.fit("DSNTM with citations", model)
        self.junction("merge", result, result.merges(), "topic")
        self.junction("branch", result, result.branches(), "source_topic")
        self.figure("overview", pt.plot.lineage(result))
        self.figure("attention", pt.plot.attention(result))
        flows = result.flows().query("is_edge and robust and topic != source_topic")
        columns = ["label", "source_label", "share", "chance", "num_citations", "attention"]
        self.table("flows", flows.sort_values("excess", ascending=False)[columns])

    def words(self):
        """The words that rose and fell within topics, the emerging ones, and the pioneers."""
        model = pt.DSNTM(self.num_topics, citations=True)
        result, _ = self.fit("DSNTM with citations", model)
        print(f"{result.word_changes(n=None)['robust'].sum()} words changed robustly.")
        changes = result.word_changes(n=4).query("robust")
        self.table("words", changes.groupby(["label", "verdict"])["word"].agg(", ".join).unstack())
        self.table("emerging", result.emerging()[["word", "before", "after", "robust"]])
        self.table("pioneers", result.pioneers(n=1)[["label", "period", "title", "num_citations"]])

    def forecast(self):
        """Section 7.2: the last period, forecast from a fit on those before it."""
        rows = pd.concat(
            pt.backtest(
                pt.DSNTM(self.num_topics), self.corpus, cutoffs=1, seed=seed, **self.options
            )
            for seed in range(self.arguments.seeds)
        )
        rows.to_csv(self.folder / "forecast_by_seed.csv", index=False)
        scores = rows.groupby("forecaster")[["perplexity", "divergence", "past_divergence"]]
        self.table("forecast", scores.agg(["mean", half_width]))

    def score(self, name, model, method, seed):
        result, seconds = self.fit(name, model, seed, method)
        scores = result.evaluate(self.test)
        trained = [p.numel() for p in model.build(self.train).parameters() if p.requires_grad]
        return {
            "model": name,
            "seed": seed,
            **{score: scores[score] for score in SCORES},
            "topics_under_1%": (result.doc_topics().mean() < 0.01).sum(),
            "citation_auc": scores.get("citation_auc"),
            "parameters": sum(trained) if result.settings["method"] == "svi" else None,
            "seconds": seconds,
        }

    def junction(self, name, result, edges, centre):
        """The junction with most citations behind a robust edge between two different topics."""
        crossing = edges.query("robust and topic != source_topic")
        if crossing.empty:
            print(f"This fit has no {name}.")
            return
        best = crossing.loc[crossing["num_citations"].idxmax()]
        edges = edges[(edges["period"] == best["period"]) & (edges[centre] == best[centre])]
        self.table(name, edges.reset_index(drop=True))
        links = result.edge_citations(None, best["source_topic"], best["period"], best["topic"])
        self.table(f"{name}_citations", links[["citing_title", "cited_title"]].head(5))
        self.figure(name, pt.plot.lineage(result, best[centre], best["period"]))


def main():
    options = parser(__doc__, [*USUAL_PARTS, "published"], period=2, topics=20)
    options.add_argument("--seeds", type=int, default=3, help="(default: %(default)s)")
    Paper(options.parse_args(), "dsntm").run(USUAL_PARTS)


if __name__ == "__main__":
    main()
