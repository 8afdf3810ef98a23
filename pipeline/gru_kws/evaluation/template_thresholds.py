"""The thresholds of learned phrases. Each template's limit stands for one rate of false alarms."""

import math

from gru_kws.evaluation.calibrator import AIM, Choice
from gru_kws.fixed import matcher
from gru_kws.fixed.detector import ONE
from gru_kws.fixed.embedding import Embedding

PER_HOUR_AT_LIMIT = 0.3 * AIM
"""What to expect of one phrase in unbroken talk. Ten then keep a budget of 3 per hour."""
OTHER_WORDS_FIRING = 0.025
"""The share of a speaker's other words that may fire any of the phrases that they taught."""


def choose(own: Embedding, per_hour: float | None, phrases: int) -> Choice:
    """For one phrase's part of the budget. A command after a wake phrase has none.

    A speaker's own words match far better than strangers' talk, so they mostly set the threshold.
    The more `phrases` are listened for at once, the fewer such words each may let pass.
    """
    steepness = float(own.steepness[0])
    for_one, for_ten = own.own_voice.tolist()
    for_words = for_one * (for_ten / for_one) ** math.log10(phrases)
    rate = PER_HOUR_AT_LIMIT if per_hour is None else AIM * per_hour
    for_talk = (rate / PER_HOUR_AT_LIMIT) ** (1 / steepness)
    wanted = min(int(min(for_words, for_talk) * matcher.AT_LIMIT), matcher.AT_LIMIT)
    ratio = max(wanted, matcher.BEST_RATIO)
    return Choice(
        matcher.score_of(ratio) / ONE,
        "false_alarms_per_hour, on speech" if per_hour and for_talk < for_words else None,
        PER_HOUR_AT_LIMIT * (ratio / matcher.AT_LIMIT) ** steepness,
        for_talk * matcher.AT_LIMIT >= matcher.BEST_RATIO,
    )
