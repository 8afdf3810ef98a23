"""The losses, against sums over every path and against finite differences."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gru_kws.training.fitting import losses
from gru_kws.training.fitting.phrase_loss import phrase_loss

pytestmark = pytest.mark.slow


def finite_differences(loss, logits):
    slopes = np.zeros_like(logits)
    for place in np.ndindex(logits.shape):
        nudge = np.zeros_like(logits)
        nudge[place] = 0.01
        slopes[place] = (loss(logits + nudge)[0] - loss(logits - nudge)[0]) / 0.02
    return slopes


def ctc(logits, tokens, transcribed):
    padded = np.pad(logits, [(0, 0), (0, 0), (2, 0)])
    gradient = np.zeros_like(padded)
    table = np.array([(0, *token) for token in tokens], np.int64).reshape(-1, 4)
    groups = losses.softmax(padded, 2)[..., 2:], gradient[..., 2:]
    return losses.ctc_loss(*groups, table, np.array([transcribed])), gradient[..., 2:]


@given(
    st.integers(0, 1000),
    st.lists(st.integers(1, 2), max_size=3),
    st.lists(st.booleans(), min_size=6, max_size=6),
)
def test_ctc_sums_the_paths_that_keep_each_token_within_its_steps(seed, phonemes, transcribed):
    logits = np.random.default_rng(seed).normal(size=(6, 1, 3)).astype(np.float32)
    tokens = [(i, i + 4, phoneme) for i, phoneme in enumerate(phonemes)]
    chances = np.exp(logits[:, 0]) / np.exp(logits[:, 0]).sum(axis=1, keepdims=True)
    chances[~np.array(transcribed), 0] = 1
    total = 0
    for path in itertools.product(range(3), repeat=6):
        runs = [
            [*steps] for output, steps in itertools.groupby(range(6), path.__getitem__) if output
        ]
        if [path[run[0]] for run in runs] == phonemes and all(
            first <= run[0] and run[-1] < last
            for run, (first, last, _) in zip(runs, tokens, strict=True)
        ):
            total += chances[range(6), path].prod()
    loss, gradient = ctc(logits, tokens, transcribed)
    assert loss == pytest.approx(-np.log(total), abs=1e-4)
    expected = finite_differences(lambda x: ctc(x, tokens, transcribed), logits)
    np.testing.assert_allclose(gradient, expected, atol=2e-3)


def test_ctc_with_free_timing_is_tensorflows():
    import tensorflow as tf

    rng = np.random.default_rng(0)
    logits, phonemes = rng.normal(size=(80, 1, 9)).astype(np.float32), rng.integers(1, 9, 25)
    variable = tf.Variable(logits)
    with tf.GradientTape() as tape:
        expected = tf.nn.ctc_loss(phonemes[None], variable, [25], [80], blank_index=0)
    loss, gradient = ctc(logits, [(0, 80, phoneme) for phoneme in phonemes], [True] * 80)
    assert loss == pytest.approx(float(expected[0]), rel=1e-5)
    np.testing.assert_allclose(gradient, tape.gradient(expected, variable), atol=1e-4)


def test_speech_too_fast_for_the_steps_teaches_nothing():
    loss, gradient = ctc(np.zeros((4, 1, 3), np.float32), [(0, 2, 1)] * 3, [True] * 4)
    assert loss == 0
    assert not gradient.any()


def word_losses(logits, taught=(False, False, True, True)):
    """A word with label 2 is due in steps 6 to 9, and allowed one step more each way."""
    probabilities, gradient = losses.softmax(logits, 4), np.zeros_like(logits)
    allowed = np.array([[0] * 5 + [2] * 6 + [0]], np.int16)
    miss = losses.miss_loss(probabilities, gradient, 4, np.array([[0, 6, 10, 2]]), 2, 1.0)
    false_alarm, scores = losses.false_alarm_loss(
        probabilities,
        gradient,
        np.array(taught),
        allowed,
        allowed > 0,
        2,
        12,
        np.ones((1, 12), np.float32),
    )
    return miss + false_alarm, gradient, scores.max()


def test_a_word_must_peak_where_it_is_due_and_nothing_else_may():
    def judge(raised, **options):
        logits = np.zeros((12, 1, 4), np.float32)
        logits[..., 0] = 15
        for step, label in raised:
            logits[step, 0, label] = 30
        loss, _, wrong = word_losses(logits, **options)
        return loss, wrong

    right = [(7, 2), (8, 2)]
    assert judge(right) == pytest.approx((0, 0), abs=0.01)
    assert judge(right[:1]) == pytest.approx((np.log(2), 0), abs=0.01)
    assert judge([])[0] > 5
    assert judge([*right, (1, 2)])[1] == pytest.approx(0.5)
    assert judge([*right, (9, 3), (10, 3)])[1] == pytest.approx(1)
    kept = judge([*right, (1, 3)], taught=(False, False, True, False))
    assert kept == pytest.approx((0, 0), abs=0.01)


def test_the_gradient_of_the_word_losses():
    logits = np.random.default_rng(0).normal(size=(12, 1, 4)).astype(np.float32)
    expected = finite_differences(word_losses, logits)
    np.testing.assert_allclose(word_losses(logits)[1], expected, atol=2e-3)


def phrase(logits, said):
    """The phrase is the phonemes 1, 2, 3. If it is `said`, it should end in steps 6 to 9."""
    gradient, scores = np.zeros_like(logits), np.zeros((1, 12), np.float32)
    due, spoken = np.array([[0, 6, 10, 5]])[:said], np.full((1, 12), 5 * said, np.int16)
    parts = phrase_loss(
        logits, gradient, scores, 5, np.array([1, 2, 3]), due, spoken, 12, (1.0, 1.0)
    )
    return sum(parts), gradient, scores.max()


@pytest.mark.parametrize("said", [False, True])
def test_a_phrase_must_be_cheap_where_it_is_said_and_dear_elsewhere(said):
    clear = 9 * np.eye(4, dtype=np.float32)[[0, 0, 1, 0, 2, 2, 0, 3, 0, 0, 0, 0], None]
    fitting, other = (clear, clear[::-1].copy())[:: 1 if said else -1]
    assert phrase(fitting, said)[0] < 0.3 < 4 < phrase(other, said)[0]
    assert phrase(clear, said)[2] == pytest.approx(1 - said, abs=0.01)
    logits = np.random.default_rng(1).normal(0, 2, (12, 1, 4)).astype(np.float32)
    expected = finite_differences(lambda x: phrase(x, said), logits)
    assert expected.any()
    np.testing.assert_allclose(phrase(logits, said)[1], expected, atol=2e-3)
