"""`init` on tables that are easy to misread: gaps, ids, joins and parts."""

import io
import zipfile

import numpy as np
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, TRAIN
from hypergraphs_jax.data.proposal import propose
from tests.proposals import CAST, FILMS, GENRES, joins, sizes, table


@pytest.mark.parametrize(
    "classes",
    [("APAC", "EU", "LATAM", "NA"), ("Asia", "Europe", "NA"), ("+", "++", "-"), ("-", "A", "A+")],
)
def test_a_class_may_be_spelled_as_another_columns_gaps_are(init, classes):
    def row(i):
        return f"s{i},{('NA', '-', i, i + 1, i + 2)[i % 5]},{classes[i % len(classes)]}"

    toml, data = init({"shops.csv": table("id,size,genre", row)})
    assert (data.task.classes, data.task.labelled.all()) == (classes, True)
    assert toml["nodes"]["shop"]["numeric"] == ["size"]


@pytest.mark.parametrize("others", [("TRUE", "FALSE"), ("drama", "comedy")])
def test_labels_that_count_as_gaps_are_counted_aloud(init, caplog, others):
    _, data = init({"shops.csv": table("id,genre", lambda i: f"s{i},{(*others, 'NA')[i % 3]}")})
    assert data.task.classes == tuple(sorted(others))
    assert "20 rows whose genre is 'NA' count as unlabelled" in caplog.text


def test_numbers_with_commas_are_labels_or_decimals_and_both_readings_are_named(init, caplog):
    def shops(cells):
        return {"shops.csv": table("id,genre", lambda i: f's{i},"{cells[i % len(cells)]}"')}

    _, data = init(shops(["0", "1", "2", "3", "0,2", "1,3", "2,3"]), label="genre")
    assert (data.task.classes, data.task.multilabel) == (tuple("0123"), True)
    assert "read as several labels. If it is a number" in caplog.text
    _, data = init(shops(["1", "2,5", "3,5", "4", "4,5"]), label="genre")
    assert data.task.values[:3].tolist() == [1, 2.5, 3.5]
    assert "read as a number. If it is several labels" in caplog.text


def test_classes_that_look_like_several_labels_get_a_note(caplog):
    own = {"id": range(5), "tags": ["a", "b", "c", "a,b", "b,c"]}
    hg.from_tables(
        {"n": {"table": own, "id": "id"}}, task={"kind": "classify", "node": "n", "label": "tags"}
    )
    assert "'a,b' is read as one class. If it is several labels, set separator" in caplog.text


def test_whole_numbers_that_pandas_wrote_with_a_point(init):
    orders = table(
        "order_id,store_id,label", lambda i: f"{i},{f'{i % 20}.0' * (i > 0)},{i % 7 % 2}.0"
    )
    stores = table("store_id,size", lambda i: f"{i},{i * 1.5}", 20)
    toml, data = init({"orders.csv": orders, "stores.csv": stores})
    assert (sizes(data), joins(data)) == ({"order": 60, "store": 20}, {"store": ("order", "store")})
    assert toml["task"]["kind"] == "classify"


def test_a_number_with_a_plus_makes_categories(init):
    homes = table(
        "id,rooms,price,genre",
        lambda i: f"h{i},{(1, 2, 3, 4, 4, '5+')[i % 6]},${i}.50,{GENRES[i % 7 % 3]}",
    )
    toml, _ = init({"homes.csv": homes})
    entry = toml["nodes"]["home"]
    assert (entry["categorical"], entry["numeric"]) == (["rooms"], ["price"])
    assert init({"homes.csv": homes}, label="rooms")[1].task.classes == (*"1234", "5+")


