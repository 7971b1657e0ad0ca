"""A saved fit is only data. Each file here would at worst make a marker in a temporary folder."""

import io
import json
import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pyrotopics as pt
from pyrotopics import archive
from pyrotopics.storage.upgrades import FORMAT_VERSION
from tests.formats.write import FOLDER, INTERRUPTED, corpus, jobs

OLD_FIT = FOLDER / "v2" / "covariates.fit"
FORMULAS = [
    "I(open('MARKER', 'w'))",
    """I("`" + str(open('MARKER', 'w')) + "`")""",
    "Q(open('MARKER', 'w').name) ~ venue",
    "{np.save('MARKER', time)}",
    "time.to_csv('MARKER')",
    "C(venue, time.to_csv('MARKER'))",
    "I(time.apply('to_csv', by_row=False, path_or_buf='MARKER'))",
    "I(np.add.__call__.__globals__['open']('MARKER', 'w'))",
    "I([open('MARKER', 'w') for _ in [1]])",
]

pytestmark = pytest.mark.filterwarnings("ignore")


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    pt.load(OLD_FIT).save(path := tmp_path_factory.mktemp("saved") / "today.fit")
    return path


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, in which no marker may appear."""
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    assert not list(tmp_path.glob("MARKER*"))


def edited(source, change, kind="fit"):
    tree, version = archive.read(source, kind=kind, version=FORMAT_VERSION)
    change(tree)
    archive.write("edited", tree, kind=kind, version=version)
    return "edited"


def with_member(source, suffix, content):
    """A copy in which the first member with this suffix has other bytes."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile("edited", "w") as new:
        first = next(name for name in old.namelist() if name.endswith(suffix))
        for name in old.namelist():
            new.writestr(name, content if name == first else old.read(name))
    return "edited"


@pytest.mark.parametrize("is_old", [True, False])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_formula_that_is_code_is_refused_and_the_rest_opens(saved, folder, formula, is_old):
    def change(fit):
        fit["provenance"]["settings"]["covariates"] = formula
        if is_old:
            fit["posterior"]["estimates"]["covariates"]["values"] = np.array(formula)
        else:
            fit["posterior"]["features"]["covariates"]["design"]["formula"] = formula

    pt.load(edited(OLD_FIT if is_old else saved, change)).save("again")
    result = pt.load("again")
    assert result.doc_topics().equals(pt.load(saved).doc_topics())
    assert result.effects("venue")["effect"].notna().all()
    with pytest.raises(ValueError, match="cannot be applied") as error:
        result.transform(corpus())
    assert repr(formula) in str(error.value)
    for call in (result.effects, lambda text: pt.LDA(2, covariates=text)):
        with pytest.raises(ValueError, match="Cannot use the formula"):
            call(formula)


def test_no_part_of_a_formula_is_run_as_code(saved):
    def use():
        for path in (OLD_FIT, saved):
            pt.load(path).transform(corpus())
        pt.load(saved).effects("C(venue) * I(time - 2000)")

    def watch(event, arguments):
        if event == "exec" and is_watching:
            run.append(arguments[0])

    use()  # which runs the code of the modules that it imports
    run, is_watching = [], True
    sys.addaudithook(watch)
    try:
        use()
        eval("'on purpose'")
    finally:
        is_watching = False  # a hook cannot be removed
    assert [code.co_consts for code in run] == [("on purpose",)]


def test_a_pickle_in_an_array_is_not_loaded(saved, folder):
    np.save(content := io.BytesIO(), np.array([Marker(folder / "MARKER")]), allow_pickle=True)
    for bytes_ in (content.getvalue(), pickle.dumps(Marker(folder / "MARKER"))):
        with pytest.raises(ValueError, match="damaged"):
            pt.load(with_member(saved, ".npy", bytes_))


def test_a_table_s_metadata_is_not_executed(saved, folder):
    extension = {
        b"ARROW:extension:name": b"arrow.py_extension_type",
        b"ARROW:extension:metadata": pickle.dumps(Marker(folder / "MARKER")),
    }
    tables = [pa.table([[1]], pa.schema([pa.field("id", pa.int64(), metadata=extension)]))]
    plain = pa.Table.from_pandas(pd.DataFrame({"id": [1]}))
    layout, code = plain.schema.pandas_metadata, "open('MARKER', 'w')"
    layout["columns"][0] |= {"name": code, "numpy_type": code}
    layout["column_indexes"] *= 2
    tables.append(plain.replace_schema_metadata({"pandas": json.dumps(layout)}))
    for table in tables:
        pq.write_table(table, content := io.BytesIO())
        with pytest.raises(ValueError, match="damaged"):
            pt.load(with_member(saved, ".parquet", content.getvalue()))


@pytest.mark.parametrize("descr", ["<f8", "|V0"])
def test_an_array_cannot_declare_more_than_it_holds(saved, folder, descr):
    header = {"descr": descr, "fortran_order": False, "shape": (10**7, 10**7)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    with pytest.raises(ValueError, match="declares more values"):
        pt.load(with_member(saved, ".npy", content.getvalue()))


@pytest.mark.parametrize("values", [np.zeros(10**6), pd.DataFrame({"a": np.zeros(10**6)})])
def test_a_small_file_that_would_fill_the_memory_is_refused(folder, monkeypatch, values):
    archive.write("small", {"values": values}, kind="fit", version=1)
    memory = archive.psutil.virtual_memory()._replace(total=10**6)
    monkeypatch.setattr(archive.psutil, "virtual_memory", lambda: memory)
    assert Path("small").stat().st_size < 10**5
    with pytest.raises(ValueError, match="more than this machine's memory"):
        archive.read("small", kind="fit", version=1)


def test_a_user_s_key_is_not_taken_for_a_member(folder):
    archive.write("own", tree := {"keywords": {"$member": ["a"]}}, kind="fit", version=1)
    assert archive.read("own", kind="fit", version=1)[0] == tree


@pytest.mark.parametrize(
    "change",
    [
        lambda fit: fit["posterior"].update(topics=fit["posterior"]["topics"][..., :2]),
        lambda fit: fit["posterior"].update(shares=fit["posterior"]["shares"][:3]),
        lambda fit: fit["posterior"]["prior"].update(alpha=np.ones((4, 1), np.float32)),
        lambda fit: fit["posterior"]["topic_counts"]["indices"].fill(10**6),
        lambda fit: fit["posterior"].update(family="__class__"),
        lambda fit: fit.update(groups=np.array([0, 10**9])),
        lambda fit: fit.pop("provenance"),
    ],
)
def test_arrays_that_disagree_are_refused_before_any_loop_sees_them(saved, folder, change):
    with pytest.raises(ValueError, match="damaged"):
        pt.load(edited(saved, change))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("utm", lambda state: state["kernel"]["topic"].fill(99)),
        ("utm", lambda state: state["kernel"].update(topic=state["kernel"]["topic"][:5])),
        ("utm", lambda state: state["kernel"]["values"].update(alpha=np.ones((1, 1)))),
        ("cutm", lambda state: state["kernel"]["latent"]["source"].fill(99)),
        ("utm-svi", lambda state: state["moments"]["word_logits"].update(exp_avg=np.ones(1))),
    ],
)
def test_a_checkpoint_s_state_must_fit_its_job(folder, name, change):
    path = edited(FOLDER / "v2" / f"{name}.checkpoint", lambda c: change(c["state"]), "checkpoint")
    with pytest.raises(ValueError, match="damaged"):
        pt.fit(corpus=corpus(), **jobs(2, INTERRUPTED)[name], threads=1, checkpoint=path)
