import jax
import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax

import hypergraphs_jax as hg
from hypergraphs_jax import noise


def test_each_segment_is_a_softmax_of_its_unmasked_entries():
    rng = np.random.default_rng(0)
    logits, ids, mask = (
        rng.normal(size=(40, 2)) * 50,
        rng.integers(5, size=40),
        rng.random(40) < 0.7,
    )
    weights = np.asarray(hg.segment_softmax(logits, ids, 7, mask))
    for segment in range(5):
        members = mask & (ids == segment)
        assert_allclose(weights[members], softmax(logits[members], axis=0), atol=1e-5)
    assert not weights[~mask].any()


def test_padding_gets_no_weight_and_no_gradient_whatever_it_holds():
    logits = np.array([1, 1, np.nan, np.inf, 5, 7, -np.inf], np.float32)
    ids, mask = np.array([0, 0, 0, 1, 1, 9, 3]), np.array([1, 1, 0, 0, 0, 1, 1], bool)
    weigh = jax.jit(lambda x: hg.segment_softmax(x, ids, 4, mask))
    assert_allclose(weigh(logits), [0.5, 0.5, 0, 0, 0, 0, 0])
    assert_allclose(jax.grad(lambda x: weigh(x)[0])(logits), [0.25, -0.25, 0, 0, 0, 0, 0])


def test_no_entries_at_all():
    assert hg.segment_softmax(np.zeros(0), np.zeros(0, int), 3, np.zeros(0, bool)).shape == (0,)


def test_dropout_keeps_the_mean_and_its_streams_are_independent():
    ones, key = np.ones((400, 256), np.float32), jax.random.key(0)
    streams = [(key, 0), (key, 1), (jax.random.key(1), 0), (jax.random.fold_in(key, 1), 0)]
    masks = np.array([noise.dropout(ones, 0.7, *stream) for stream in streams])
    assert_allclose(masks.mean(axis=(1, 2)), 1, atol=0.02)
    shifted = [np.roll(masks[0], 1, axis) for axis in (0, 1)]
    assert_allclose(np.corrcoef(np.r_[masks, shifted].reshape(6, -1)), np.eye(6), atol=0.015)
