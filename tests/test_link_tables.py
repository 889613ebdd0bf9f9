import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import SPLIT_NAMES

TOML = """
[[edges]]
name = "has \\"bought\\" v1.0"
file = "buys.csv"
source = { type = "a user", column = "user" }
target = { type = "item", column = "item" }
time = "when"

[task]
kind = "link"
edge = "has \\"bought\\" v1.0"
split = { by = "time" }
"""
BUYS = 'has "bought" v1.0'
PER_SOURCE = TOML.replace('"time" }', '"time", per = "source" }')
WEIGHTED = TOML.replace('time = "when"', 'time = "when"\nweight = "w"')
OTHER = """
[[edges]]
name = "{0}"
file = "{0}.csv"
source = {{ type = "{1}", column = "a" }}
target = {{ type = "{2}", column = "b" }}
time = "when"
"""


def load(folder, rows, toml=TOML, header="user,item,when", **others):
    (folder / "graph.toml").write_text(toml)
    (folder / "buys.csv").write_text("\n".join([header, *rows]), "utf-8")
    for name, text in others.items():
        (folder / f"{name}.csv").write_text("a,b,when\n" + text)
    return hg.load(folder)


def pairs(data, matrix, name=BUYS):
    relation = data.graph.relations[name]
    assert matrix.format == "csr" and matrix.shape == relation.adjacency.shape and matrix.data.all()
    sources, targets = (data.graph.nodes[t].ids for t in (relation.source, relation.target))
    return {f"{sources[i]}>{targets[j]}": value for (i, j), value in matrix.todok().items()}


def held_out(data):
    assert data.task.split.dtype == np.int8
    return {pair: SPLIT_NAMES[s] for pair, s in pairs(data, data.task.split).items() if s > 1}


def earlier(data, name=BUYS):
    assert data.task.earlier[name].dtype == np.float32
    return pairs(data, data.task.earlier[name], name)


TEN = [f"u,i{n},{n}" for n in range(10)]


def test_with_no_split_none_is_given(tmp_path):
    task = load(tmp_path, TEN, TOML.replace('split = { by = "time" }', "")).task
    assert (task.relation, task.split, task.earlier) == (BUYS, None, {})


BY_COLUMN = TOML.replace('{ by = "time" }', '"part"').replace('time = "when"', "")


def test_a_pair_takes_its_earliest_split(tmp_path, caplog):
    rows = ["u,a,train", "u,b,Test", "u,b,train", "u,c,test", "u,c,val", "u,d,", "u,a,", "u,e,test"]
    data = load(tmp_path, rows, BY_COLUMN, "user,item,part")
    assert pairs(data, data.task.split) == {"u>a": 1, "u>b": 1, "u>c": 2, "u>e": 3}
    assert data.graph.relations[BUYS].adjacency.nnz == 5
    assert "2 rows of buys.csv name no split" in caplog.text
    assert "2 test pairs are linked already in an earlier split" in caplog.text


def test_a_held_out_repeat_adds_no_weight_to_the_history(tmp_path):
    rows = ["u,a,train,1", "u,a,train,2", "u,a,test,50", "u,b,test,4"]
    toml = BY_COLUMN.replace("[task]", 'weight = "w"\n[task]')
    assert earlier(load(tmp_path, rows, toml, "user,item,part,w")) == {"u>a": 3}


def test_within_one_type_a_link_back_is_no_discovery(tmp_path):
    rows, toml = (
        ["u,v,train", "v,u,test", "v,w,test"],
        BY_COLUMN.replace('"item", c', '"a user", c'),
    )
    assert held_out(load(tmp_path, rows, toml, "user,item,part")) == {"v>w": "test"}


def test_the_last_tenth_is_test_and_the_one_before_validation(tmp_path):
    data = load(tmp_path, [f"u{n % 7},i{n},{n}" for n in range(100)])
    expected = {f"u{n % 7}>i{n}": "test" if n >= 90 else "validation" for n in range(80, 100)}
    assert held_out(data) == expected
    assert earlier(data) == {f"u{n % 7}>i{n}": 1 for n in range(80)}


