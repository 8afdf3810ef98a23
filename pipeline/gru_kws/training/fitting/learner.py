"""The Keras network with its optimizer, and one step of learning."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.fixed import decoder
from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.model.floating import FloatNetwork, Floats
from gru_kws.model.recipe import Recipe
from gru_kws.training.augmentation.scenes import Batch
from gru_kws.training.augmentation.targets import TOKENS
from gru_kws.training.fitting import losses, pruning
from gru_kws.training.fitting.distillation import Teacher
from gru_kws.training.fitting.phrase_loss import phrase_loss
from gru_kws.training.fitting.stack import Stack
from gru_kws.training.vocabulary import Vocabulary

_CARRIED = 0.8
"""The share of scenes that start from the state that the last one left, as on a device."""
_FALSE_ALARM_SECONDS = 0.8
_WARM_UP = 0.02


class Losses(NamedTuple):
    """Per keyword, per minute and per phoneme."""

    miss: float
    false_alarm: float
    phoneme: float


class Learner:
    def __init__(
        self,
        recipe: Recipe,
        start: FloatNetwork,
        vocabulary: Vocabulary,
        teacher: Teacher | None = None,
        plain: bool = False,
        new_outputs: bool = True,
    ) -> None:
        self._settings = settings = recipe.training
        taught = [word in vocabulary.taught for word in vocabulary.outputs]
        self._taught, self._teacher = np.array([False] * FIRST_WORD + taught), teacher
        self._phrases = {
            vocabulary.label(phrase): np.array([TOKENS[each] for each in phonemes.split()])
            for phrase, phonemes in vocabulary.decoded.items()
            if phrase in vocabulary.taught
        }
        penalties = decoder.Constants.of(recipe).penalties
        self._penalties = np.array(penalties, np.float32) / 2**decoder.COST_BITS
        self._stack = Stack(start, settings.batch, plain)
        self._step_rate = SAMPLE_RATE / recipe.front_end.hop / recipe.network.frames_per_step
        self._smoothing = max(round(recipe.detector.smoothing_ms / 1000 * self._step_rate), 1)
        self._names = list(start.tensors())
        self._variables = [keras.Variable(v, name=k) for k, v in start.tensors().items()]
        self._take(start)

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
        self._optimizer.build(self._variables)
        self._update = tf.function(self._apply)

    def _network_of(self, arrays: Sequence[Floats]) -> FloatNetwork:
        return FloatNetwork.from_tensors(dict(zip(self._names, arrays, strict=True)))

    def _take(self, network: FloatNetwork) -> None:
        self.network, self._masks = network, list(pruning.pattern(network).tensors().values())
        self._fisher = [np.zeros_like(mask) for mask in self._masks]

    def _apply(self, gradients: list[Any], masks: list[Any], rate: Any) -> list[Any]:
        self._optimizer.learning_rate.assign(rate)
        kept = [gradient * mask for gradient, mask in zip(gradients, masks, strict=True)]
        self._optimizer.apply(kept, self._variables)
        return [v.assign(v * mask) for v, mask in zip(self._variables, masks, strict=True)]

    def _judge(self, logits: Floats, batch: Batch) -> tuple[Floats, Losses, Floats]:
        settings, targets, words = self._settings, batch.targets, len(self._taught)
        probabilities, gradient = losses.softmax(logits, words), np.zeros_like(logits)
        due, tokens = (np.array(t, np.int64).reshape(-1, 4) for t in (targets.due, targets.tokens))
        miss = losses.miss_loss(
            probabilities, gradient, words, due, self._smoothing, settings.miss_weight
        )
        weights = np.where(
            targets.single_word, settings.false_accept_weight, settings.false_alarm_weight
        )
        false_alarm, scores = losses.false_alarm_loss(
            *(probabilities, gradient, self._taught, targets.allowed, targets.speech),
            *(self._smoothing, round(_FALSE_ALARM_SECONDS * self._step_rate)),
            weights.astype(np.float32),
        )
        for label, phonemes in self._phrases.items():
            missed, false = phrase_loss(
                *(
                    logits[..., words:] - self._penalties,
                    gradient[..., words:],
                    scores,
                    label,
                    phonemes,
                    due,
                ),
                *(targets.spoken, round(_FALSE_ALARM_SECONDS * self._step_rate)),
                (settings.phrase_miss_weight, settings.phrase_false_alarm_weight),
            )
            miss, false_alarm = miss + missed, false_alarm + false
        phoneme = 0.0
        if logits.shape[2] > words:
            groups = probabilities[..., words:], gradient[..., words:]
            phoneme = losses.ctc_loss(*groups, tokens, targets.transcribed)
        keywords, minutes = np.sum(due[:, 3] >= FIRST_WORD), scores.size / self._step_rate / 60
        means = Losses(
            miss / max(keywords * settings.miss_weight, 1),
            false_alarm / max(minutes * settings.false_alarm_weight, 1),
            phoneme / max(len(tokens), 1),
        )
        return gradient, means, scores

    def learn(self, batch: Batch, step: int) -> tuple[Losses, Floats]:
        """Returns the losses, and the score of the wrong keywords for each scene and step."""
        settings, rng = self._settings, np.random.default_rng([self._settings.seed, step])
        carried, dropout = rng.random(settings.batch) < _CARRIED, None
        if settings.dropout:
            keep = np.float32(1 - settings.dropout)
            sizes = [(settings.batch, layer.units) for layer in self.network.layers]
            dropout = [(rng.random(size) < keep).astype(np.float32) / keep for size in sizes]
        states, logits = self._stack.forward(self.network, batch.features, carried, dropout)
        of_logits, means, scores = self._judge(logits, batch)
        of_states = None
        if self._teacher:
            toward_teacher, of_states = self._teacher.pull(batch, carried, states, logits)
            of_logits += toward_teacher
        gradients = [each / scores.size for each in self._stack.backward(of_logits, of_states)]
        for squares, gradient in zip(self._fisher, gradients, strict=True):
            squares += gradient**2

        done = (step + 0.5) / settings.steps
        rate = np.float32(settings.learning_rate * min(done / _WARM_UP, 1.01 - done))
        updated = self._update(gradients, self._masks, tf.constant(rate))
        self.network = self._network_of([each.numpy() for each in updated])
        return means, scores

    def prune(self, done: float) -> None:
        """Empty the blocks that mattered least since the last call, as the schedule asks."""
        if self._settings.density < 1:
            fisher = self._network_of(self._fisher)
            masks = pruning.prune(self.network, fisher, self._settings.density, done)
            for variable, mask in zip(self._variables, masks.tensors().values(), strict=True):
                variable.assign(variable * mask)
        self._take(self._network_of([variable.numpy() for variable in self._variables]))

    def _everything(self) -> list[Any]:
        return [*self._variables, *self._optimizer.variables]

    def checkpoint(self) -> dict[str, Floats]:
        arrays = {
            str(i): np.array(variable.numpy()) for i, variable in enumerate(self._everything())
        }
        teacher = {"teacher": self._teacher.state} if self._teacher else {}
        return arrays | teacher | {"state": self._stack.state}

    def restore(self, arrays: dict[str, Floats]) -> None:
        for index, variable in enumerate(self._everything()):
            variable.assign(arrays[str(index)])
        self._stack.state[:] = arrays["state"]
        if self._teacher:
            self._teacher.state[:] = arrays["teacher"]
        self._take(self._network_of([variable.numpy() for variable in self._variables]))
