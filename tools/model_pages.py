"""The source and the graph on each model's page.

MkDocs loads this file as a hook, which puts a model's `model` function in place of the comment
`<!-- source: lda -->`. `python tools/model_pages.py` draws the graphs anew, and needs Graphviz.
"""

import ast
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parent.parent
MODELS = ["LDA", "UTM", "CUTM", "ToT", "DTM", "ETM", "DETM", "DSNTM"]


def on_page_markdown(markdown, **_):
    return re.sub(r"<!-- source: (\w+) -->", lambda found: source(found[1]), markdown)


def source(name):
    text = (ROOT / "pyrotopics" / "models" / f"{name}.py").read_text("utf-8")
    functions = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    (model,) = (function for function in functions if function.name == "model")
    return f"```python\n{textwrap.dedent(ast.get_source_segment(text, model, padded=True))}\n```"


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
