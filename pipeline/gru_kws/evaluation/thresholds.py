"""A threshold for each word, that misses as little as the recipe's budgets allow."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gru_kws.engines import open_engine
from gru_kws.evaluation import tails
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import FalseAlarms, count_alarms
from gru_kws.evaluation.measures import Evaluation, measure
from gru_kws.evaluation.rates import PerHour
from gru_kws.evaluation.streams import Indices, run_continuous
from gru_kws.evaluation.tails import LEVELS, THRESHOLDS, Floats
from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.model.model import Model
from gru_kws.phrases.thresholds import (
    IN_WINDOW_PER_HOUR,
    LOWEST_IN_WINDOW,
    expected_by_score,
    lowest_threshold,
)

LEAST_SPEECH_HOURS = 1 / 6
"""With less, no threshold is set lower than the model's own."""
LEAST_OTHER_CLIPS = 200
LOWEST, LOWEST_UNCHECKED = 0.15, 0.4
"""The lowest threshold with, and without, enough speech, noise and other words to check it on."""
LEAST_ALLOWED_EVENTS = 3
"""A few recordings may give this many events, whatever their budget: fewer would be chance."""
PRIOR_CLIPS = 50
"""A word's own misses count for as much as those of all words once it has this many clips."""


@dataclass(frozen=True)
class Calibration:
    """The `model` with its thresholds and metrics, all that was measured, and a note on them."""

    model: Model
    evaluation: Evaluation
    note: str


@dataclass(frozen=True)
class _Negatives:
    """`events` [words, levels] are expected in `amount` of a sound, in the unit of its `budget`."""

    name: str
    events: Floats
    amount: float
    budget: float
    least_allowed: float = LEAST_ALLOWED_EVENTS

    @property
    def load(self) -> Floats:
        """As a share of the budget."""
        return self.events / max(self.budget * self.amount, self.least_allowed)


def _typed(model: Model) -> NDArray[np.bool_]:
    return np.array([word in model.recipe.pronunciations for word in model.words])


def _expected(model: Model, peaks: Floats, words: NDArray[np.bool_] | bool = True) -> Floats:
    """The events of these words. Trained ones share a tail, and each typed phrase has its own."""
    events, typed = np.zeros_like(peaks), _typed(model)
    if (trained := words & ~typed).any():
        events[trained] = tails.expected_events(peaks[trained])
    for phrase in np.flatnonzero(words & typed):
        # A histogram counts a peak at the level below it, and may count parts of one.
        counts = -np.diff(np.rint(tails.reaching(peaks[phrase])), append=0).astype(np.intp)
        scores = np.repeat(1 / (1 + np.exp(-LEVELS - tails.STEP / 2)), counts)
        events[phrase] = expected_by_score(model.recipe, model.words[phrase], scores, THRESHOLDS)
    return events


def _continuous(
    model: Model,
    name: str,
    peaks: Floats,
    hours: float,
    budget: float,
    least_allowed: float = LEAST_ALLOWED_EVENTS,
) -> list[_Negatives]:
    """A wake phrase has the budget to itself, since commands are heard only after it."""
    in_window = np.array([model.recipe.needs_wake(word) for word in model.words])
    groups = [
        (name, ~in_window, budget),
        (f"{name} with the wake window open", in_window, max(budget, IN_WINDOW_PER_HOUR)),
    ]
    return [
        _Negatives(title, _expected(model, peaks, words), hours, limit, least_allowed)
        for title, words, limit in groups
        if words.any()
    ]


def _speech(
    model: Model, speech: FalseAlarms, untranscribed: FalseAlarms | None
) -> list[_Negatives]:
    """An event in untranscribed speech may be a real word, so it counts as part of an alarm."""
    budget = model.recipe.budget
    false, said = tails.peak_histograms(speech.stream)
    in_sentences = []
    if limit := budget.in_sentence_per_hour:
        in_sentences = _continuous(model, "sentences", said, speech.hours, limit)
    hours = speech.hours
    if untranscribed:
        unsure, _ = tails.peak_histograms(untranscribed.stream)
        false, hours = false + unsure * tails.false_share(false, said), hours + untranscribed.hours
    least = 0 if hours >= LEAST_SPEECH_HOURS else LEAST_ALLOWED_EVENTS
    return (
        _continuous(model, "speech", false, hours, budget.false_alarms_per_hour, least)
        + in_sentences
    )


def _negatives(measured: Evaluation, untranscribed: FalseAlarms | None) -> list[_Negatives]:
    model, budget, found = measured.model, measured.model.recipe.budget, []
    if speech := measured.alarms.get("speech"):
        found += _speech(model, speech, untranscribed)
    limits = {"noise": budget.noise_alarms_per_hour, "music": budget.music_alarms_per_hour}
    for kind, limit in limits.items():
        if alarms := measured.alarms.get(kind):
            peaks, _ = tails.peak_histograms(alarms.stream)
            found += _continuous(model, kind, peaks, alarms.hours, limit)
    if measured.detections:
        stream = measured.detections.stream
        if len(scores := stream.peaks[stream.truth < FIRST_WORD, FIRST_WORD:]):
            peaks = tails.histogram(scores.argmax(axis=1), scores.max(axis=1), len(model.words))
            events = _expected(model, peaks)
            found.append(_Negatives("other words", events, len(scores), budget.false_accept_rate))
    return found


