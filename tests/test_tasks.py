import numpy as np
import pytest
import scipy.sparse as sp

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, TRAIN, UNUSED, VALIDATION
from hypergraphs_jax.tasks.metrics import f1_scores
from hypergraphs_jax.tasks.splits import complete_split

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
