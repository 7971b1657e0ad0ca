import inspect
import io
from itertools import combinations, pairwise
from unittest import mock

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text

import pyrotopics as pt
from pyrotopics.plot import shares, style
from tests.plot.fits import awkward, citing, confused, monthly, own, topic_of, undated, venues
from tests.reporting.fits import authors, grown

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing")


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def texts(target):
    target.figure.savefig(io.BytesIO(), dpi=30)
    return [text.get_text() for text in target.figure.findobj(Text) if text.get_visible()]


def curve(ax, start=""):
    return next(line for line in ax.lines if line.get_label().startswith(start))


def dollars():
    return awkward().with_labels({0: "$\\bad{$ 机器"})


VENUES = "_$v0^$", "_$v1^$"
ON_AXES = {
    "prevalence": lambda **o: pt.plot.prevalence(dollars(), by="venue", **o),
    "trends": lambda **o: pt.plot.trends(dollars(), by="venue", **o),
    "effects": lambda **o: pt.plot.effects(dollars(), "venue + time", **o),
    "shift": lambda **o: pt.plot.shift(dollars(), 1415, **o),
    "robustness": lambda **o: pt.plot.robustness({"$\\a$": dollars(), "b": awkward()}, **o),
    "quality": lambda **o: pt.plot.topic_quality(dollars(), **o),
    "forecast": lambda **o: pt.plot.forecast(dollars(), 0, **o),
    "overview": lambda **o: pt.plot.top_words(undated(), **o),
    "top_words": lambda **o: pt.plot.top_words(dollars(), topic_of(awkward(), "price"), **o),
    "words": lambda **o: pt.plot.words(dollars(), ["$\\frac$", "机器学习"], 0, **o),
    "history": lambda **o: pt.plot.history(awkward(), **o),
    "loss": lambda **o: pt.plot.history(citing(), **o),
    "heat map": lambda **o: pt.plot.confusability(confused().with_labels({0: "$^$"}), **o),
    "entries": lambda **o: pt.plot.confusability_over_time(confused(), (0, 1), **o),
    "flows": lambda **o: pt.plot.flows(dollars(), **o),
    "attention": lambda **o: pt.plot.attention(citing(), **o),
    "network": lambda **o: pt.plot.correlations(dollars(), **o),
    "pair": lambda **o: pt.plot.correlations(dollars(), (1, 0), **o),
    "word changes": lambda **o: pt.plot.word_changes(dollars(), **o),
    "differences": lambda **o: pt.plot.word_differences(dollars(), "venue", *VENUES, **o),
    "emerging": lambda **o: pt.plot.emerging(dollars(), **o),
    "likeness": lambda **o: pt.plot.lineage(dollars(), **o),
    "whole": lambda **o: pt.plot.lineage(citing().with_labels({0: "$^$"}), **o),
    "around": lambda **o: pt.plot.lineage(citing(), 0, **o),
    "among": lambda **o: pt.plot.lineage(citing(), topics=[0, 1], **o),
}


@pytest.mark.parametrize("name", ON_AXES)
def test_a_plot_draws_any_text_in_the_given_axes_and_leaves_matplotlib_alone(name):
    before, ax = dict(mpl.rcParams), Figure().add_subplot()
    assert ON_AXES[name](ax=ax) is ax
    assert any(texts(ax))
    assert dict(mpl.rcParams) == before
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("along", ["venue", "time"])
def test_predicted_shares_are_those_of_the_table(along):
    figure = pt.plot.predicted(dollars(), "venue + time", along, topics=0, fig=Figure())
    table = awkward().predicted("venue + time", along).query("topic == 0")
    np.testing.assert_allclose(figure.axes[0].lines[0].get_ydata(), table["share"])
    assert along in texts(figure)


