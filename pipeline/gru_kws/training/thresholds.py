"""The thresholds of a model that has just been trained."""

from dataclasses import replace

from gru_kws.evaluation import stored
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.thresholds import Calibration, calibrate
from gru_kws.model import folder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.training.job import Job

WORD, COMMAND = 0.7, 0.2
"""For a word with an output of its own. A command behind a wake phrase can afford a low one."""
_SHARE_OF_COST = 0.75
"""Fine-tuning makes the false paths of a phrase cheaper too, so they must cost less to fire."""
_HIGHEST_FOR_PHRASE = 0.45
"""Training is content once a phrase scores about 0.6, so a higher threshold would lose it."""


def _role(recipe: Recipe, word: str) -> tuple[object, ...]:
    return recipe.needs_wake(word), recipe.is_typed(word), recipe.pronunciations.get(word)


def _kept(job: Job) -> dict[str, float]:
    """Those of the base's words that are listened for when and as they were before."""
    if not job.base:
        return {}
    return {
        word: threshold
        for word, threshold in zip(job.base.words, job.base.thresholds, strict=True)
        if word in job.vocabulary.kept and _role(job.base.recipe, word) == _role(job.recipe, word)
    }


def priors(job: Job) -> list[float]:
    """From what `new` would choose, since the right ones differ fourfold among phrases."""
    recipe, base, trained = job.recipe, job.base, {}
    if base and base.background:
        before = dict(zip(base.words, base.thresholds, strict=True))
        own = [word for word in job.vocabulary.kept if word in before]
        trained = {w: before[w] for w in own if not recipe.is_typed(w) and w in base.trained_words}
    else:
        base = folder.load(folder.phoneme_base())
    found = {word: COMMAND if recipe.needs_wake(word) else WORD for word in recipe.words}
    if trained or any(map(recipe.is_typed, recipe.words)):
        network = {"front_end": base.recipe.front_end, "network": base.recipe.network}
        choices = stored.choose(
            recipe.model_copy(update=network), base, base.trained_words, trained
        )
        for word, choice in zip(recipe.words, choices, strict=True):
            if recipe.is_typed(word):
                share = 1 if recipe.needs_wake(word) else _SHARE_OF_COST
                found[word] = min(choice.threshold**share, _HIGHEST_FOR_PHRASE)
            elif word in trained:
                found[word] = choice.threshold
    return list((found | _kept(job)).values())


def choose(model: Model, job: Job, validation: EvaluationSet) -> Calibration:
    """Measured on `validation`. Where that has too little speech, they stay at their `priors`."""
    return calibrate(replace(model, thresholds=tuple(priors(job))), validation, kept=_kept(job))
