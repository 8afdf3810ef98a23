"""The thresholds of a model before it is measured. They stay if there is too little speech."""

from gru_kws.creating.new import new_model
from gru_kws.model.recipe import Recipe, parse_recipe
from gru_kws.phrases.thresholds import IN_WINDOW_PER_HOUR
from gru_kws.training.job import Job

WORD, COMMAND = 0.7, 0.2
"""For a word with an output of its own. A command behind a wake phrase can afford a low one."""
_SHARE_OF_COST = 0.75
"""Fine-tuning makes the false paths of a phrase cheaper too, so they must cost less to fire."""
_HIGHEST_FOR_PHRASE = 0.45
"""Training is content once a phrase scores about 0.6, so a higher threshold would lose it."""
_BUDGETS = "false_alarms_per_hour", "noise_alarms_per_hour", "music_alarms_per_hour"


def _role(recipe: Recipe, word: str) -> tuple[bool, tuple[str, ...] | None]:
    return recipe.needs_wake(word), recipe.pronunciations.get(word)


def kept(job: Job) -> dict[str, float]:
    """Those of the base's words that are listened for when and as they were before."""
    if not job.base:
        return {}
    return {
        word: threshold
        for word, threshold in zip(job.base.words, job.base.thresholds, strict=True)
        if word in job.vocabulary.kept and _role(job.base.recipe, word) == _role(job.recipe, word)
    }


def _of_phrases(job: Job) -> dict[str, float]:
    """From what `new` would choose, since the right ones differ fourfold among phrases."""
    recipe, phrases = job.recipe, tuple(job.vocabulary.decoded)
    if not phrases:
        return {}
    wake = recipe.wake if recipe.wake in phrases else None
    table = recipe.model_dump(include={"pronunciations", "decoder", "detector", "budget"})
    # `new` sees only the phrases, so it gets the part of each budget that is theirs.
    for name in _BUDGETS:
        if not recipe.wake:
            table["budget"][name] *= len(phrases) / len(recipe.words)
        elif not wake:
            table["budget"][name] = max(table["budget"][name], IN_WINDOW_PER_HOUR)
    base = job.base if job.base and job.base.background else None
    model = new_model(base, phrases, wake, parse_recipe(table, "the phrases"))
    raised = {
        phrase: threshold if recipe.needs_wake(phrase) else round(threshold**_SHARE_OF_COST, 4)
        for phrase, threshold in zip(model.words, model.thresholds, strict=True)
    }
    return {phrase: min(threshold, _HIGHEST_FOR_PHRASE) for phrase, threshold in raised.items()}


def guess(job: Job) -> list[float]:
    known, recipe = _of_phrases(job) | kept(job), job.recipe
    return [known.get(w, COMMAND if recipe.needs_wake(w) else WORD) for w in recipe.words]