def test_prevalence_shows_the_table_on_real_dates_with_gaps_and_partial_periods():
    figure = Figure()
    assert pt.plot.prevalence(dollars(), 0, fig=figure) is figure
    ax, counts = figure.axes
    table = awkward().prevalence().query("topic == 0")
    x, y = curve(ax, "0:").get_data()
    np.testing.assert_allclose(y, table["share"])
    assert np.isnan(y[2])
    assert [date.year for date in dates.num2date(x)] == [1402, 1407, 1412, 1417, 1420]
    band = np.concatenate([path.vertices[:, 1] for path in ax.collections[0].get_paths()])
    assert set(band) == set(table[["lower", "upper"]].dropna().values.ravel())
    (hollow,) = (line for line in ax.lines if line.get_markerfacecolor() == "w")
    assert list(hollow.get_xdata()) == [x[-1]]
    assert [bar.get_height() for bar in counts.patches] == [60, 60, 0, 60, 60]
    assert {"0: $\\bad{$ 机器", "1400", "1420"} <= set(texts(figure))


def test_trends_are_ranked_and_keep_each_topics_colour():
    ax, table = pt.plot.trends(awkward()), awkward().trends().sort_values("change", ascending=False)
    assert [int(label.get_text()[0]) for label in ax.get_yticklabels()] == list(table["topic"])
    bars = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(bars, table[["lower", "upper"]])
    assert [line.get_marker() for line in ax.lines[:3]] == ["^", "o", "v"]
    together = pt.plot.prevalence(awkward(), [2, 1], ax=Figure().add_subplot())
    assert curve(together, "2:").get_color() == ax.lines[list(table["topic"]).index(2)].get_color()


def test_curves_of_one_colour_in_one_axes_differ_in_their_dashes(monkeypatch):
    monkeypatch.setattr(style, "PALETTE", style.PALETTE[:2])
    ax = pt.plot.prevalence(awkward(), [0, 1, 2], ax=Figure().add_subplot())
    assert [curve(ax, f"{topic}:").get_linestyle() for topic in range(3)] == ["-", "-", "--"]
    assert [name.get_text()[:2] for name in ax.texts] == ["0:", "1:", "2:"]


def test_groups_that_are_left_out_are_counted_and_documents_without_one_are_a_group():
    for draw in (pt.plot.prevalence, pt.plot.trends):
        shown = texts(draw(venues(), 0, by="venue"))
        assert {"a", "b", "(missing)", "c"} <= set(shown) and "d" not in shown
        assert "The 4 largest of 6 groups." in " ".join(shown).replace("\n", " ")
    assert "largest" not in pt.plot.trends(venues(), by="venue", groups=["e"]).get_xlabel()


def test_topics_that_move_oppositely_in_two_groups_are_among_those_shown():
    ax = pt.plot.prevalence(venues(), by="venue", groups=["a", "b"], ax=Figure().add_subplot())
    shown = {int(text.get_text().split(":")[0]) for text in ax.texts}
    assert {topic_of(venues(), "t0w0"), topic_of(venues(), "t1w0")} <= shown


@pytest.mark.parametrize("options", [{}, {"topics": 0}, {"by": "venue"}])
def test_the_key_of_trends_covers_no_interval(options):
    ax = pt.plot.trends(venues(), **options)
    ax.figure.draw_without_rendering()
    lowest = max(segment[0, 1] for bars in ax.collections for segment in bars.get_segments())
    assert ax.get_legend().get_window_extent().y1 < ax.transData.transform((0, lowest))[1]


def test_confusability_keeps_its_names_apart_and_on_the_page():
    result = confused().with_labels(dict.fromkeys(range(3), "a name that fills all of its room"))
    ax = pt.plot.confusability(result)
    ax.figure.draw_without_rendering()
    assert ax.yaxis.label.get_window_extent().x0 >= 0
    ax = pt.plot.confusability_over_time(result, ax=Figure(layout="constrained").add_subplot())
    ax.figure.draw_without_rendering()
    boxes = [Text.get_window_extent(name) for name in ax.texts]
    assert len(boxes) == 6 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_the_largest_entry_is_the_darkest_however_small():
    result = confused()
    faint = result.confusability() / 1000
    with mock.patch.object(type(result), "confusability", return_value=faint):
        (image,) = pt.plot.confusability(result).images
    assert image.get_clim()[1] == image.get_array().max() < 0.001


