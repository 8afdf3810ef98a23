"""The goals of the shipped model. Those that it misses are listed here, and its card states them.

A listed figure must stay where it is, so that it cannot fall further unnoticed, and must leave the
list once it meets its goal by more than a few clips.
"""

MISSED = {
    "accuracy": 0.96,
    "stream_accuracy - accuracy": -0.009,
    "hit_rate": 0.931,
    "lowest hit_rate of a word": 0.873,
    "talker 15 dB SNR": 0.837,
    "talker 10 dB SNR": 0.712,
    "loss in noise 10 dB SNR": 0.1,
    "sound-alikes such as yex": 0.28,
    # Of models from `new`, in phrases/test_right_commands.py.
    "teens and tens of the timer": 0.611,
    "teens and tens of the listed timer": 0.611,
    "on heard as off": 0.04,
    "off heard as on": 0.017,
}
"""What the model reaches on validation data, by the name of the goal."""
_SLACK = 0.006
"""Another processor may round a resampled or filtered clip differently, which can turn a few."""


def fault(name, value, lowest=float("-inf"), highest=float("inf")):
    """What is wrong with a figure, or None."""
    met = lowest <= value <= highest
    if name not in MISSED:
        return None if met else f"{name!r}: {value:.3f} is outside {lowest:g} to {highest:g}"
    if lowest + _SLACK <= value <= highest - _SLACK:
        return f"{name!r} now meets its goal: take it out of MISSED"
    if met:
        return None
    worse = MISSED[name] - value if value < lowest else value - MISSED[name]
    return f"{name!r}: {value:.3f} is worse than {MISSED[name]}" if worse > _SLACK else None
