"""Two models on the same recordings: for each measure, which is better, by a paired test."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.data.corpus import Recording
from gru_kws.data.labels import spoken
from gru_kws.engines.base import Engine
from gru_kws.errors import KwsError
from gru_kws.evaluation import sounds
from gru_kws.evaluation.classification import Classification
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import Detections, score_detections
from gru_kws.evaluation.measures import Evaluation, evaluate_set
from gru_kws.evaluation.streams import StreamResult, run_clips
from gru_kws.fixed.detector import FIRST_WORD, Event
from gru_kws.model.model import Model

Verdict = Literal["better", "worse", "no different"]

SIGNIFICANCE = 0.05
SAME_ALARM = SAMPLE_RATE
"""Two models' false alarms are the same one if they come within this many samples."""
MIN_DELAY = 0.1
"""A hit must come this many seconds sooner or later to count."""
SOUND_ALIKES = "sound_alike_rate"


class Change(NamedTuple):
    """A trial or an alarm in which only one of the models did well."""

    recording: Recording
    better: bool
    time: float | None = None


@dataclass(frozen=True)
class Difference:
    """`value` is the model's own, and `against` the other's."""

    name: str
    value: float
    against: float
    better: int
    worse: int
    verdict: Verdict = "no different"

    @property
    def p_value(self) -> float:
        """Two-sided, by the sign test, which on trials is McNemar's exact test."""
        changed = self.better + self.worse
        as_uneven = sum(math.comb(changed, k) for k in range(min(self.better, self.worse) + 1))
        return float(min(2 * as_uneven / 2**changed, 1))


def _holm_corrected(family: Sequence[Difference]) -> list[Difference]:
    """By Holm's method, among those with enough changes to be significant at all."""
    testable = [each for each in family if 2 * 0.5 ** (each.better + each.worse) <= SIGNIFICANCE]
    verdicts: dict[str, Verdict] = {}
    for rank, each in enumerate(sorted(testable, key=lambda each: each.p_value)):
        if each.p_value > SIGNIFICANCE / (len(testable) - rank):
            break
        verdicts[each.name] = "better" if each.better > each.worse else "worse"
    return [replace(each, verdict=verdicts.get(each.name, each.verdict)) for each in family]


_Trials = dict[tuple[object, ...], tuple[Recording, float]]
"""Each trial's outcome, under a key that it has in the other model's stream too."""


def _trials(
    model: Model,
    played: Sequence[tuple[Recording, Sequence[int]]],
    outcomes: NDArray[Any],
    counted: NDArray[np.bool_],
) -> _Trials:
    found: _Trials = {}
    times = Counter[object]()
    for at in np.flatnonzero(counted).tolist():
        recording, labels = played[at]
        key = id(recording.source), *(spoken(model.labels[label]) for label in labels)
        times[key] += 1
        found[*key, times[key]] = recording, float(outcomes[at])
    return found


def _in_stream(stream: StreamResult, outcomes: NDArray[Any], counted: NDArray[np.bool_]) -> _Trials:
    played = [(each.recording, each.labels) for each in stream.tracks]
    return _trials(stream.model, played, outcomes, counted)


def _classified(each: Classification) -> _Trials:
    played = [(clip, [label]) for clip, label in zip(each.clips, each.truth, strict=True)]
    return _trials(each.model, played, each.predicted == each.truth, each.truth >= 0)


def _on_keywords(each: Detections, outcomes: NDArray[Any]) -> _Trials:
    return _in_stream(each.stream, outcomes, each.stream.truth >= FIRST_WORD)


def _accepts(each: Detections) -> _Trials:
    return _in_stream(each.stream, each.fired, each.stream.truth < FIRST_WORD)


def _delays(each: Detections) -> _Trials:
    delays = np.zeros(len(each.hit))
    delays[each.hit] = each.delay.times
    return _in_stream(each.stream, delays, each.hit)


def _split(trials: _Trials, name: str, key: Callable[[Recording], str]) -> dict[str, _Trials]:
    groups: dict[str, _Trials] = defaultdict(dict)
    for place, trial in trials.items():
        groups[f"{name}, {spoken(key(trial[0]))}"][place] = trial
    return groups


def _by_trial(measured: Evaluation, sound_alikes: Detections | None) -> dict[str, _Trials]:
    found = {name: _classified(each) for name, each in measured.classifications.items()}
    if clean := measured.detections:
        found["hit_rate"] = _on_keywords(clean, clean.hit)
        found["wrong_rate"] = _on_keywords(clean, clean.wrong)
        found["false_accept_rate"] = _accepts(clean)
        found["median_delay"] = _delays(clean)
        words = {id(s.recording): measured.model.labels[s.labels[-1]] for s in clean.stream.tracks}
        for name in ("hit_rate", "wrong_rate"):
            found |= _split(found[name], name, lambda clip: words[id(clip)])
    for name, each in measured.by_condition.items():
        found[f"hit_rate, {name}"] = _on_keywords(each, each.hit)
        found[f"wrong_rate, {name}"] = _on_keywords(each, each.wrong)
    if sound_alikes:
        found[SOUND_ALIKES] = _accepts(sound_alikes)
        found |= _split(found[SOUND_ALIKES], SOUND_ALIKES, lambda clip: clip.text)
    return found


def _unmatched(events: Sequence[Event], others: Sequence[Event]) -> Iterator[Event]:
    at = 0
    for event in events:
        while at < len(others) and others[at].sample < event.sample - SAME_ALARM:
            at += 1
        if at < len(others) and others[at].sample <= event.sample + SAME_ALARM:
            at += 1
        else:
            yield event


