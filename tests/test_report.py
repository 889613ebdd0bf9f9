import json
import re
import shutil
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from bs4 import BeautifulSoup
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

import hypergraphs_jax as hg
from hypergraphs_jax import poincare
from hypergraphs_jax.analysis.report import figures, report
from hypergraphs_jax.analysis.report.disks import on_disk
from hypergraphs_jax.analysis.report.plane import tsne
from hypergraphs_jax.analysis.report.results import calibration
from hypergraphs_jax.analysis.report.schema import schema
from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION
from tests.graphs import papers, relation, shop
from tests.test_regress import described, houses

QUICK = {"members": 1, "hops": 2, "epochs": 16, "max_metapaths": 3}
MARKUP = '"><img src=x onerror=alert(1)></svg></title><script>alert(2)</script>'
CLASSES = (MARKUP, r"$\frac{$ {{ 7*7 }} &amp;", "日本語 Ελληνικά עברית")
FLAGS = "gpu", "quic", "background-networking", "component-update", "sync"


def hostile():
    """Markup in every kind of name, and some wrong test labels, so that ids are shown."""
    data = papers()
    types = {"paper": "<b>paper</b>", "author": "$著者$", "venue": MARKUP}
    nodes = {
        types[name]: replace(each, ids=each.ids + "<i>", names=each.ids + MARKUP)
        for name, each in data.graph.nodes.items()
    }
    relations = {
        name + MARKUP: replace(r, source=types[r.source], target=types[r.target])
        for name, r in data.graph.relations.items()
    }
    labels = data.task.labels[np.arange(120) - (np.arange(120) % 20 == 4)]
    task = replace(data.task, node_type=types["paper"], classes=CLASSES, labels=labels)
    return hg.Dataset(hg.Graph(nodes, relations), task)


def crowded_graph(size, kinds=9):
    rng, long = np.random.default_rng(0), "unbroken" * 30
    nodes = {f"{k}{long}{k}": hg.Nodes.of(range(20 if k else size)) for k in range(kinds)}
    names, relations = list(nodes), {}
    for k in range(24):
        ends = names[k % kinds * (k > 5)], names[k * k // 3 % kinds]
        rows = [rng.integers(len(nodes[end]), size=size) for end in ends]
        relations[f"r{k}{long}"] = relation(nodes, *ends, *rows)
    return hg.Graph(nodes, relations)


def crowded():
    """1,000 classes, 24 relations and very long names."""
    graph, rows = crowded_graph(3000), range(3000)
    labels = [f"{row % 1000}{'W' * 200 * (row % 10 == 0)}" for row in rows]
    split = np.repeat(np.int8([TRAIN, VALIDATION, TEST]), [1900, 100, 1000])
    return hg.Dataset(
        graph, hg.Classes.of(next(iter(graph.nodes)), 3000, rows, labels, split=split)
    )


def untested():
    """20 nodes with several labels each, and no test rows."""
    data = papers(20, multilabel=True)
    return replace(data, task=replace(data.task, split=np.minimum(data.task.split, VALIDATION)))


CASES = {
    "hostile": lambda: hg.fit(hostile(), model="msgat", **QUICK),
    "crowded": lambda: hg.fit(crowded(), **QUICK | {"epochs": 1, "rank": 8}),
    "untested": lambda: hg.fit(untested(), **QUICK | {"members": 2}),
    "numbers": lambda: hg.fit(described(houses(200)), **QUICK),
    "links": lambda: hg.fit(
        shop(), model="msgat", variant="single", **QUICK | {"epochs": 2, "folds": 2, "hops": 1}
    ),
}


@pytest.fixture(scope="module")
def made():
    """A case's run, its page and the parsed page, each made once."""
    found = {}

    def make(case):
        if case not in found:
            text = report(run := CASES[case]())
            found[case] = run, text, BeautifulSoup(text, "html.parser")
        return found[case]

    return make


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    flags = ["--no-first-run", *(f"--disable-{flag}" for flag in FLAGS)]
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


def rows_under(soup, title):
    """The cells of every table that has this column."""
    tables = [th.find_parent("table") for th in soup.select("th") if th.text == title]
    return [[td.text.strip() for td in tr("td")] for table in tables for tr in table("tr")[1:]]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_a_browser_shows_it_offline_at_any_width(case, made, browser, tmp_path):
    (file := tmp_path / "report.html").write_text(made(case)[1], "utf-8")
    assert file.stat().st_size < 2e6
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda complaint: complaints.append(complaint))
    page.goto(file.as_uri())
    images = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(images) >= 4 and all(images)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    for width in 1280, 360:
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script, [onerror], h1 *, bdi *").count() == 0
    if case == "hostile":
        shown = page.inner_text("body")
        assert all(name in shown for name in (*CLASSES, "<b>paper</b>", "$著者$", "p4<i>"))
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert complaints == []


