"""Rules that boosted trees learn from ordinary tables, and that the default must learn too."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import hypergraphs_jax as hg
from hypergraphs_jax.analysis.explain import explain, importance
from hypergraphs_jax.cli.printing import scores_text
from hypergraphs_jax.data.aggregates import make_table, plan_table
from hypergraphs_jax.data.dataset import TEST
from hypergraphs_jax.tasks.stacking import fit_weights
from tests.graphs import MSGAT_SLOW

SIZE = 1500
rng = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"id": range(SIZE), "age": rng.integers(18, 95, SIZE)})
PEOPLE = PEOPLE.assign(**{name: rng.lognormal(8, 0.7, SIZE) for name in ("debt", "income")})
GOODS = pd.DataFrame({"id": range(300), "price": rng.lognormal(3, 1, 300)})
ORDERS = pd.DataFrame({"who": np.repeat(range(SIZE), rng.integers(1, 12, SIZE))})
ORDERS = ORDERS.assign(
    what=rng.integers(300, size=len(ORDERS)),
    amount=rng.exponential(50, len(ORDERS)),
    paid=rng.choice(["card", "cash", "voucher"], len(ORDERS), p=[0.6, 0.3, 0.1]),
)
OF_PERSON = ORDERS.assign(price=GOODS["price"].to_numpy()[ORDERS["what"]]).groupby("who")
RULES = {
    "threshold": PEOPLE["age"] >= 75,
    "ratio": PEOPLE["debt"] > 1.5 * PEOPLE["income"],
    "interaction": (PEOPLE["age"] > 55) ^ (PEOPLE["income"] > 3000),
    "a neighbour's maximum": OF_PERSON["price"].max() > 80,
    "a count": OF_PERSON.size() > 7,
    "a sum over edges": OF_PERSON["amount"].sum() > 300,
    "a category of edges": OF_PERSON["paid"].agg(lambda paid: "voucher" in set(paid)),
}


def described(label, kind="classify", orders=ORDERS):
    ends = {"source": ("person", "who"), "target": ("good", "what")}
    people = PEOPLE.assign(label=np.asarray(label))
    return hg.from_tables(
        nodes={
            "person": {"table": people, "id": "id", "numeric": ["age", "debt", "income"]},
            "good": {"table": GOODS, "id": "id", "numeric": ["price"]},
        },
        edges={"orders": {"table": orders, **ends, "numeric": ["amount"], "categorical": ["paid"]}},
        task={"kind": kind, "node": "person", "label": "label"},
    )


@pytest.mark.parametrize("model", MSGAT_SLOW)
@pytest.mark.parametrize("rule", RULES)
def test_the_network_alone_learns(rule, model):
    run = hg.fit(described(RULES[rule]), model=model, members=1, hops=2, mix_baselines=False)
    assert run.metrics["network"]["test"]["macro_f1"] > 0.93
    assert run.metrics["baselines"]["trees"]["test"]["macro_f1"] > 0.9


def test_aggregates_are_those_of_a_group_by():
    data = described(RULES["threshold"])
    inputs = data.graph, data.encoders, "person"
    plan = plan_table(*inputs)
    table = make_table(*inputs, plan)
    found = {(c.title, c.statistic): table.values[:, at] for at, (c, _) in enumerate(plan)}
    for key, expected in {
        ("price of person-good", "max"): OF_PERSON["price"].max(),
        ("amount of orders", "sum"): OF_PERSON["amount"].sum(),
        ("amount of orders", "min"): OF_PERSON["amount"].min(),
    }.items():
        assert expected.corr(pd.Series(found[key]), method="spearman") > 0.9999


def test_explain_names_the_column():
    run = hg.fit(described(RULES["a sum over edges"]), members=1, hops=2)
    node = str(OF_PERSON["amount"].sum().idxmax())
    assert explain(run, node)["columns"][0]["name"] == "amount of orders"
    columns = [each for each in importance(run, sample=16) if each["view"] == "column"]
    assert columns[0]["name"] == "amount of orders"


def test_new_data_brings_its_own_edge_columns():
    label = RULES["a sum over edges"]
    run = hg.fit(described(label), members=1, hops=2)
    later = ORDERS.assign(amount=4 * ORDERS["amount"], paid=ORDERS["paid"].replace("cash", "coin"))
    run = run.on(described(label, orders=later))
    flagged = run.predict()["p_true"].to_numpy() > 0.5
    assert np.mean(flagged == (4 * OF_PERSON["amount"].sum() > 300)) > 0.9
    assert run.unseen["categories"] == {"orders.paid": 1}


def test_the_network_reads_no_column_beyond_its_hops():
    run = hg.fit(described(RULES["a count"]), members=1, hops=0, mix_baselines=False)
    assert run.metrics["test"]["roc_auc"] < 0.65


def test_a_rare_class_is_flagged_and_its_scores_are_scikit_learns():
    risk = np.log(PEOPLE["debt"] / PEOPLE["income"]) + np.random.default_rng(1).normal(0, 0.3, SIZE)
    rare = (risk > risk.quantile(0.96)).to_numpy()
    run = hg.fit(described(np.where(rare, "fraud", "fine")), hops=2)
    scores, tested, table = run.metrics["test"], run.data.task.split == TEST, run.predict()
    truth, chances = rare[tested], table["p_fraud"].to_numpy()[tested]
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, chances), abs=1e-3)
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(truth, chances), abs=1e-4)
    precision = metrics.average_precision_score(truth, chances)
    assert scores["average_precision"] == pytest.approx(precision, abs=1e-3)
    assert metrics.f1_score(truth, table["prediction"].to_numpy()[tested] == "fraud") > 0.5
    assert chances.mean() == pytest.approx(0.04, abs=0.02)
    assert "not beat the majority" not in scores_text(run.metrics)


@pytest.mark.slow
@pytest.mark.parametrize("zeros", [False, True])
def test_skewed_amounts_are_learned_and_never_negative(zeros):
    amounts = (PEOPLE["debt"] ** 2 / 1e4 * (PEOPLE["age"] > 70 * zeros)).to_numpy()
    run = hg.fit(described(amounts, "regress"), members=1, hops=2)
    said, tested = run.predict()["prediction"].to_numpy(), run.data.task.split == TEST
    assert said.min() >= 0
    assert np.abs(said - amounts)[tested].mean() < 0.3 * np.abs(amounts - np.median(amounts)).mean()


def test_a_wild_label_is_noted_and_spoils_nothing(caplog):
    data = hg.with_split(described(100.0 + PEOPLE["age"], "regress"))
    values = data.task.values.copy()
    values[np.argmax(data.task.split != TEST)] = 999_999
    run = hg.fit(replace(data, task=replace(data.task, values=values)), members=1, hops=2)
    assert run.metrics["test"]["mae"] < 1.5 and "999999" in caplog.text


def test_a_metric_of_another_task_is_refused():
    with pytest.raises(hg.InputError, match="no score 'rmse'"):
        hg.fit(described(RULES["threshold"]), metric="rmse")


@pytest.mark.parametrize(("rows", "expected"), [(4, [1, 0, 0]), (4000, [0.5, 0.5, 0])])
def test_the_stack_leaves_the_network_only_on_enough_evidence(rows, expected):
    errors = list(np.random.default_rng(0).normal(size=(3, rows)) + np.array([[0], [0], [9]]))
    weights = fit_weights(errors, lambda mixed: rows * np.log(np.mean(mixed**2)) / 2)
    assert_allclose(weights, expected, atol=0.06)


@pytest.mark.slow
def test_msgat_attends_by_edge_weights_and_the_paper_preset_does_not():
    def shares(**options):
        table = {"who": np.repeat(range(60), 2), "what": [0, 1] * 60, "weight": [99, 1] * 60}
        ends = {"source": ("person", "who"), "target": ("good", "what")}
        data = hg.from_tables(
            nodes={"person": {"table": {"id": range(60), "y": ["a", "b"] * 30}, "id": "id"}},
            edges={"orders": {"table": table, **ends, "weight": "weight"}},
            task={"kind": "classify", "node": "person", "label": "y"},
        )
        run = hg.fit(data, model="msgat", hops=1, epochs=1, width=8, **options)
        return [path["weight"] for path in explain(run, "0")["paths"]]

    assert max(shares()) > 0.9
    assert max(shares(preset="paper")) < 0.8
