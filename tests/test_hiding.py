"""A hidden link shows through no other type, and what only hints at it stays."""

from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse as sp

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TRAIN
from hypergraphs_jax.graph.hiding import Hiding
from hypergraphs_jax.graph.matrices import without
from hypergraphs_jax.graph.metapaths import parse_metapath
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.contract import Stage
from hypergraphs_jax.tasks.links.task import LinkPrediction


def lines(size=900, per_order=3):
    """Purchases by pure chance, with every id that a shop's tables might give them."""
    rng, line = np.random.default_rng(0), np.arange(size)
    order, item = line // per_order, rng.integers(80, size=size)
    user = rng.integers(50, size=size)[order]
    columns = {"line": line, "order": order, "user": user, "item": item, "time": order}
    return columns | {"account": user, "sku": 2 * item + line % 2, "till": order % 7}


def dataset(rows, routes, split=None, **more):
    def entry(a, b):
        return {"table": rows, "source": (a, a), "target": (b, b)}

    edges = {"buys": entry("user", "item") | {"time": "time"}}
    for types in (route.split("-") for route in routes):
        edges |= {"_".join(sorted(pair)): entry(*sorted(pair)) for pair in pairwise(types)}
    task = {"kind": "link", "edge": "buys", "split": split}
    return hg.with_split(hg.from_tables(edges=edges | more, task=task))


def joined(graph, route):
    steps = parse_metapath(graph, route.partition("-")[0], route).steps
    reach = graph.adjacency(steps[0])
    for step in steps[1:]:
        reach = reach @ graph.adjacency(step)
    return reach.toarray() > 0


@pytest.mark.parametrize("split", [None, {"by": "time"}, {"by": "time", "per": "source"}])
@pytest.mark.parametrize(
    "route",
    ["user-order-item", "user-line-item", "user-order-line-item", "user-account-order-sku-item"],
)
def test_a_route_through_records_shows_only_the_visible_links(route, split):
    data = dataset(lines(), [route], split)
    task = LinkPrediction(data.graph, data.task, Settings(folds=2))
    for view in 0, 1, *Stage:
        shown, links = (joined(task.visible(view).graph, each) for each in (route, "user-item"))
        assert not (shown & ~links).any()
        assert view is Stage.TEST or shown[links].mean() > 0.99


def test_a_few_orders_with_two_users_change_nothing():
    rows = lines()
    rows["user"] = np.where(rows["line"] % 100 == 0, 49 - rows["user"], rows["user"])
    data = dataset(rows, ["user-order-item"])
    graph = LinkPrediction(data.graph, data.task, Settings()).visible().graph
    assert not joined(graph, "user-order-item")[data.task.split.toarray() > TRAIN].any()


@pytest.mark.parametrize(("per_order", "split"), [(1, None), (3, {"by": "time"})])
def test_the_record_of_a_hidden_link_loses_its_other_edges_too(per_order, split):
    rows = lines(per_order=per_order)
    data = dataset(rows, ["user-order-item", "order-till"], split)
    graph = LinkPrediction(data.graph, data.task, Settings()).visible().graph
    users, items, orders = (graph.rows_of, graph.rows_of, graph.nodes["order"].ids.astype(int))
    ends = [[find(t, [n])[0] for n in rows[t]] for find, t in ((users, "user"), (items, "item"))]
    held = np.unique(rows["order"][data.task.split[*ends] > TRAIN])
    assert sorted(orders[graph.degrees("order") == 0]) == held.tolist()


def test_links_that_only_repeat_who_shares_a_paper():
    rng = np.random.default_rng(0)
    papers = [rng.choice(300, 3, replace=False) for _ in range(200)]
    wrote = {"paper": np.repeat(range(200), 3), "author": np.concatenate(papers)}
    pairs = {"a": np.concatenate(papers), "b": np.concatenate([np.roll(p, 1) for p in papers])}
    edges = {
        "with": {"table": pairs, "source": ("author", "a"), "target": ("author", "b")},
        "wrote": {"table": wrote, "source": ("author", "author"), "target": ("paper", "paper")},
    }
    data = hg.with_split(hg.from_tables(edges=edges, task={"kind": "link", "edge": "with"}))
    graph = LinkPrediction(data.graph, data.task, Settings()).visible().graph
    shared, split = joined(graph, "author-paper-author"), data.task.split.toarray()
    assert not shared[split > TRAIN].any()
    assert shared[split == TRAIN].mean() > 0.5


def test_what_many_nodes_share_is_evidence_and_stays():
    rows = lines()
    rows |= {"taste": rows["item"] % 8, "city": rows["user"] % 5}
    data = dataset(rows, ["user-taste-item", "user-city", "user-account"])
    links = data.graph.relations["buys"].adjacency
    held = without(links, sp.csr_array(data.task.split == TRAIN))
    assert list(Hiding(data.graph, "buys").edges(held)) == ["buys"]


def test_random_purchases_with_their_orders_score_at_chance(caplog):
    caplog.set_level("INFO")
    data = dataset(lines(1500, 1), ["user-order-item"], {"by": "time"})
    metrics = hg.fit(data, epochs=8, folds=2, rank=8).metrics
    assert metrics["test"]["roc_auc"] == pytest.approx(0.5, abs=0.12)
    assert "Held-out pairs also show in 'item_order', 'order_user'" in caplog.text
