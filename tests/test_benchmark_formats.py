import json
import pickle
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION
from hypergraphs_jax.data.formats.array_pickles import load_arrays
from hypergraphs_jax.data.formats.number_lines import parse_number_lines
from hypergraphs_jax.graph.matrices import dense

HGB = {
    "node.dat": '0\tAda\t0\t0,1.5,0\n1\t"Bo\t0\t-2e-1,0.0,10\n2\t\t0\t0,0,0\n3\tx\t1\n4\ty\t1\n',
    "link.dat": "0\t3\t0\t1.0\n1\t4\t0\t2\n3\t0\t1\t1.0\n4\t1\t1\t2\n0\t1\t2\t1.0\n",
    "label.dat": "0\tAda\t0\t1\n1\tBo\t0\t0\n",
    "label.dat.test": "2\t\t0\t1\n",
    "info.dat": json.dumps({"node.dat": {"node type": {"0": "author", "1": "paper"}}}),
}
LINKS = {
    "node.dat": HGB["node.dat"],
    "info.dat": HGB["info.dat"],
    "link.dat": "3 0 0 1\n4 1 0 2\n0 3 1 1\n1 4 1 2\n0 1 2 1\n",
    "link.dat.test": "2 3 1 1\n",
    "set_ini_1_label.txt": "2 2 2 0 \n3 4 4 4 \n1 0 0 0 \n",
}


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def gtn_files():
    edges = sp.csr_matrix(([1, 1, 1], ([0, 1, 2], [4, 4, 5])), shape=(6, 6))
    contents = {
        "edges.pkl": [edges, edges.T],
        "node_features.pkl": np.arange(12).reshape(6, 2),
        "labels.pkl": [[[0, 1], [1, 0]], np.array([[2, 1]]), [[np.int64(3), 0]]],
    }
    return {name: pickle.dumps(content) for name, content in contents.items()}


@pytest.mark.parametrize("form", ["folder", "zip", "crlf"])
def test_hgb(tmp_path, form):
    newline = "\r\n" if form == "crlf" else "\n"
    path = write(
        tmp_path / "set", {name: text.replace("\n", newline) for name, text in HGB.items()}
    )
    data = hg.load(shutil.make_archive(path, "zip", tmp_path, "set") if form == "zip" else path)
    authors = data.graph.nodes["author"]
    assert_array_equal(dense(authors.features), np.float32([[0, 1.5, 0], [-0.2, 0, 10], [0, 0, 0]]))
    assert authors.names.tolist() == ["Ada", '"Bo', ""]
    assert data.graph.nodes["paper"].features is None
    assert list(data.graph.relations) == ["author_paper", "author_author"]
    assert_array_equal(
        dense(data.graph.relations["author_paper"].adjacency), [[1, 0], [0, 2], [0, 0]]
    )
    assert data.task.split.tolist() == [TRAIN, TRAIN, TEST]
    assert_array_equal(dense(data.task.labels), [[0, 1], [1, 0], [0, 1]])


def test_the_old_hgb_release_gets_a_note_and_its_shuffled_file_is_not_read(tmp_path, caplog):
    data = hg.load(write(tmp_path, HGB | {"label.dat.test_full": "2\t\t0\t0\n"}))
    assert "test set is partial" in caplog.text
    assert_array_equal(dense(data.task.labels)[2], [0, 1])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("node.dat", HGB["node.dat"][:30], "node.dat.*cut off"),
        ("node.dat", HGB["node.dat"][:-6], "node 4, which node.dat lacks"),
        ("node.dat", HGB["node.dat"].replace("1.5", "nan"), "NaN"),
        ("node.dat", HGB["node.dat"].replace("1.5", "x"), "node.dat.*line"),
        ("link.dat", HGB["link.dat"][:-6], "link.dat.*cut off"),
        ("label.dat", HGB["label.dat"][:-3], "label.dat: line 2"),
        ("label.dat.test", HGB["label.dat"], "names nodes that label.dat names too"),
        ("link.dat", HGB["link.dat"] + "0 3 0.5 1\n", "link.dat.*whole numbers"),
        ("link.dat", HGB["link.dat"] + "0 3 0 1e39\n", "link.dat.*every weight"),
        ("label.dat", f"0\t\t0\t{2**64}\n", "label.dat: line 1"),
        ("label.dat.test", "2\t\t0\t0,1\n", "label.dat.test: a node has several labels"),
        ("info.dat", '{"label.dat": {"0": {"0": "a", "1": "a"}}}', "two classes share a name"),
        ("link.dat", None, "link.dat is missing"),
    ],
)
def test_broken_hgb(tmp_path, name, content, message):
    files = {key: text for key, text in (HGB | {name: content}).items() if text is not None}
    with pytest.raises(hg.InputError, match=message):
        hg.load(write(tmp_path, files))


