"""A loss on the cost that the phrase decoder gives, so that fine-tuning serves the decoder.

Where a phrase is said, its best CTC path should cost little, and everywhere else much (Shrivastava
and others, 2021). `_search` picks the paths in NumPy, and `phrase_loss` prices them in TensorFlow,
so that the gradient follows them. Every step in this file is a network step.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from gru_kws.fixed import decoder
from gru_kws.model.floating import Floats
from gru_kws.training.augmentation.targets import TOKENS
from gru_kws.training.fitting.ctc import Flags, Table
from gru_kws.training.fitting.losses import Outputs, Scenes, Task, Term
from gru_kws.training.jit import compiled

_SAID, _NOT_SAID = 0.5, 1.7
"""The margins, in nats per phoneme."""
_SOFTNESS = 0.3
_NO_PATH = 1e6


class _Paths(NamedTuple):
    """The first four have an entry for each path, and the others for each step of each path."""

    scene: Any
    end: Any  # its last step
    said: Any  # 1 if the phrase is due there, and 0 for a false path
    phonemes: Any  # how many its phrase has
    path: Any
    place: Any  # in the flattened [scenes, steps, outputs]


@compiled
def _viterbi(costs: Floats, phonemes: Table) -> tuple[Floats, Flags]:
    """The cost of the phrase ending at each step, and where each path had just moved.

    As in the decoder, a path may start at any step, and stays for a blank or for its last phoneme.
    """
    scenes, steps, _ = costs.shape
    ending = np.empty((scenes, steps), np.float32)
    moves = np.zeros((scenes, steps, len(phonemes)), np.bool_)
    for scene in range(scenes):
        best = np.full(len(phonemes), _NO_PATH)
        for step in range(steps):
            for state in range(len(phonemes) - 1, -1, -1):
                own = costs[scene, step, phonemes[state]]
                staying = best[state] + min(own, costs[scene, step, 0])
                moving = (best[state - 1] if state else 0.0) + own
                best[state], moves[scene, step, state] = min(staying, moving), moving <= staying
            ending[scene, step] = best[-1]
    return ending, moves


@compiled
def _backtrack(
    costs: Floats, phonemes: Table, moves: Flags, scenes: Table, ends: Table
) -> tuple[Table, Table]:
    """The `path` and `place` of `_Paths`."""
    _, steps, outputs = costs.shape
    found, count = np.empty((2, len(ends) * steps), np.int64), 0
    for path in range(len(ends)):
        scene, step, state = scenes[path], ends[path], len(phonemes) - 1
        while state >= 0 and step >= 0:
            output, moved = phonemes[state], moves[scene, step, state]
            if not moved and costs[scene, step, 0] < costs[scene, step, output]:
                output = 0
            found[0, count], found[1, count] = path, (scene * steps + step) * outputs + output
            state, step, count = state - int(moved), step - 1, count + 1
    return found[0, :count], found[1, :count]


def cheapest_path(logits: Floats, phonemes: Sequence[int]) -> tuple[Table, Table]:
    """The steps of a phrase's best path through logits [steps, outputs], and its output at each."""
    costs, tokens = (logits.max(axis=1, keepdims=True) - logits)[None], np.array(phonemes)
    ending, moves = _viterbi(costs, tokens)
    _, places = _backtrack(costs, tokens, moves, np.zeros(1, np.int64), ending.argmin(axis=1))
    return places // logits.shape[1], places % logits.shape[1]


def _ends(ending: Floats, due: Table, spoken: Flags, window: int) -> Table:
    """Rows of scene, step and `said`: each take's cheapest end, and each window's false one."""
    true = [(scene, first + ending[scene, first:last].argmin(), 1) for scene, first, last in due]
    # A path may also begin in a take of the phrase and end soon after it.
    reach = window // 2
    excused = maximum_filter1d(spoken, reach + 1, mode="constant", origin=reach // 2)
    false = np.full((len(ending), -(-ending.shape[1] // window) * window), _NO_PATH, np.float32)
    false[:, : ending.shape[1]] = np.where(excused, _NO_PATH, ending)
    windows = false.reshape(len(false), -1, window)
    scene, which = np.nonzero(windows.min(axis=2) < _NO_PATH)
    step = which * window + windows.argmin(axis=2)[scene, which]
    possible = np.array([end for end in true if ending[end[:2]] < _NO_PATH], np.int64)
    return np.vstack([possible.reshape(-1, 3), np.stack([scene, step, 0 * step], axis=1)])


def _search(task: Task, costs: Floats, due: Table, spoken: NDArray[np.int32]) -> list[Table]:
    """The fields of `_Paths`, for all the phrases that are taught."""
    vocabulary, found, count = task.vocabulary, [], 0
    for phrase in (phrase for phrase in vocabulary.decoded if phrase in vocabulary.taught):
        label = vocabulary.label(phrase)
        phonemes = np.array([TOKENS[each] for each in vocabulary.decoded[phrase].split()])
        ending, moves = _viterbi(costs, phonemes)
        own = due[due[:, 3] == label, :3]
        scene, end, said = _ends(ending, own, spoken == label, task.window).T
        path, place = _backtrack(costs, phonemes, moves, scene.copy(), end.copy())
        found.append(
            _Paths(scene, end, said, np.full_like(end, len(phonemes)), count + path, place)
        )
        count += len(end)
    return [np.concatenate(field) for field in zip(*found, strict=True)]


def phrase_loss(outputs: Outputs, scenes: Scenes, task: Task) -> Term:
    """The losses of each take's cheapest path, and of the cheapest false path in each window."""
    settings = task.recipe.training
    penalties = np.array(decoder.Constants.of(task.recipe).penalties) / 2**decoder.COST_BITS
    logits = outputs.phoneme_logits - penalties.astype(np.float32)
    costs = tf.reduce_max(logits, axis=2, keepdims=True) - logits

    arguments = [tf.stop_gradient(costs), scenes.due, scenes.spoken]
    fields = tf.numpy_function(partial(_search, task), arguments, [tf.int64] * len(_Paths._fields))
    paths = _Paths(*(tf.ensure_shape(field, [None]) for field in fields))
    along = tf.gather(tf.reshape(costs, [-1]), paths.place)
    cost = tf.math.segment_sum(along, paths.path) / tf.cast(paths.phonemes, tf.float32)

    said = paths.said == 1
    excess = tf.where(said, cost - _SAID, _NOT_SAID - cost) / _SOFTNESS
    weights = tf.where(said, settings.phrase_miss_weight, settings.phrase_false_alarm_weight)
    false_scores = tf.tensor_scatter_nd_max(
        tf.zeros(costs.shape[:2]),
        tf.stack([paths.scene, paths.end], axis=1),
        tf.where(said, 0.0, tf.sigmoid(excess)),
    )
    return Term(tf.reduce_sum(weights * tf.nn.softplus(excess)), false_scores)
