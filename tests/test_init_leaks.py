"""`init` leaves out what gives the label away and keeps what predicts it. `train` names both."""

import numpy as np
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.data.leaks import note_giveaways
from tests.proposals import joins, table

SIZE = 400
RNG = np.random.default_rng(0)
AGE, CHANCE, SHUFFLE = RNG.integers(18, 90, SIZE), RNG.random(SIZE), RNG.permutation(SIZE)
GONE = np.arange(SIZE) >= 300
USES = table("customer_id,product", lambda i: f"c{i // 2},p{i * 7 % 31}", 2 * SIZE)


def customers(cell, label=lambda i: ("stays", "gone")[int(GONE[i])], order=range(SIZE)):
    def row(n):
        return f"c{order[n]},{AGE[order[n]]},{cell(order[n])},{label(order[n])}"

    return {"customers.csv": table("customer_id,age,x,y", row, SIZE), "uses.csv": USES}


def inputs(toml):
    entry = toml["nodes"]["customer"]
    columns = [name for kind in ("numeric", "categorical", "text") for name in entry.get(kind, [])]
    return columns + [edges["name"] for edges in toml["edges"]]


LEAKS = {
    "a date after the outcome": lambda i: f"2024-03-{i % 28 + 1:02}" * int(GONE[i]),
    "filled for a third of a class": lambda i: "abc"[i % 3] * int(GONE[i] and CHANCE[i] < 0.35),
    "filled for a few others too": lambda i: f"{i % 9}.5" * int(GONE[i] or CHANCE[i] < 0.015),
    "empty after the outcome": lambda i: f"{i % 50}.5" * int(not GONE[i]),
    "zero before the outcome": lambda i: (i % 40 + 1) * int(GONE[i]),
    "a word before the outcome": lambda i: "abc"[i % 3] if GONE[i] else "none",
    "a copy with slips": lambda i: int(GONE[i] != (i % 150 == 0)),
    "an id after the outcome": lambda i: f"agent {i % 120} x" * int(GONE[i]),
    "a row number": lambda i: i + 1,
    "a row number that falls": lambda i: 90_000 - 3 * i,
    "a counter with wide gaps": lambda i: 1000 * i + AGE[i],
    "a time of export": lambda i: f"2024-03-01 {i // 60:02}:{i % 60:02}",
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_column_that_gives_the_label_away_is_left_out_aloud(init, caplog, kind):
    toml, _ = init(customers(LEAKS[kind]), label="y")
    assert inputs(toml) == ["age", "uses"]
    assert "Left out: x (it gives the label away" in caplog.text


def test_a_row_number_from_before_the_rows_were_shuffled(init):
    assert inputs(init(customers(lambda i: i, order=SHUFFLE), label="y")[0]) == ["age", "uses"]


def test_with_numbers_and_with_several_classes(init):
    for label, cell in [
        (lambda i: 10 + i / 7, lambda i: i),
        (lambda i: GONE[i] * (AGE[i] + 0.5), LEAKS["a date after the outcome"]),
        (lambda i: "abcde"[i // 80], lambda i: f"{i % 7}.5" * (i >= 240)),
        (lambda i: "abcde"[i // 80], lambda i: f"{i % 7}.5" * (i >= 80)),
    ]:
        assert inputs(init(customers(cell, label), label="y")[0]) == ["age", "uses"]


def test_labels_in_another_file_and_a_table_of_outcomes(init, caplog):
    files = customers(LEAKS["a date after the outcome"], lambda i: i % 3)
    files["labels.csv"] = table(
        "customer_id,gone", lambda i: f"c{SHUFFLE[i]},{GONE[SHUFFLE[i]]}", 380
    )
    files["refunds.csv"] = table("customer_id,desk", lambda i: f"c{300 + i // 2},d{i % 7}", 160)
    toml, data = init(files, label="gone")
    assert (inputs(toml), list(joins(data))) == (["age", "y", "uses"], ["uses"])
    assert "Left out: the relation refunds (it gives the label away" in caplog.text


HONEST = {
    "a threshold": (lambda i: AGE[i] + 0.5, lambda i: AGE[i] >= 75),
    "a number by which the file is sorted": (lambda i: i // 8, lambda i: GONE[i]),
    "a necessary condition": (lambda i: i % 2, lambda i: i % 2 and AGE[i] > 50),
    "gaps that lean to a class": (
        lambda i: f"{i % 9}.5" * int(CHANCE[i] < 0.2 + 0.6 * GONE[i]),
        None,
    ),
    "no value, no outcome": (lambda i: f"{i % 9}.5" * (i % 3 > 0), lambda i: i % 3 and AGE[i] > 60),
    "a row number that says nothing": (lambda i: i, lambda i: CHANCE[i] < 0.3),
}


@pytest.mark.parametrize("kind", HONEST)
def test_a_column_that_only_predicts_the_label_stays(init, kind):
    cell, label = HONEST[kind]
    files = customers(cell, lambda i: bool(label(i) if label else GONE[i]))
    assert inputs(init(files, label="y")[0]) == ["age", "x", "uses"]


def test_the_labels_of_test_rows_decide_nothing(init):
    def row(i):
        part, filled = ("test", GONE[i]) if i % 4 else ("train", i % 8 > 0)
        return f"c{i},{f'{i}.5' * int(filled)},{GONE[i]},{part}"

    toml, _ = init({"customers.csv": table("customer_id,x,y,split", row, SIZE)}, label="y")
    assert toml["nodes"]["customer"]["numeric"] == ["x"]


def shop(labels, kind="classify"):
    own = {"id": range(SIZE), "age": AGE, "plan": AGE % 5, "y": labels, "shop": SHUFFLE % 20}
    own["note"] = ["very angry call" if chance < 0.3 else "usual call" for chance in CHANCE]
    shops = {"id": range(20), "size": np.arange(20) * 1.5}
    features = {"numeric": ["age"], "categorical": ["plan"], "text": ["note"]}
    return hg.from_tables(
        {
            "customer": {"table": own, "id": "id", **features},
            "shop": {"table": shops, "id": "id", "numeric": ["size"]},
        },
        {"at": {"table": own, "source": ("customer", "id"), "target": ("shop", "shop")}},
        {"kind": kind, "node": "customer", "label": "y"},
    )


@pytest.mark.parametrize(
    ("labels", "kind", "named"),
    [
        (AGE >= 75, "classify", ["The column 'age' of 'customer'"]),
        (np.exp(AGE / 9), "regress", ["The column 'age' of 'customer'"]),
        (AGE % 5 % 2, "classify", ["The column 'plan' of 'customer'"]),
        (CHANCE < 0.3, "classify", ["The column 'note' of 'customer'"]),
        (SHUFFLE % 2, "classify", ["The relation 'at'", "The column 'size' of 'shop', reached by"]),
        (AGE + 40 * CHANCE > 75, "classify", []),
        (AGE + 40 * CHANCE, "regress", []),
    ],
)
def test_a_single_input_that_explains_validation_is_named(caplog, labels, kind, named):
    note_giveaways(hg.with_split(shop(labels, kind)))
    assert all(name in caplog.text for name in named)
    assert ("alone explains" in caplog.text) == bool(named)


def test_training_names_it(caplog):
    hg.fit(shop(AGE >= 75), members=1, epochs=1, hops=1)
    assert "The column 'age' of 'customer' alone explains 100% of the validation" in caplog.text
