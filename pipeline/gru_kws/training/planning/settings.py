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


def on_top_of(base: Model, own: Recipe) -> dict[str, Any]:
    base.require_audio("train --from")
    return base.settings_under(own, FINE_TUNING)


def check_teacher(teacher: Model, recipe: Recipe) -> None:
    teacher.require_audio("train --teacher")
    own = recipe.front_end, recipe.network.frames_per_step
    if own != (teacher.recipe.front_end, teacher.recipe.network.frames_per_step):
        raise KwsError("the recipe must have the teacher's [front_end] and frames_per_step")


def default_budgets(planned: Recipe) -> dict[str, float]:
    budgets = {"false_alarms_per_hour": default_budget(planned.words, planned.wake)}
    return budgets | ({"everyday_alarms_per_hour": WAKE_EVERYDAY_PER_HOUR} if planned.wake else {})