def shop(users, products, buyer=lambda i: i, sku=lambda i: i):
    def order(i):
        return f"{i + 1},{buyer(i * 7 % users + 1)},{sku(i * 11 % products + 1)},{i % 4 + 1}"

    return {
        "users.csv": table("id,age", lambda i: f"{buyer(i + 1)},{18 + i % 40}", users),
        "products.csv": table("id,genre", lambda i: f"{sku(i + 1)},{GENRES[i % 3]}", products),
        "orders.csv": table("id,buyer,sku,quantity", order, 600),
    }


def test_keys_under_other_names_join_by_their_values(init, caplog):
    expected = {"buyer": ("order", "user"), "sku": ("order", "product")}
    assert joins(init(shop(100, 60))[1]) == expected
    assert "buyer of orders.csv is joined to id of users.csv by its values" in caplog.text
    assert joins(init(shop(80, 80, lambda i: 5000 + 37 * i, lambda i: 91 * i))[1]) == expected


def test_keys_that_fit_two_tables_are_named_and_not_joined(init, caplog):
    _, data = init(shop(80, 80))
    assert not joins(data)
    assert "The graph has no edge" in caplog.text
    assert "Nothing joins users.csv to product" in caplog.text
    assert "buyer of orders.csv may hold the id of users.csv" in caplog.text


def test_numbers_that_merely_overlap_ids_do_not_join(init):
    flights = table(
        "id,flight,code,start,genre",
        lambda i: f"{i},{i * 13 % 190},{i % 12},{i % 30},{GENRES[i % 3]}",
        200,
    )
    gates = table("id,width", lambda i: f"{i},{i}.5", 500)
    toml, data = init({"flights.csv": flights, "gates.csv": gates}, label="genre")
    assert joins(data) == {"code": ("flight", "code")}
    assert toml["nodes"]["flight"]["numeric"] == ["flight", "start"]


def test_a_number_named_as_its_table_is_no_reference_to_it(init):
    births = table("id,birth,genre", lambda i: f"{7 * i},{140 + i % 40},{GENRES[i % 3]}")
    assert not joins(init({"births.csv": births})[1])


def test_training_and_inspecting_name_what_is_unconnected(init, hgjax, tmp_path):
    init({"films.csv": FILMS, "gates.csv": table("id,width", lambda i: f"g{i},{i}.5")})
    for command in ["inspect"], ["train", "--out", tmp_path / "run", "--set", "epochs=1"]:
        status, _, notes = hgjax(command[0], tmp_path, *command[1:])
        assert status == 0
        assert "The graph has no edge" in notes and "No edges lead from 'film' to 'gate'" in notes


@pytest.mark.parametrize(
    "header", ["order_id,user_id,item_id,timestamp", "bon_id,kunde_id,ware_id,timestamp"]
)
def test_an_orders_id_is_no_end_of_a_purchase(init, caplog, header):
    buys = table(header, lambda i: f"o{i // 3},u{i // 3 % 11},i{i % 23},{i // 3}", 300)
    _, data = init({"buys.csv": buys}, link="buys")
    assert list(sizes(data).values()) == [11, 23]
    assert f"leaves out {header.partition(',')[0]}" in caplog.text


def test_a_log_that_starts_with_its_times_is_a_table_of_edges(init):
    plays = table("when,film_id,actor", lambda i: f"2024-01-01 00:{i:02},{i % 20},p{i % 7}")
    assert joins(init({"plays.csv": plays}, link="plays")[1]) == {"plays": ("film", "actor")}


def test_an_items_category_does_not_make_it_an_order(init):
    buys = table("kunde_id,ware_id,art_id,time", lambda i: f"u{i % 11},i{i % 23},k{i % 23 % 4},{i}")
    assert list(sizes(init({"buys.csv": buys}, link="buys")[1]).values()) == [11, 23]


def cut(text, rows, columns=None):
    header, *lines = text.splitlines()
    return "\n".join(",".join(line.split(",")[:columns]) for line in [header, *lines[rows]])


