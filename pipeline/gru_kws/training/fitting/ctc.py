"""CTC (Graves and others, 2006) in which each token must come within its range of network steps.

Its gradient is written by hand: benchmarks/training.py shows what TensorFlow's own CTC would cost.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from gru_kws.model.floating import Floats
from gru_kws.training.jit import compiled

Table = NDArray[np.int64]
Flags = NDArray[np.bool_]


@compiled
def _scene_ctc(probabilities: Floats, gradient: Floats, tokens: Table, transcribed: Flags) -> float:
    """State 2i + 1 is token i and the even ones are blanks. Only a band of them can be reached."""
    steps, count = len(probabilities), len(tokens)
    low = 2 * np.searchsorted(tokens[:, 2], np.arange(steps), side="right")
    high = 2 * np.searchsorted(tokens[:, 1], np.arange(steps), side="right") + 1
    outputs, skips = np.zeros(2 * count + 3, np.int64), np.zeros(2 * count + 3)
    for token in range(count):
        outputs[2 * token + 1] = tokens[token, 3]
        skips[2 * token + 1] = token > 0 and tokens[token, 3] != tokens[token - 1, 3]

    # Two columns of padding stand before the states, and a row before the steps.
    forward, scales = np.zeros((steps + 1, 2 * count + 3)), np.empty(steps)
    forward[0, 2] = 1
    for step in range(steps):
        before, now, total = forward[step], forward[step + 1], 0.0
        for state in range(low[step], high[step]):
            arriving = before[state + 2] + before[state + 1] + skips[state] * before[state]
            scored = state % 2 or transcribed[step]
            now[state + 2] = arriving * (probabilities[step, outputs[state]] if scored else 1)
            total += now[state + 2]
        if total < 1e-200:
            return 0.0  # the speech is too fast for the steps, so the scene teaches nothing
        for state in range(low[step], high[step]):
            now[state + 2] /= total
        scales[step] = total
    ending = forward[steps, -2:].sum()
    if ending < 1e-200:
        return 0.0

    backward, onward = np.zeros(2 * count + 3), np.zeros(2 * count + 3)
    backward[max(2 * count - 1, 0) : 2 * count + 1] = 1 / ending
    for step in range(steps - 1, -1, -1):
        occupied, earlier = 0.0, max(step - 1, 0)
        for state in range(low[step], high[step]):
            onward[state] = backward[state] / scales[step]
            if state % 2 or transcribed[step]:
                occupancy = forward[step + 1, state + 2] * backward[state]
                gradient[step, outputs[state]] -= occupancy
                occupied += occupancy
                onward[state] *= probabilities[step, outputs[state]]
        for output in range(probabilities.shape[1]):
            gradient[step, output] += occupied * probabilities[step, output]
        for state in range(low[earlier], high[earlier]):
            backward[state] = (
                onward[state] + onward[state + 1] + skips[state + 2] * onward[state + 2]
            )
        onward[low[step] : high[step]] = 0
    return -math.log(ending) - float(np.log(scales).sum())


@compiled
def _batch_ctc(probabilities: Floats, tokens: Table, transcribed: Flags) -> tuple[float, Floats]:
    loss, gradient = 0.0, np.zeros_like(probabilities)
    ends = np.searchsorted(tokens[:, 0], np.arange(len(transcribed) + 1))
    for scene in range(len(transcribed)):
        own = tokens[ends[scene] : ends[scene + 1]]
        loss += _scene_ctc(probabilities[scene], gradient[scene], own, transcribed[scene])
    return loss, gradient


def banded_ctc(logits: Any, tokens: Any, transcribed: Any) -> Any:
    """The loss of `logits` [scenes, network steps, outputs], of which output 0 is the blank.

    In a network step that is not `transcribed`, any output passes for a blank.
    """

    def run(*arrays: Any) -> tuple[np.float32, Floats]:
        loss, gradient = _batch_ctc(*arrays)
        return np.float32(loss), gradient

    def with_gradient(logits: Any) -> Any:
        arguments = [tf.nn.softmax(logits), tokens, transcribed]
        loss, gradient = tf.numpy_function(run, arguments, [tf.float32] * 2, stateful=False)
        gradient = tf.ensure_shape(gradient, logits.shape)
        return tf.ensure_shape(loss, ()), lambda upstream: upstream * gradient

    return tf.custom_gradient(with_gradient)(logits)
