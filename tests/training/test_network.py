"""The Keras model, and its native recurrence against Keras's own outputs and gradients."""

from functools import partial

import numpy as np
import pytest

from models import random_floating

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 2e-4), (True, 2e-2)])
def test_the_native_layers_give_the_outputs_and_gradients_of_keras(bfloat16, tolerance):
    import keras
    import tensorflow as tf

    from gru_kws.training.fitting.native_gru import NativeGRU
    from gru_kws.training.fitting.network import to_keras

    network, rng = random_floating(inputs=13, units=(70, 64), outputs=5), np.random.default_rng(0)
    x, slopes = (rng.normal(size=(6, 9, width)).astype(np.float32) for width in (13, 5))
    results = []
    for recurrent in (keras.layers.GRU, partial(NativeGRU, bfloat16=bfloat16)):
        model = to_keras(network, recurrent=recurrent, batch=6)
        model(x)  # so that the states are not zeros
        with tf.GradientTape() as tape:
            logits = model(x)
        results.append([logits, *tape.gradient(logits, model.trainable_weights, slopes)])
    assert not np.array_equal(results[0][0], results[1][0]), "Keras's loop ran both times"
    for expected, got in zip(*results, strict=True):
        np.testing.assert_allclose(got, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("reset_after", [False, True])
def test_a_carried_state_gives_what_the_whole_sequence_does(reset_after):
    from gru_kws.model.training_settings import Training
    from gru_kws.training.fitting import streaming
    from gru_kws.training.fitting.losses import Scenes

    network = random_floating(inputs=5, units=(7, 9), outputs=3, reset_after=reset_after)
    x = np.random.default_rng(0).normal(size=(4, 12, 5)).astype(np.float32)
    model, carried = streaming.for_training(network, Training(batch=4)), np.float32([1, 1, 1, 0])
    for half in np.split(x, 2, axis=1):
        scenes = Scenes(half, carried[:, None], *[None] * 7)
        logits = streaming.forward(model, scenes, 3, training=False).word_logits
    expected = np.concatenate([network.run(x[:3])[0][:, 6:], network.run(x[3:, 6:])[0]])
    np.testing.assert_allclose(logits, expected, atol=2e-2 * np.abs(expected).max())
