"""What training minimizes. Each loss adds its gradient to an array that is shaped like the logits.

Arrays of the network are [steps, scenes, outputs], and those of `Targets` [scenes, steps].
"""

import math

import numpy as np
from numpy.typing import NDArray

from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.model.floating import Floats
from gru_kws.training.jit import compiled

Table = NDArray[np.int64]
Flags = NDArray[np.bool_]

_FLOOR = 0.002
"""No probability counts as lower than this, which bounds what a mislabelled clip can teach."""
_UNBOUNDED = 0.15
"""The share of a miss that has no such bound, without which a new word would never start."""
_EVERY_STEP = 0.02
"""The weight of a cross-entropy on every step, beside that of a false alarm."""


@compiled
def _normalize(weights: Floats, words: int) -> None:
    for row in weights.reshape(-1, weights.shape[2]):
        for group in (row[:words], row[words:]):
            total = np.float32(0)
            for output in range(len(group)):
                total += group[output]
            for output in range(len(group)):
                group[output] /= total


def softmax(logits: Floats, words: int) -> Floats:
    """The first `words` outputs have one softmax, and the phonemes another."""
    probabilities = np.exp(logits.clip(-40, 40))
    _normalize(probabilities, words)
    return np.asarray(probabilities)


@compiled
def _push(gradient: Floats, probabilities: Floats, chosen: Flags, slope: float) -> None:
    """Add the gradient of `slope` times the sum of the chosen probabilities of one step."""
    total = 0.0
    for label in range(len(chosen)):
        total += probabilities[label] * chosen[label]
    for label in range(len(chosen)):
        gradient[label] += slope * probabilities[label] * (chosen[label] - total)


@compiled
def miss_loss(
    probabilities: Floats, gradient: Floats, words: int, due: Table, smoothing: int, weight: float
) -> float:
    """The max-pooling loss (Sun and others, 2016), on scores that are smoothed over some steps."""
    loss = 0.0
    for scene, first, last, label in due[due[:, 3] < words]:
        peak, at = 1e-30, first
        for step in range(first, last):
            score = probabilities[max(step + 1 - smoothing, 0) : step + 1, scene, label].sum()
            if score / smoothing > peak:
                peak, at = score / smoothing, step
        # Unknown words only have to be told from silence.
        own = weight if label >= FIRST_WORD else weight / 10
        loss -= own * ((1 - _UNBOUNDED) * np.log(_FLOOR + peak) + _UNBOUNDED * np.log(peak))
        for step in range(max(at + 1 - smoothing, 0), at + 1):
            slope = -own * ((1 - _UNBOUNDED) / (_FLOOR + peak) + _UNBOUNDED / peak) / smoothing
            _push(
                gradient[step, scene], probabilities[step, scene], np.arange(words) == label, slope
            )
    return loss


@compiled
def false_alarm_loss(
    probabilities: Floats,
    gradient: Floats,
    taught: Flags,
    allowed: NDArray[np.int16],
    speech: Flags,
    smoothing: int,
    window: int,
    weights: Floats,
) -> tuple[float, Floats]:
    """Charges for the highest smoothed score in each `window` of the keywords not allowed there.

    Only the `taught` labels are judged. Returns the loss, and that score for each scene and step.
    """
    scenes, steps = allowed.shape
    loss, scores = 0.0, np.zeros((scenes, steps), np.float32)
    forbidden = np.empty((steps, len(taught)), np.bool_)
    for scene in range(scenes):
        for step in range(steps):
            wrong = 0.0
            for label in range(len(taught)):
                forbidden[step, label] = taught[label] and label != allowed[scene, step]
                wrong += probabilities[step, scene, label] * forbidden[step, label]
            for later in range(step, min(step + smoothing, steps)):
                scores[scene, later] += wrong / smoothing
            if not speech[scene, step]:
                forbidden[step, FIRST_WORD - 1] = True
                wrong += probabilities[step, scene, FIRST_WORD - 1]
            weight = weights[scene, step]
            loss -= weight * _EVERY_STEP * np.log(1.0001 - wrong)
            slope = weight * _EVERY_STEP / (1.0001 - wrong)
            _push(gradient[step, scene], probabilities[step, scene], forbidden[step], slope)
            forbidden[step, FIRST_WORD - 1] = False
        for first in range(0, steps, window):
            some = slice(first, first + window)
            at = first + int((scores[scene, some] * weights[scene, some]).argmax())
            weight = weights[scene, at]
            loss -= weight * np.log(1 + _FLOOR - scores[scene, at])
            for step in range(max(at + 1 - smoothing, 0), at + 1):
                slope = weight / (1 + _FLOOR - scores[scene, at]) / smoothing
                _push(gradient[step, scene], probabilities[step, scene], forbidden[step], slope)
    return loss, scores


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
def ctc_loss(probabilities: Floats, gradient: Floats, tokens: Table, transcribed: Flags) -> float:
    """CTC (Graves and others, 2006) in which each token must come within its range of steps.

    Output 0 is the blank. In a step that is not `transcribed`, any output passes for a blank.
    """
    loss, ends = 0.0, np.searchsorted(tokens[:, 0], np.arange(len(transcribed) + 1))
    for scene in range(len(transcribed)):
        own = tokens[ends[scene] : ends[scene + 1]]
        loss += _scene_ctc(probabilities[:, scene], gradient[:, scene], own, transcribed[scene])
    return loss