def test_entries_can_be_chosen_by_the_table_of_changes():
    changes = confused().confusability_changes().head(1)
    ax, _ = pt.plot.confusability_over_time(confused(), changes).axes
    assert f"→ {changes['topic'][0]}:" in ax.get_title("left")


@pytest.mark.filterwarnings("ignore:This fit used no citations", "ignore:SVI understates")
def test_a_users_model_gets_the_plots_of_its_own_estimates():
    assert pt.plot.attention(own()).images[0].get_array().sum(1).tolist() == pytest.approx([1] * 3)
    assert not any("attention" in text for text in texts(pt.plot.lineage(own(), 0)))
    assert pt.plot.confusability(own()).images[0].get_array()[0, 1] == pytest.approx(0.1 / 3)
    figure = pt.plot.confusability_over_time(own(), (0, 1))
    np.testing.assert_allclose(curve(figure.axes[0], "0:").get_ydata(), 0.1 / 3, rtol=1e-5)
    assert "Bands" not in figure.get_supxlabel() and "too few" in figure.get_supxlabel()


@pytest.mark.slow
def test_a_hundred_topics_in_sixty_periods_stay_legible():
    ax = pt.plot.trends(monthly())
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert len(boxes) == 100
    assert not any(a.overlaps(b) for a, b in pairwise(boxes))
    assert min(label.get_size() for label in ax.get_yticklabels()) >= 8
    titles = [ax.get_title("left") for ax in pt.plot.prevalence(monthly()).axes]
    trends = monthly().trends().assign(size=lambda table: table["course_change"].abs())
    moved_most = trends.sort_values(["course_robust", "size"]).tail(12).index
    assert {int(title.split(":")[0]) for title in titles if title} == set(moved_most)


def test_static_topics_show_the_words_that_each_period_used():
    result = awkward()
    topic = topic_of(result, "ship")
    ax = pt.plot.top_words(result, topic, periods=[1400, 1421], n=6)
    (steam,) = (text for text in ax.texts if text.get_text() == "steam")
    assert steam.get_position()[0] > 1 and steam.get_weight() == "bold"

    rows = result.corpus.period_index == 0
    joint = result.doc_topics().values[rows, :, None] * result.topic_word().values[0]
    tokens = joint / joint.sum(1, keepdims=True) * result.corpus.counts[rows].toarray()[:, None]
    found = result.word_history(result.corpus.vocabulary, topic).query("period == '1400-1404'")
    expected = tokens[:, topic].sum(0) / tokens[:, topic].sum()
    np.testing.assert_allclose(found["rate"], expected, atol=1e-5)


def test_words_are_their_part_of_each_periods_tokens():
    corpus = awkward().corpus
    last = corpus.counts[corpus.period_index == 4]
    expected = last[:, corpus.vocabulary.index("steam")].sum() / last.sum()
    values = curve(pt.plot.words(awkward(), "steam"), "steam").get_ydata()
    np.testing.assert_allclose(values, [0, 0, np.nan, 0, expected])


def test_confusability_has_sources_as_rows_and_stars_the_clear_change():
    result = confused()
    change = result.confusability_changes().nlargest(1, "change").iloc[0]
    ax = pt.plot.confusability(result, change.period)
    assert ax.images[0].get_array()[change.source_topic, change.topic] == pytest.approx(
        change.confusability, rel=1e-3
    )
    assert [change.topic, change.source_topic] in ax.lines[0].get_xydata().tolist()
    first = pt.plot.confusability_over_time(result).axes[0]
    assert first.get_title("left").startswith(f"{change.source_topic}:")


