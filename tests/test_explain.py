import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax.analysis.explain import Piece, explain, importance, prediction_of, tower
from hypergraphs_jax.data.dataset import TEST, TRAIN, Links
from hypergraphs_jax.graph.matrices import scale_rows, without
from hypergraphs_jax.graph.metapaths import metapaths_between
from hypergraphs_jax.models import MODELS
from hypergraphs_jax.tasks.links import item_model
from hypergraphs_jax.tasks.links.pairs import PairFeatures
from tests.graphs import MSGAT_SLOW, papers, relation, shop

CARRIER = "item-maker-country"
HOSTILE = "\x1b[2J\n\u202e"


def planted(size=300):
    """An item's class is its maker's country. Its tags, its shop and all features are noise."""
    rng, rows = np.random.default_rng(0), np.arange(size)
    sizes = {"item": size, "maker": size, "country": 3, "tag": 12, "shop": 20}
    nodes = {
        t: hg.Nodes.of([f"{t}{i}" for i in range(n)], rng.normal(size=(n, 4)))
        for t, n in sizes.items()
    }
    nodes["country"] = hg.Nodes.of(["x", "y", "z"], np.eye(3), [f"Land{HOSTILE}"] * 3)
    nodes["item"] = replace(nodes["item"], ids=np.r_[[HOSTILE + "!"], nodes["item"].ids[1:]])
    tags = np.tile(rows, 3), rng.integers(12, size=3 * size)
    relations = {
        "by": relation(nodes, "item", "maker", rows, rows),
        "from": relation(nodes, "maker", "country", rows, rows % 3),
        "has": relation(nodes, "item", "tag", *tags),
        "at": relation(nodes, "item", "shop", rows, rng.integers(20, size=size)),
    }
    task = hg.Classes.of("item", size, rows, [f"c{row % 3}" for row in rows])
    return hg.Dataset(hg.Graph(nodes, relations), task)


@pytest.fixture(scope="module", params=MSGAT_SLOW)
def run(request):
    paths = CARRIER, "item-maker", "item-tag", "item-shop", "item-shop-item"
    own = {"mvhgnn": {"diffusion": "none"}, "msgat": {"draws": 1, "width": 16}}[request.param]
    return hg.fit(planted(), model=request.param, metapaths=paths, mix_baselines=False, **own)


@pytest.fixture(scope="module")
def mixed():
    """Several labels, several members, the transformer, and three baselines mixed in."""
    data = papers(multilabel=True)
    data = replace(data, task=replace(data.task, split=None))
    run = hg.fit(data, members=2, hops=2, epochs=40, transformer=True, view_types="all")
    weights = {"linear": 0.3, "label_propagation": 0.2, "trees": 0.1}
    mix = [[name, weight, run.ensemble().task.fitted[name]] for name, weight in weights.items()]
    return replace(run, decision=run.decision | {"mix": mix})


@pytest.fixture(scope="module", params=MSGAT_SLOW)
def linker(request):
    return hg.fit(shop(), model=request.param, epochs=8, folds=2, width=8)


def predicted(run, node, data=None):
    return next(row for row in run.predict(data).to_pylist() if row["id"] == node)


def cut(data, name, source, target):
    ends = data.graph.relations[name]
    rows = data.graph.rows_of(ends.source, source), data.graph.rows_of(ends.target, target)
    edges = without(ends.adjacency, hg.edge_matrix(*rows, ends.adjacency.shape))
    return replace(data, graph=data.graph.with_edges({name: edges}))


def assert_real_edges(graph, path):
    adjacency, spans = graph.merged()
    rows = [spans[n["type"]].start + graph.rows_of(n["type"], n["id"])[0] for n in path["nodes"]]
    assert adjacency[rows[:-1], rows[1:]].all()


def test_the_metapath_that_carries_the_label_comes_first(run):
    tested = run.data.graph.nodes["item"].ids[1:][run.data.task.split[1:] == TEST]
    found = [explain(run, node, top=1) for node in tested]
    assert len(found) > 30
    assert np.mean([each["evidence"][0]["name"] == CARRIER for each in found]) >= 0.95
    ends = [each["paths"][0]["nodes"][-1]["id"] for each in found]
    countries = ["xyz"[int(node[4:]) % 3] for node in tested]
    assert np.mean(np.equal(ends, countries)) >= 0.95


def test_importance_finds_it_and_reads_no_test_label(run):
    found = importance(run, sample=20)
    assert found[0]["name"] == CARRIER and found[0]["effect"] > 3 * found[0]["error"] > 0
    weights = [record["weight"] for record in found if record["view"] != "column"]
    assert set(weights) == {None} or sum(weights) == pytest.approx(1)
    task = run.data.task
    blind = replace(task, labels=scale_rows(task.labels, task.split != TEST))
    other = replace(run, data=replace(run.data, task=blind), _ready=[])
    assert importance(other, sample=20) == json.loads(json.dumps(found))


