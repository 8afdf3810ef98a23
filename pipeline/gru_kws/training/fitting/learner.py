"""A Keras model with its losses and its optimizer, and one training step."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from gru_kws.model.floating import FloatNetwork, Floats
from gru_kws.training.augmentation.scenes import Batch
from gru_kws.training.fitting import losses, pruning, streaming
from gru_kws.training.fitting.distillation import Teacher
from gru_kws.training.fitting.losses import Loss, Scenes, Task, Tensor
from gru_kws.training.fitting.network import from_variables
from gru_kws.training.fitting.phrase_loss import phrase_loss

_CARRIED = 0.8
"""The share of scenes that start from the state that the last one left, as on a device."""
_WARM_UP = 0.02


def use_one_thread() -> None:
    """Threads that shared each product would wait for each other whenever another program took a
    core. TensorFlow takes this setting only before its first use."""
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(1)
        tf.config.threading.set_inter_op_parallelism_threads(1)


def standard_losses(task: Task, model: keras.Model, teacher: Teacher | None) -> dict[str, Loss]:
    found: dict[str, Loss] = {"miss": losses.miss_loss, "false_alarm": losses.false_alarm_loss}
    if model.output.shape[2] > task.words:
        found["phoneme"] = losses.phoneme_loss
    if task.vocabulary.decoded.keys() & task.vocabulary.taught:
        found["phrase"] = phrase_loss
    if teacher:
        found["distillation"] = teacher.distillation_loss
    return found


class Learner:
    """`model` carries its state, as one from `streaming.for_training` does.

    Without `losses`, it has the standard ones.
    """

    def __init__(
        self,
        task: Task,
        model: keras.Model,
        teacher: Teacher | None = None,
        new_outputs: bool = True,
        losses: Mapping[str, Loss] | None = None,
    ) -> None:
        self.model, self._task, self._teacher = model, task, teacher
        self._settings = settings = task.recipe.training
        self._losses = losses or standard_losses(task, model, teacher)
        self._weights = model.trainable_weights
        self._masks, self._fisher = (
            [tf.Variable(tf.zeros(weight.shape)) for weight in self._weights] for _ in range(2)
        )
        self._keep_empty_blocks()

        # Muon (Jordan and others, 2024) learns far faster here than AdamW, which it keeps for the
        # head and the biases. The head's new words have further to go than the rest.
        self._optimizer = keras.optimizers.Muon(
            exclude_layers=["head"],
            adam_lr_ratio=max(4e-3 / settings.learning_rate, 1) if new_outputs else 1,
            adam_beta_2=0.99,
            weight_decay=settings.weight_decay,
            adam_weight_decay=settings.weight_decay / 10,
            global_clipnorm=settings.clip_norm,
        )
        self._optimizer.build(self._weights)
        self._compiled: Any = None

    @property
    def network(self) -> FloatNetwork:
        return from_variables(self._weights)

    def gradients(self, scenes: Scenes) -> tuple[list[Tensor], Tensor, Tensor]:
        """Also returns each loss per network step, and the highest of their `false_scores`."""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([weight.value for weight in self._weights])
            outputs = streaming.forward(self.model, scenes, self._task.words, training=True)
            terms = [loss(outputs, scenes, self._task) for loss in self._losses.values()]
            values = tf.stack([term.loss for term in terms]) / np.prod(scenes.spoken.shape)
            total = tf.reduce_sum(values)
        false_scores = tf.zeros(scenes.spoken.shape)
        for term in terms:
            false_scores = tf.maximum(false_scores, term.false_scores)
        return tape.gradient(total, self._weights), values, false_scores

    def _update(self, scenes: Scenes, learning_rate: Tensor) -> tuple[Tensor, Tensor]:
        gradients, values, false_scores = self.gradients(scenes)
        if self._settings.density < 1:
            for squares, gradient in zip(self._fisher, gradients, strict=True):
                squares.assign_add(tf.square(gradient))
        self._optimizer.learning_rate.assign(learning_rate)
        self._optimizer.apply(list(map(tf.multiply, gradients, self._masks)), self._weights)
        for weight, mask in zip(self._weights, self._masks, strict=True):
            weight.assign(weight * mask)
        return values, false_scores

    def train_step(self, batch: Batch, training_step: int) -> tuple[dict[str, float], Floats]:
        """Returns each loss per second of audio, and `false_scores` [scenes, network steps]."""
        settings = self._settings
        rng = np.random.default_rng([settings.seed, training_step])
        scenes = Scenes.of(batch, carried=rng.random(settings.batch) < _CARRIED)
        done = (training_step + 0.5) / settings.steps
        learning_rate = np.float32(settings.learning_rate * min(done / _WARM_UP, 1.01 - done))
        if not self._compiled:
            specs = Scenes(*(tf.TensorSpec(array.shape, array.dtype) for array in scenes))
            table = tf.TensorSpec((None, 4), tf.int64)
            signature = specs._replace(due=table, tokens=table), tf.TensorSpec(())
            self._compiled = tf.function(self._update, signature, autograph=False)
        values, false_scores = self._compiled(scenes, learning_rate)
        per_second = (values.numpy() * self._task.step_rate).tolist()
        return dict(zip(self._losses, per_second, strict=True)), false_scores.numpy()

    def _keep_empty_blocks(self) -> None:
        masks = pruning.pattern(self.network).tensors().values()
        for variable, mask, squares in zip(self._masks, masks, self._fisher, strict=True):
            variable.assign(mask)
            squares.assign(np.zeros_like(mask))

    def prune(self, done: float) -> None:
        """Empty the blocks that mattered least since the last call, as the schedule asks."""
        if self._settings.density < 1:
            fisher = from_variables(self._fisher)
            masks = pruning.prune(self.network, fisher, self._settings.density, done)
            for weight, mask in zip(self._weights, masks.tensors().values(), strict=True):
                weight.assign(weight * mask)
            self._keep_empty_blocks()

    def _variables(self) -> list[Any]:
        """The weights, dropout's random state, the optimizer's moments and the carried states."""
        states = streaming.carried_states(self.model)
        states += streaming.carried_states(self._teacher.model) if self._teacher else []
        return [*self.model.variables, *self._optimizer.variables, *states]

    def checkpoint(self) -> dict[str, Floats]:
        return {str(i): np.array(variable.numpy()) for i, variable in enumerate(self._variables())}

    def restore(self, arrays: dict[str, Floats]) -> None:
        for index, variable in enumerate(self._variables()):
            variable.assign(arrays[str(index)])
        self._keep_empty_blocks()
