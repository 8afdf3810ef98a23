"""The C of the rule that decides when to sleep."""

from gru_kws.codegen.templates import Templates
from gru_kws.fixed import sleep, voice_activity
from gru_kws.fixed.settings import SpotterSettings

_CONSTANTS = (
    *("INPUTS", "UNITS", "VALUE_BITS", "WEIGHT_BITS", "LEVEL_OFFSET"),
    *("FLOOR_SHIFT", "FLOOR_RISE", "FLOOR_DEPTH", "SPREAD_STEP", "PEAK_SHIFT"),
    *("MIN_RISE", "START_HOPS", "WAKE_SCORE", "HOPS_PER_SCORE"),
)


def sources(settings: SpotterSettings, templates: Templates) -> dict[str, str]:
    """The text of each file, by name."""
    rule = sleep.wakes_on(settings)
    names = ["kws_sleep_filter.h", f"{rule}/kws_sleep.h", f"{rule}/kws_sleep.c"]
    if rule == "speech":
        names.append("speech/kws_sleep_weights.h.j2")
    return templates.files(
        [f"library/sleep/{name}" for name in names],
        hop=settings.front_end.hop,
        va=voice_activity,
        weights=voice_activity.weights(),
        constants=_CONSTANTS,
    )