class _Paired(NamedTuple):
    value: float
    against: float
    changes: list[Change]


def _paired_trials(name: str, own: _Trials, other: _Trials) -> _Paired | None:
    if not (keys := [key for key in own if key in other]):
        return None
    values, against = (np.array([trials[key][1] for key in keys]) for trials in (own, other))
    gains = (values - against) * (1 if "accuracy" in name or name.startswith("hit_rate") else -1)
    changed = np.flatnonzero(np.abs(gains) >= MIN_DELAY).tolist()
    changes = [Change(own[keys[at]][0], bool(gains[at] > 0)) for at in changed]
    middle: Callable[..., Any] = np.median if name == "median_delay" else np.mean
    return _Paired(float(middle(values)), float(middle(against)), changes)


def _paired_events(stream: StreamResult, own: Sequence[Event], other: Sequence[Event]) -> _Paired:
    changes = []
    for better, events, others in ((False, own, other), (True, other, own)):
        samples = [event.sample for event in _unmatched(events, others)]
        for sample, at in zip(samples, stream.track_of(samples).tolist(), strict=True):
            track = stream.tracks[at]
            changes.append(Change(track.recording, better, (sample - track.first) / SAMPLE_RATE))
    hours = stream.tracks[-1].end / SAMPLE_RATE / 3600
    return _Paired(len(own) / hours, len(other) / hours, changes)


def _by_event(own: Evaluation, other: Evaluation) -> dict[str, _Paired]:
    found, everyday = {}, []
    for kind, mine in own.alarms.items():
        theirs = other.alarms[kind]
        paired = _paired_events(mine.stream, mine.false, theirs.false)
        if kind == sounds.SPEECH:
            found["false_alarms_per_hour"] = paired
            found["in_sentence_per_hour"] = _paired_events(mine.stream, mine.said, theirs.said)
        else:
            found[f"false_alarms_per_hour, {kind}"] = paired
            everyday += paired.changes
    if sounds.EVERYDAY in own.figures:
        value, against = (each.figures[sounds.EVERYDAY].value or 0 for each in (own, other))
        found[sounds.EVERYDAY] = _Paired(value, against, everyday)
    return found


@dataclass(frozen=True)
class Comparison:
    """`changed` is by measure, without those whose changes another measure lists."""

    evaluation: Evaluation
    other: Model
    differences: list[Difference]
    changed: dict[str, list[Change]]

    @property
    def worse(self) -> list[str]:
        return [each.name for each in self.differences if each.verdict == "worse"]

    @property
    def words_not_compared(self) -> list[str]:
        """Those that only one of the models has."""
        words = [*self.evaluation.model.words, *self.other.words]
        times = Counter(map(spoken, words))
        return [word for word in words if times[spoken(word)] == 1]

    def summary(self) -> dict[str, Any]:
        """The model's own summary, and the comparison under "against"."""
        changed = [
            {"measure": name, "file": file_of(each.recording), "time": each.time}
            | {"change": "better" if each.better else "worse"}
            for name, changes in self.changed.items()
            for each in changes
        ]
        against = {
            "model": self.other.id,
            "verdicts": {each.name: each.verdict for each in self.differences},
            "details": [asdict(each) | {"p_value": each.p_value} for each in self.differences],
            "changed": changed,
            "words_not_compared": self.words_not_compared,
        }
        return self.evaluation.summary() | {"against": against}


def file_of(recording: Recording) -> str:
    synthesized = isinstance(recording.source, np.ndarray) and recording.text
    return f'"{recording.text}", synthesized' if synthesized else recording.name


def compare(
    engine: Engine,
    other: Engine,
    data: EvaluationSet,
    full: bool = False,
    synthesize: Callable[[], Sequence[Recording]] = tuple,
) -> Comparison:
    """Each trial counts if it means the same to both models, and neither learned from it.

    `synthesize` gives clips of sound-alikes, once the recordings have proved usable.
    """
    other.model.require_audio("evaluate --against")
    if {*map(spoken, engine.model.words)}.isdisjoint(map(spoken, other.model.words)):
        raise KwsError("the two models have no word in common, so they cannot be compared")
    data, trials = data.without_learned(engine.model, other.model).decoded(), []
    measured = [evaluate_set(each, data, full) for each in (engine, other)]
    sound_alikes = synthesize()
    for each, evaluation in zip((engine, other), measured, strict=True):
        alike = score_detections(run_clips(each, sound_alikes)) if sound_alikes else None
        trials.append(_by_trial(evaluation, alike))
    paired = {
        name: found
        for name, own in trials[0].items()
        if (found := _paired_trials(name, own, trials[1].get(name, {})))
    } | _by_event(*measured)

    families = defaultdict(list)
    for name, (value, against, changes) in paired.items():
        better, (measure, comma, _) = sum(each.better for each in changes), name.partition(",")
        difference = Difference(name, value, against, better, len(changes) - better)
        if changes or measure != SOUND_ALIKES or not comma:
            families[measure if comma else ""].append(difference)
    listed = ("hit_rate", "wrong_rate", "false_accept_rate", SOUND_ALIKES, "false_alarms_per_hour")
    return Comparison(
        measured[0],
        other.model,
        [each for family in families.values() for each in _holm_corrected(family)],
        {
            name: each.changes
            for name, each in paired.items()
            if each.changes and (name in listed or name.startswith(listed[-1]))
        },
    )
