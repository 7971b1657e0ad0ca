import warnings

import numpy as np
import pytest
from scipy import linalg, stats

from pyrotopics.analysis.estimates.clusters import ClusterMeans
from pyrotopics.analysis.estimates.contrasts import Contrast
from tests.analysis.handmade import dated, handmade
from tests.analysis.panels import panel


def known(shares, frame):
    return handmade(dated(frame["year"], **frame.drop(columns="year")), shares)


def cr2(design, values, cluster, contrast):
    """Bell and McCaffrey's variance and degrees of freedom, straight from their matrices."""
    bread = np.linalg.pinv(design.T @ design)
    residual_maker = np.eye(len(design)) - design @ bread @ design.T
    columns = []
    for rows in (np.flatnonzero(cluster == name) for name in np.unique(cluster)):
        adjustment = linalg.fractional_matrix_power(residual_maker[np.ix_(rows, rows)], -0.5).real
        columns.append(residual_maker[:, rows] @ adjustment @ design[rows] @ bread @ contrast)
    scores = np.array(columns)
    spectrum = np.linalg.eigvalsh(scores @ scores.T)
    return np.square(scores @ values).sum(0), spectrum.sum() ** 2 / np.square(spectrum).sum()


def test_the_variance_of_cell_means_is_cr2():
    rng = np.random.default_rng(0)
    period, group, cluster = rng.integers([3, 2, 9], size=(150, 3)).T
    shares, slope = rng.dirichlet([1, 2, 3], 150), np.array([-1, 0.2, 0.8])
    groups = [np.flatnonzero(group == 0), np.flatnonzero(group == 1)]
    means = ClusterMeans.of(groups, cluster, period, np.ones(150), shares)
    cells = type("Shares", (), {"sizes": np.ones(3)})
    found = means.variance(Contrast(cells, np.arange(3), slope[None]).matrix)
    expected = cr2(np.eye(6)[3 * group + period], shares, cluster, np.r_[slope, -slope])
    np.testing.assert_allclose(found[0][0], expected[0], rtol=1e-4)
    assert found[1].item() == pytest.approx(expected[1])


@pytest.mark.filterwarnings("ignore:Documents with the same")
def test_groups_dealt_at_random_differ_as_often_as_the_interval_says():
    rng, excluded = np.random.default_rng(0), {None: [], "unit": []}
    for _ in range(40):
        result = known(*panel(rng, periods=2, each=12))
        for cluster, found in excluded.items():
            table = result.difference("group", "a", "b", cluster=cluster)
            found.append(((table["lower"] > 0) | (table["upper"] < 0)).mean())
    assert abs(np.mean(excluded["unit"]) - 0.1) < 3 * stats.sem(excluded["unit"])
    assert np.mean(excluded[None]) > 0.25


def test_a_column_that_should_be_clustered_by_is_named_and_no_other():
    rng = np.random.default_rng(0)
    shares, frame = panel(rng, each=20)
    result = known(shares, frame.assign(luck=rng.integers(6, size=len(frame)), day=frame["year"]))
    with pytest.warns(UserWarning, match="cluster='unit'") as caught:
        result.difference("group", "a", "b")
    assert len(caught) == 1 and "luck" not in str(caught[0].message)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result.prevalence(cluster="unit")
        plain = result.trends()  # every unit is in every period, so its level cancels
    width = result.trends(cluster="unit").eval("upper - lower") / plain.eval("upper - lower")
    assert width.max() < 1.25


def test_few_clusters_widen_the_interval_and_too_few_are_refused():
    rng = np.random.default_rng(0)
    shares, frame = panel(rng, units=60, topics=30)
    luck = {f"of{size}": rng.integers(size, size=len(frame)) for size in (4, 5, 60)}
    result = known(shares, frame.assign(day=frame["year"], **luck))
    few, many = (result.trends(cluster=c).eval("upper - lower").mean() for c in ("of5", "of60"))
    assert 1.1 < few / many < 1.4  # t quantiles of 2.13 and 1.67
    for cluster, message in [("of4", "at least 5"), ("day", "No period"), ("x", "not a column")]:
        with pytest.raises(ValueError, match=message):
            result.trends(cluster=cluster)
    with pytest.raises(ValueError, match="groups have fewer"):
        result.trends(by="unit", cluster="unit")
    with pytest.raises(ValueError, match="2 clusters"):
        result.difference("unit", 0, 1, cluster="unit")


def test_documents_without_a_cluster_and_groups_with_few_are_reported():
    shares, frame = panel(np.random.default_rng(0))
    gappy, region = frame["unit"].where(frame["unit"] > 0), np.where(frame["unit"] < 2, "x", "y")
    result = known(shares, frame.assign(gappy=gappy, region=region))
    with pytest.warns(UserWarning, match="missing for 18 documents"):
        assert result.trends(cluster="gappy")["upper"].notna().all()
    with pytest.warns(UserWarning, match="1 of 2 groups"):
        table = result.trends(by="region", cluster="unit")
    assert table["upper"].isna().tolist() == (table["region"] == "x").tolist()
    assert table["change"].notna().all()
