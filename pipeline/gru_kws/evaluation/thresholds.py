"""The thresholds of a trained model, from its generated C on validation recordings."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gru_kws.engines import open_engine
from gru_kws.evaluation import calibrator, peaks, sounds
from gru_kws.evaluation.calibrator import ENOUGH_HOURS, Calibrator, Choice
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.measures import Evaluation, measure
from gru_kws.evaluation.peaks import Floats, Heard, Passage
from gru_kws.evaluation.rates import PerHour
from gru_kws.evaluation.streams import Indices, StreamResult, run_continuous
from gru_kws.fixed.detector import FIRST_WORD, ONE
from gru_kws.model.model import Model

MIN_OTHER_CLIPS = 200
LOWEST, LOWEST_UNCHECKED = 0.15, 0.4
"""A trained word's floor with, and without, enough speech, noise and other words to check it on."""
PRIOR_CLIPS = 50
"""A word's own misses count for as much as those of all words once it has this many clips."""
OVER_MUSIC_FILES = 500
"""About an hour of utterances."""
_LEVELS = np.linspace(-5, 8, 131)
_BLUR = 0.25
"""Each clip's peak is spread over this many log odds, so that no one clip decides."""


@dataclass(frozen=True)
class Calibration:
    """The `model` with its thresholds and metrics, all that was measured, and a note on them."""

    model: Model
    evaluation: Evaluation
    note: str


def _heard(streams: Sequence[StreamResult]) -> Heard:
    recipe, found, passages, start = streams[0].model.recipe, [], [], 0
    for stream in streams:
        found.append(peaks.find(stream.scores, recipe))
        found[-1]["sample"] += start
        passages += [
            Passage(start + each.first, start + each.end, each.recording.text)
            for each in stream.tracks
            if each.recording.text
        ]
        start += stream.tracks[-1].end
    return Heard.of(recipe, np.concatenate(found), start, passages)


def _add_clips(limits: Calibrator, stream: StreamResult) -> None:
    """A clip's highest peak is the event that it would give."""
    scores, truth = stream.peaks[:, FIRST_WORD:], stream.truth - FIRST_WORD
    best, highest = scores.argmax(axis=1), scores.max(axis=1)
    for sound, key, some in (
        (calibrator.OTHER_WORDS, "false_accept_rate", truth < 0),
        (calibrator.KEYWORDS, "wrong_rate", truth >= 0),
    ):
        wrong = some & (best != truth)
        limits.add_clips(sound, key, peaks.of(best[wrong], highest[wrong]), int(some.sum()))


def _reaching(words: Indices, scores: Floats, word_count: int) -> Floats:
    """[words, _LEVELS]: how many of each word's scores reach each level."""
    counts = np.zeros((word_count, len(_LEVELS)))
    np.add.at(counts, words, 1 / (1 + np.exp((_LEVELS - peaks.log_odds(scores)[:, None]) / _BLUR)))
    return counts


def _misses(measured: Evaluation, limits: Calibrator) -> Floats:
    """[words, candidates]: the clips that a threshold loses, as a share of one word's clips.

    They are the word's own that stay under it, and those of other words in which it fires too.
    The clean clips count for as much as all the conditions together.
    """
    if not measured.detections:
        return limits.usual_misses()
    count = len(measured.model.words)
    misses = np.zeros((count, len(_LEVELS)))
    streams = [each.stream for each in measured.by_condition.values()]
    streams = [stream for stream in streams if len(stream.tracks[0].labels) == 1]
    weighted = [(measured.detections.stream, 1.0), *((each, 1 / len(streams)) for each in streams)]
    for stream, weight in weighted:
        is_word = stream.truth >= FIRST_WORD
        words, scores = stream.truth[is_word] - FIRST_WORD, stream.peaks[is_word, FIRST_WORD:] / ONE
        own = scores[np.arange(len(words)), words]
        clips = np.bincount(words, minlength=count)[:, None]
        missed = clips - _reaching(words, own, count)
        overall = missed.sum(axis=0) / max(len(words), 1)
        misses += weight * (missed + PRIOR_CLIPS * overall) / (clips + PRIOR_CLIPS)
        rows, rivals = np.nonzero((scores > peaks.MIN_SCORE) & (scores < own[:, None]))
        spoiled = _reaching(rivals, scores[rows, rivals], count)
        misses += weight * spoiled / (len(words) / count + PRIOR_CLIPS)
    pairs = zip(peaks.log_odds(limits.candidates), misses, strict=True)
    found = np.array([np.interp(odds, _LEVELS, row) for odds, row in pairs])
    return np.asarray(found + 0.05 * limits.usual_misses())