@pytest.mark.parametrize("mirror_holds_the_test_link", [False, True])
def test_hgb_links(tmp_path, mirror_holds_the_test_link):
    extra = "3 2 0 1\n" * mirror_holds_the_test_link
    data = hg.load(write(tmp_path, LINKS | {"link.dat": LINKS["link.dat"] + extra}))
    assert list(data.graph.relations) == ["author_paper", "author_author"]
    assert data.task.relation == "author_paper"
    links = data.graph.relations["author_paper"].adjacency
    assert_array_equal(dense(links), [[1, 0], [0, 2], [1, 0]])
    assert_array_equal(dense(data.task.split), [[TRAIN, 0], [0, TRAIN], [TEST, 0]])
    assert_array_equal(dense(data.task.pairs), [[0, -1], [0, 0], [1, -2]])


def test_names_from_an_info_dat_of_tables(tmp_path):
    info = "node.dat\nTYPE\tMEANING\n0\t\tBOOK\n1\t\tFILM\n\nlink.dat\nLINK\tSTART\tEND\tMEANING\n"
    info += (
        "".join(f"{n}\t0\t\t1\tBOOK-to-FILM\n" for n in range(2))
        + "\nlabel.dat\nTYPE\tCLASS\tMEANING\n"
    )
    graph = hg.load(write(tmp_path, HGB | {"info.dat": info})).graph
    assert (list(graph.nodes), next(iter(graph.relations))) == (["book", "film"], "book-to-film")


def test_hgbs_scores_are_within_its_pairs_and_over_all_test_relations(tmp_path):
    rng, files = np.random.default_rng(0), dict.fromkeys(["link.dat", "link.dat.test"], "")
    files["node.dat"] = "".join(f"{n}\t\t{n // 30}\n" for n in range(60))
    for kind in 0, 1:
        items = np.array([30 + rng.permutation(30)[:8] for _ in range(30)])
        for name, part in ("link.dat", items[:, :4]), ("link.dat.test", items[:, 4:6]):
            files[name] += "".join(f"{u}\t{i}\t{kind}\t1\n" for u in range(30) for i in part[u])
        pairs = np.repeat(range(30), 4), items[:, 4:].ravel(), np.tile([1, 1, 0, 0], 30)
        files[f"a_ini_{kind}_label.txt"] = "\n".join(" ".join(map(str, line)) for line in pairs)
    data, quick = hg.load(write(tmp_path, files)), {"epochs": 1, "folds": 1, "rank": 4, "hops": 1}
    alone = [hg.fit(each, **quick).metrics for each in (replace(data, further=()), *data.further)]
    both = hg.fit(data, **quick).metrics
    assert both["test"]["mrr"] == alone[0]["test"]["mrr"]
    for key in "hgb_roc_auc", "hgb_mrr":
        scores = [metrics["test"][key] for metrics in alone]
        assert scores[0] != scores[1] and both["test"][key] == pytest.approx(np.mean(scores))


def test_hgb_links_of_several_relations_and_in_both_files(tmp_path, caplog):
    files = {name: text for name, text in LINKS.items() if "_ini_" not in name}
    data = hg.load(write(tmp_path, files | {"link.dat.test": "1 2 2 1\n0 3 1 1\n"}))
    assert "The task is the first, author_paper" in caplog.text
    assert "1 test links are in link.dat too" in caplog.text
    assert_array_equal(dense(data.task.split), [[TEST, 0], [0, TRAIN], [0, 0]])
    assert data.task.pairs is None
    assert data.graph.relations["author_author"].adjacency.nnz == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("link.dat.test", "", "it is empty"),
        ("link.dat.test", "2 3 1 1\n2 4", "cut off"),
        ("link.dat.test", "2 3 7 1\n", "relation 7, which link.dat lacks"),
        ("link.dat.test", "3 2 1 1\n", "do not join author to paper"),
        ("set_ini_1_label.txt", "2 2\n3 4\n1", "cut off"),
        ("set_ini_1_label.txt", "2 2\n3 4\n", "three lines"),
        ("set_ini_1_label.txt", "2 2\n3 9\n1 0\n", "node 9"),
        ("set_ini_1_label.txt", "3 4\n2 2\n1 0\n", "do not join author to paper"),
        ("set_ini_1_label.txt", "0 2\n3 4\n1 0\n", "disagree"),
        ("set_ini_1_label.txt", "2 2\n3 3\n1 0\n", "disagree"),
    ],
)
def test_broken_hgb_links(tmp_path, name, content, message):
    with pytest.raises(hg.InputError, match=f"{name}: .*{message}"):
        hg.load(write(tmp_path, LINKS | {name: content}))


