"""The losses, against sums over every path and against finite differences."""

import itertools
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gru_kws.fixed.decoder import PHONEME_OUTPUTS
from gru_kws.fixed.settings import Network
from gru_kws.model.recipe import Recipe
from gru_kws.training.augmentation.targets import TOKENS
from gru_kws.training.vocabulary import Vocabulary

pytestmark = pytest.mark.slow


def with_gradient(function, logits):
    import tensorflow as tf

    logits = tf.constant(logits)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss = function(logits)
    return float(loss), tf.convert_to_tensor(tape.gradient(loss, logits)).numpy()


def finite_differences(loss, logits, outputs=None):
    slopes = np.zeros_like(logits[..., :outputs])
    for place in np.ndindex(slopes.shape):
        nudge = np.zeros_like(logits)
        nudge[place] = 0.01
        slopes[place] = (loss(logits + nudge) - loss(logits - nudge)) / 0.02
    return slopes


def ctc(logits, tokens, transcribed):
    from gru_kws.training.fitting.ctc import banded_ctc

    table = np.array([(0, *token) for token in tokens], np.int64).reshape(-1, 4)
    return banded_ctc(logits, table, np.array([transcribed]))


@given(
    st.integers(0, 1000),
    st.lists(st.integers(1, 2), max_size=3),
    st.lists(st.booleans(), min_size=6, max_size=6),
)
def test_ctc_sums_the_paths_that_keep_each_token_within_its_steps(seed, phonemes, transcribed):
    logits = np.random.default_rng(seed).normal(size=(1, 6, 3)).astype(np.float32)
    tokens = [(i, i + 4, phoneme) for i, phoneme in enumerate(phonemes)]
    chances = np.exp(logits[0]) / np.exp(logits[0]).sum(axis=1, keepdims=True)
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
    function = partial(ctc, tokens=tokens, transcribed=transcribed)
    loss, gradient = with_gradient(function, logits)
    assert loss == pytest.approx(-np.log(total), abs=1e-4)
    expected = finite_differences(function, logits)
    np.testing.assert_allclose(gradient, expected, atol=2e-3)


def test_ctc_with_free_timing_is_tensorflows():
    import tensorflow as tf

    rng = np.random.default_rng(0)
    logits, phonemes = rng.normal(size=(1, 80, 9)).astype(np.float32), rng.integers(1, 9, 25)
    tokens, options = [(0, 80, each) for each in phonemes], {"logits_time_major": False}
    expected = with_gradient(
        lambda x: tf.nn.ctc_loss(phonemes[None], x, [25], [80], blank_index=0, **options)[0], logits
    )
    loss, gradient = with_gradient(lambda x: ctc(x, tokens, [True] * 80), logits)
    assert loss == pytest.approx(expected[0], rel=1e-5)
    np.testing.assert_allclose(gradient, expected[1], atol=1e-4)


def test_speech_too_fast_for_the_steps_teaches_nothing():
    logits = np.zeros((1, 4, 3), np.float32)
    loss, gradient = with_gradient(lambda x: ctc(x, [(0, 2, 1)] * 3, [True] * 4), logits)
    assert loss == 0
    assert not gradient.any()


def task(taught):
    """The labels are 2, 3 and 4. Scores are smoothed over 2 steps, and every loss weighs 1."""
    from gru_kws.training.fitting.losses import Task

    weights = ["miss", "false_alarm", "phrase_miss", "phrase_false_alarm"]
    recipe = Recipe(
        words=("low", "high", "phrase"),
        pronunciations={"phrase": (" ".join([*TOKENS][:3]),)},
        network=Network(phonemes=True),
        detector={"smoothing_ms": 80},
        training={f"{name}_weight": 1.0 for name in weights},
    )
    return Task(recipe, Vocabulary.of(recipe, taught))


def scene(label):
    """In 12 steps, `label` is due in steps 6 to 9, and allowed one step more each way."""
    import tensorflow as tf

    from gru_kws.training.fitting.losses import Scenes

    allowed = np.int32([[0] * 5 + [label] * 6 + [0]])
    return Scenes(*[None] * len(Scenes._fields))._replace(
        allowed=allowed,
        speech=allowed > 0,
        single_word=allowed < 0,
        spoken=np.full_like(allowed, label),
        due=tf.constant(np.int64([[0, 6, 10, label]])[: bool(label)]),
    )


def test_a_word_must_peak_where_it_is_due_and_nothing_else_may():
    import tensorflow as tf

    from gru_kws.training.fitting import losses

    def judge(raised, taught=("low", "high")):
        logits = np.zeros((1, 12, 4), np.float32)
        logits[..., 0] = 15
        for step, label in raised:
            logits[0, step, label] = 30
        given = losses.Outputs(None, logits, tf.nn.softmax(logits), None), scene(2), task(taught)
        miss, false_alarm = losses.miss_loss(*given), losses.false_alarm_loss(*given)
        return float(miss.loss + false_alarm.loss), np.max(false_alarm.false_scores)

    right = [(7, 2), (8, 2)]
    assert judge(right) == pytest.approx((0, 0), abs=0.01)
    assert judge(right[:1]) == pytest.approx((np.log(2), 0), abs=0.01)
    assert judge([])[0] > 5
    assert judge([*right, (1, 2)])[1] == pytest.approx(0.5)
    assert judge([*right, (9, 3), (10, 3)])[1] == pytest.approx(1)
    assert judge([*right, (1, 3)], taught=["low"]) == pytest.approx((0, 0), abs=0.01)


@pytest.mark.parametrize("said", [False, True])
def test_a_phrase_must_be_cheap_where_it_is_said_and_dear_elsewhere(said):
    from gru_kws.training.fitting.losses import Outputs
    from gru_kws.training.fitting.phrase_loss import phrase_loss

    given = scene(4 * said), task(["phrase"])

    def term(logits):
        return phrase_loss(Outputs(None, None, None, logits), *given)

    clear = (
        9 * np.eye(PHONEME_OUTPUTS, dtype=np.float32)[None, [0, 0, 1, 0, 2, 2, 0, 3, 0, 0, 0, 0]]
    )
    fitting, other = (clear, clear[:, ::-1])[:: 1 if said else -1]
    assert term(fitting).loss < 0.3 < 4 < term(other).loss
    assert np.max(term(clear).false_scores) == pytest.approx(1 - said, abs=0.01)

    # The paths are searched outside TensorFlow, and the gradient must still follow them.
    logits = np.full_like(clear, -9)
    logits[..., :4] = np.random.default_rng(1).normal(0, 2, (1, 12, 4))
    expected = finite_differences(lambda x: term(x).loss, logits, outputs=4)
    assert expected.any()
    gradient = with_gradient(lambda x: term(x).loss, logits)[1]
    np.testing.assert_allclose(gradient[..., :4], expected, atol=2e-3)