def test_the_prediction_is_predicts_and_the_paths_are_real(run):
    table = run.predict().to_pylist()
    for row in table[1:12]:
        found = explain(run, row["id"], top=30)
        assert found["prediction"] == row["prediction"]
        assert found["value"] == pytest.approx(row[f"p_{row['prediction']}"], abs=1e-5)
        for path in found["paths"] + found["neighbours"]:
            assert path["nodes"][0]["id"] == row["id"]
            if path["name"].startswith("item-"):
                assert "-".join(node["type"] for node in path["nodes"]) == path["name"]
                assert_real_edges(run.data.graph, path)


def test_a_paths_effect_is_that_of_cutting_its_edge(run):
    found = explain(run, "item7", top=500)
    tags = [path for path in found["paths"] if path["name"] == "item-tag"]
    [carrier] = [path for path in found["paths"] if path["name"] == CARRIER]
    assert len(tags) > 1 and sum(path["weight"] for path in tags) == pytest.approx(1)
    for name, path in ("has", tags[0]), ("from", carrier):
        data = cut(run.data, name, *(node["id"] for node in path["nodes"][-2:]))
        after = predicted(run, "item7", data)[f"p_{found['prediction']}"]
        assert path["effect"] == pytest.approx(found["value"] - after, abs=1e-6, rel=1e-3)
    again = explain(run, "item7", data=data)["probabilities"]
    assert again[found["prediction"]] == pytest.approx(after, abs=1e-5)


def test_neighbours_show_training_labels_only(run):
    graph, neighbours = run.data.graph, explain(run, "item7", top=50)["neighbours"]
    ends = [path["nodes"][-1] for path in neighbours]
    rows = graph.rows_of("item", [end["id"] for end in ends])
    assert len(rows) == len(ends) > 3 and 7 not in rows
    assert [end["label"] for end in ends] == [f"c{row % 3}" for row in rows]
    assert (np.array(run.splits)[:, rows] == TRAIN).any(axis=0).all()


def test_one_compilation_serves_every_node(run):
    explain(run, "item1")
    before = tower._read._cache_size()
    for node in range(2, 12):
        explain(run, f"item{node}", top=node * 10)
    assert tower._read._cache_size() == before


def test_the_command(run, hgjax, tmp_path):
    run.save(tmp_path / "run")
    command = "explain", tmp_path / "run", "--node"
    status, text, _ = hgjax(*command, "item4")
    assert status == 0 and r"item item4 -> maker maker4 -> country y (Land\x1b[2J\n\u202e)" in text
    found = json.loads(hgjax(*command, "item4", "--json", "--top", 2)[1])
    assert found == explain(run, "item4", top=2) and len(found["paths"]) == 2
    for options, remedy in (
        (["item4x"], "Did you mean 'item4'?"),
        (["item4", "--target", "item5"], "Leave out the target"),
        (["item4", "--top", 0], "above zero"),
    ):
        status, _, message = hgjax(*command, *options)
        assert status == 2 and remedy in message and message.rstrip().isprintable()


def test_mixed_in_baselines_and_several_labels(mixed):
    table = mixed.predict().to_pylist()
    for row in table[:10] + table[-1:]:
        found = explain(mixed, row["id"])
        assert found["prediction"] == row["prediction"]
        chosen = [row[f"p_{label}"] for label in row["prediction"].split("|")]
        assert found["value"] == pytest.approx(np.mean(chosen), abs=1e-5)
        assert sum(part["value"] for part in found["parts"]) == pytest.approx(found["value"])
    assert any("|" in row["prediction"] for row in table[:10])
    assert [part["weight"] for part in found["parts"]] == pytest.approx([0.4, 0.3, 0.2, 0.1])
    alone = replace(mixed, decision=mixed.decision | {"mix": []})
    labels, bare = found["prediction"].split("|"), predicted(alone, row["id"])
    effect = found["value"] - np.mean([bare[f"p_{label}"] for label in labels])
    views = {view["view"]: view["effect"] for view in found["views"]}
    assert views["baseline"] == pytest.approx(effect, abs=1e-5)
    assert set(views) == {"original", "similarity", "diffusion", "labels", "baseline"}


