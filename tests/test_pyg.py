import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, TRAIN, UNUSED, VALIDATION
from hypergraphs_jax.graph.matrices import dense

WRITES, REVERSE = ("author", "writes", "paper"), ("paper", "rev_writes", "author")
ENDS = np.array([[0, 1, 1, 2], [0, 0, 1, 3]])
ADJACENCY = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 0, 1]])


class Hetero(defaultdict):
    """As much of HeteroData as the reader uses."""

    def __init__(self):
        super().__init__(SimpleNamespace)

    node_types = property(lambda self: [key for key in self if isinstance(key, str)])
    edge_types = property(lambda self: [key for key in self if isinstance(key, tuple)])


@pytest.fixture
def data():
    data = Hetero()
    data["paper"].x = np.arange(8).reshape(4, 2)
    data["paper"].y = np.array([2, 0, 10, -1])
    data[WRITES].edge_index = ENDS
    return data


def test_nodes_edges_classes_and_masks(data):
    data["term"].num_nodes = 5
    data["venue"].x = sp.eye_array(9)
    data[WRITES].edge_weight = np.array([[1], [2], [3], [4]])
    data["paper"].train_mask, data["paper"].val_mask, data["paper"].test_mask = np.eye(3, 4) > 0
    got = hg.from_pyg(data)
    nodes = got.graph.nodes
    assert {t: len(n) for t, n in nodes.items()} == {"paper": 4, "term": 5, "venue": 9, "author": 3}
    assert "author" not in data
    assert_array_equal(nodes["paper"].features, data["paper"].x)
    assert_array_equal(dense(nodes["venue"].features), np.eye(9))
    assert got.graph.relations["writes"].adjacency[*ENDS].tolist() == [1, 2, 3, 4]
    assert got.task.classes == ("0", "2", "10")
    assert_array_equal(dense(got.task.labels), [[0, 1, 0], [1, 0, 0], [0, 0, 1], [0, 0, 0]])
    assert got.task.split.tolist() == [TRAIN, VALIDATION, TEST, UNUSED]


@pytest.mark.parametrize(("last", "several"), [([0, 0], False), ([1, 1], True)])
def test_multi_hot_labels(data, last, several):
    data["paper"].y = np.float32([[1, 0], [0, 1], [0, 1], last])
    task = hg.from_pyg(data).task
    assert (task.multilabel, task.split) == (several, None)
    assert_array_equal(dense(task.labels), data["paper"].y)


def test_floats_are_values(data, caplog):
    data["paper"].y = np.array([[0.5], [-1], [np.nan], [3]])
    assert_array_equal(hg.from_pyg(data).task.values, [0.5, -1, np.nan, 3])
    assert not caplog.text
    data["paper"].y = np.array([0.0, 1, 1, 0])
    assert isinstance(hg.from_pyg(data).task, hg.Values)
    assert "For classes, give integers" in caplog.text


def test_mirrors_go_and_shared_names_become_distinct(data):
    data[REVERSE].edge_index = ENDS[::-1]
    data["paper", "to", "term"].edge_index = np.array([[0, 1], [1, 2]])
    data["term", "to", "paper"].edge_index = np.array([[2, 1], [1, 0]])
    data["paper", "to", "paper"].edge_index = np.array([[0], [1]])
    data["paper", "rev_alone", "venue"].edge_index = np.array([[0], [0]])
    names = ["writes", "paper_to_term", "paper_to_paper", "rev_alone"]
    assert list(hg.from_pyg(data).graph.relations) == names


@pytest.mark.parametrize("target", [WRITES, "writes", "rev_writes"])
def test_no_reverse_of_the_links_stays(data, caplog, target):
    data[REVERSE].edge_index = ENDS[::-1]
    data[REVERSE].edge_weight = np.arange(1, 5)
    got = hg.from_pyg(data, target=target)
    assert (
        list(got.graph.relations)
        == [got.task.relation]
        == [target[1] if target == WRITES else target]
    )
    data[REVERSE].edge_index = np.array([[0, 0, 1, 2], [0, 1, 1, 2]])
    assert len(hg.from_pyg(data, target=target).graph.relations) == 1
    assert "its edges differ" in caplog.text


def test_a_mirror_of_the_links_goes_whatever_its_name_and_weights(data):
    data["paper", "by", "author"].edge_index = ENDS[::-1]
    data["paper", "by", "author"].edge_weight = np.arange(1, 5)
    assert list(hg.from_pyg(data).graph.relations) == ["writes", "by"]
    assert list(hg.from_pyg(data, target="by").graph.relations) == ["by"]


