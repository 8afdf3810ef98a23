"""Moves a network just far enough to get some clips right, and holds it still on all else.

Some scenes of each batch begin with such a clip. The detector itself says whether the clip is right
by a margin, and only if it is not does the loss push. Everywhere else, the network is distilled
from what it was. Every step in this file is a network step, but for `training_step`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

import numpy as np
import tensorflow as tf
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from gru_kws.data import audio, levels
from gru_kws.evaluation.peaks import log_odds
from gru_kws.fixed import detector, frontend
from gru_kws.fixed.detector import FIRST_WORD, ONE
from gru_kws.fixed.listener import Features
from gru_kws.fixed.network import LOGIT_BITS
from gru_kws.fixed.prominence import levels_of
from gru_kws.model.floating import FloatNetwork, Floats
from gru_kws.model.model import Model
from gru_kws.model.training_settings import Training
from gru_kws.progress import progress
from gru_kws.training.augmentation.scenes import Composer
from gru_kws.training.augmentation.targets import TOKENS
from gru_kws.training.fitting import streaming
from gru_kws.training.fitting.ctc import Table
from gru_kws.training.fitting.distillation import Teacher
from gru_kws.training.fitting.learner import Learner
from gru_kws.training.fitting.losses import Outputs, Scenes, Task, Term
from gru_kws.training.fitting.phrase_loss import cheapest_path, phrase_loss
from gru_kws.training.mistakes import Trial
from gru_kws.training.vocabulary import Vocabulary

_SHARE_OF_SCENES, _COPIES, _GAIN_DB = 1 / 3, 12, 4
_MARGIN, _TYPED_MARGIN = 0.7, 0.3
"""From the threshold, in log odds."""
_PUSH, _AGAINST_PHRASE = 3.0, 3.0
_PHRASE_WEIGHT = 0.5
"""A phrase goes on learning from its takes, or real ones would fall with its false alarms."""
_LEAST_DOUBT = 0.1
"""A false phrase with less is as good as the true one, and is hardly pushed."""
_PHRASE_SECONDS = 2.4
"""A false phrase lies within so long before its event."""


def _copies(trial: Trial, model: Model, steps: int) -> Iterator[Features]:
    """The inputs of the steps that are awake: for the clip as it is, and then moved and scaled."""
    rng, recipe = np.random.default_rng(0), model.recipe
    frames = recipe.network.frames_per_step
    for copy in range(_COPIES):
        delay = int(rng.integers(frames * recipe.front_end.hop)) if copy else 0
        gain = levels.amplitude(rng.uniform(-_GAIN_DB, _GAIN_DB)) if copy else 1
        pcm = audio.to_pcm(np.pad(trial.pcm, (delay, len(audio.TAIL))).astype(np.float32) * gain)
        trace = trial.engine(model).run(pcm)
        awake = trace.features[trace.awake]
        if len(awake) >= frames:
            yield awake[: len(awake) // frames * frames].reshape(-1, model.network.inputs)[-steps:]


def _towards(logits: Floats, output: int | Table) -> Floats:
    """The gradient of minus the log odds of one output, or of one in each step, for
    logits [steps, outputs]."""
    own = np.eye(logits.shape[1], dtype=np.float32)[output]
    return np.asarray(softmax(logits - 1e4 * own, axis=1) - own)


class _Critic:
    """Knows the `clips` of the current batch: each one's word and its inputs.

    The scenes' labels are those of the `mixed` vocabulary.
    """

    def __init__(self, model: Model, task: Task, mixed: Vocabulary, effort: float) -> None:
        self._model, self._task, self._mixed, self._effort = model, task, mixed, effort
        self._teacher = Teacher(model.floating, model.trained_words, task.recipe.training)
        self.clips: list[tuple[str, Features]] = []
        typed = np.array([model.recipe.is_typed(word) for word in model.words])
        self._margins = effort * np.where(typed, _TYPED_MARGIN, _MARGIN)

    def _excess(self, logits: Floats) -> Floats:
        """[clips, steps, words]: how far each score is over its threshold, in margins."""
        model, logits = self._model, logits[: len(self.clips), : max(len(x) for _, x in self.clips)]
        loudness = np.zeros(logits.shape[:2], np.int16)
        for row, (_, inputs) in zip(loudness, self.clips, strict=True):
            row[: len(inputs)] = levels_of(inputs)
        fixed = np.rint(np.ldexp(logits, LOGIT_BITS)).clip(-32767, 32767).astype(np.int16)
        scores = detector.scores(fixed, model.recipe, model.trained_words, loudness)
        frames = model.recipe.network.frames_per_step
        odds = log_odds(scores[:, 2 * frames - 2 :: frames, FIRST_WORD:] / ONE)
        return np.asarray((odds - log_odds(np.array(model.thresholds))) / self._margins)

    def _push(self, gradient: Floats, logits: Floats, word: str, peak: int, up: bool) -> None:
        """Add to `gradient` what raises or lowers a word's score in one clip."""
        task, words = self._task, self._task.words
        if word in task.vocabulary.outputs and not task.recipe.is_typed(word):
            near = slice(max(peak + 1 - task.smoothing, 0), peak + 1)
            towards = _towards(logits[near, :words], task.vocabulary.label(word))
            gradient[near, :words] += (1 if up else -1) * towards / task.smoothing
            return
        first = 0 if up else max(peak - round(_PHRASE_SECONDS * task.step_rate), 0)
        near = slice(first, None if up else peak + 1)
        gradient, logits = gradient[near, words:], logits[near, words:]
        if word not in task.vocabulary.decoded:  # a sentence, whose path only the decoder knows
            gradient += _AGAINST_PHRASE * _towards(logits, 0) / task.window
            return
        phonemes = [TOKENS[each] for each in task.vocabulary.decoded[word].split()]
        steps, outputs = cheapest_path(logits, phonemes)
        towards = _towards(logits[steps], outputs)
        doubts = 1 - softmax(logits[steps], axis=1)[np.arange(len(steps)), outputs, None]
        # A false phrase shares its clear phonemes with the true one, so those must stay.
        against = _AGAINST_PHRASE * doubts**2 / (np.sum(doubts**2) + _LEAST_DOUBT)
        gradient[steps] += towards * (doubts if up else -against)

    def _gradient(self, logits: Floats) -> tuple[Floats, Floats]:
        """That of the clips' loss, and 1 in the steps that they take."""
        gradient, taken = np.zeros_like(logits), np.zeros((*logits.shape[:2], 1), np.float32)
        for row, excess in enumerate(self._excess(logits)):
            right, steps = self.clips[row][0], len(self.clips[row][1])
            taken[row, :steps] = 1
            for word, own in zip(self._model.words, excess[:steps].T, strict=True):
                if own.max() < 1 if word == right else own.max() > -1:
                    places = gradient[row, :steps], logits[row, :steps]
                    self._push(*places, word, int(own.argmax()), up=word == right)
        return _PUSH * self._effort * gradient, taken

    def loss(self, outputs: Outputs, scenes: Scenes, task: Task) -> Term:
        logits = tf.concat([outputs.word_logits, outputs.phoneme_logits], axis=2)
        found = tf.numpy_function(self._gradient, [tf.stop_gradient(logits)], [tf.float32] * 2)
        gradient, taken = found[0], tf.ensure_shape(found[1], (*logits.shape[:2], 1))
        elsewhere = Outputs(*(x + taken * (tf.stop_gradient(x) - x) for x in outputs))
        held = self._teacher.distillation_loss(elsewhere, scenes, task).loss
        if self._mixed.decoded.keys() & self._mixed.taught:
            held += (
                _PHRASE_WEIGHT * phrase_loss(elsewhere, scenes, Task(task.recipe, self._mixed)).loss
            )
        return Term(held + tf.reduce_sum(gradient * logits))


