import io
import re

import numpy as np
import pandas as pd
import pytest

import likewise as lw

pytestmark = pytest.mark.filterwarnings("ignore:A cut in time")


def texts(picture):
    assert picture._repr_png_().startswith(b"\x89PNG")
    return [text.get_text() for text in picture.findobj(lambda artist: hasattr(artist, "get_text"))]


def test_a_clustered_heat_map_groups_like_rows_and_keeps_labels_text(club):
    picture = lw.plots.heatmap(lw.similarity(club.rename({"C": r"$\nope$"})), cluster=True)
    order = [label.get_text() for label in picture.axes[0].get_yticklabels()]
    assert abs(order.index(r"$\nope$") - order.index("F")) == 1
    assert "0.82" in texts(picture)


def test_a_large_heat_map_is_reduced():
    axes = lw.plots.heatmap(lw.similarity(np.random.default_rng(0).random((1500, 4))), cluster=True).axes[0]
    assert axes.images[0].get_array().shape == (400, 400)
    assert len(axes.get_yticks()) <= 40


def test_low_rank_pictures(club):
    unit = lw.read(club).normalize()
    assert "Residual, rho 0.54" in texts(lw.plots.approximations(unit))
    np.testing.assert_allclose(lw.plots.spectrum(lw.svd(unit)).axes[1].lines[0].get_ydata(), lw.svd(unit).curve().rho)


def test_the_map_puts_a_taste_together(shop):
    labels = lw.plots.item_map(lw.Popular().fit(shop)).axes[0].texts
    groups, places = (
        np.array([int(label.get_text()) % 8 for label in labels]),
        np.array([label.get_position() for label in labels]),
    )
    assert (groups[lw.neighbors(places, k=1, measure="euclidean").ids] == groups).mean() > 0.7


def test_evaluate_and_report_commands(command, shop, tmp_path):
    shop.assign(item="<script>" + shop.item.astype(str)).to_csv(log := tmp_path / "log.csv", index=False)
    captured = command("evaluate", log, "--model", "ease", "--by", "random")
    train, test = lw.split(log, "random")
    expected = lw.evaluate(lw.EASE().fit(train), test)["ndcg"]
    assert "beat best sellers" in captured.err
    train.write(tmp_path / "train.csv")
    test.write(tmp_path / "test.csv")
    command("fit", tmp_path / "train.csv", "--model", "ease", "-o", tmp_path / "model")
    command("recommend", tmp_path / "model", "-k", 20, "-o", tmp_path / "lists.csv")
    others = ([tmp_path / "model"], [tmp_path / "train.csv", "--lists", tmp_path / "lists.csv"])
    for output in (captured, *(command("evaluate", *each, "--test", tmp_path / "test.csv") for each in others)):
        assert pd.read_csv(io.StringIO(output.out), index_col=0).value["ndcg"] == pytest.approx(expected, 1e-3)
    command("report", log, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert page.count('src="') == page.count('src="data:image/png') == 4


def test_a_report_shows_the_figures_of_evaluate(command, shop, tmp_path):
    shop.to_csv(tmp_path / "log.csv", index=False)
    command("report", tmp_path / "log.csv", "--model", "ease", "--by", "random", "-o", tmp_path / "report.html")
    table = re.search(r'id="metrics".*?</table>', (tmp_path / "report.html").read_text(), re.DOTALL)[0]
    train, test = lw.split(shop, "random")
    result = lw.evaluate(lw.EASE().fit(train), test)
    for name, label in (("ndcg", "NDCG"), ("recall", "Recall"), ("hit_rate", "Hit rate")):
        line = next(line for line in table.split("<tr") if label in line)
        shown = [float(figure) for figure in re.findall(r"\d\.\d{3}", line)]
        assert shown[:3] == pytest.approx([result[name], *result.intervals[name]], abs=5e-4)


def test_a_heat_map_draws_on_given_axes_with_its_dendrogram():
    from matplotlib.figure import Figure

    figure = Figure()
    left, right = figure.subplots(1, 2)
    scores = lw.similarity({"name": list("abcd"), "x": [1, 0, 9, 1], "y": [0, 1, 1, 8]})
    assert lw.plots.heatmap(scores, cluster=True, ax=right) is figure
    assert {frozenset(figure.order[:2]), frozenset(figure.order[2:])} == {frozenset("ac"), frozenset("bd")}
    assert [label.get_text() for label in right.get_yticklabels()] == figure.order
    assert (len(left.images), len(right.child_axes[0].lines)) == (0, 3)
