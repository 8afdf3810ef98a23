"""The calibrator: for each word, the threshold that misses least within the recipe's budgets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gru_kws.evaluation import peaks, sounds
from gru_kws.evaluation.peaks import HANDFUL, Floats, Heard, Peaks
from gru_kws.fixed import decoder
from gru_kws.model.recipe import Budget, Recipe

IN_WINDOW_PER_HOUR = 100.0
"""All commands together, per hour of sound in an open wake window, which is seldom full of it."""
AIM = 0.75
"""The share of a budget to expect. The rest is for sound that is unlike the validation data."""
ENOUGH_HOURS = 0.5
"""A shorter sound may give a handful of events, whatever its budget."""
LOWEST_IN_WINDOW = 0.08
"""For a trained word, whose score is low when it follows the wake phrase in one breath."""
MAX_COST_PER_PHONEME, MAX_COST_BESIDES = 1.2, 8.0
"""In nats. Past their sum, a long phrase would fire with a whole word missing."""
FOREIGN_COST_PER_PHONEME, FOREIGN_EVIDENCE = 2.25, 4.0
"""In another language a long phrase costs more. A short one must cost less, since other words of
that language fit it far better than the English talk does that thresholds are set on."""
HIGHEST_TYPED, HIGHEST_TRAINED = 0.8, 0.999
CANDIDATES = 160
OTHER_WORDS, KEYWORDS = "clips of other words", "clips of keywords"
_PRICES = np.append(0, np.geomspace(1e-6, 1e6, 2047))


def lowest_threshold(recipe: Recipe, word: str) -> float:
    """However few false alarms a typed word gives."""
    phonemes = peaks.typical_phonemes(recipe, word)
    cost = MAX_COST_PER_PHONEME + MAX_COST_BESIDES / phonemes
    if not recipe.language.is_english:
        cost = max(FOREIGN_COST_PER_PHONEME - FOREIGN_EVIDENCE / phonemes, -np.log(HIGHEST_TYPED))
    return float(np.exp(-min(cost, decoder.MAX_COST_PER_PHONEME / 2**decoder.COST_BITS)))


def per_hour(budget: Budget, key: str, in_window: bool) -> float | None:
    """A wake phrase has each budget to itself, since commands are heard only after it."""
    limit: float | None = getattr(budget, key)
    return limit and max(limit, IN_WINDOW_PER_HOUR * in_window)


@dataclass(frozen=True, eq=False)
class Limit:
    """A `budget`, under its `key` in the recipe, on an `amount` of sound in hours or clips.

    `events` [words, candidates] are those to expect there.
    """

    sound: str
    key: str
    budget: float
    amount: float
    events: Floats
    in_window: bool = False

    @property
    def per_clip(self) -> bool:
        return self.sound in (OTHER_WORDS, KEYWORDS)

    @property
    def allowed(self) -> float:
        little = self.per_clip or self.amount < ENOUGH_HOURS
        # No validation set is long enough to show a budget on all everyday sounds together.
        chance = HANDFUL + 1 if self.key == sounds.EVERYDAY else HANDFUL * little
        return max(AIM * self.budget * self.amount, chance)

    @property
    def title(self) -> str:
        return self.sound + " in the wake window" * self.in_window


@dataclass(frozen=True)
class Choice:
    threshold: float
    set_by: str | None
    """The budget that raised it, and the sound."""
    false_alarms_per_hour: float
    """Expected on speech. For a command after a wake phrase, per hour that the window is open."""
    within_budget: bool


class Calibrator:
    """Gathers limits, and chooses among `candidates` [words, any], which start at the `floors`."""

    def __init__(self, recipe: Recipe, floors: Sequence[float]) -> None:
        self.recipe, self.limits = recipe, list[Limit]()
        self.in_window = np.array([recipe.needs_wake(word) for word in recipe.words])
        self._typed = np.array([[recipe.is_typed(word)] for word in recipe.words])
        lowest = np.array(floors)
        highest = np.maximum(np.where(self._typed[:, 0], HIGHEST_TYPED, HIGHEST_TRAINED), lowest)
        odds = np.linspace(peaks.log_odds(lowest), peaks.log_odds(highest), CANDIDATES, axis=1)
        self.candidates = np.maximum((1 / (1 + np.exp(-odds))).round(4), lowest[:, None])
        self.candidates[:, 0] = lowest

    def usual_misses(self) -> Floats:
        """The share of its takes that a word loses at each candidate, where no clips tell."""
        trained = -0.15 * np.log(1.0001 - self.candidates)
        return np.asarray(np.where(self._typed, self.candidates, trained))

    def _expected(self, found: Peaks) -> Floats:
        return peaks.expected_events(self.recipe, found, self.candidates)

    def add_clips(self, sound: str, key: str, found: Peaks, clips: int) -> None:
        if clips and (budget := getattr(self.recipe.budget, key)):
            self.limits.append(Limit(sound, key, budget, clips, self._expected(found)))

    def add_sounds(self, heard: Mapping[str, Heard], in_window: bool) -> None:
        """By the kind of sound, for the commands behind a wake phrase or for the other words."""

        def add(sound: str, key: str, found: Peaks, hours: float) -> None:
            if hours and (budget := per_hour(self.recipe.budget, key, in_window)):
                events = self._expected(found[self.in_window[found["word"]] == in_window])
                self.limits.append(Limit(sound, key, budget, hours, events, in_window))

        if in_window not in self.in_window:
            return
        for kind, each in heard.items():
            add(kind, sounds.budget_key(kind), each.false, each.hours)
        if speech := heard.get(sounds.SPEECH):
            add("sentences", "in_sentence_per_hour", speech.said, speech.transcribed_hours)
        if everyday := [each for kind, each in heard.items() if kind != sounds.SPEECH]:
            found = np.concatenate([each.false for each in everyday])
            add("everyday sounds", sounds.EVERYDAY, found, sum(each.hours for each in everyday))

    def _prices(self, misses: Floats, loads: Floats) -> Floats:
        """Lagrange's multipliers: for each limit, the misses that its whole budget is worth.

        At these prices each word takes its cheapest threshold, so a budget goes to the words that
        gain most from it. A price only raises thresholds, so the last round keeps every limit.
        """
        prices, words = np.zeros(len(loads)), np.arange(len(misses))
        for last_round in (False, False, False, True):
            for at, load in enumerate(loads):
                least = load[:, -1].sum()
                most = 1 + 1e-9 if least <= 1 else least + 0.5
                own = prices[at] * last_round
                prices[at] = 0
                others = misses + np.tensordot(prices, loads, 1)
                low, high = int(_PRICES.searchsorted(own)), len(_PRICES) - 1
                while low < high:
                    middle = (low + high) // 2
                    chosen = (others + _PRICES[middle] * load).argmin(axis=1)
                    kept = load[words, chosen].sum() <= most
                    low, high = (low, middle) if kept else (middle + 1, high)
                prices[at] = _PRICES[low]
        return prices

    def choose(self, misses: Floats) -> tuple[list[Choice], list[str]]:
        """From the misses at each candidate. It also says what to expect under each limit."""
        limits = self.limits
        loads = np.array([each.events / each.allowed for each in limits]).reshape(-1, *misses.shape)
        charges = self._prices(misses, loads)[:, None, None] * loads
        chosen: NDArray[np.intp] = (misses + charges.sum(axis=0)).argmin(axis=1)
        at, free = (np.arange(len(chosen)), chosen), misses.argmin(axis=1)
        over = np.array([load[at].sum() > 1 / AIM for load in loads], np.bool_)
        talk = [each for each in limits if each.sound == sounds.SPEECH]
        choices = []
        for word, place in enumerate(chosen.tolist()):
            set_by = None
            if place > free[word]:
                saved = charges[:, word, place - 1] - charges[:, word, place]
                limit = limits[int(saved.argmax())]
                set_by = f"{limit.key}, on {limit.title}"
            rate = sum(each.events[word, place] / each.amount for each in talk)
            too_many = place == CANDIDATES - 1 and (loads[over, word, place] > 0.1).any()
            threshold = float(self.candidates[word, place])
            choices.append(Choice(threshold, set_by, float(rate), not too_many))
        return choices, [
            _expectation(each, each.events[at].sum() / each.amount, broken)
            for each, broken in zip(limits, over, strict=True)
        ]


def _expectation(limit: Limit, rate: float, broken: bool) -> str:
    if limit.per_clip:
        found = f"{limit.amount:,} {limit.sound}, about {rate:.1%} should fire wrongly"
        budget = f"{limit.budget:.1%}"
    else:
        found = f"{limit.amount:.2f} h of {limit.title}, expect about {rate:.2g} events per hour"
        budget = f"{limit.budget:g}"
    return f"From {found}; the budget is {budget}{', which no thresholds keep' * bool(broken)}."
