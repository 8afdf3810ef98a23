"""A training run: corpus, synthesis, mixing, fitting, conversion, thresholds and saving."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gru_kws.creating import cascade
from gru_kws.evaluation import learned
from gru_kws.evaluation.stored import with_background
from gru_kws.files import cache_folder
from gru_kws.model import folder
from gru_kws.model.floating import FloatNetwork
from gru_kws.model.model import Model
from gru_kws.training import card, mending, thresholds
from gru_kws.training.augmentation.acoustics import Acoustics
from gru_kws.training.augmentation.noises import synthetic_noise
from gru_kws.training.augmentation.sampling import Corpus, Sampler
from gru_kws.training.augmentation.scenes import Composer
from gru_kws.training.corpus import recordings
from gru_kws.training.corpus.cache import Cache, digest, open_cache
from gru_kws.training.corpus.recordings import Recorded
from gru_kws.training.corpus.segments import Segment
from gru_kws.training.job import Job
from gru_kws.training.synthesis import speech
from gru_kws.training.synthesis.speech import Synthesized

_SYNTHETIC_NOISES = 150


def train(job: Job | Model, out: Path, wake: Job | Model | None = None) -> Model:
    """An interrupted run goes on from its last checkpoint when it is given the same job again.

    With a `wake` phrase's own, the model gets two networks. One of them may be trained already.
    """
    done = [_trained(it) if isinstance(it, Job) else (it, None) for it in (wake, job) if it]
    model = done[-1][0]
    if wake:
        model = cascade.joined(cascade.wake_part(done[0][0]), model)
    folder.save(model, out, retrained=True)
    for checkpoint in filter(None, (checkpoint for _, checkpoint in done)):
        checkpoint.unlink(missing_ok=True)
    return model


def _trained(job: Job) -> tuple[Model, Path | None]:
    """The model, and the checkpoint that it came from."""
    if job.only_mends and not job.mistakes:
        return mending.unchanged(job), None
    voices = speech.choose_voices(job)
    _tell(f"Voices: {', '.join(voice.name for voice in voices) or 'none, as espeak-ng is missing'}")
    validation, checkpoint, calibration = recordings.read_validation(job), None, None
    with open_cache(job.recipe.front_end) as cache:
        recorded = recordings.read_training(job, cache)
        _tell_recorded(job, recorded)
        synthesized = speech.synthesize(spoken := mending.for_synthesis(job), voices, cache)
        if not job.only_mends:
            composer = mix(job, recorded, synthesized, cache)
            network = fit(job, composer, checkpoint := _checkpoint(job, composer))
            _tell("Quantizing, and setting the thresholds")
            calibration = thresholds.choose(_quantized(job, network, composer), job, validation)
        if job.mistakes or not calibration:
            composer = mix(mending.for_mixing(spoken, synthesized), recorded, synthesized, cache)
            calibration = mending.mend(job, calibration, composer, validation)

    clips = [*job.data["clips"].train, *(trial.clip for trial in job.mistakes)]
    model = replace(
        calibration.model,
        card=card.write(job, recorded, synthesized, calibration),
        metrics=calibration.model.metrics | learned.metrics(job.base, clips),
    )
    if job.recipe.training.store_outputs or (job.base and job.recipe.network.phonemes):
        model = with_background(model, validation, job.teacher)
    _tell(*(f"{name}: {value}" for name, value in calibration.evaluation.rows()), calibration.note)
    return model, checkpoint


def _tell(*lines: str) -> None:
    sys.stderr.writelines(f"{line}\n" for line in lines)


def _tell_recorded(job: Job, recorded: Recorded) -> None:
    for name, word in recorded.words.items():
        kind = "" if name in job.vocabulary.taught else " (not a keyword)"
        _tell(f"{name}{kind}: {word.describe()}")
    _tell(*recorded.left_out.lines())


def _balanced(folders: Sequence[Sequence[Segment]]) -> list[Segment]:
    """A folder counts by the root of its size, so thousands of laughs crowd out no other noise."""
    most = max(map(len, folders))
    return [s for each in folders for s in [*each] * min(round((most / len(each)) ** 0.5), 4)]


def mix(job: Job, recorded: Recorded, synthesized: Synthesized, cache: Cache) -> Composer:
    corpus = Corpus(
        {name: word.takes for name, word in recorded.words.items()},
        synthesized.keywords,
        synthesized.other_words,
        recorded.speech + synthesized.sentences,
        _balanced([*recorded.noise, synthetic_noise(_SYNTHETIC_NOISES, cache)]),
        synthesized.commands,
    )
    sampler = Sampler(corpus, cache, job.recipe.sampling, job.vocabulary)
    return Composer(sampler, cache, Acoustics(job.recipe.front_end, recorded.rooms), job.recipe)


def _checkpoint(job: Job, composer: Composer) -> Path:
    """The same for every run that would give the same weights."""
    shaping = job.recipe.model_dump(exclude={"budget", "credits", "sleep"})
    models = [model and model.id for model in (job.base, job.teacher)]
    rooms = [room.fingerprint for room in job.data["rooms"].train]
    name = digest(shaping, models, rooms, composer.sampler.corpus.segments())
    return cache_folder("checkpoints") / f"{name}.safetensors"


def fit(job: Job, composer: Composer, checkpoint: Path) -> FloatNetwork:
    # TensorFlow takes seconds to load, so it comes after everything that bad input can stop.
    from gru_kws.model.convert import quiet
    from gru_kws.training.fitting import loop, start, streaming
    from gru_kws.training.fitting.distillation import Teacher
    from gru_kws.training.fitting.learner import Learner, use_one_thread
    from gru_kws.training.fitting.losses import Task

    recipe, words = job.recipe, job.vocabulary.outputs
    use_one_thread()
    with quiet():
        first = (
            start.adapted_network(job.base, words) if job.base else start.new_network(recipe, words)
        )
        teacher = None
        if job.teacher and recipe.training.distillation_weight:
            known = job.teacher.trained_words
            teacher = Teacher(job.teacher.floating, known, recipe.training)
        new_outputs = not job.base or not set(words) <= set(job.base.trained_words)
        model = streaming.for_training(first, recipe.training)
        learner = Learner(Task(recipe, job.vocabulary), model, teacher, new_outputs)
    loop.fit(learner, composer, recipe.training, checkpoint, from_scratch=not job.base)
    return learner.network


def _quantized(job: Job, network: FloatNetwork, composer: Composer) -> Model:
    from gru_kws.model.convert import to_tflite

    recipe, file = job.recipe, to_tflite(network, composer.typical_inputs())
    return Model.create(recipe, recipe.words, network, file, trained_words=job.vocabulary.outputs)
