from collections import Counter

import numpy as np
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.graph.instances import InstanceSampler, count_instances
from hypergraphs_jax.graph.metapaths import choose_metapaths, parse_metapath
from tests.graphs import papers, relation, shuffled, walks

GRAPH = papers(40).graph
PATHS = choose_metapaths(GRAPH, "paper", hops=3, budget=100)


def sampled(graph, path, rows, cap, *salts):
    taken, nodes = InstanceSampler(graph, path).sample(np.asarray(rows), cap, *salts)
    return [list(map(tuple, part.tolist())) for part in np.split(nodes, np.cumsum(taken)[:-1])]


def test_one_hop_metapaths_walk_a_relation_within_one_type_both_ways():
    names = {path.name for path in choose_metapaths(GRAPH, "paper", hops=1, budget=9)}
    cites = {"paper-[cites]-paper", "paper-[~cites]-paper"}
    assert names == {"paper", "paper-author", "paper-venue", *cites}


def test_every_name_parses_back():
    assert [parse_metapath(GRAPH, "paper", path.name) for path in PATHS] == PATHS
    assert parse_metapath(GRAPH, "paper", "paper-[~writes]-author").name == "paper-author"


def test_type_names_may_hold_hyphens():
    nodes = {"a": hg.Nodes.of([0]), "a-b": hg.Nodes.of([0]), "b": hg.Nodes.of([0])}
    graph = hg.Graph(nodes, {"r": relation(nodes, "a", "a-b", [0], [0])})
    assert parse_metapath(graph, "a", "a-a-b-a").types == ("a", "a-b", "a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("paper-author-venue", "do not join.*'author' to 'venue'.*paper-author-paper"),
        ("paper-paper", r"paper-\[cites\]-paper"),
        ("author-paper", "must start at the target type"),
    ],
)
def test_a_metapath_that_does_not_join_says_how_it_could(text, message):
    with pytest.raises(hg.InputError, match=message):
        parse_metapath(GRAPH, "paper", text)


def test_the_budget_applies_while_enumerating(caplog):
    nodes, rng = {"n": hg.Nodes.of(range(30))}, np.random.default_rng(0)
    relations = {
        f"r{i}": relation(nodes, "n", "n", *rng.integers(30, size=(2, 60))) for i in range(24)
    }
    with caplog.at_level("INFO"):
        paths = choose_metapaths(hg.Graph(nodes, relations), "n", hops=8, budget=60)
    assert Counter(len(path.steps) for path in paths) == {0: 1, 1: 48, 2: 11}
    assert "max_metapaths" in caplog.text


@pytest.mark.parametrize("cap", [5, 10_000])
def test_counts_and_samples_agree_with_brute_force(cap):
    for path in PATHS:
        everything = [walks(GRAPH, path, row) for row in range(40)]
        assert count_instances(GRAPH, path).tolist() == list(map(len, everything))
        for drawn, full in zip(sampled(GRAPH, path, range(40), cap), everything, strict=True):
            assert len(drawn) == len(set(drawn)) == min(cap, len(full))
            assert set(drawn) <= set(full)


def test_every_instance_is_equally_likely():
    path = parse_metapath(GRAPH, "paper", "paper-author-paper-author")
    sampler, full = InstanceSampler(GRAPH, path), walks(GRAPH, path, 0)
    draws = [sampler.sample(np.array([0]), 3, draw)[1] for draw in range(2000)]
    counts = Counter(map(tuple, np.concatenate(draws).tolist()))
    assert set(counts) == set(full)
    np.testing.assert_allclose(list(counts.values()), 6000 / len(full), rtol=0.3)


def test_a_sample_depends_on_ids_and_not_on_rows():
    other, orders = shuffled(papers(40))
    path = parse_metapath(GRAPH, "paper", "paper-venue-paper-author")
    before = sampled(GRAPH, path, [7, 3], 4)[1]
    (after,) = sampled(other.graph, path, np.flatnonzero(orders["paper"] == 3), 4)
    assert [
        tuple(orders[t][n] for t, n in zip(path.types, w, strict=True)) for w in after
    ] == before


def test_a_hub_overflows_nothing_and_starves_no_small_row():
    size = 200_000
    nodes = {"leaf": hg.Nodes.of(range(size + 2)), "hub": hg.Nodes.of(["big", "small"])}
    edges = relation(nodes, "leaf", "hub", np.arange(size + 2), np.arange(size + 2) >= size)
    graph = hg.Graph(nodes, {"r": edges})
    path = parse_metapath(graph, "leaf", "leaf" + "-hub-leaf" * 4)
    assert count_instances(graph, path)[[0, size]].tolist() == [float(size) ** 4, 16]
    big, small = sampled(graph, path, [0, size], 16)
    assert len({walk[-1] for walk in big}) == len(set(small)) == 16


def test_nodes_are_found_by_id_or_else_by_a_name_of_their_own():
    graph = hg.Graph({"n": hg.Nodes.of(["1", "2", "3", "4"], names=["2", "Bo", "Cy", "Cy"])}, {})
    assert graph.rows_of("n", ["4", "2", " Bo", 1]).tolist() == [3, 1, 0]
    with pytest.raises(hg.InputError, match=r"Several have that name\. Choose from: 3, 4"):
        graph.rows_of("n", "Cy")