def test_number_lines_match_plain_parsing():
    rng = np.random.default_rng(0)
    spellings = ["0", "0.0", "-0.0", "1", "10", "0.05", "-3.25e-02", "1E3", " 7", "100.001"]
    rows = rng.choice(spellings, (50, 30))
    parsed = parse_number_lines([",".join(row).encode() for row in rows])
    assert_array_equal(parsed.toarray(), rows.astype(np.float32))


def test_gtn_types_follow_from_the_blocks(tmp_path):
    data = hg.load(write(tmp_path, gtn_files()))
    ids = {name: nodes.ids.tolist() for name, nodes in data.graph.nodes.items()}
    assert ids == {"type0": ["0", "1", "2", "3"], "type1": ["4", "5"]}
    assert list(data.graph.relations) == ["type0_type1"]
    assert data.task.split.tolist() == [TRAIN, TRAIN, VALIDATION, TEST]
    assert_array_equal(data.graph.nodes["type1"].features, [[8, 9], [10, 11]])


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_load_from_every_pickle_protocol(protocol):
    array = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    loaded = load_arrays(pickle.dumps([array, sp.csc_matrix(array)], protocol))
    assert_array_equal(loaded[0], array)
    assert_array_equal(loaded[1].toarray(), array)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([[[0, 0.5]], [], []], "whole numbers"), ([[[0, 1]]], "three lists")],
)
def test_broken_gtn_labels(tmp_path, labels, message):
    with pytest.raises(hg.InputError, match=f"labels.pkl.*{message}"):
        hg.load(write(tmp_path, gtn_files() | {"labels.pkl": pickle.dumps(labels)}))


def test_a_pickle_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for content in Trap(), np.array([Trap()], object), np.array([1, "a"], object):
        with pytest.raises(hg.InputError, match=r"only (arrays|numbers) may load"):
            hg.load(write(tmp_path, gtn_files() | {"edges.pkl": pickle.dumps(content)}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["edges.pkl", "node_features.pkl", "labels.pkl"])
def test_a_cut_off_pickle_is_named(tmp_path, name):
    files = gtn_files()
    with pytest.raises(hg.InputError, match=f"{name}.*cut off"):
        hg.load(write(tmp_path, files | {name: files[name][:-9]}))


@pytest.mark.parametrize(
    ("file", "sizes", "relations", "split"),
    [
        ("gtn/gtn-dblp.zip", [4057, 14328, 20], 2, [800, 400, 2857]),
        ("gtn/gtn-imdb.zip", [4661, 2270, 5841], 2, [300, 300, 2339]),
        ("gtn/gtn-acm.zip", [3025, 5912, 57], 2, [600, 300, 2125]),
        ("hgb/DBLP.zip", [4057, 14328, 7723, 20], 3, [1217, 0, 2840]),
        ("hgb/ACM.zip", [3025, 5959, 56, 1902], 4, [907, 0, 2118]),
        ("hgb/IMDB.zip", [4932, 2393, 6124, 7971], 3, [1371, 0, 3202]),
        ("hgb-2022/imdb.zip", [4932, 2393, 6124, 7971], 3, [1371, 0, 1601]),
    ],
)
def test_real_benchmarks(real_data, file, sizes, relations, split):
    data = hg.load(real_data(file))
    assert list(map(len, data.graph.nodes.values())) == sizes
    assert len(data.graph.relations) == relations
    assert np.bincount(data.task.split)[1:].tolist() == split
    assert data.task.multilabel == ("hgb" in file and "imdb" in file.lower())


def test_real_lastfm(real_data):
    data = hg.load(real_data("hgb/LastFM.zip"))
    assert list(map(len, data.graph.nodes.values())) == [1892, 17632, 1088]
    assert list(data.graph.relations) == ["user-artist", "user-user", "artist-tag"]
    assert data.graph.relations[data.task.relation].adjacency.nnz == 74267 + 18567
    assert np.bincount(data.task.split.data).tolist() == [0, 74267, 0, 18567]
    counts = data.task.pairs.data
    assert counts[counts > 0].sum() == -counts[counts < 0].sum() == 18567
