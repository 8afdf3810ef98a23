"""The settings of a job that starts from a model, or learns from one."""

from typing import Any

from gru_kws.creating.new import default_budget
from gru_kws.errors import KwsError
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe

WAKE_EVERYDAY_PER_HOUR = 1.0
FINE_TUNING: dict[str, dict[str, Any]] = {
    "training": {
        "steps": 1200,
        "batch": 24,
        "learning_rate": 1e-3,
        "weight_decay": 0.0,
        "state_distillation_weight": 5.0,
        "aligned_words": 40_000,
    },
}
"""The settings that have another default when there is a model to start from."""
MENDING: dict[str, dict[str, Any]] = {
    "training": FINE_TUNING["training"]
    | {"steps": 150, "batch": 48, "scene_seconds": 4.0, "learning_rate": 6e-4, "aligned_words": 0},
    "sampling": {"keywords": 60.0},
    "synthesis": {"takes": 60, "near_misses": 60, "other_words": 300, "sentences": 60},
}
"""And when its mistakes are to be mended."""
FOR_WAKE_PHRASE: dict[str, dict[str, Any]] = {
    "training": {
        "steps": 2400,
        "learning_rate": 2e-3,
        "phrase_miss_weight": 8.0,
        "phrase_false_alarm_weight": 12.0,
        "distillation_weight": 0.0,
        "state_distillation_weight": 0.0,
        "aligned_words": 20_000,
    },
    "sampling": {
        "keywords": 16.0,
        "concatenated_keywords": 16.0,
        "sentences": 14.0,
        "untranscribed": 20.0,
        "hard_negatives": 12.0,
    },
    "augmentation": {
        "words_after_talk": 0.2,
        "talker": 0.45,
        "talker_snr_db": (6.0, 26.0),
        "noise": 0.6,
        "noise_snr_db": (0.0, 28.0),
        "band_masks": 0.15,
    },
    "synthesis": {"other_words": 300, "sentences": 0},
    "decoder": {"lead_in_cost": 2.0},
}
"""A network that hears nothing else has nothing to keep, so it may move far from its base. It then
learns some of what the lead-in cost is for."""
_NARROW_UNITS = 64
_FOR_WIDE_WAKE_NETWORK = {
    "steps": 1200,
    "learning_rate": 1e-3,
    "phrase_miss_weight": 5.0,
    "phrase_false_alarm_weight": 7.0,
    "distillation_weight": 0.3,
}
"""A wider network would learn the takes by heart, so it stays nearer to its base."""


def _for_foreign_sentences(alone: bool) -> dict[str, dict[str, Any]]:
    """The base never heard the language, so it is a poorer teacher. Where they are all that is
    taught, real voices gain nothing from more steps on espeak-ng's."""
    training = {"distillation_weight": 0.2, "state_distillation_weight": 1.0}
    if not alone:
        return {"training": training}
    return {
        "training": training | {"steps": 400},
        "sampling": {"keywords": 80.0},
        "synthesis": {"other_words": 100, "sentences": 100},
    }


def on_top_of(
    base: Model, own: Recipe, sentences: bool = False, words: bool = True, only_wake: bool = False
) -> dict[str, Any]:
    """For a job that teaches `sentences`, `words` or both, or only a wake phrase to decode."""
    base.require_audio("train --from")
    more = _for_foreign_sentences(not words) if sentences and not own.language.is_english else {}
    if only_wake and own.language.is_english:
        wide = _FOR_WIDE_WAKE_NETWORK if base.recipe.network.units > _NARROW_UNITS else {}
        more = FOR_WAKE_PHRASE | {"training": FOR_WAKE_PHRASE["training"] | wide}
    defaults = {name: FINE_TUNING.get(name, {}) | more.get(name, {}) for name in FINE_TUNING | more}
    return base.settings_under(own, defaults)


def check_teacher(teacher: Model, recipe: Recipe) -> None:
    teacher.require_audio("train --teacher")
    own = recipe.front_end, recipe.network.frames_per_step
    if own != (teacher.recipe.front_end, teacher.recipe.network.frames_per_step):
        raise KwsError("the recipe must have the teacher's [front_end] and frames_per_step")


def default_budgets(planned: Recipe) -> dict[str, float]:
    budgets = {"false_alarms_per_hour": default_budget(planned.words, planned.wake)}
    return budgets | ({"everyday_alarms_per_hour": WAKE_EVERYDAY_PER_HOUR} if planned.wake else {})
