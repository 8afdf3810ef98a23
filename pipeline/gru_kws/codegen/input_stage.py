"""The parts of the library that stand between a microphone and the spotter. Both are optional."""

from fractions import Fraction

from gru_kws.codegen.templates import Templates
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.fixed import input_stage

_FILES = "kws_input.h", "kws_input.c", "kws_input_filters.h.j2", "kws_monitor.h", "kws_monitor.c"


def sources(templates: Templates) -> dict[str, str]:
    """The text of each file, by name. They are the same for every model and core."""
    filters = [
        (rate, Fraction(rate, SAMPLE_RATE), input_stage.polyphase_filter(rate))
        for rate in input_stage.RATES
        if rate != SAMPLE_RATE
    ]
    paths = [f"library/input/{name}" for name in _FILES]
    return templates.files(paths, filters=filters, filter_bits=input_stage.FILTER_BITS)
