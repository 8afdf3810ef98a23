"""A loss on the cost that the phrase decoder gives, so that fine-tuning serves the decoder.

Where a phrase is said, its best CTC path should cost little, and everywhere else much. The gradient
follows that path (Shrivastava and others, 2021).
"""

import numpy as np
from numpy.typing import NDArray

from gru_kws.model.floating import Floats
from gru_kws.training.fitting.losses import Table
from gru_kws.training.jit import compiled

_SAID, _NOT_SAID = 0.5, 1.7
"""The margins, in nats per phoneme."""
_SOFTNESS = 0.3


@compiled
def _viterbi(logits: Floats, phonemes: Table) -> tuple[Floats, NDArray[np.bool_]]:
    """The cost per phoneme of the phrase ending at each step, and where each path had just moved.

    As in the decoder, a path may start at any step, and stays for a blank or for its last phoneme.
    """
    best, ending = np.full(len(phonemes), 1e4), np.empty(len(logits), np.float32)
    moves = np.zeros((len(logits), len(phonemes)), np.bool_)
    for step in range(len(logits)):
        top = logits[step].max()
        for state in range(len(phonemes) - 1, -1, -1):
            own = top - logits[step, phonemes[state]]
            staying = best[state] + min(own, top - logits[step, 0])
            moving = (best[state - 1] if state else 0.0) + own
            best[state], moves[step, state] = min(staying, moving), moving <= staying
        ending[step] = best[-1] / len(phonemes)
    return ending, moves


@compiled
def _add_path(
    gradient: Floats,
    logits: Floats,
    phonemes: Table,
    moves: NDArray[np.bool_],
    step: int,
    slope: float,
) -> None:
    """Add the gradient of `slope` times the cost per phoneme of the path that ends at `step`."""
    state = len(phonemes) - 1
    while state >= 0 and step >= 0:
        output = phonemes[state]
        if not moves[step, state] and logits[step, 0] > logits[step, output]:
            output = 0
        gradient[step, logits[step].argmax()] += slope / len(phonemes)
        gradient[step, output] -= slope / len(phonemes)
        state, step = state - int(moves[step, state]), step - 1


@compiled
def phrase_loss(
    logits: Floats,
    gradient: Floats,
    scores: Floats,
    label: int,
    phonemes: Table,
    due: Table,
    spoken: NDArray[np.int16],
    window: int,
    weights: tuple[float, float],
) -> tuple[float, float]:
    """The losses of one phrase's misses, and of its cheapest false path in each `window`.

    The `logits` have the decoder's penalties taken off. `scores` [scenes, steps] rise to how near
    those paths came to a false alarm.
    """
    missed = false = 0.0
    for scene in range(len(spoken)):
        own, slopes = logits[:, scene], gradient[:, scene]
        costs, moves = _viterbi(own, phonemes)
        for where, first, last, which in due:
            if where == scene and which == label:
                at = first + costs[first:last].argmin()
                excess = (costs[at] - _SAID) / _SOFTNESS
                missed += weights[0] * np.logaddexp(0, excess)
                slope = weights[0] / _SOFTNESS / (1 + np.exp(-excess))
                _add_path(slopes, own, phonemes, moves, at, slope)
        # A path may also begin in a take of the phrase and end soon after it.
        for step in range(len(costs)):
            if (spoken[scene, max(step - window // 2, 0) : step + 1] == label).any():
                costs[step] = 20
        for first in range(0, len(costs), window):
            at = first + int(costs[first : first + window].argmin())
            shortfall = max((_NOT_SAID - costs[at]) / _SOFTNESS, -30)
            nearness = 1 / (1 + np.exp(-shortfall))
            false += weights[1] * np.logaddexp(0, shortfall)
            scores[scene, at] = max(scores[scene, at], nearness)
            _add_path(slopes, own, phonemes, moves, at, -weights[1] / _SOFTNESS * nearness)
    return missed, false