def test_removing_a_labelled_neighbour_is_hiding_its_label(mixed):
    ensemble = mixed.ensemble()
    [inputs], labels = ensemble.members[0].inputs, ensemble.task.visible().labels["paper"]
    changed = 0
    for row in range(12):
        evidence = MODELS["mvhgnn"].evidence(inputs, row)
        routes = [index for index, source in enumerate(evidence.sources) if source.labels]
        weighed = evidence.weigh(None, {})
        nearest = max((weighed[route].shares() for route in routes), key=np.count_nonzero).argmax()
        removal = frozenset(Piece(route, nearest) for route in routes)
        fewer = scale_rows(labels, np.arange(labels.shape[0]) != nearest).copy()
        fewer.eliminate_zeros()
        expected = inputs.with_labels({"paper": fewer}).batch(np.array([row])).groups[-1]
        whole, found = evidence.batch([frozenset(), removal]).groups[-1]
        assert_allclose(found, expected[0], atol=1e-5)
        changed += not np.allclose(found, whole, atol=1e-3)
    assert changed


def test_a_number_is_the_sum_of_its_parts():
    data = papers()
    values = 1000 + 50.0 * (np.arange(120) % 3)
    data = replace(data, task=hg.Values("paper", values))
    run = hg.fit(data, members=2, hops=2, epochs=16, linear_start=True, mix_baselines=False)
    for row in run.predict().to_pylist()[:8]:
        found = explain(run, row["id"])
        parts = {part["name"]: part["value"] for part in found["parts"]}
        assert sum(parts.values()) == pytest.approx(row["prediction"], abs=1e-3)
        [start] = [each for each in found["evidence"] if each["name"] == "linear start"]
        assert start["view"] == "baseline" and start["effect"] != 0
        assert {path["nodes"][-1]["label"] for path in found["neighbours"]} <= set(values)
    assert min(record["effect"] for record in importance(run, sample=8)) >= 0


def test_a_link_is_scored_as_recommend_scores_it(linker):
    best, second = linker.recommend(top=2, ids=["u4"]).to_pylist()
    for row, target in (best, None), (second, second["target"]):
        found = explain(linker, "u4", target=target, top=60)
        assert found["target"]["id"] == row["target"]
        assert found["value"] == pytest.approx(row["score"], abs=1e-4)
        assert sum(part["value"] for part in found["parts"]) == pytest.approx(found["value"])
    joining = [path for path in found["paths"] if path["view"] == "pair"]
    assert {path["name"] for path in joining} == {
        "item model",
        "sharp item model",
        "user-item-user-item",
    }
    for path in joining:
        assert (path["nodes"][0]["id"], path["nodes"][-1]["id"]) == ("u4", target)
        shown = path["nodes"][: 2 if "item model" in path["name"] else None]
        assert_real_edges(linker.data.graph, {"nodes": shown})
    whole = prediction_of(linker, "u4", target)
    index = [source.name for source in whole.sources].index("user-item-user-item")
    pieces = [Piece(index, node) for node in np.flatnonzero(whole.shares[index])]
    assert whole.effects([pieces])[0] == pytest.approx(whole.source_effects[index])


def test_a_known_link_is_explained_as_if_it_were_not(linker):
    graph = linker.data.graph
    [row] = graph.rows_of("user", "u4")
    item = graph.nodes["item"].ids[graph.relations["buys"].adjacency[[row]].indices[0]]
    data = cut(replace(linker.data, task=Links("buys")), "buys", "u4", item)
    scores = linker.recommend(data, top=90, ids=["u4"]).to_pylist()
    [expected] = [row["score"] for row in scores if row["target"] == item]
    assert explain(linker, "u4", target=item)["value"] == pytest.approx(expected, abs=1e-4)
    with pytest.raises(hg.InputError, match="No item has the id 'u5'"):
        explain(linker, "u4", target="u5")


def test_pair_features_matter_most_to_links(linker):
    found = importance(linker, sample=8)
    assert found[0]["view"] == "pair" and found[-1]["effect"] >= 0


@pytest.mark.parametrize(("users", "largest"), [(40, 4096), (150, 4096), (150, 50)])
def test_a_pairs_terms_add_up_to_its_features(users, largest, monkeypatch):
    monkeypatch.setattr(item_model, "_LARGEST_INVERSE", largest)
    graph = shop(users=users).graph
    paths = metapaths_between(graph, "user", "item", hops=3, most=6)
    features, links = PairFeatures(graph, "buys", paths, 5, 90), graph.relations["buys"].adjacency
    whole = features.of(np.array([0]))[0]
    for target in np.flatnonzero(links[[0]].toarray()[0] == 0):
        terms = features.terms(0, target)
        assert_allclose([features.of_terms(t) for t in terms], whole[:-2, target], atol=5e-3)
        assert set(np.flatnonzero(terms[0])) <= set(links[[0]].indices)
