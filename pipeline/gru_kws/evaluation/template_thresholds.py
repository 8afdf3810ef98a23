"""The thresholds of learned phrases. Each template's limit stands for one rate of false alarms."""

from gru_kws.evaluation.calibrator import AIM, Choice
from gru_kws.fixed import matcher
from gru_kws.fixed.detector import ONE
from gru_kws.fixed.embedding import Embedding

PER_HOUR_AT_LIMIT = 0.3 * AIM
"""What to expect of one phrase in unbroken talk. Ten then keep a budget of 3 per hour."""


def choose(own: Embedding, per_hour: float) -> Choice:
    """For one phrase's part of the budget. It is never looser than the limit, past which the same
    speaker's other words soon pass too."""
    steepness = float(own.steepness[0])
    wanted = min(AIM * per_hour / PER_HOUR_AT_LIMIT, 1) ** (1 / steepness)
    ratio = max(round(wanted * matcher.AT_LIMIT), matcher.BEST_RATIO)
    return Choice(
        matcher.score_of(ratio) / ONE,
        "false_alarms_per_hour, on speech" if ratio < matcher.AT_LIMIT else None,
        PER_HOUR_AT_LIMIT * (ratio / matcher.AT_LIMIT) ** steepness,
        ratio > matcher.BEST_RATIO,
    )
