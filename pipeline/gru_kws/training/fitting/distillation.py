"""Distillation (Hinton and others, 2015): the network learns to give a teacher's outputs.

It keeps what a base model knows through fine-tuning and pruning, and teaches a smaller network.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.model.floating import FloatNetwork
from gru_kws.model.training_settings import Training
from gru_kws.training.augmentation.sampling import UNKNOWN_LABEL
from gru_kws.training.fitting import streaming
from gru_kws.training.fitting.losses import Outputs, Scenes, Task, Tensor, Term

_TEMPERATURE = 2.0


def _cross_entropy(wanted: Tensor, logits: Tensor) -> Tensor:
    return _TEMPERATURE**2 * tf.nn.softmax_cross_entropy_with_logits(wanted, logits / _TEMPERATURE)


def _softened(logits: Tensor) -> Tensor:
    return tf.nn.softmax(logits / _TEMPERATURE)


class Teacher:
    """`known` are the words that the teacher's network has outputs for."""

    def __init__(self, network: FloatNetwork, known: Sequence[str], settings: Training) -> None:
        self.model, self._known = streaming.for_training(network, settings), known

    def distillation_loss(self, student: Outputs, scenes: Scenes, task: Task) -> Term:
        """Where a word is said that the teacher does not know, the student is left alone."""
        settings, vocabulary, known = task.recipe.training, task.vocabulary, self._known
        teacher = streaming.forward(self.model, scenes, FIRST_WORD + len(known), training=False)
        teacher = Outputs(*map(tf.stop_gradient, teacher))

        # A word that the student drops becomes an unknown word.
        places = [vocabulary.label(w) if w in vocabulary.outputs else UNKNOWN_LABEL for w in known]
        to_student = np.eye(task.words, dtype=np.float32)[[*range(FIRST_WORD), *places]]
        loss = _cross_entropy(_softened(teacher.word_logits) @ to_student, student.word_logits)
        if teacher.phoneme_logits.shape[2] and student.phoneme_logits.shape[2]:
            loss += _cross_entropy(_softened(teacher.phoneme_logits), student.phoneme_logits)
        loss *= settings.distillation_weight
        if settings.state_distillation_weight and teacher.states.shape == student.states.shape:
            squares = tf.square(student.states - teacher.states)
            loss += settings.state_distillation_weight * tf.reduce_mean(squares, axis=2)

        new = [vocabulary.label(word) for word in vocabulary.taught if word not in known]
        is_new = tf.reduce_any(scenes.spoken[..., None] == np.array(new, np.int32), axis=2)
        return Term(tf.reduce_sum(tf.where(is_new, 0.0, loss)))