def test_edge_masks_split_the_links_and_a_repeat_stays_known(data):
    data[WRITES].edge_index = np.c_[ENDS, [0, 0]]
    data[WRITES].train_mask = np.array([1, 1, 0, 0, 0], bool)
    data[WRITES].test_mask = np.array([0, 0, 1, 0, 1], bool)
    got = hg.from_pyg(data, target=WRITES)
    assert_array_equal(dense(got.graph.relations["writes"].adjacency), ADJACENCY)
    assert got.task.split[*ENDS].tolist() == [TRAIN, TRAIN, TEST, UNUSED]
    assert got.task.split.nnz == 3


@pytest.mark.parametrize("validation", ["val_idx", "valid_idx", "val_index"])
def test_indices_split_the_nodes(data, validation):
    vars(data["paper"]).update({"train_idx": [2], validation: [0], "test_idx": np.array([1])})
    assert hg.from_pyg(data).task.split.tolist() == [VALIDATION, TEST, TRAIN, UNUSED]


@pytest.mark.parametrize(
    "labels",
    [
        {"y": np.uint8([7, 5]), "y_index": [3, 1]},
        {"y": None, "train_y": [7], "train_idx": [3], "test_y": [5], "test_idx": [1]},
    ],
)
def test_labels_of_some_nodes_by_index(data, labels):
    vars(data["paper"]).update(labels)
    task = hg.from_pyg(data).task
    assert task.classes == ("5", "7")
    assert_array_equal(dense(task.labels), [[0, 0], [1, 0], [0, 0], [0, 1]])


def test_a_masked_row_of_zeros_has_no_label_and_is_scored():
    rng, data = np.random.default_rng(0), Hetero()
    y = data["paper"].y = (rng.random((200, 3)) < 0.3) * 1
    data["paper"].x = y + 0.05 * rng.normal(size=y.shape)
    data["paper"].train_mask, data["paper"].test_mask = np.arange(200) < 150, np.arange(200) >= 150
    run = hg.fit(hg.from_pyg(data), members=1, epochs=60)
    said = run.predict()["prediction"].to_pylist()[150:]
    chosen = np.array([[label in text.split("|") for label in "012"] for text in said])
    assert run.score()["rows"] == 50
    assert [text == "" for text in said] == (~y[150:].any(axis=1)).tolist()
    micro = 2 * (chosen * y[150:]).sum() / (chosen.sum() + y[150:].sum())
    assert run.metrics["test"]["micro_f1"] == pytest.approx(micro)


def test_masked_nodes_without_a_label_get_a_note(data, caplog):
    data["paper"].test_mask = np.array([0, 0, 1, 1], bool)
    hg.from_pyg(data)
    assert "1 nodes of 'paper' have a split and no label" in caplog.text


HELD, OTHER = np.array([[0], [2]]), np.array([[0], [3]])


@pytest.mark.parametrize(
    "lists",
    [
        {"edge_label_index": np.c_[HELD, OTHER], "edge_label": [1.0, 0.0]},
        {"pos_edge_label_index": HELD, "neg_edge_label_index": OTHER},
        {"test_pos_edge_index": HELD, "test_neg_edge_index": OTHER},
        {
            "test_pos_edge_index": HELD,
            "test_neg_edge_index": OTHER,
            "edge_index": np.c_[ENDS, HELD],
        },
        {"test_edge_index": HELD, "test_neg_edge_index": OTHER}
        | {"edge_index": None, "train_pos_edge_index": ENDS},
    ],
)
def test_lists_of_pairs_split_the_links(data, lists):
    vars(data[WRITES]).update(lists)
    got = hg.from_pyg(data, target=WRITES)
    expected = TRAIN * ADJACENCY
    expected[*HELD] = TEST
    assert_array_equal(dense(got.task.split), expected)
    assert_array_equal(dense(got.graph.relations["writes"].adjacency), expected > 0)
    assert dense(got.task.pairs)[0].tolist() == [0, 0, 1, -1]