def _floors(measured: Evaluation, hours: float) -> list[float]:
    model, clips = measured.model, measured.detections
    recipe, has_others = model.recipe, clips and clips.false_accept_rate.total >= MIN_OTHER_CLIPS
    enough = hours >= PerHour.hours_to_show(recipe.budget.false_alarms_per_hour)

    def floor(word: str, own: float) -> float:
        if recipe.is_typed(word):
            return calibrator.lowest_threshold(recipe, word)
        if recipe.needs_wake(word):
            return calibrator.LOWEST_IN_WINDOW if has_others else own
        return LOWEST if enough and has_others and measured.data.noise else LOWEST_UNCHECKED

    return list(map(floor, model.words, model.thresholds))


def _note(model: Model, choices: Sequence[Choice], expected: Sequence[str], hours: float) -> str:
    by_budget = defaultdict(list)
    for word, choice in zip(model.words, choices, strict=True):
        by_budget[choice.set_by].append(f'"{word}" ({choice.threshold:.2f})')
    sentences = ["The thresholds were set on validation data.", *expected]
    for name, words in by_budget.items():
        cause = f"The budget {name}, set" if name else "No budget raised"
        sentences.append(f"{cause} the threshold of {', '.join(words)}.")
    budget = model.recipe.budget.false_alarms_per_hour
    if hours < (needed := PerHour.hours_to_show(budget)):
        sentences.append(
            f"There is too little speech to support a budget of {budget:g} false alarms per hour, "
            f"which takes {needed:.1f} h of validation speech: give more with --speech."
        )
    return " ".join(sentences)


def measure_on(
    model: Model, data: EvaluationSet, only: Collection[str] | None = None
) -> Calibration:
    """With the thresholds that it has. Where some speech has transcripts, the metrics count false
    alarms on that alone. `only` is passed to `measure`."""
    counted = replace(data, speech=[each for each in data.speech if each.text] or data.speech)
    found = measure(
        open_engine("host", model), counted, only=only, over_music_files=OVER_MUSIC_FILES
    )
    return Calibration(model.with_metrics(found.to_json(), "validation data"), found, "")


def calibrate(
    model: Model,
    data: EvaluationSet,
    only: Collection[str] | None = None,
    kept: Collection[str] = (),
) -> Calibration:
    """Set the thresholds on validation recordings, any of which may be missing, and measure them.

    The thresholds that `model` comes with can only rise for the words that are `kept` from a base
    model, which were set on more recordings, and for all words with under half an hour of speech.
    """
    measured = measure_on(model, data, only).evaluation
    streams = {kind: [each.stream] for kind, each in measured.alarms.items()}
    if 0 < len(rest := [each for each in data.speech if not each.text]) < len(data.speech):
        streams[sounds.SPEECH].append(run_continuous(open_engine("host", model), rest))
    heard = {kind: _heard(some) for kind, some in streams.items()}
    hours = heard[sounds.SPEECH].hours if sounds.SPEECH in heard else 0

    rising = [hours < ENOUGH_HOURS or word in kept for word in model.words]
    floors = np.where(rising, model.thresholds, _floors(measured, hours))
    limits = Calibrator(model.recipe, floors.tolist())
    for in_window in (False, True):
        limits.add_sounds(heard, in_window)
    if measured.detections:
        _add_clips(limits, measured.detections.stream)
    misses = _misses(measured, limits)
    misses[rising] = np.maximum.accumulate(misses[rising], axis=1)
    choices, expected = limits.choose(misses)

    evaluation = measured.at([choice.threshold for choice in choices])
    final = evaluation.model.with_metrics(evaluation.to_json(), "validation data")
    return Calibration(final, evaluation, _note(model, choices, expected, hours))