def test_a_test_file_without_labels_continues_the_training_file(init):
    parts = {"train.csv": cut(FILMS, np.s_[:40]), "test.csv": cut(FILMS, np.s_[40:], 3)}
    toml, data = init(parts | {"cast.csv": CAST.replace("film_id", "id")}, label="genre")
    ((name, entry),) = toml["nodes"].items()
    assert (entry["file"], entry["numeric"]) == (["train.csv", "test.csv"], ["score"])
    assert (sizes(data)[name], data.task.labelled.sum(), data.task.split) == (60, 40, None)
    assert "land (test.csv lacks it)" in init.text


def test_labelled_files_that_are_named_for_splits_give_the_split(init):
    parts = {"films_test.csv": cut(FILMS, np.s_[40:]), "films_train.csv": cut(FILMS, np.s_[:40])}
    _, data = init(parts | {"cast.csv": CAST})
    assert data.task.split.tolist() == [TEST] * 20 + [TRAIN] * 40
    _, data = init({"train.csv": cut(CAST, np.s_[:150]), "test.csv": cut(CAST, np.s_[150:])})
    assert np.bincount(data.task.split.data).tolist() == [0, 150, 0, 30]


def test_parts_that_each_count_from_one_lose_no_row(init):
    def part(shift):
        return table("id,size,genre", lambda i: f"{i},{i + shift}.5,{GENRES[(i + shift) % 3]}")

    _, data = init({"train.csv": part(0), "test.csv": part(70)})
    assert list(sizes(data).values()) == [120]


def test_which_files_are_parts(init):
    years = {"films_2023.csv": cut(FILMS, np.s_[:30]), "films_2024.csv": cut(FILMS, np.s_[30:])}
    assert sizes(init(years)[1]) == {"film": 60}
    assert len(joins(init({"cast.csv": CAST, "crew.csv": CAST})[1])) == 2


def test_a_table_with_no_id_has_numbered_rows(init):
    def row(i):
        return f"{31_000 + i * 7919 % 50_021},{'mf'[i % 2]},{i % 3 + 1},{GENRES[i % 7 % 3]}"

    for options in {}, {"label": "genre"}:
        toml, data = init({"people.csv": table("income,sex,floor,genre", row)}, **options)
        assert toml["nodes"] == {
            "person": {"file": "people.csv", "numeric": ["income", "floor"], "categorical": ["sex"]}
        }
        assert data.graph.nodes["person"].ids[:2].tolist() == ["1", "2"]


def test_rows_that_repeat_an_id_with_other_labels_are_all_kept(init):
    visits = table("id,age,genre", lambda i: f"p{i // 2},{20 + i // 2},{GENRES[i % 3]}")
    _, data = init({"visits.csv": visits}, label="genre")
    assert list(sizes(data).values()) == [60, 30]


def test_a_column_that_only_unlabelled_rows_fill(init):
    films = table("id,x,genre", lambda i: f"f{i},{f'{i}.5' * (i >= 40)},{GENRES[i % 3] * (i < 40)}")
    assert init({"films.csv": films}, label="genre")[1].task.labelled.sum() == 40


def test_a_label_on_edges_makes_their_rows_nodes(init):
    _, data = init({"films.csv": FILMS, "cast.csv": CAST}, label="minutes")
    assert (data.task.node_type, joins(data)["film"]) == ("cast", ("cast", "film"))
    assert data.graph.relations["film"].adjacency.nnz == 180


def test_a_zip_and_a_folder_of_parquet_files(init, tmp_path):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("films.csv", FILMS)
    assert sizes(init({"films.csv.zip": packed.getvalue()})[1]) == {"film": 60}
    pandas = pytest.importorskip("pandas")
    pandas.read_csv(io.StringIO(FILMS)).to_parquet(tmp_path / "films", partition_cols=["genre"])
    (tmp_path / "graph.toml").write_text(propose([tmp_path / "films"], folder=tmp_path))
    data = hg.load(tmp_path)
    assert (sizes(data), data.task.classes) == ({"film": 60}, tuple(sorted(GENRES)))