def test_links_of_one_instant_stay_together(tmp_path):
    data = load(tmp_path, [*(f"u,i{n},1" for n in range(95)), "u,a,2", "u,b,2", "u,c,3", "v,c,3"])
    assert held_out(data) == {
        "u>a": "validation",
        "u>b": "validation",
        "u>c": "test",
        "v>c": "test",
    }


def test_a_repeated_pair_counts_at_its_first_time_and_later_rows_add_no_weight(tmp_path, caplog):
    rows = [*(f"{row},2" for row in TEN), "u,i0,3,2", "u,i0,20,500", "u,i1,2,", "u,x,,1"]
    data = load(tmp_path, rows, WEIGHTED, "user,item,when,w")
    assert held_out(data) == {"u>i8": "validation", "u>i9": "test"}
    assert earlier(data) == {f"u>i{n}": 4 if n < 2 else 2 for n in range(8)}
    everything = pairs(data, data.graph.relations[BUYS].adjacency)
    assert (everything["u>i0"], everything["u>x"]) == (504, 1)
    assert "u>x" not in pairs(data, data.task.split)
    assert "1 rows of the relation" in caplog.text


def test_within_one_type_a_pair_counts_in_either_direction(tmp_path):
    data = load(tmp_path, [*TEN, "i0,u,30", "i9,u,31"], TOML.replace('"item", c', '"a user", c'))
    assert held_out(data) == {"u>i8": "validation", "u>i9": "test", "i9>u": "test"}
    assert "i0>u" not in earlier(data)


def test_other_timed_relations_are_cut_too(tmp_path):
    toml = TOML + OTHER.format("tags", "item", "tag")
    data = load(tmp_path, TEN, toml, tags="i0,old,7.5\ni0,new,8\nlate,old,9\ni1,undated,\n")
    assert earlier(data, "tags") == {"i0>old": 1}
    assert data.graph.relations["tags"].adjacency.nnz == 4


def test_each_source_holds_out_its_own_latest_links_in_any_row_order(tmp_path):
    rows = [*TEN, "v,a,100", "v,b,101", "v,c,102", "w,a,1", "w,b,50", "x,a,200", "y,a,5", "y,b,5"]
    toml = PER_SOURCE + OTHER.format("seen", "item", "a user") + OTHER.format("tags", "item", "tag")
    toml += OTHER.format("knows", "a user", "a user")
    others = {
        "seen": "a,u,7\nb,u,8\na,v,100\nb,v,101\na,x,999\n",
        "tags": "a,old,7\na,new,8\n",
        "knows": "v,u,9\nv,w,9\n",
    }
    for seed in range(3):
        data = load(tmp_path, random.Random(seed).sample(rows, len(rows)), toml, **others)
        assert held_out(data) == {
            **dict.fromkeys(["u>i8", "v>b"], "validation"),
            **dict.fromkeys(["u>i9", "v>c", "w>b"], "test"),
        }
        assert set(earlier(data)) == set(pairs(data, data.task.split)) - set(held_out(data))
        assert set(earlier(data, "seen")) == {"a>u", "a>v", "a>x"}
        assert (earlier(data, "tags"), earlier(data, "knows")) == ({"a>old": 1}, {"v>w": 1})


def test_a_source_keeps_its_only_link_though_the_other_end_would_hold_it_out(tmp_path):
    data = load(tmp_path, [*TEN, "i8,u,8", "u,z,8"], PER_SOURCE.replace('"item", c', '"a user", c'))
    assert held_out(data) == {"u>z": "validation", "u>i9": "test"}
    assert {"u>i8", "i8>u"} <= set(earlier(data))


