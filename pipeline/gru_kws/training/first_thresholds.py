"""The thresholds of a model before it is measured. They stay if there is too little speech."""

from gru_kws.model.recipe import parse_recipe
from gru_kws.phrases.new import new_model
from gru_kws.training.job import Job

WORD, COMMAND = 0.7, 0.2
"""For a word with an output of its own. A command behind a wake phrase can afford a low one."""
_SHARE_OF_COST = 0.75
"""Fine-tuning makes the false paths of a phrase cheaper too, so they must cost less to fire."""


def kept(job: Job) -> dict[str, float]:
    """Those of the base's words hold, unless a wake phrase has come or gone in front of them."""
    if not job.base or bool(job.base.wake) != bool(job.recipe.wake):
        return {}
    before = zip(job.base.words, job.base.thresholds, strict=True)
    return {word: threshold for word, threshold in before if word in job.vocabulary.kept}


def _of_phrases(job: Job) -> dict[str, float]:
    """From what `new` would choose, since the right ones differ fourfold among phrases."""
    recipe, phrases = job.recipe, tuple(job.vocabulary.decoded)
    if not phrases:
        return {}
    base = job.base if job.base and job.base.background else None
    own = parse_recipe(recipe.model_dump(include={"pronunciations", "budget"}), "the phrases")
    model = new_model(base, phrases, recipe.wake if recipe.wake in phrases else None, own)
    return {
        phrase: round(threshold**_SHARE_OF_COST, 4) if recipe.wake in (None, phrase) else threshold
        for phrase, threshold in zip(model.words, model.thresholds, strict=True)
    }


def guess(job: Job) -> list[float]:
    known, wake = _of_phrases(job) | kept(job), job.recipe.wake
    return [known.get(word, WORD if wake in (None, word) else COMMAND) for word in job.recipe.words]
