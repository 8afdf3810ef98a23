"""Makes sure of the mistakes that `train` was given, in the generated C, and reports on them."""

from collections.abc import Sequence
from dataclasses import replace

from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.thresholds import Calibration, measure_on
from gru_kws.model.model import Model
from gru_kws.model.training_settings import Training
from gru_kws.training.augmentation.scenes import Composer
from gru_kws.training.job import Job
from gru_kws.training.mistakes import Trial, counts
from gru_kws.training.planning.settings import MENDING
from gru_kws.training.synthesis.speech import Synthesized

_EFFORTS, _ENOUGH = (1, 2), 0.9
"""Those of each attempt, until this share is mended. The last few would cost other takes."""
_NAMED = 10


def unchanged(job: Job) -> Model:
    """The base's network and thresholds, under the job's recipe."""
    base = job.base
    assert base
    thresholds = [base.thresholds[base.words.index(word)] for word in job.recipe.words]
    parts = base.floating, base.tflite, thresholds, base.metrics, base.card
    model = Model.create(job.recipe, job.recipe.words, *parts, trained_words=base.trained_words)
    return replace(model, background=base.background)


def for_synthesis(job: Job) -> Job:
    """The words of the mistakes need takes and near misses, on which to stay as they are."""
    if not (job.only_mends and job.base):
        return job
    words = job.recipe.words
    involved = {event.word for trial in job.mistakes for event in trial.heard(job.base, words)}
    involved |= {trial.word for trial in job.mistakes}
    taught = tuple(word for word in words if word in involved - job.recipe.intents)
    return replace(job, vocabulary=replace(job.vocabulary, taught=taught))


def _settings(job: Job) -> Training:
    """With fine-tuning, the recipe's own are for that."""
    own = job.recipe.training
    return own if job.only_mends else Training(**MENDING["training"], seed=own.seed)


def for_mixing(job: Job, synthesized: Synthesized) -> Job:
    taught = job.vocabulary.taught
    if job.only_mends:
        taught = tuple(word for word in taught if synthesized.keywords.get(word))
    recipe = job.recipe.model_copy(update={"training": _settings(job)})
    return replace(job, recipe=recipe, vocabulary=replace(job.vocabulary, taught=taught))


def _attempt(model: Model, job: Job, composer: Composer, effort: float) -> Model:
    from gru_kws.model.convert import quiet, to_tflite
    from gru_kws.training.fitting import mending
    from gru_kws.training.fitting.learner import use_one_thread

    use_one_thread()
    with quiet():
        network = mending.fit(model, job.mistakes, composer, _settings(job), effort)
    parts = network, to_tflite(network, composer.typical_inputs()), model.thresholds
    return Model.create(model.recipe, model.words, *parts, trained_words=model.trained_words)


def _note(given: Sequence[Trial], left: Sequence[Trial]) -> str:
    mended = [f"{n - counts(left)[kind]} of {n} {kind}" for kind, n in counts(given).items() if n]
    note = f"Mended: {' and '.join(mended)}."
    if names := list(dict.fromkeys(trial.clip.name for trial in left)):
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        note += f" Listen to {', '.join(names[:_NAMED])}{more}, which may be in the wrong folder."
    return note


def mend(
    job: Job, tuned: Calibration | None, composer: Composer, validation: EvaluationSet
) -> Calibration:
    """Of the `tuned` model, or else of the base. Its thresholds stay."""

    def wrong(model: Model) -> list[Trial]:
        return [trial for trial in job.mistakes if not trial.is_right(model, model.words)]

    best = first = tuned.model if tuned else unchanged(job)
    left = wrong(first)
    for effort in _EFFORTS:
        if best is not first and len(left) <= (1 - _ENOUGH) * len(job.mistakes):
            break
        if left and len(still := wrong(model := _attempt(first, job, composer, effort))) < len(
            left
        ):
            best, left = model, still
    notes = [tuned.note if tuned else "The thresholds are those of the model that it started from."]
    if tuned and best is not first:
        notes.append("The network was then mended a little, and measured again.")
    measured = tuned if tuned and best is first else measure_on(best, validation)
    return replace(measured, note=" ".join([*notes, _note(job.mistakes, left)]))
