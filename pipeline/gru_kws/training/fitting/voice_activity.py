"""The network of `fixed.voice_activity` in Keras. scripts/train_voice_activity.py gives it data."""

from functools import partial
from typing import Any

import keras
import numpy as np

from gru_kws.fixed import voice_activity as va
from gru_kws.model.floating import Floats

_ONE = 1 << va.VALUE_BITS
_BATCH, _LEARNING_RATE, _WARM_UP_STEPS = 48, 0.01, 100


def build(rng: np.random.Generator) -> keras.Model:
    """From inputs [scenes, hops, INPUTS] to the log-odds of speech [scenes, hops, 1]."""
    inputs = keras.Input((None, va.INPUTS))
    clipped = partial(keras.activations.relu, max_value=va.STATE_LIMIT / _ONE)
    states = keras.layers.SimpleRNN(va.UNITS, clipped, return_sequences=True)(inputs)
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.concatenate([inputs, states])))
    # The units start with memories of every length.
    kernel, recurrent, *others = (rng.normal(0, 0.1, each.shape) for each in model.get_weights())
    model.set_weights([kernel, recurrent / 3 + np.diag(np.linspace(0, 0.9, va.UNITS)), *others])
    return model


def cross_entropy(costs: Any, scores: Any) -> Any:
    """`costs` [scenes, hops, 2] are those of being asleep and of being awake."""
    missed, woken = costs[..., :1], costs[..., 1:]
    return missed * keras.ops.softplus(-scores) + woken * keras.ops.softplus(scores)


def fit(inputs: Floats, costs: Floats, steps: int, rng: np.random.Generator) -> keras.Model:
    def learning_rate() -> Any:
        step = keras.ops.cast(optimizer.iterations + 1, "float32")
        return _LEARNING_RATE * keras.ops.minimum(step / _WARM_UP_STEPS, 1 - step / steps)

    model = build(rng)
    optimizer = keras.optimizers.AdamW(learning_rate, 0.02, beta_2=0.99, global_clipnorm=0.2)
    model.compile(optimizer, cross_entropy)
    chosen = rng.integers(len(inputs), size=(steps, _BATCH))
    batches = ((inputs[some], costs[some]) for some in chosen)
    model.fit(batches, steps_per_epoch=steps, shuffle=False)
    return model


def quantized(model: keras.Model) -> va.Weights:
    weights = model.get_weights()
    table = np.hstack([np.vstack(weights[:3]), np.vstack(weights[3:])]).T
    rows, bias = table[:, :-1], table[:, -1] * _ONE + 0.5  # with the half, a shift rounds
    return va.Weights(*(np.rint(x * 2**va.WEIGHT_BITS).astype(np.int64) for x in (rows, bias)))