INSTANTS = [datetime(1999, 10, 5, tzinfo=UTC) + n * timedelta(13, 3 * 3600 + 60) for n in range(10)]
FORMS = [
    *("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f UTC", "%Y%m%d"),
    *("%d.%m.%Y", "%d.%m.%y %H:%M", "%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%Y/%m/%d"),
    *("%d %b %Y", "%b %d, %Y", "%d-%b-%y", "%A, %B %d, %Y at %I:%M%p", "%a, %d %b %Y %H:%M:%S %z"),
]


@pytest.mark.parametrize("form", FORMS)
def test_dates_as_people_save_them_give_one_split(tmp_path, form):
    data = load(tmp_path, [f'u,i{n},"{when.strftime(form)}"' for n, when in enumerate(INSTANTS)])
    assert held_out(data) == {"u>i8": "validation", "u>i9": "test"}


def test_parquet_timestamps_and_dates(tmp_path):
    for kind in pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("ms"), pa.date32():
        when = pa.array(INSTANTS).cast(kind)
        table = pa.table({"user": ["u"] * 10, "item": range(10), "when": when})
        pyarrow.parquet.write_table(table, tmp_path / "buys.parquet")
        data = load(tmp_path, [], TOML.replace(".csv", ".parquet"))
        assert held_out(data) == {"u>8": "validation", "u>9": "test"}


def test_zones_and_halves_of_the_day_count(tmp_path):
    tokyo = datetime(2020, 12, 31, 21, 10, tzinfo=timezone(timedelta(hours=9))).isoformat()
    times = ["12/31/2020 12:30 AM", "12/31/2020 12:05 PM", tokyo, "31 Dec 2020 07:15 -05:00"]
    data = load(tmp_path, [f"u,{item},{when}" for item, when in zip("abcd", times, strict=True)])
    assert held_out(data) == {"u>c": "validation", "u>d": "test"}


AMBIGUOUS = ["u,a,01/03/2020", "u,b,02/02/2020", "u,c,03/01/2020"]


@pytest.mark.parametrize(("order", "last"), [("dmy", "u>a"), ("mdy", "u>c")])
def test_date_order_settles_day_and_month(tmp_path, order, last):
    toml = TOML.replace('time = "when"', f'time = "when"\ndate_order = "{order}"')
    assert held_out(load(tmp_path, AMBIGUOUS, toml)) == {"u>b": "validation", last: "test"}


@pytest.mark.parametrize(
    ("rows", "toml", "message"),
    [
        (AMBIGUOUS, TOML, "buys.csv, row 2, column 'when': '01/03/2020' may have.*date_order"),
        (["u,a,2020-01-01", "u,b,2020-02-30"], TOML, "row 3.*'2020-02-30' is no date"),
        (["u,a,31/12/2020", "u,b,12/31/2020"], TOML, "row 3.*not in the order"),
        (["u,a,2020-01-01", "u,b,2020-01-01 25:00"], TOML, "row 3.*is no date"),
        (["u,a,1", "u,b,soon"], TOML, "row 3.*'soon' is not a finite number"),
        (["u,a,1", "u,b,2"], TOML, "buys.csv, column 'when'.*three different times"),
        (["u,a,", "u,b,"], TOML, "no link has a time"),
        (TEN, TOML + OTHER.format("tags", "item", "tag"), "tags.csv.*dates in one table"),
        (TEN, TOML.replace('time = "when"', ""), "has no times"),
        (TEN, TOML.replace('by = "time"', 'by = "date"'), "'by' cannot be 'date'"),
        (TEN, TOML.replace('edge = "has', 'edge = "had'), "Did you mean 'has"),
        (TEN, TOML.replace('{ by = "time" }', '"Item"'), "split 'Item'.*part of the relation"),
        (["u,a,test"], TOML.replace('{ by = "time" }', '"when"'), "'when'.*Mark some as train"),
    ],
)
def test_bad_links_name_their_place_and_cause(tmp_path, rows, toml, message):
    with pytest.raises(hg.InputError, match=message):
        load(tmp_path, rows, toml, tags="i0,t,2020-01-01\n")
