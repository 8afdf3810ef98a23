"""The recipe's budgets against measured rates. Too few recordings can fail one, but not pass it."""

from collections.abc import Mapping
from dataclasses import replace

from gru_kws.cost.budget import Check, Unit
from gru_kws.evaluation.rates import Figure, PerHour, Proportion
from gru_kws.model.recipe import Budget

_UNITS: dict[str, Unit] = {
    "accuracy": "share",
    "hit_rate": "share",
    "wrong_rate": "false share",
    "false_accept_rate": "false share",
    "false_alarms_per_hour": "per hour",
    "in_sentence_per_hour": "per hour",
    "noise_alarms_per_hour": "per hour",
    "music_alarms_per_hour": "per hour",
    "everyday_alarms_per_hour": "per hour",
}


def _is_enough(figure: Figure, check: Check) -> bool:
    """Whether so many recordings, with no mistake on any, would show the budget kept."""
    assert check.limit is not None
    if isinstance(figure, PerHour):
        return figure.hours >= PerHour.hours_to_show(check.limit)
    assert isinstance(figure, Proportion)
    allowed = 1 - check.limit if check.unit == "share" else check.limit
    return Proportion(0, figure.total).interval[1] <= allowed


def _check(name: str, figure: Figure | None, limit: float | None, every_word: bool) -> Check:
    check = Check(name, _UNITS[name.partition(",")[0]], figure.value if figure else None, limit)
    if figure is None or check.verdict == "not checked":
        return check
    if _is_enough(figure, check):
        undecided = check.verdict == "pass" and check.unit == "share" and not every_word
    else:
        undecided = any(replace(check, measured=end).verdict == "pass" for end in figure.interval)
    return replace(check, unchecked="not enough data") if undecided else check


def check(budget: Budget, figures: Mapping[str, Figure], every_word: bool) -> list[Check]:
    """`figures` go by the names of the budgets, with a comma and a kind of sound where a budget
    holds several. `every_word` is whether each word had clips."""
    return [
        _check(name, figures.get(name), limit, every_word)
        for key in _UNITS
        if (limit := getattr(budget, key)) is not None or key == "accuracy"
        for name in [name for name in figures if name.partition(",")[0] == key] or [key]
    ]
