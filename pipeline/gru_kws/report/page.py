"""The figures as one HTML page that needs no other file and no network."""

import base64
import io
from itertools import groupby

import av

from gru_kws import pages
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.evaluation.classification import MIN_PEAK
from gru_kws.fixed.detector import DEFAULT_SENSITIVITY, ONE
from gru_kws.model.model import Model
from gru_kws.report import charts, trade_off
from gru_kws.report.charts import Chart, Dot, across, ticks, upward
from gru_kws.report.figures import CURVES, DELAY_BIN, Json
from gru_kws.report.mistakes import Mistake, of_each_word
from gru_kws.report.reasons import show_score
from gru_kws.report.timeline import Timeline

SHOWN = 6
"""The mistakes of each word, and of each kind of false event, that can be played."""
SHOWN_MISSES = 60
"""Many words share this number, though each gets at least one."""


def _sound(pcm: Pcm) -> str:
    """As FLAC, in which the silence between clips takes no room."""
    with av.open(content := io.BytesIO(), "w", "flac") as container:
        stream = container.add_stream("flac", SAMPLE_RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(pcm[None], "s16", "mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return f"data:audio/flac;base64,{base64.b64encode(content.getvalue()).decode()}"


def _curves(curves: Json) -> list[Chart]:
    lowest = min(point["hit_rate"]["interval"][0] for field in CURVES for point in curves[field])
    y = upward("hit rate", ticks(min(lowest, 0.9), 1))
    drawn = []
    for field, curve in CURVES.items():
        form = "{:.0%}" if field == "clock_error" else "{:,g}"
        dots = [
            Dot(at, rate["value"], f"{form.format(at)}: {rate['value']:.1%}", rate["interval"])
            for at, rate in ((point["at"], point["hit_rate"]) for point in curves[field])
        ]
        drawn.append(Chart(curve.title, across(curve.axis, curve.values, form), y, dots))
    return drawn


def _delays(bins: list[Json]) -> Chart:
    width = 1000 * DELAY_BIN
    spans = [((start := 1000 * each["from"]), start + width, each["hits"]) for each in bins]
    dots = [Dot(a, n, f"{a:.0f} to {b:.0f} ms: {n} hits", x_range=(a, b)) for a, b, n in spans]
    x = across("ms from the end of the word to its event", ticks(spans[0][0], spans[-1][1]))
    y = upward("hits", ticks(0, max(5, *(dot.y for dot in dots))), "{:,g}")
    return Chart("Detection delay", x, y, dots, bars=True)


def render(
    model: Model, figures: Json, mistakes: dict[str, list[Mistake]], recording: Timeline
) -> str:
    environment = pages.environment("gru_kws.report")
    environment.filters |= {"sound": _sound, "score": show_score, "show": format}
    environment.globals["frame"] = charts
    misses = mistakes.get("misses", [])
    by_word = {word: list(some) for word, some in groupby(misses, lambda miss: miss.said)}
    return environment.get_template("page.html.j2").render(
        model=model,
        figures=figures,
        min_peak=MIN_PEAK / ONE,
        sensitivities=trade_off.SENSITIVITIES,
        default_sensitivity=DEFAULT_SENSITIVITY,
        rates=trade_off.rates(figures["trade_off"]) if "trade_off" in figures else [],
        curves=_curves(figures["curves"]) if figures.get("curves") else [],
        delays=_delays(figures["delays"]) if figures.get("delays") else None,
        misses=by_word,
        shown_misses=min(max(SHOWN_MISSES // max(len(by_word), 1), 1), SHOWN),
        false_events={
            kind: (of_each_word(some, SHOWN), len(some))
            for kind, some in mistakes.items()
            if kind != "misses"
        },
        recording=recording,
        missed_in_stream=next((miss for miss in misses if recording.is_of(miss.clip())), None),
    )