def test_the_policy_forbids_fetching(made, browser, tmp_path):
    (tmp_path / "beside.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="9"/>')
    text = made("numbers")[1].replace("<h1>", '<img src="beside.svg"><h1>')
    page, widths = browser.new_page(), []
    for index, content in enumerate([text, text.replace("Content-Security-Policy", "none")]):
        (file := tmp_path / f"{index}.html").write_text(content, "utf-8")
        page.goto(file.as_uri())
        widths.append(page.evaluate("document.images[0].naturalWidth"))
    assert widths == [0, 9]


@pytest.mark.parametrize("case", CASES)
def test_the_scores_are_the_runs(case, made):
    run, text, soup = made(case)
    part = "validation" if case == "untested" else "test"
    assert ("This run has no test" in text) == (case == "untested")
    rows = rows_under(soup, part.capitalize())
    shown = {row[0]: [float(cell.replace(",", "")) for cell in row[1:]] for row in rows}
    expected = {name.replace("_", " "): s[part] for name, s in run.metrics["baselines"].items()}
    for name, scores in (expected | {rows[0][0]: run.metrics[part]}).items():
        assert shown[name] == pytest.approx(list(scores.values()), rel=1e-3, abs=5.1e-4)
    assert not re.search(r"\b(nan|inf|None)\b", soup.body.text)
    assert {link["href"][1:] for link in soup("a")} == {each["id"] for each in soup("section")}


@pytest.mark.parametrize("case", ["hostile", "crowded", "untested"])
def test_the_classes_average_to_the_macro_f1(case, made):
    run, _, soup = made(case)
    scores = [float(row[4]) for row in rows_under(soup, "Precision")]
    assert len(scores) == len(run.data.task.classes)
    macro = run.metrics["validation" if case == "untested" else "test"]["macro_f1"]
    assert np.mean(scores) == pytest.approx(macro, abs=5e-4)


def test_the_mistakes_are_those_that_predict_makes(made):
    run, _, soup = made("hostile")
    table, task = run.predict().to_pylist(), run.data.task
    wrong = [
        (row["p_" + row["prediction"]], row["id"], CLASSES[label], row["prediction"])
        for row, label, part in zip(table, task.labels.indices, task.split, strict=True)
        if part == TEST and CLASSES[label] != row["prediction"]
    ]
    shown = [(row[0].split()[0], *row[1:3]) for row in rows_under(soup, "Label")]
    assert shown and shown == [row[1:] for row in sorted(wrong, reverse=True)[:8]]


def test_the_ranges_add_up_to_the_scores(made):
    run, _, soup = made("links")
    rows = [(row[1], row[2][:-1]) for row in rows_under(soup.find(id="results"), "Sources")]
    counts, recalls = np.array(rows, float).T
    recall = run.metrics["test"]["recall_at_20"]
    assert np.average(recalls, weights=counts) / 100 == pytest.approx(recall, abs=1e-3)
    run, _, soup = made("numbers")
    rows = [(row[1], row[4].replace(",", "")) for row in rows_under(soup, "Mean true")]
    counts, errors = np.array(rows, float).T
    rmse = np.average(errors**2, weights=counts) ** 0.5
    assert rmse == pytest.approx(run.metrics["test"]["rmse"], rel=1e-3)


def test_only_a_curved_model_has_disks_and_profiles(made):
    run, text, soup = made("hostile")
    paths = run.states[run.data.task.node_type]["metapaths"]
    assert [len(card("img")) for card in soup.select(".cards figure")] == [2] * len(paths)
    assert "not identifiable" in " ".join(text.split())
    assert not made("numbers")[2].select("#curvature")


def test_a_shared_curvature_has_one_profile_for_each_end_of_the_links(made):
    cards = [(card.b.text, len(card("img"))) for card in made("links")[2].select(".cards figure")]
    shared = [f"(all metapaths), of the {end}" for end in ("sources", "targets")]
    assert cards == [(name, 1) for name in ("user", "user-item", "item", "item-user", *shared)]


def test_a_disk_keeps_distances_from_the_origin_and_ignores_the_level_of_c():
    tangents, c = np.random.default_rng(0).normal(size=(50, 6)) / 4, 2.0
    places, kept = on_disk(tangents, c)
    whole = poincare.dist(np.zeros(6), poincare.expmap0(tangents, c), c) * c**0.5
    assert_allclose(poincare.dist(np.zeros(2), places, 1.0), whole, rtol=1e-4)
    assert_allclose(on_disk(tangents / 4, 16 * c)[0], places)
    assert 1 / 3 < kept < 1 and on_disk(tangents[:, :2], c)[1] == pytest.approx(1)


def test_the_map_keeps_clusters_apart_and_survives_degenerate_points():
    labels = np.arange(240) % 12
    places = tsne(8 * np.eye(12)[labels] + np.random.default_rng(0).normal(size=(240, 12)))
    assert np.mean(labels[KDTree(places).query(places, 2)[1][:, 1]] == labels) > 0.98
    for points in np.ones((30, 3)), np.ones((1, 3)), np.arange(4.0)[:, None]:
        assert tsne(points).shape == (len(points), 2) and np.isfinite(tsne(points)).all()


def test_the_calibration_error_weighs_each_range_by_its_size():
    chances, right = np.array([0.25, 0.25, 0.25, 1.0]), np.array([True, False, False, False])
    assert calibration(chances, right)["calibration_error"] == pytest.approx((0.25 + 1) / 4)


@pytest.mark.parametrize("kinds", [1, 2, 3, 4, 5, 9, 25])
def test_the_schema_holds_every_relation_and_no_boxes_overlap(kinds):
    graph = crowded_graph(5, kinds)
    found = schema(graph)
    assert sorted(n for line in found["lines"] for n in line["names"]) == sorted(graph.relations)
    places = np.array([box["at"] for box in found["boxes"]])
    assert np.all(np.abs(places - places[:, None]) < 2 * found["half"], axis=-1).sum() == kinds
    points = np.vstack([line["points"] for line in found["lines"]]) - found["view"][:2]
    assert (points > 0).all() and (points < found["view"][2:]).all()


def test_figures_neither_read_nor_change_the_callers_style():
    plain = figures.recall(np.ones(3))
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        assert figures.recall(np.ones(3)) == plain
        assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_the_command_writes_the_same_page_whole_or_not_at_all(made, hgjax, tmp_path, monkeypatch):
    run, text, _ = made("numbers")
    run.save(saved := tmp_path / "run")
    status, output, _ = hgjax("report", saved, "--out", out := tmp_path / "a" / "r.html", "--json")
    assert (status, json.loads(output)) == (0, {"out": str(out), "bytes": out.stat().st_size})
    assert out.read_text("utf-8") == text

    def interrupt(run):
        raise KeyboardInterrupt

    monkeypatch.setattr("hypergraphs_jax.cli.report.page_of", interrupt)
    assert hgjax("report", saved, "--out", out)[0] == 130
    assert list(out.parent.iterdir()) == [out] and out.read_text("utf-8") == text
    (tmp_path / "folder.html").mkdir()
    refused = {"r.pdf": "End its name in .html", "a/r.html/r.html": "Cannot write"}
    for name, message in (refused | {"folder.html": "it is a folder"}).items():
        status, _, notes = hgjax("report", saved, "--out", tmp_path / name)
        assert status == 2 and message in notes


def test_a_run_on_new_data_is_refused(made):
    with pytest.raises(hg.InputError, match="run that it came from"):
        report(made("numbers")[0].on(houses(210)))
