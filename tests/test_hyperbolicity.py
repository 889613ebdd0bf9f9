from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import floyd_warshall

import hypergraphs_jax as hg
from hypergraphs_jax.graph.hyperbolicity import hyperbolicity
from tests.test_docs import DOCS, blocks


def cycle(size):
    return sp.eye_array(size, k=1) + sp.eye_array(size, k=1 - size)


def grid(rows, columns):
    return sp.kronsum(sp.eye_array(rows, k=1), sp.eye_array(columns, k=1))


def brute_force(adjacency, nodes):
    """Each quadruple's δ by Gromov products, which is not the formula under test."""
    d = floyd_warshall(adjacency.toarray(), directed=False, unweighted=True)
    found = []
    for w, *others in combinations(nodes, 4):
        products = sorted((d[w, x] + d[w, y] - d[x, y]) / 2 for x, y in combinations(others, 2))
        found.append(products[1] - products[0])
    return np.mean(found), np.max(found), d.max()


@pytest.mark.parametrize("size", [4, 30, 3000])
def test_a_tree_has_delta_zero(size):
    children = np.arange(1, size)
    tree = hg.edge_matrix(children, np.random.default_rng(0).integers(children), (size, size))
    found = hyperbolicity(tree)
    assert (found.mean, found.largest, found.standard_error, found.nodes) == (0, 0, 0, size)


@pytest.mark.parametrize("edges", [*map(cycle, (4, 5, 7, 12)), grid(2, 5), grid(3, 3), grid(4, 5)])
def test_cycles_and_grids_match_brute_force(edges):
    found = hyperbolicity(edges)
    expected = brute_force(edges, range(edges.shape[0]))
    assert (found.mean, found.largest, found.diameter) == pytest.approx(expected)
    assert found.standard_error == 0


def test_known_values():
    assert hyperbolicity(cycle(40)).largest == 10
    assert hyperbolicity(grid(5, 7)).largest == 4


def test_only_the_largest_component_counts_and_weights_and_loops_do_not():
    edges = sp.block_diag([cycle(4), 3.5 * cycle(9) + sp.eye_array(9), np.zeros((2, 2))])
    assert hyperbolicity(edges) == hyperbolicity(cycle(9))
    some = hyperbolicity(edges, among=slice(2, 11))
    assert some.mean == pytest.approx(brute_force(cycle(9), range(7))[0])
    assert (some.nodes, some.sampled) == (9, 7)


def test_the_standard_error_is_the_spread_over_seeds(monkeypatch):
    whole = hyperbolicity(grid(20, 20))
    monkeypatch.setattr("hypergraphs_jax.graph.hyperbolicity._MOST_SAMPLED", 24)
    found = [hyperbolicity(grid(20, 20), seed=seed) for seed in range(60)]
    means, errors = np.array([each[:2] for each in found]).T
    assert 0.7 < errors.mean() / means.std() < 1.5
    assert abs(means.mean() - whole.mean) < 3 * means.std() / np.sqrt(len(means))


def test_too_few_nodes_give_nothing_and_a_rectangle_is_refused():
    for edges in cycle(3), np.zeros((9, 9)), np.zeros((0, 0)):
        assert hyperbolicity(edges) is None
    with pytest.raises(hg.InputError, match="square"):
        hyperbolicity(np.ones((4, 5)))


def test_the_figures_for_dblp_are_those_in_the_docs(real_data):
    path, names = real_data("gtn/gtn-dblp.zip"), {}
    exec(blocks("curvature.md", "python")[1].replace('"gtn-dblp"', repr(str(path))), names)
    page = (DOCS / "curvature.md").read_text("utf-8")
    for each in (each for own in names["found"].values() for each in own.values()):
        assert f"{each.mean:.3f} ± {each.standard_error:.3f} ({each.diameter})" in page
