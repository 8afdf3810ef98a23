"""The settings of a job that starts from a model, or learns from one."""

from typing import Any

from gru_kws.creating.new import default_budget
from gru_kws.errors import KwsError
from gru_kws.model.model import Model
from gru_kws.model.recipe import Preset, Recipe

WAKE_BASE = "small"
WAKE_EVERYDAY_PER_HOUR = 1.0
FINE_TUNING: Preset = {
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
MENDING: Preset = {
    "training": FINE_TUNING["training"]
    | {"steps": 150, "batch": 48, "scene_seconds": 4.0, "learning_rate": 6e-4, "aligned_words": 0},
    "sampling": {"keywords": 60.0},
    "synthesis": {"takes": 60, "near_misses": 60, "other_words": 300, "sentences": 60},
}
"""And when its mistakes are to be mended."""
FOR_WAKE_PHRASE: Preset = {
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
        "noises": 24.0,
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
learns some of what the lead-in cost is for. The phrase ends up with a low threshold, and a large
share of `noises` keeps laughs and music under it."""
_NARROW_UNITS = 64
_FOR_WIDE_WAKE_NETWORK: Preset = FOR_WAKE_PHRASE | {
    "training": FOR_WAKE_PHRASE["training"]
    | {"steps": 4800, "learning_rate": 1e-3, "distillation_weight": 0.3}
}
"""A wider network would learn the takes by heart, so it stays nearer to its base. That also lets
it train for longer."""


def for_wake_phrase(base: Model) -> Preset:
    return _FOR_WIDE_WAKE_NETWORK if base.recipe.network.units > _NARROW_UNITS else FOR_WAKE_PHRASE


def for_foreign_sentences(alone: bool) -> Preset:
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


def on_top_of(base: Model, own: Recipe, preset: Preset) -> dict[str, Any]:
    base.require_audio("train --from")
    return base.settings_under(own, FINE_TUNING, preset)


def check_teacher(teacher: Model, recipe: Recipe) -> None:
    teacher.require_audio("train --teacher")
    own = recipe.front_end, recipe.network.frames_per_step
    if own != (teacher.recipe.front_end, teacher.recipe.network.frames_per_step):
        raise KwsError("the recipe must have the teacher's [front_end] and frames_per_step")


def default_budgets(planned: Recipe) -> dict[str, float]:
    budgets = {"false_alarms_per_hour": default_budget(planned.words, planned.wake)}
    return budgets | ({"everyday_alarms_per_hour": WAKE_EVERYDAY_PER_HOUR} if planned.wake else {})