def _misses(measured: Evaluation) -> Floats:
    """[words, levels]: the clips that a threshold loses, as a share of one word's clips.

    They are the word's own that stay under it, and those of other words in which it fires too.
    The clean clips count for as much as all the conditions together.
    """
    count = len(measured.model.words)
    # With no clips to tell, a lower threshold is the better one.
    misses = np.tile(0.002 * LEVELS, (count, 1))
    if not measured.detections:
        return misses
    streams = [each.stream for each in measured.by_condition.values()]
    streams = [stream for stream in streams if len(stream.segments[0].labels) == 1]
    weighted = [(measured.detections.stream, 1.0), *((each, 1 / len(streams)) for each in streams)]
    for stream, weight in weighted:
        is_word = stream.truth >= FIRST_WORD
        words, peaks = stream.truth[is_word] - FIRST_WORD, stream.peaks[is_word, FIRST_WORD:]
        own = peaks[np.arange(len(words)), words]
        clips = np.bincount(words, minlength=count)[:, None]
        missed = clips - tails.reaching(tails.smoothed(tails.histogram(words, own, count), 0.4))
        overall = missed.sum(axis=0) / max(len(words), 1)
        misses += weight * (missed + PRIOR_CLIPS * overall) / (clips + PRIOR_CLIPS)
        rows, rivals = np.nonzero(peaks < own[:, None])
        spoiled = tails.smoothed(tails.histogram(rivals, peaks[rows, rivals], count), 0.4)
        misses += weight * tails.reaching(spoiled) / (len(words) / count + PRIOR_CLIPS)
    return misses


def _choose(misses: Floats, loads: Floats, lowest: Indices) -> Indices:
    """A level for each word, at which no kind's loads [kinds, words, levels] add up to over 1.

    Each word starts where it misses least. Then the one that sheds the most load for each clip
    that it loses goes up a level, until the budgets are kept or none can.
    """
    words, levels = np.arange(len(misses)), np.arange(len(LEVELS))
    chosen = np.where(levels >= lowest[:, None], misses, np.inf).argmin(axis=1)
    while (over := loads[:, words, chosen].sum(axis=1) > 1).any():
        load = loads[over].sum(axis=0)
        shed = load[words, chosen, None] - load
        lost = np.maximum(misses - misses[words, chosen, None], 1e-9)
        worth = np.where(levels > chosen[:, None], shed / lost, 0).max(axis=1)
        if worth.max() <= 0:
            break
        chosen[worth.argmax()] += 1
    return np.asarray(chosen)


def _note(negatives: Sequence[_Negatives], chosen: Indices, budget: float) -> str:
    sentences = []
    for each in negatives:
        at = np.arange(len(chosen)), chosen
        rate = each.events[at].sum() / each.amount
        if each.name == "other words":
            found = f"{each.amount:,} other clips, about {rate:.1%} should fire"
            limit = f"{each.budget:.1%}"
        else:
            found = f"{each.amount:.2f} h of {each.name}, expect about {rate:.2g} events per hour"
            limit = f"{each.budget:g}"
        kept = "" if each.load[at].sum() <= 1 else ", which no thresholds keep"
        sentences.append(f"From {found}; the budget is {limit}{kept}.")
    hours = sum(each.amount for each in negatives if each.name == "speech")
    if hours < (needed := PerHour.hours_to_show(budget)):
        sentences.append(
            f"There is too little speech to support a budget of {budget:g} false alarms per hour, "
            f"which takes {needed:.1f} h of validation speech: give more with --speech."
        )
    return " ".join(["The thresholds were set on validation data.", *sentences])


def calibrate(
    model: Model,
    data: EvaluationSet,
    only: Collection[str] | None = None,
    kept: Collection[str] = (),
) -> Calibration:
    """Set the thresholds on validation recordings, any of which may be missing, and measure them.

    The thresholds that `model` comes with can only rise for the words that are `kept` from a base
    model, which were set on more recordings, and for all words with under ten minutes of speech.
    Where some speech has transcripts, the metrics count false alarms on that alone. `only` is
    passed to `measure`.
    """
    engine = open_engine("host", model)
    transcribed = [each for each in data.speech if each.text]
    rest = [each for each in data.speech if transcribed and not each.text]
    measured = measure(engine, replace(data, speech=transcribed or data.speech), only=only)
    untranscribed = count_alarms(run_continuous(engine, rest)) if rest else None
    negatives = _negatives(measured, untranscribed)

    amounts = {each.name: each.amount for each in negatives}
    hours, budget = amounts.get("speech", 0), model.recipe.budget.false_alarms_per_hour
    checked = (
        hours >= PerHour.hours_to_show(budget)
        and "noise" in amounts
        and amounts.get("other words", 0) >= LEAST_OTHER_CLIPS
    )
    floors = np.full(len(model.words), LOWEST if checked else LOWEST_UNCHECKED)
    floors[[model.recipe.needs_wake(word) for word in model.words]] = LOWEST_IN_WINDOW
    for phrase in np.flatnonzero(_typed(model)).tolist():
        floors[phrase] = lowest_threshold(model.recipe, model.words[phrase])
    misses = _misses(measured)
    rising = [hours < LEAST_SPEECH_HOURS or word in kept for word in model.words]
    floors[rising] = np.array(model.thresholds)[rising]
    misses[rising] = np.maximum.accumulate(misses[rising], axis=1)
    lowest = np.maximum(np.searchsorted(THRESHOLDS, floors, "right") - 1, 0)
    loads = np.array([each.load for each in negatives]).reshape(-1, *misses.shape)
    chosen = _choose(misses, loads, lowest)

    evaluation = measured.at(np.where(chosen > lowest, THRESHOLDS[chosen], floors).tolist())
    final = evaluation.model.with_metrics(evaluation.to_json(), "validation data")
    note = _note(negatives, chosen, budget)
    return Calibration(final, evaluation, note)