def test_lineage_draws_the_tested_edges_and_only_robust_ones_as_strong():
    edges = citing().flows().query("is_edge and topic != source_topic")
    lines = pt.plot.lineage(citing()).patches
    assert len(lines) == len(edges) > 0
    assert sum(line.get_linewidth() > 0.8 for line in lines) == edges["robust"].sum()
    main = edges.nlargest(1, "excess").iloc[0]
    shown = texts(pt.plot.lineage(citing(), topic=main.topic))
    figures = f"{main.share:.0%}, {main.chance:.0%} by chance\n{main.num_citations} citations"
    assert {f"topic {main.source_topic}", f"{figures}\nattention {main.attention:.0%}"} <= {*shown}
    image = pt.plot.flows(citing()).images[0].get_array()
    assert image[main.topic, main.source_topic] == main.excess
    assert "no proof of influence" in " ".join(pt.plot.lineage(awkward()).get_xlabel().split())


def test_a_network_joins_the_pairs_that_go_together_and_a_curve_is_that_of_the_table():
    pairs = confused().correlations().query("verdict == 'higher'")
    assert len(pt.plot.correlations(confused()).patches) == len(pairs)
    table = confused().correlations(of="periods").query("topic == 0 and other_topic == 1")
    ax = pt.plot.correlations(confused(), (1, 0)).axes[0]
    np.testing.assert_allclose(curve(ax, "0:").get_ydata(), table["excess"])


def test_tested_words_are_drawn_as_their_tables_give_them():
    result, topic = authors(), topic_of(authors(), "ship")
    table = result.word_changes(topic, cluster=False).sort_values("change", ascending=False)
    ax = pt.plot.word_changes(result, topic, cluster=False)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(table["word"])
    assert table["word"].iloc[0] == "steam" and ax.lines[0].get_xdata() == table["change"].iloc[0]
    assert pt.plot.emerging(result, cluster=False).get_yticklabels()[0].get_text()[:5] == "steam"


def test_no_word_has_a_share_before_its_first_use_or_where_its_topic_has_no_documents():
    result = grown()
    topic = topic_of(result, "rocket")
    rates = curve(pt.plot.words(result, "rocket", topic), "rocket").get_ydata()
    assert np.isnan(rates[:2]).all() and rates[2] > 0.1
    assert set(result.words_by_period().query(f"topic == {topic}")["period"]) == {"2002"}
    assert "In 2 of the others too few" in " ".join(
        pt.plot.top_words(result, topic).get_xlabel().split()
    )
    changing = pt.fit(pt.DETM(3), awkward().corpus, method=pt.SVI(epochs=1), reruns=0)
    rates = changing.word_history("steam", topic_of(changing, "steam"))["rate"]
    assert not rates[:4].any() and rates[4] > 0


def test_predicted_shares_have_a_curve_for_each_group():
    figure = pt.plot.predicted(awkward(), "venue * time", "time", by="venue", topics=0)
    table = awkward().predicted("venue * time", "time", by="venue").query("topic == 0")
    drawn = [line.get_ydata() for line in figure.axes[0].lines]
    np.testing.assert_allclose(np.concatenate(drawn), table["share"])
    assert set(VENUES) <= set(texts(figure))


def test_a_forecast_continues_the_curve():
    ax = pt.plot.forecast(awkward(), 1, steps=2).axes[0]
    (dashed,) = (line for line in ax.lines if line.get_linestyle() == "--")
    expected = awkward().forecast(2).prevalence().query("topic == 1")["share"]
    np.testing.assert_allclose(dashed.get_ydata()[1:], expected)