def test_lists_that_give_no_split_get_a_note(data, caplog):
    data[WRITES].edge_label_index = ENDS[:, :2]
    assert hg.from_pyg(data, target=WRITES).task.split is None
    assert "all among its edges, so they are no split" in caplog.text
    data[WRITES].edge_label_index = HELD
    assert hg.from_pyg(data).graph.relations["writes"].adjacency.nnz == 4
    assert "make it the target" in caplog.text


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("disjoint", [0.0, 0.3])
def test_the_three_results_of_a_real_random_link_split(disjoint):
    pyg, torch = pytest.importorskip("torch_geometric"), pytest.importorskip("torch")
    data = pyg.data.HeteroData()
    data["author"].num_nodes, data["paper"].num_nodes = 20, 30
    data[WRITES].edge_index = torch.tensor(
        [[i % 20 for i in range(60)], [i // 2 for i in range(60)]]
    )
    parts = pyg.transforms.RandomLinkSplit(
        edge_types=WRITES, rev_edge_types=REVERSE, disjoint_train_ratio=disjoint
    )(pyg.transforms.ToUndirected()(data))
    got = hg.from_pyg(parts, target=WRITES)
    assert list(got.graph.relations) == ["writes"]
    assert np.bincount(got.task.split.data).tolist() == [0, 42, 6, 12]
    test = parts[2][WRITES]
    assert (got.task.split[*test.edge_label_index[:, test.edge_label > 0].numpy()] == TEST).all()


def test_choosing_the_target(data):
    data["author"].y = np.array([0, 1, 0])
    assert hg.from_pyg(data, target="author").task.node_type == "author"
    with pytest.raises(hg.InputError, match="Several node types have a y"):
        hg.from_pyg(data)
    with pytest.raises(hg.InputError, match="Did you mean 'writes'"):
        hg.from_pyg(data, target="write")
    del data["author"].y, data["paper"].y
    assert hg.from_pyg(data).task is None
    with pytest.raises(hg.InputError, match="'paper' has no y"):
        hg.from_pyg(data, target="paper")


@pytest.mark.parametrize(
    ("key", "changes", "message"),
    [
        (WRITES, {"edge_index": ENDS.T}, "no edge_index"),
        (WRITES, {"edge_index": None}, "no edge_index"),
        (WRITES, {"edge_index": ENDS + 1}, "nodes that do not exist"),
        (WRITES, {"edge_index": ENDS - 1}, "nodes that do not exist"),
        (WRITES, {"edge_weight": [1, 0, 1, 1]}, "weight above zero"),
        (WRITES, {"edge_weight": [1, 1]}, "one finite weight"),
        ("paper", {"num_nodes": 6}, "'paper': Features of shape"),
        ("paper", {"x": [0, 1, np.nan, 2]}, "'paper': Features hold NaN"),
        ("paper", {"y": [0, 1]}, "a row for each node"),
        ("paper", {"y": np.eye(4) / 2}, "multi-hot"),
        ("paper", {"y": [0, 1, np.inf, 2]}, "infinite"),
        ("paper", {"train_mask": [0, 1, 2, 3]}, "not 4 booleans"),
        ("paper", {"train_mask": [1, 1, 0, 0], "test_mask": [0, 1, 1, 0]}, "overlaps"),
        ("paper", {"train_idx": [0, 4]}, "no list of rows from 0 to 3"),
        ("paper", {"y": [0, 1], "y_index": [2, 2]}, "gives a node two labels"),
    ],
)
def test_bad_input(data, key, changes, message):
    vars(data[key]).update(changes)
    with pytest.raises(hg.InputError, match=message):
        hg.from_pyg(data)


@pytest.mark.filterwarnings("ignore")
def test_real_hetero_data():
    pyg, torch = pytest.importorskip("torch_geometric"), pytest.importorskip("torch")
    data, x = pyg.data.HeteroData(), torch.arange(8.0).reshape(4, 2)
    features = {
        "paper": x.clone().requires_grad_(),
        "coo": x.to_sparse(),
        "csr": x.to_sparse_csr(),
        "half": x.bfloat16(),
    }
    for name, tensor in features.items():
        data[name].x = tensor
    data["author"].num_nodes = 3
    data[WRITES].edge_index = torch.tensor(ENDS)
    data["paper"].y = torch.tensor([1, 0, 1, -1])
    data["paper"].train_mask = torch.tensor([True, True, False, False])
    got = hg.from_pyg(pyg.transforms.ToUndirected()(data))
    for name in features:
        assert_array_equal(dense(got.graph.nodes[name].features), x)
    assert list(got.graph.relations) == ["writes"]
    assert_array_equal(dense(got.graph.relations["writes"].adjacency), ADJACENCY)
    assert got.task.labelled.tolist() == [True, True, True, False]
    assert got.task.split.tolist() == [TRAIN, TRAIN, UNUSED, UNUSED]

    plain = pyg.data.Data(x=x, edge_index=torch.tensor(ENDS))
    with pytest.raises(hg.InputError, match="to_heterogeneous"):
        hg.from_pyg(plain)
    assert hg.from_pyg(plain.to_heterogeneous()).graph.size == 4


def test_loading_imports_neither_torch_nor_pooch():
    code = (
        "import sys, hypergraphs_jax as hg; hg.example(); hg.from_pyg; "
        "sys.exit(sorted({'torch', 'torch_geometric', 'pooch'} & set(sys.modules)) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