def fit(
    model: Model, trials: Sequence[Trial], composer: Composer, settings: Training, effort: float
) -> FloatNetwork:
    """More `effort` gives wider margins and a harder push."""
    recipe = model.recipe.model_copy(update={"training": settings})
    vocabulary = replace(Vocabulary.of(recipe, ()), outputs=tuple(model.trained_words))
    task, rng = Task(recipe, vocabulary), Random(settings.seed)
    critic = _Critic(model, task, composer.sampler.vocabulary, effort)
    network = streaming.for_training(model.floating, settings)
    learner = Learner(task, network, new_outputs=False, losses={"mending": critic.loss})
    steps = round(settings.scene_seconds * task.step_rate)
    copies = [(trial.word, own) for trial in trials if (own := [*_copies(trial, model, steps)])]
    with threadpool_limits(1):
        for training_step in progress(range(settings.steps if copies else 0), "Mending"):
            batch = composer.batch(settings.batch, f"mending {settings.seed} {training_step}")
            chosen = rng.choices(copies, k=round(_SHARE_OF_SCENES * settings.batch))
            critic.clips = [(word, rng.choice([own[0]] * 3 + own)) for word, own in chosen]
            for scene, (_, inputs) in enumerate(critic.clips):
                batch.features[: len(inputs), scene] = inputs / frontend.FEATURE_ONE
            learner.train_step(batch, training_step)
    return learner.network
