"""The peaks of each word's score in sound that is meant for no device, and their tail."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gru_kws.data import transcripts
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.fixed import graph
from gru_kws.fixed.detector import FIRST_WORD, ONE, Scores
from gru_kws.model.recipe import Recipe

Floats = NDArray[np.float64]

PEAK = np.dtype([("sample", np.int64), ("word", np.intp), ("score", float), ("weight", float)])
"""`word` is a place in the recipe's words, and `weight` the chance that the peak is a false one."""
Peaks = NDArray[np.void]

MIN_SCORE = 0.01
APART_SECONDS = 0.3
TAIL_PEAKS, MIN_TAIL_PEAKS = 20, 3
PRIOR_PEAKS, PRIOR_SCALE = 10, 1.5
"""Most words' false alarms grow by a factor of e for each 1.5 nats."""
WIDEST_SPACING = 8.0
"""In nats. A peak that stands further out may be a real word with a wrong label."""
HANDFUL = 2
"""So many events may be chance."""


class Passage(NamedTuple):
    """The samples of a recording that has a transcript."""

    first: int
    end: int
    text: str


def typical_phonemes(recipe: Recipe, word: str) -> float:
    """Of a typed word, whose score is exp(-cost per phoneme)."""
    return graph.of_settings(recipe).phonemes[recipe.labels.index(word)]


def log_odds(scores: Floats) -> Floats:
    scores = np.clip(scores, 1 / ONE, 1 - 1 / ONE)
    return np.asarray(np.log(scores / (1 - scores)))


def nats(recipe: Recipe, word: str, scores: Floats) -> Floats:
    """The log odds of a trained word, or the negative of the cost of a typed word's whole path."""
    if recipe.is_typed(word):
        return np.asarray(np.log(scores) * typical_phonemes(recipe, word))
    return log_odds(scores)


def of(words: NDArray[np.intp], scores: NDArray[np.int16]) -> Peaks:
    """From Q15 scores."""
    peaks = np.ones(len(words), PEAK)
    peaks["word"], peaks["score"] = words, scores / ONE
    return peaks[peaks["score"] > MIN_SCORE]


def find(scores: Scores, recipe: Recipe) -> Peaks:
    """In scores [hops, labels]: each that is its word's highest for APART_SECONDS on both sides."""
    scores, hop = scores[:, FIRST_WORD:], recipe.front_end.hop
    hops, words = np.nonzero(scores > MIN_SCORE * ONE)
    for distance in range(1, round(APART_SECONDS * SAMPLE_RATE / hop) + 1):
        own = scores[hops, words]
        highest = (hops < distance) | (scores[np.maximum(hops - distance, 0), words] < own)
        highest &= scores[np.minimum(hops + distance, len(scores) - 1), words] <= own
        hops, words = hops[highest], words[highest]
    peaks = of(words, scores[hops, words])
    peaks["sample"] = (hops + 1) * hop
    return peaks


@dataclass(frozen=True, eq=False)
class Heard:
    """The `false` peaks in some hours of sound, and those where its transcripts have the word."""

    false: Peaks
    hours: float
    said: Peaks
    transcribed_hours: float

    @classmethod
    def of(cls, recipe: Recipe, peaks: Peaks, samples: int, passages: Sequence[Passage]) -> Self:
        """Outside the passages a peak may be a real word. It weighs as much as the share of like
        peaks that were false inside them."""
        bounds = np.array([(each.first, each.end) for each in passages], np.int64).reshape(-1, 2)
        places = np.searchsorted(bounds[:, 0], peaks["sample"]) - 1
        known = (places >= 0) & (peaks["sample"] <= np.append(bounds[:, 1], 0)[places])
        said, peaks = np.zeros(len(peaks), np.bool_), peaks.copy()
        for index, word in enumerate(recipe.words):
            own = peaks["word"] == index
            inside, unsure = np.flatnonzero(own & known), np.flatnonzero(own & ~known)
            for some in np.split(inside, np.flatnonzero(np.diff(places[inside])) + 1):
                if len(some):
                    first, end, text = passages[places[some[0]]]
                    at, scores = peaks["sample"][some] - first, peaks["score"][some]
                    said[some] = transcripts.excuses(text, end - first, word, at, scores)
            if said[inside].any():
                level = nats(recipe, word, peaks["score"]).round()
                for each in np.unique(level[unsure]):
                    like = inside[np.abs(level[inside] - each) <= 1]
                    weight = 1 - said[like].sum() / (len(like) + 0.5)
                    peaks["weight"][unsure[level[unsure] == each]] = weight
        transcribed = float(np.diff(bounds).sum())
        return cls(peaks[~said], _hours(samples), peaks[said], _hours(transcribed))


def _hours(samples: float) -> float:
    return samples / SAMPLE_RATE / 3600


def expected_events(recipe: Recipe, peaks: Peaks, thresholds: Floats) -> Floats:
    """The events that as much new sound would give, at each of the thresholds [words, any].

    A word's few highest peaks are chance, so there the count follows an exponential tail, as in
    the method of peaks over a threshold. The tail's scale is drawn toward that of the other words.
    It is itself uncertain, which turns the tail into Lomax's and so makes a far guess more careful.
    """
    events, fits = np.zeros(thresholds.shape), {}
    for index in np.unique(peaks["word"]).tolist():
        word = recipe.words[index]
        own = np.sort(peaks[peaks["word"] == index], order="score")[::-1]
        levels = nats(recipe, word, np.append(own["score"], MIN_SCORE))
        counts = np.cumsum(np.append(own["weight"], 0))
        last = len(own) - (len(own) >= MIN_TAIL_PEAKS)
        last = min(int(counts.searchsorted(TAIL_PEAKS)), last)
        # By Rényi's representation, these are independent draws from the tail.
        spacings = np.minimum(-np.diff(levels[: last + 1]) * counts[:last], WIDEST_SPACING)
        at = nats(recipe, word, thresholds[index])
        events[index] = np.append(0, counts)[np.searchsorted(-levels, -at, "right")]
        fits[index] = spacings.sum(), own["weight"][:last].sum(), counts[last], at - levels[last]
    all_spacings, all_weights = (sum(fit[part] for fit in fits.values()) for part in (0, 1))
    for index, (spacings, weight, count, beyond) in fits.items():
        others = all_spacings - spacings + PRIOR_PEAKS * PRIOR_SCALE
        usual = others / (all_weights - weight + PRIOR_PEAKS)
        spread = spacings + PRIOR_PEAKS * usual
        tail = count * (1 + np.maximum(beyond, 0) / spread) ** -(weight + PRIOR_PEAKS)
        seen = events[index]
        events[index] = np.where(beyond > 0, np.maximum(tail, seen - HANDFUL), seen)
    return events
