"""Every figure of the report, as plain data: it is written as JSON and drawn on the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

from gru_kws.cost import budget
from gru_kws.cost.profile import Cost
from gru_kws.engines import open_engine
from gru_kws.engines.base import Engine
from gru_kws.evaluation.backgrounds import background, pink_noise
from gru_kws.evaluation.classification import Classification, classify_clips
from gru_kws.evaluation.conditions import Condition
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import score_detections
from gru_kws.evaluation.measures import Evaluation
from gru_kws.evaluation.parallel import Workers
from gru_kws.evaluation.rates import Proportion
from gru_kws.evaluation.scenarios import clips_by_word
from gru_kws.evaluation.streams import run_clips
from gru_kws.evaluation.trials import shuffled
from gru_kws.fixed.detector import ONE
from gru_kws.model.model import Model
from gru_kws.report import trade_off

SAMPLE_CLIPS = 1000
DELAY_BIN = 0.04

Json = dict[str, Any]


@dataclass(frozen=True)
class Curve:
    """A field of Condition, and the values at which `hit_rate` is measured."""

    title: str
    axis: str
    values: Sequence[float]


CURVES = {
    "snr_db": Curve("Noise", "signal-to-noise ratio, dB", (0, 5, 10, 20, 30)),
    "gain_db": Curve("Gain, with clipping", "gain, dB", (-36, -24, -12, 0, 12, 24)),
    "dc_offset": Curve("DC offset", "offset, of 32,768", (-8000, -2000, 0, 2000, 8000)),
    "clock_error": Curve("Clock error", "error of the sample rate", (-0.05, -0.02, 0, 0.02, 0.05)),
}


def _curves(engine: Engine, data: EvaluationSet) -> Json:
    """Each point is a run of its own, so many clips give way to a seeded sample of the keywords.

    Few clips are all played, and the clean point is then the headline's `hit_rate`.
    """
    keywords = [clip for some in clips_by_word(engine.model, data.clips).values() for clip in some]
    sampled = len(data.clips) > SAMPLE_CLIPS
    clips = shuffled(keywords)[:SAMPLE_CLIPS] if sampled else data.clips
    noise = background(data.noise) if data.noise else pink_noise()

    def hit_rate(engine: Engine, field: str, value: Any) -> Json:
        condition = Condition(noise=noise if field == "snr_db" else None, **{field: value})
        return score_detections(run_clips(engine, clips, condition)).hit_rate.to_json()

    with Workers() as workers:
        clean = workers.submit(hit_rate, engine, "gain_db", 0)
        jobs = {
            (field, at): workers.submit(hit_rate, engine, field, at)
            for field, curve in CURVES.items()
            for at in curve.values
            if at or field == "snr_db"
        }
    points = {
        field: [
            {"at": at, "hit_rate": jobs.get((field, at), clean).result()} for at in curve.values
        ]
        for field, curve in CURVES.items()
    }
    noise_kind = "given" if data.noise else "pink"
    return {"clean": clean.result(), "sampled": sampled, "noise": noise_kind, **points}


def _engines(model: Model, host: Classification) -> Json:
    """On a seeded sample of the clips, since TFLite's interpreter is slow."""
    some = shuffled(range(len(host.clips)))[:SAMPLE_CLIPS]
    host = Classification(
        model, [host.clips[at] for at in some], host.truth[some], host.peaks[some]
    )
    names = ("float", "tflite") if find_spec("ai_edge_litert") else ("float",)
    with Workers() as workers:
        jobs = [workers.submit(classify_clips, open_engine(n, model), host.clips) for n in names]
    runs = {name: job.result() for name, job in zip(names, jobs, strict=True)}
    reference = runs["float"]
    return {
        name: {
            "accuracy": run.accuracy.to_json(),
            "agreement": Proportion.of(run.predicted == reference.predicted).to_json(),
            "score_error": float(np.abs(run.peaks - reference.peaks).max(axis=1).mean() / ONE),
        }
        for name, run in (runs | {"host": host}).items()
    }


def _delays(times: Sequence[float]) -> list[Json]:
    bins, counts = np.unique(np.floor(np.divide(times, DELAY_BIN) + 1e-9), return_counts=True)
    return [
        {"from": round(first * DELAY_BIN, 3), "hits": count}
        for first, count in zip(bins.tolist(), counts.tolist(), strict=True)
    ]


def _budgets(model: Model, evaluation: Evaluation, cost: Cost | None) -> list[Json]:
    """The stored metrics give way to those just measured."""
    checks = [check for check in budget.check(model, cost) if not check.name.startswith("stored")]
    return [
        check.to_json() | {"shown": [check.show(check.measured), check.show(check.limit)]}
        for check in (*checks, *evaluation.checks())
    ]


def gather(engine: Engine, evaluation: Evaluation, cost: Cost | None) -> Json:
    """`evaluate`'s figures, and the report's own. What was not measured is left out."""
    model = engine.model
    figures = evaluation.summary() | {
        "labels": list(model.labels),
        "thresholds": list(model.thresholds),
        "budgets": _budgets(model, evaluation, cost),
    }
    if cost:
        figures["cost"] = cost.to_json()
    if classification := evaluation.classifications.get("accuracy"):  # sentences have none
        figures["confusion"] = classification.confusion.tolist()
        figures["engines"] = _engines(model, classification)
    if evaluation.detections:
        figures["delays"] = _delays(evaluation.detections.delay.times)
        figures["curves"] = _curves(engine, evaluation.data)
    if evaluation.detections or evaluation.alarms:
        figures["trade_off"] = trade_off.measure(evaluation)
    return figures