def test_comparison_draws_both_kinds_of_table():
    corpus, method = awkward().corpus, pt.Gibbs(warmup=5, draws=2, thin=1)
    table = pt.compare({"$^$": pt.UTM(3)}, corpus, method=method)
    figure = pt.plot.comparison(table)
    np.testing.assert_allclose(np.float64(figure.axes[0].lines[0].get_xdata()), table["perplexity"])
    assert {"$^$", "LDA(3)"} <= set(texts(figure))
    backtest = pt.backtest(pt.UTM(3), corpus, cutoffs=1, method=method)
    assert "same as the last period" in texts(pt.plot.comparison(backtest))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pt.plot.prevalence(undated()), "two periods"),
        (lambda: pt.plot.prevalence(awkward(), 3), "from 0 to 2"),
        (lambda: pt.plot.prevalence(awkward(), []), "empty"),
        (lambda: pt.plot.prevalence(awkward(), by="venue", groups="acl"), "no group 'acl'"),
        (lambda: pt.plot.trends(awkward(), groups="acl"), "by="),
        (lambda: pt.plot.top_words(awkward(), 0, periods=1412), "no documents"),
        (lambda: pt.plot.words(awkward(), "Harbor"), "Did you mean 'harbour'"),
        (lambda: pt.plot.attention(awkward()), "Fit DSNTM"),
        (lambda: pt.plot.correlations(awkward(), (1, 1)), "two different topics"),
        (lambda: pt.plot.lineage(citing(), period=2001), "Name the topic"),
        (lambda: pt.plot.confusability(awkward()), "Fit CUTM"),
        (lambda: pt.plot.confusability_over_time(confused(), [1]), "pairs must"),
        (lambda: pt.plot.confusability_over_time(confused(), 1), "pairs must"),
        (lambda: pt.plot.confusability(confused(), [2001, 2002]), "period must be one"),
        (lambda: pt.plot.top_words(awkward(), [0, 1]), "topic must be a whole number"),
        (lambda: pt.plot.lineage(citing(), [0, 1]), "topic must be a whole number"),
        (lambda: pt.plot.prevalence(awkward(), [[0, 1]]), "flat list"),
        (lambda: pt.plot.prevalence(awkward(), awkward().trends()), "one column"),
        (lambda: pt.plot.history(awkward(), "loss"), "column must be one of"),
        (lambda: pt.plot.comparison(pd.DataFrame({"a": [1]})), "pt.compare"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_figure_open(call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not pyplot.get_fignums()


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("vision", VISION)
def test_colour_blind_readers_can_tell_the_colours_apart(vision):
    linear = np.array([to_rgb(color) for color in style.PALETTE]) ** 2.2
    seen = (linear @ np.transpose(VISION[vision])).clip(0, 1) ** (1 / 2.2)
    assert min(np.linalg.norm(a - b) for a, b in combinations(seen, 2)) > 0.1


def test_the_overview_of_words_shows_a_users_name_for_a_topic():
    ax = pt.plot.top_words(awkward().with_labels({1: "Trade"}))
    assert ax.get_yticklabels()[1].get_text().startswith("1: Trade (")


def assert_all_text_is_inside(figure):
    figure.draw_without_rendering()
    for ax in figure.axes:
        for text in [*ax.get_yticklabels(), *ax.texts, ax.xaxis.label, ax.title]:
            box = text.get_window_extent()
            assert not text.get_text() or 0 <= box.x0 < box.x1 <= figure.bbox.width, text
            assert text.get_fontsize() > 6


@pytest.mark.parametrize("name", ["trends", "effects", "shift", "robustness", "overview"])
def test_a_plot_fits_a_journals_column(name):
    ax = Figure((3.4, 4), layout="constrained").add_subplot()
    assert_all_text_is_inside(ON_AXES[name](ax=ax).figure)
    assert ax.get_position().width > 0.2


def test_trends_that_are_resized_to_a_column_fit_it():
    figure = pt.plot.trends(awkward()).figure
    figure.set_size_inches(3.4, 3)
    assert_all_text_is_inside(figure)


@pytest.mark.parametrize("name", pt.plot.__all__)
def test_a_plot_that_takes_clusters_takes_weights(name):
    arguments = inspect.signature(getattr(pt.plot, name)).parameters
    assert ("weight" in arguments) == ("cluster" in arguments)


def test_a_trend_is_marked_by_its_course():
    table = awkward().trends().assign(course="rose and fell", course_robust=True, robust=False)
    ax = shares.draw_trends(table, [0], 0.9, Figure().add_subplot())
    assert (ax.lines[0].get_marker(), ax.lines[0].get_fillstyle()) == ("D", "full")


def test_correlations_by_group_are_not_drawn_as_those_of_all():
    with pytest.raises(ValueError, match="rows are by 'venue'"):
        pt.plot.correlations(awkward(), awkward().correlations(by="venue"))
