import csv
import json

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION
from hypergraphs_jax.graph.matrices import entries_where
from hypergraphs_jax.models import MODELS, resolve_settings
from hypergraphs_jax.tasks.contract import Stage
from hypergraphs_jax.tasks.links import item_model, ranking
from hypergraphs_jax.tasks.links.sampling import sample_blocks
from hypergraphs_jax.tasks.links.task import LinkPrediction
from hypergraphs_jax.tasks.metrics import roc_auc
from tests.graphs import purchases, shop

QUICK = {"epochs": 30, "folds": 3, "hops": 1, "width": 8}


@pytest.fixture(scope="module", params=list(MODELS))
def run(request):
    return hg.fit(shop(), model=request.param, **QUICK)


def linking(edges, **task):
    return hg.from_tables(edges=edges, task={"kind": "link", "edge": "buys", **task})


def entry(sources, targets, types=("user", "item"), **columns):
    table = {"a": list(sources), "b": list(targets), **columns}
    return {"table": table, "source": (types[0], "a"), "target": (types[1], "b")}


def pairs_of(table):
    return list(zip(table["source"].to_pylist(), table["target"].to_pylist(), strict=True))


def test_it_finds_the_groups_and_beats_popularity(run):
    assert run.metrics["test"]["roc_auc"] > 0.8
    assert run.metrics["test"]["recall_at_20"] > 0.8
    assert run.metrics["baselines"]["popularity"]["test"]["recall_at_20"] < 0.4
    assert run.metrics["baselines"]["linear_item_model"]["test"]["recall_at_20"] > 0.7


def test_recommendations_are_ranked_and_leave_out_every_known_link(run):
    table = run.recommend(top=5)
    assert table.column_names == ["source", "target", "rank", "score"]
    assert table["rank"].to_pylist() == [1, 2, 3, 4, 5] * 150
    assert (np.diff(table["score"].to_numpy().reshape(-1, 5)) <= 0).all()
    known = {(f"u{u}", f"i{i}") for u, i in zip(*purchases(), strict=True)}
    assert not known.intersection(pairs_of(table))
    assert np.mean([int(u[1:]) % 3 == int(i[1:]) % 3 for u, i in pairs_of(table)]) > 0.95


def test_both_directions_and_chosen_nodes_read_one_table_of_scores(run):
    everything = run.recommend(top=1000)
    assert len(everything) == 150 * 80
    scores = dict(zip(pairs_of(everything), everything["score"].to_pylist(), strict=True))
    chosen = run.recommend(top=3, ids=["u7", "u2"])
    assert chosen["source"].to_pylist() == ["u7"] * 3 + ["u2"] * 3
    assert_allclose(chosen["score"], [scores[pair] for pair in pairs_of(chosen)], atol=1e-4)
    backwards = run.recommend(top=4, ids="i5", reverse=True)
    best = sorted((s for (_, item), s in scores.items() if item == "i5"), reverse=True)[:4]
    assert_allclose(backwards["score"], best, atol=1e-4)
    assert_allclose([scores[pair] for pair in pairs_of(backwards)], best, atol=1e-4)
    with pytest.raises(hg.InputError, match="No user has the id 'u999'"):
        run.recommend(ids=["u999"])


def test_a_saved_run_recommends_for_a_new_user(run, tmp_path, hgjax):
    run.save(tmp_path / "run")
    assert hg.load_run(tmp_path / "run").recommend() == run.recommend()
    rows = [(f"u{u}", f"i{i}") for u, i in zip(*purchases(), strict=True)]
    rows += [("new", f"i{i}") for i in (1, 4, 7, 10, 13)] + [("u0", "fresh")]
    (tmp_path / "new.csv").write_text("user,item\n" + "".join(f"{u},{i}\n" for u, i in rows))
    options = "--data", tmp_path / "new.csv", "--for", "new", "--top", 5, "--json"
    status, out, _ = hgjax("recommend", tmp_path / "run", *options, "--out", tmp_path / "r.csv")
    assert status == 0
    assert json.loads(out)["unseen"]["nodes"] == {"user": 1, "item": 1}
    found = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    assert [int(row["target"][1:]) % 3 for row in found] == [1] * 5
    status, _, notes = hgjax("predict", tmp_path / "run", "--out", tmp_path / "p.csv")
    assert status == 2 and "recommend" in notes
    assert (len(run.embed()), len(run.embed(end="target"))) == (150, 90)
    assert (tmp_path / "run" / "split.csv").read_text().count('"test"') == 150


