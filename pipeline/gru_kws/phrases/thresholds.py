"""A threshold for each phrase, from the base model's stored outputs on speech and noise."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.data.corpus import Recording, word_key
from gru_kws.fixed import detector
from gru_kws.model.background import Background, Sound
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe

Floats = NDArray[np.float64]

IN_WINDOW_PER_HOUR = 100.0
"""All commands together, per hour of talk in an open wake window, which is seldom full of it."""
AIM = 0.9
"""The share of a budget to expect. The stored talk is also harder than clean read speech."""
HIGHEST, HIGHEST_TRAINED = 0.6, 0.95
"""Above these a word would hardly ever be heard."""
LOWEST_IN_WINDOW = 0.08
"""For a trained word, whose score is low when it follows the wake phrase in one breath."""
MOST_COST_PER_PHONEME, MOST_COST_BESIDES = 1.2, 8.0
"""In nats. Past their sum, a long phrase would fire with a whole word missing."""
TAIL_PEAKS = 10
PRIOR_PEAKS, PRIOR_SCALE = 20, 1.5
"""Most phrases' false alarms grow by a factor of e for each 1.5 nats."""
_LEAST_SCORE = 0.01
_ROWS_AT_ONCE = 256


def _costs(recipe: Recipe, word: str, scores: Floats) -> Floats:
    """In nats: the cost of a typed phrase's whole path, or the log odds against a trained word."""
    if variants := recipe.pronunciations.get(word):
        return np.asarray(-np.log(scores) * len(variants[0].split()))
    return np.asarray(np.log(1 / scores - 1))


def expected_count(peaks: Floats, unseen: float, costs: Floats) -> Floats:
    """How many false peaks as much new sound would have under each of `costs`.

    `peaks` are the costs of those found, in rising order; none over `unseen` could be. The few
    lowest are chance, so there the count follows an exponential tail, as in the method of
    peaks over a threshold.
    """
    count = min(len(peaks), TAIL_PEAKS)
    start = peaks[count] if count < len(peaks) else unseen
    scale = ((start - peaks[:count]).sum() + PRIOR_PEAKS * PRIOR_SCALE) / (count + PRIOR_PEAKS)
    tail = (count + 1) * np.exp(np.minimum(costs - start, 0) / scale)
    return np.where(costs < start, tail, peaks.searchsorted(costs, "right") + 1)


def expected_by_score(recipe: Recipe, word: str, scores: Floats, thresholds: Floats) -> Floats:
    """The same by scores: those of a word's false peaks, and the thresholds to count them at."""
    typed = word in recipe.pronunciations
    least = max(_LEAST_SCORE, np.exp(-recipe.decoder.phoneme_bonus) * typed)
    unseen = float(_costs(recipe, word, np.array(least)))
    peaks = np.sort(_costs(recipe, word, scores))
    return expected_count(peaks, unseen, _costs(recipe, word, thresholds))


def _peaks(model: Model, sound: Sound) -> Iterator[tuple[NDArray[np.intp], ...]]:
    """The step, word and Q15 score of each peak, which is the highest score within a hold-off."""
    rows, steps = sound.levels.shape
    frames, span = model.recipe.network.frames_per_step, detector.hold_off_hops(model.recipe)
    for first in range(0, rows, _ROWS_AT_ONCE):
        some = slice(first, first + _ROWS_AT_ONCE)
        logits = Sound(sound.codes[some], sound.levels[some], []).logits()
        scores = detector.scores(logits, model.recipe, model.trained_words, sound.levels[some])
        scores = scores[..., detector.FIRST_WORD :]
        row, hop, word = np.nonzero(scores > _LEAST_SCORE * detector.ONE)
        around = np.clip(hop[:, None] + np.arange(-span, span + 1), 0, scores.shape[1] - 1)
        highest = scores[row[:, None], around, word[:, None]].argmax(axis=1)
        is_peak = around[np.arange(len(hop)), highest] == hop
        row, hop, word = row[is_peak], hop[is_peak], word[is_peak]
        yield (first + row) * steps + hop // frames, word, scores[row, hop, word].astype(np.intp)


def false_alarms_per_hour(model: Model, sound: Sound, thresholds: Floats) -> Floats:
    """At each of the thresholds [words, any]. A recording that says the word gives no false one."""
    recipe = model.recipe
    steps, words, scores = map(np.concatenate, zip(*_peaks(model, sound), strict=True))
    hours = sound.steps * recipe.network.frames_per_step * recipe.front_end.hop / SAMPLE_RATE / 3600
    keyed = [(first, end, word_key(text)) for first, end, text in sound.transcripts]
    counts = []
    for index, word in enumerate(model.words):
        at, own = steps[words == index], scores[words == index]
        false = np.ones(len(at), np.bool_)
        longest = max(re.findall(r"\w+", word_key(word)), key=len, default="")  # a quick first test
        for first, end, text in keyed:
            if longest in text and Recording(Path(), text=text).says(word):
                false &= (at < first) | (at >= end)
        counts.append(expected_by_score(recipe, word, own[false] / detector.ONE, thresholds[index]))
    return np.asarray(np.array(counts) / hours)


@dataclass(frozen=True)
class Choice:
    threshold: float
    false_alarms_per_hour: float
    """Expected on speech. For a command after a wake phrase, per hour that the window is open."""
    within_budget: bool


def lowest_threshold(recipe: Recipe, phrase: str) -> float:
    """For a typed phrase, however few false alarms it gives."""
    cost = MOST_COST_PER_PHONEME + MOST_COST_BESIDES / len(recipe.pronunciations[phrase][0].split())
    return float(np.exp(-min(cost, recipe.decoder.phoneme_bonus)))


def _candidates(model: Model, word: str, threshold: float) -> Floats:
    """A trained word keeps its base's threshold, which other single words have set too, unless it
    is a command after a wake phrase."""
    if word in model.recipe.pronunciations:
        return np.geomspace(lowest_threshold(model.recipe, word), HIGHEST, 400).round(4)
    lowest = min(threshold, LOWEST_IN_WINDOW if model.recipe.needs_wake(word) else 0.9999)
    return np.geomspace(lowest, max(HIGHEST_TRAINED, lowest), 400).round(4)


def _shares(model: Model, budget: float) -> Floats:
    """A wake phrase has all of a budget. The words that are listened for together share theirs."""
    if model.wake is None:
        return np.full(len(model.words), budget / len(model.words))
    command = max(budget, IN_WINDOW_PER_HOUR) / max(len(model.words) - 1, 1)
    return np.array([budget if word == model.wake else command for word in model.words])


def choose(model: Model, background: Background) -> list[Choice]:
    """For each word, the lowest threshold that keeps its share of the budgets."""
    budget = model.recipe.budget
    budgets = {
        "speech": budget.false_alarms_per_hour,
        "noise": budget.noise_alarms_per_hour,
        "music": budget.music_alarms_per_hour,
    }
    pairs = zip(model.words, model.thresholds, strict=True)
    grid = np.array([_candidates(model, word, threshold) for word, threshold in pairs])
    rates = {kind: false_alarms_per_hour(model, sound, grid) for kind, sound in background.items()}
    loads = np.max([rates[kind] / _shares(model, budgets[kind])[:, None] for kind in rates], axis=0)
    chosen = np.minimum((loads > AIM).sum(axis=1), grid.shape[1] - 1)
    return [
        Choice(float(grid[at]), float(rates["speech"][at]), bool(loads[at] <= 1))
        for at in enumerate(chosen.tolist())
    ]
