"""What training minimizes. A loss is a function of tensors, and TensorFlow finds its gradient.

To add one, write a `Loss` and name it in `learner.standard_losses`. Tensors are
[scenes, network steps, ...], and every step in this file is a network step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import tensorflow as tf

from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.model.recipe import Recipe
from gru_kws.training.augmentation.sampling import UNKNOWN_LABEL
from gru_kws.training.augmentation.scenes import Batch
from gru_kws.training.fitting.ctc import banded_ctc
from gru_kws.training.vocabulary import Vocabulary

Tensor = Any

_FLOOR = 0.002
"""No probability counts as lower than this, which bounds what a mislabelled clip can teach."""
_UNBOUNDED = 0.15
"""The share of a miss that has no such bound, without which a new word would never start."""
_EVERY_STEP = 0.02
"""The weight of a cross-entropy on every step, beside that of a false alarm."""
_FALSE_ALARM_SECONDS = 0.8


class Outputs(NamedTuple):
    """What the network gave. The words have one softmax, and the phonemes another."""

    states: Tensor  # of the last recurrent layer
    word_logits: Tensor
    word_probabilities: Tensor
    phoneme_logits: Tensor


class Scenes(NamedTuple):
    """A batch as tensors. `Targets` describes all but the first two."""

    features: Tensor
    carried: Tensor  # [scenes, 1]: 1 where a scene starts from the state that the last one left
    allowed: Tensor
    speech: Tensor
    single_word: Tensor
    transcribed: Tensor
    spoken: Tensor
    due: Tensor
    tokens: Tensor

    @classmethod
    def of(cls, batch: Batch, carried: Tensor) -> Self:
        targets = batch.targets
        return cls(
            batch.features.swapaxes(0, 1),
            carried[:, None].astype(np.float32),
            targets.allowed.astype(np.int32),
            targets.speech,
            targets.single_word,
            targets.transcribed,
            targets.spoken.astype(np.int32),
            np.array(targets.due, np.int64).reshape(-1, 4),
            np.array(targets.tokens, np.int64).reshape(-1, 4),
        )


@dataclass(frozen=True)
class Task:
    """What stays the same from batch to batch."""

    recipe: Recipe
    vocabulary: Vocabulary

    @property
    def words(self) -> int:
        """The outputs before the phonemes."""
        return FIRST_WORD + len(self.vocabulary.outputs)

    @property
    def step_rate(self) -> float:
        return SAMPLE_RATE / self.recipe.front_end.hop / self.recipe.network.frames_per_step

    @property
    def smoothing(self) -> int:
        """The steps that the detector averages."""
        return max(round(self.recipe.detector.smoothing_ms / 1000 * self.step_rate), 1)

    @property
    def window(self) -> int:
        """The steps in which at most one false alarm is charged."""
        return round(_FALSE_ALARM_SECONDS * self.step_rate)


class Term(NamedTuple):
    """A loss, summed over the batch. Sounds with high `false_scores` become hard negatives."""

    loss: Tensor
    false_scores: Tensor = 0.0  # [scenes, steps], from 0 to 1


Loss = Callable[[Outputs, Scenes, Task], Term]


def _smoothed(scores: Tensor, length: int) -> Tensor:
    """The mean of the last `length` steps of [rows, steps]."""
    padded, steps = tf.pad(scores, [(0, 0), (length - 1, 0)]), scores.shape[1]
    return tf.add_n([padded[:, first : first + steps] for first in range(length)]) / length


def miss_loss(outputs: Outputs, scenes: Scenes, task: Task) -> Term:
    """The max-pooling loss (Sun and others, 2016): a word's score should peak where it is due."""
    scene, first, last, label = tf.unstack(scenes.due[scenes.due[:, 3] < task.words], axis=1)
    by_label = tf.transpose(outputs.word_probabilities, (0, 2, 1))
    scores = _smoothed(tf.gather_nd(by_label, tf.stack([scene, label], 1)), task.smoothing)
    steps = tf.range(scores.shape[1], dtype=tf.int64)
    is_due = (first[:, None] <= steps) & (steps < last[:, None])
    peaks = tf.reduce_max(tf.where(is_due, scores, 0.0), axis=1) + 1e-30
    misses = -(1 - _UNBOUNDED) * tf.math.log(_FLOOR + peaks) - _UNBOUNDED * tf.math.log(peaks)
    # Unknown words only have to be told from silence.
    weights = task.recipe.training.miss_weight * tf.where(label >= FIRST_WORD, 1.0, 0.1)
    return Term(tf.reduce_sum(weights * misses))


def false_alarm_loss(outputs: Outputs, scenes: Scenes, task: Task) -> Term:
    """Charges for the highest score in each window of the taught words not allowed there."""
    settings, vocabulary = task.recipe.training, task.vocabulary
    taught = [False] * FIRST_WORD + [word in vocabulary.taught for word in vocabulary.outputs]
    # One row for each label that can be allowed, and a last one for all phrases.
    forbidden = (taught * (1 - np.eye(task.words + 1, task.words))).astype(np.float32)
    forbidden = tf.gather(forbidden, tf.minimum(scenes.allowed, task.words))
    wrong = tf.reduce_sum(outputs.word_probabilities * forbidden, axis=2)
    false_speech = tf.where(scenes.speech, 0.0, outputs.word_probabilities[..., UNKNOWN_LABEL])
    weights = tf.where(
        scenes.single_word, settings.false_accept_weight, settings.false_alarm_weight
    )
    every_step = -tf.reduce_sum(weights * tf.math.log(1.0001 - wrong - false_speech))

    def windows(x: Tensor) -> Tensor:
        return tf.reshape(tf.pad(x, [(0, 0), (0, -x.shape[1] % task.window)]), (-1, task.window))

    scores = _smoothed(wrong, task.smoothing)
    worst = tf.one_hot(tf.argmax(windows(scores * weights), axis=1), task.window)
    peaks = -tf.reduce_sum(worst * windows(weights * tf.math.log(1 + _FLOOR - scores)))
    return Term(peaks + _EVERY_STEP * every_step, scores)


def phoneme_loss(outputs: Outputs, scenes: Scenes, task: Task) -> Term:
    return Term(banded_ctc(outputs.phoneme_logits, scenes.tokens, scenes.transcribed))
