import numpy as np
import pytest
import scipy.sparse as sp

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, TRAIN, UNUSED, VALIDATION
from hypergraphs_jax.tasks.classes import rules
from hypergraphs_jax.tasks.metrics import f1_scores
from hypergraphs_jax.tasks.splits import complete_split, member_splits

LABELS = np.repeat(["a", "b", "lone"], [200, 100, 1])
KEYS = hg.Nodes.of(range(310)).keys


def test_a_drawn_split_is_stratified_and_seeded():
    task = hg.Classes.of("n", 310, range(301), LABELS)
    split = complete_split(task, KEYS, 0)
    assert np.bincount(split[:200]).tolist() == [0, 140, 30, 30]
    assert np.bincount(split[200:300]).tolist() == [0, 70, 15, 15]
    assert split[300:].tolist() == [TRAIN] + [UNUSED] * 9
    assert (split == complete_split(task, KEYS, 0)).all()
    assert (split != complete_split(task, KEYS, 1)).any()


def test_validation_comes_out_of_the_given_training_rows():
    given = np.where(np.arange(310) % 2, TEST, TRAIN)
    split = complete_split(hg.Classes.of("n", 310, range(301), LABELS, split=given), KEYS, 0)
    assert (split[1:301:2] == TEST).all()
    assert np.sum(split == VALIDATION) == 30


def test_f1_scores():
    truth = sp.csr_array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [1, 0, 0]])
    predicted = sp.csr_array([[1, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    expected = {"macro_f1": (4 / 6 + 2 / 4) / 2, "micro_f1": 6 / 10}
    assert f1_scores(truth, predicted) == pytest.approx(expected)


def test_members_hold_out_different_rows_and_never_touch_the_test_rows():
    given = np.where(np.arange(310) % 2, TEST, TRAIN)
    task = hg.Classes.of("n", 310, range(301), LABELS, split=given)
    splits = member_splits(task, complete_split(task, KEYS, 0), KEYS, 5, 0)
    assert (splits[:, 1:301:2] == TEST).all()
    assert (splits == VALIDATION).sum(axis=0).max() == 1
    assert (splits == VALIDATION).sum(axis=1).min() >= 27
    assert (splits[:, 300] == TRAIN).all()


def test_validation_rows_that_the_data_gives_train_no_member():
    given = np.arange(310) % 3 + 1
    task = hg.Classes.of("n", 310, range(301), LABELS, split=given)
    split = complete_split(task, KEYS, 0)
    assert (member_splits(task, split, KEYS, 4, 0) == split).all()


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(5000, 3))
    truth = np.eye(3)[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    assert rules.fit_calibration(2 * logits, truth, False)[0] == pytest.approx(0.5, rel=0.1)


def test_several_labels_are_chosen_by_threshold_and_never_none():
    scores = np.array([[0.9, 0.4, 0.2], [0.1, 0.2, 0.05]])
    assert rules.choose(scores, 0.3).toarray().tolist() == [[1, 1, 0], [0, 1, 0]]
    truth = sp.csr_array([[1, 1, 0], [0, 1, 0]])
    assert (rules.choose(scores, rules.fit_threshold(scores, truth)) != truth).nnz == 0


def test_class_shares_are_estimated_without_labels():
    rng = np.random.default_rng(0)
    left = rng.random(4000) < 0.8
    x = rng.normal(size=4000) + np.where(left, -1, 1)
    balanced = rules.probabilities(np.c_[-x, x], False)
    assert rules.estimate_shares(balanced) == pytest.approx([0.8, 0.2], abs=0.03)
    leaning, truth = np.c_[1 - x, x], np.c_[left, ~left]
    assert np.diff(rules.fit_balancing(leaning, truth)) == pytest.approx(1, abs=0.1)


def test_a_rare_class_gets_a_lower_threshold():
    rng = np.random.default_rng(0)
    chances = rng.beta([4, 2, 0.5], [2, 4, 8], (4000, 3))
    common, _, rare = rules.fit_threshold(
        chances, sp.csr_array(1.0 * (rng.random((4000, 3)) < chances))
    )
    assert rare < 0.6 * common
