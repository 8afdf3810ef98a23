"""The thresholds of learned phrases. Each template's limit stands for one rate of false alarms."""

from gru_kws.evaluation.calibrator import AIM, Choice
from gru_kws.fixed import matcher
from gru_kws.fixed.detector import ONE
from gru_kws.fixed.embedding import Embedding

PER_HOUR_AT_LIMIT = 0.3 * AIM
"""What to expect of one phrase in unbroken talk. Ten then keep a budget of 3 per hour."""
LOOSEST_PER_HOUR = 0.5
"""Past this budget for one phrase, the same speaker's other words soon pass too."""


def choose(own: Embedding, per_hour: float | None) -> Choice:
    """For one phrase's part of the budget. A command after a wake phrase has none."""
    steepness = float(own.steepness[0])
    rate = PER_HOUR_AT_LIMIT if per_hour is None else AIM * min(per_hour, LOOSEST_PER_HOUR)
    wanted = (rate / PER_HOUR_AT_LIMIT) ** (1 / steepness)
    ratio = max(round(wanted * matcher.AT_LIMIT), matcher.BEST_RATIO)
    return Choice(
        matcher.score_of(ratio) / ONE,
        "false_alarms_per_hour, on speech" if per_hour and per_hour <= LOOSEST_PER_HOUR else None,
        PER_HOUR_AT_LIMIT * (ratio / matcher.AT_LIMIT) ** steepness,
        ratio > matcher.BEST_RATIO,
    )