def test_test_links_change_nothing_that_is_learned(run):
    split = run.data.task.split
    kept = entries_where(split, split.data != TEST)
    moved = sp.csr_array(np.roll(entries_where(split, split.data == TEST).toarray(), 1, axis=1))
    moved = moved - moved.multiply(kept)
    task = hg.Links("buys", split.multiply(kept).tocsr() + TEST * moved)
    other = hg.fit(
        hg.Dataset(run.data.graph.with_edges({"buys": kept + moved}), task),
        model=run.model,
        **QUICK,
    )
    assert other.history == run.history
    assert other.metrics["validation"] == run.metrics["validation"]


def test_the_order_of_rows_changes_nothing(run):
    users, items = (column[::-1] for column in purchases())
    data = linking({"buys": entry((f"u{u}" for u in users), (f"i{i}" for i in items))})
    assert hg.fit(data, model=run.model, **QUICK).metrics == run.metrics


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_a_random_graph_scores_at_chance(model):
    users, items = purchases(users=600, items=300, groups=1)
    edges = {
        "buys": entry(np.tile(users, 2), np.tile(items, 2)),
        "bought by": entry(items, users, ("item", "user")),
    }
    metrics = hg.fit(linking(edges), model=model, **QUICK).metrics
    for part in "validation", "test":
        assert metrics[part]["roc_auc"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("case", ["both directions", "many targets that only held-out links name"])
def test_other_random_graphs_score_at_chance(case):
    rng = np.random.default_rng(0)
    a, b = rng.integers(600, size=(2, 6000))
    if case == "both directions":
        edges = entry(np.r_[a, b], np.r_[b, a], ("n", "n"))
    else:
        edges = entry(a, rng.integers(3000, size=6000))
    metrics = hg.fit(linking({"buys": edges}), **QUICK).metrics
    for part in "validation", "test":
        assert metrics[part]["roc_auc"] == pytest.approx(0.5, abs=0.05)


def test_no_view_holds_a_pair_that_is_predicted_from_it():
    a, b = np.random.default_rng(0).integers(40, size=(2, 400))
    edges = {"buys": entry(a, b, ("n", "n")), "copy": entry(b, a, ("n", "n"))}
    data = hg.with_split(linking(edges))
    split = data.task.split.toarray()
    assert ((split == split.T) | (split * split.T == 0)).all()
    task = LinkPrediction(data.graph, data.task, resolve_settings("mvhgnn", "default", {}, "link"))

    def shown(view):
        edges = sum(r.adjacency for r in task.visible(view).graph.relations.values()).toarray()
        return (edges + edges.T) > 0

    assert not shown(Stage.TEST)[split == TEST].any()
    assert not shown(Stage.VALIDATION)[split >= VALIDATION].any()
    assert shown(Stage.VALIDATION)[split == TRAIN].all()
    for request in task.requests(np.random.default_rng(0)):
        positive = request.targets > 0
        assert positive.any() and (split[np.ix_(*request.rows)][positive] == TRAIN).all()
        for view in request.view, Stage.BASIS:
            assert not shown(view)[np.ix_(*request.rows)][positive].any()


def test_a_split_by_time_hides_the_future_of_other_relations():
    users, items = purchases()
    when = np.random.default_rng(0).permutation(len(users))
    edges = {
        "buys": entry(users, items, when=when) | {"time": "when"},
        "tagged": entry([0, 1], ["old", "new"], ("item", "tag"), when=[0, 1499]) | {"time": "when"},
    }
    run = hg.fit(linking(edges, split={"by": "time"}), **QUICK)
    task = run.ensemble().task
    counts = {s: [r.adjacency.nnz for r in task.visible(s).graph.relations.values()] for s in Stage}
    assert [counts[stage] for stage in list(Stage)[1:]] == [[1200, 1], [1350, 1], [1500, 2]]
    assert run.metrics["test"]["roc_auc"] > 0.8


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.slow
def test_the_papers_inner_product_and_loss_learn_too(model):
    run = hg.fit(
        shop(users=400), model=model, preset="paper", hops=2, width=8, folds=9, learning_rate=0.01
    )
    assert run.metrics["test"]["roc_auc"] > 0.7


def test_twenty_nodes_within_one_type_and_two_members():
    ring = np.arange(20)
    data = linking({"buys": entry(np.r_[ring, ring], np.r_[ring + 1, ring + 2] % 20, ("n", "n"))})
    table = hg.fit(data, members=2, **QUICK).recommend(top=50)
    gaps = {(int(a) - int(b)) % 20 for a, b in pairs_of(table)}
    assert gaps == set(range(3, 18))


def test_too_few_links_are_refused():
    with pytest.raises(hg.InputError, match="too few"):
        hg.fit(linking({"buys": entry("ab", "xy")}))
    with pytest.raises(hg.InputError, match="nothing to predict a link from"):
        hg.fit(linking({"buys": entry(range(30), range(30))}))


@pytest.mark.parametrize("shape", [(12, 30), (30, 12)])
def test_the_item_model_is_ease(shape):
    x = (np.random.default_rng(0).random(shape) < 0.3) * 1.0
    x[0] = x[:, 0] = 0
    p = np.linalg.inv(x.T @ x + 3 * np.eye(shape[1]))
    expected = x @ (np.eye(shape[1]) - p / np.diag(p))
    found = item_model.ItemModel(sp.csr_array(x, dtype="f"), 3).scores(np.arange(shape[0])).T
    assert_allclose(found[x == 0], expected[x == 0], atol=1e-5)


def test_ranking_scores_by_hand():
    scores = np.tile(-np.arange(30.0), (3, 1))
    truth = hg.edge_matrix([0, 0, 1], [2, 25, 0], (3, 30))
    known = hg.edge_matrix([0], [0], (3, 30))
    pairs = sp.csr_array(([1, 1, -2, -1], ([0, 0, 2, 1], [2, 25, 10, 25])), shape=(3, 30))
    found = ranking.link_scores(lambda rows: scores[rows], truth, known, np.zeros(3), pairs)
    second = 1 / np.log2(3)
    assert found == pytest.approx(
        {
            "recall_at_20": (0.5 + 1) / 2,
            "ndcg_at_20": (second / (1 + second) + 1) / 2,
            "mrr": (1 / 2 + 1) / 2,
            "roc_auc": (3 + 0.5) / 6,
            "hgb_roc_auc": (3 + 0.5) / 6,
            "hgb_mrr": 1,
        }
    )
    assert roc_auc(np.ones(2), np.array([1, 1])) is None


def test_hgbs_mrr_ranks_a_sources_best_link_among_its_listed_pairs():
    scores = np.tile(-np.arange(6.0), (3, 1))
    pairs = sp.csr_array([[-2, 0, -1, 1, 1, -1], [0, 0, 0, 0, 1, -1], [-1, 0, 0, 0, 0, 0]])
    truth, known = sp.csr_array((pairs > 0) * 1.0), sp.csr_array((3, 6))
    found = ranking.link_scores(lambda rows: scores[rows], truth, known, np.zeros(3), pairs)
    assert found["hgb_mrr"] == pytest.approx((1 / 4 + 1) / 2)


def test_drawn_negatives_are_uniform_over_the_unlinked_targets():
    rows = np.arange(3000)
    truth, known = (hg.edge_matrix(rows, np.full(3000, c), (3000, 5)) for c in (3, 0))
    keys = hg.Nodes.of(rows).keys
    assert_allclose(
        ranking._negatives(truth, known, keys).sum(axis=0), [0, -1e3, -1e3, 0, -1e3], 0.1
    )


def test_sampled_blocks_stand_for_all_pairs():
    rng = np.random.default_rng(0)
    kind = rng.choice(3, (300, 200), p=[0.9, 0.005, 0.095])
    links, known = (sp.csr_array((kind == k) * 1.0) for k in (1, 2))
    everyone = np.ones(300, bool), np.ones(200, bool)
    draws = [
        b.weights
        for _ in range(60)
        for b in sample_blocks(links, known, everyone, (40, 30), 2, rng)
    ]
    totals = [sum(np.maximum(sign * w, 0).sum() for w in draws) / 60 for sign in (1, -1)]
    assert_allclose(totals, [np.sum(kind == 1), np.sum(kind == 0)], rtol=0.05)
