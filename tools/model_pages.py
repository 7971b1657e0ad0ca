"""Draw the graph on each model's page anew: `python tools/model_pages.py`. It needs Graphviz."""

from pathlib import Path

ROOT = Path(__file__).parent.parent
MODELS = ["LDA", "UTM", "CUTM", "ToT", "DTM", "ETM", "DETM", "DSNTM"]


def graph(name):
    """Pyro's drawing of the model with its default settings, without factors and derived sites."""
    import pyro

    import pyrotopics as pt

    corpus, _ = pt.datasets.simulate(3, 3, 5, 12, 5, citations=2)
    program = getattr(pt, name)(3).build(corpus)
    program.uses_param_store = False
    hidden = ("_prior", "separation", "anchoring", *["theta"] * (name == "CUTM"))
    model = pyro.poutine.block(
        program.model, hide_fn=lambda site: str(site["name"]).endswith(hidden)
    )
    return pyro.render_model(model, (program.batch(),))


if __name__ == "__main__":
    for name in MODELS:
        (ROOT / "docs" / "models" / f"{name.lower()}.svg").write_bytes(graph(name).pipe("svg"))
