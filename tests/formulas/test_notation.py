"""The notation means what it does in formulaic, which is the oracle here."""

import json

import formulaic
import numpy as np
import pandas as pd
import pytest

from pyrotopics.formulas import Design


@pytest.fixture(scope="module")
def frame():
    rng, size = np.random.default_rng(0), 90
    return pd.DataFrame(
        {
            "a": rng.choice(["Red", "Blue", "Green"], size),
            "b": pd.Categorical(rng.choice(["low", "high"], size), ["low", "high"], ordered=True),
            "d": rng.integers(1, 4, size),
            "x": rng.uniform(20, 80, size),
            "n": rng.integers(20, 80, size),
            "flag": rng.random(size) < 0.5,
            "home state": rng.choice(["N", "S"], size),
            "home.size": rng.random(size),
            "joined": pd.to_datetime(rng.integers(0, 9000, size), unit="D"),
        }
    )


def oracle(formula, frame):
    """formulaic 1.2.0 does not take the strings of pandas 3 for categories."""
    return formulaic.model_matrix(
        formula, frame.astype({"a": object, "home state": object}), context={}
    )


FORMULAS = """
~ a + x
0 + a + b
a * b * x - a:b:x - 1
a:b
x:a + b:a:C(d)
a / x + b %in% C(d)
(a + b) / x
(a + b + x) ** 2
(a + b + x + n) ^ 3 - b
flag * a + C(flag):x
`home state` * home.size + C(Q("home state")):x + C(`home state`):n + I(`n` + 1)
C(a, Treatment("Red")) + C(d, contr.treatment(base=2)) + C(b, Treatment(reference='high'))
C(a, contr.sum) * C(d, Helmert) + C(b, contr.SAS)
C(a, contr.diff(backward=False)) + C(d, contr.poly) + C(b, Sum())
C(a, {"one": [1, 0, -1]}) + C(d, [[1, 0], [0, 1], [-1, -1]])
C(a, levels=["Red", "Green", "Blue"]) + C(n // 20) + C(np.floor(x / 20)) + C(x > 50)
bs(x, df=5) + bs(n, knots=[40, 60], degree=2):a
bs(x, 4, include_intercept=True) + bs(n, knots=np.quantile(n, [0.3, 0.6]))
cr(x, df=4) + cc(n, df=3) + cr(`home.size`, df=3, constraints="center")
poly(x, 3) + poly(n, degree=2, raw=True)
center(x) * scale(n) + standardize(x):a + scale(n, center=10, scale=2.5) + log(center(x) + 99)
I(x**2) + {n / 10} + I(-x ** -2 + 1e-3 * (n - 3) % 7) + np.log1p(x) + np.sqrt(n) + log10(x)
I((x > 30) & ~flag | (a == "Red")) + I(b > 'low') + np.where(x > 50, x, 0) + np.maximum(x, 40)
I(x - x.mean()) + I(n / np.std(n)) + I(x > x.quantile(0.7)) + np.sin(2 * np.pi * x) + x.rank()
a.isin(["Red", "Blue"]) + a.str.contains("^.e") + x.clip(30, 60) + n.between(30, 50)
C(a.map({"Red": "l", "Green": "l", "Blue": "r"})) + C(a.str[:1]) + flag.astype("int")
C(joined.dt.quarter) + C(np.digitize(x, [40, 60])) + hashed(a, levels=5) + abs(n - 50)
"""


@pytest.mark.parametrize("formula", FORMULAS.strip().splitlines())
def test_terms_and_values_are_those_of_formulaic(frame, formula):
    expected = oracle(formula.removeprefix("~"), frame)
    design = Design(formula, frame, as_written=True)
    assert design.terms == list(expected.columns)
    np.testing.assert_allclose(design.matrix, expected.to_numpy(float), atol=1e-12)


@pytest.mark.parametrize("formula", FORMULAS.strip().splitlines())
def test_a_stored_design_treats_a_few_rows_as_it_did_in_the_whole_table(frame, formula):
    design = Design(formula, frame)
    stored = Design.from_state(json.loads(json.dumps(design.state())))
    for rows in ([7], [3, 1], [5, 6, 7]):
        np.testing.assert_allclose(stored.of(frame.iloc[rows]), design.matrix[rows], atol=1e-12)


def test_random_formulas_have_formulaic_s_terms_and_centring_keeps_their_span(frame):
    rng = np.random.default_rng(0)

    def written(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(["a", "b", "C(d)", "x", "n"])
        text = (
            written(depth - 1) + rng.choice([" + ", " + ", ":", " * ", " / "]) + written(depth - 1)
        )
        return f"({text})" if rng.random() < 0.5 else text

    for _ in range(40):
        formula = rng.choice(["", "0 + "]) + written(2) + rng.choice(["", " - a:x", " + x:b"])
        expected = oracle(formula, frame)
        design, plain = Design(formula, frame), expected.to_numpy(float)
        assert design.terms == list(expected.columns), formula
        for one, other in [(plain, design.matrix), (design.matrix, plain)]:
            np.testing.assert_allclose(one @ np.linalg.lstsq(one, other)[0], other, atol=1e-5)
