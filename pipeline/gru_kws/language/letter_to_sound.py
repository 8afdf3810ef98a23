"""A joint-sequence model of English spelling (Bisani and Ney, 2008).

A graphone is one letter with the phonemes that it stands for: none, one or two. The model is an
n-gram over graphones with interpolated Kneser-Ney smoothing. It reads a word from its end, since
English suffixes decide the vowels before them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BITS = 9
"""The width of a graphone's number. An n-gram is packed into one integer, its oldest part first."""
BOUNDARY = 0
"""The graphone that stands between words."""
_ORDER, _BEAM, _DISCOUNT = 7, 12, 0.9

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class _Counts:
    """The n-grams of one order, sorted, and the running sum of their counts."""

    ngrams: Integers
    cumulative: Integers

    def interpolate(self, ngrams: Integers, lower: NDArray[np.float64]) -> NDArray[np.float64]:
        """The probability of each n-gram's last graphone, given that of the order below."""
        history = ngrams[:, :1] >> BITS << BITS
        first = np.searchsorted(self.ngrams, history)
        last = np.searchsorted(self.ngrams, history | (2**BITS - 1), "right")
        total = self.cumulative[last] - self.cumulative[first]
        at = np.searchsorted(self.ngrams, ngrams).clip(max=len(self.ngrams) - 1)
        count = self.cumulative[at + 1] - self.cumulative[at]
        kept = np.where(self.ngrams[at] == ngrams, count - _DISCOUNT, 0)
        smoothed = (kept + _DISCOUNT * (last - first) * lower) / np.maximum(total, 1)
        return np.where(total > 0, smoothed, lower)


class LetterToSound:
    """Guesses how a word is said from the way that the dictionary's words are."""

    def __init__(self, graphones: Sequence[str], text: NDArray[np.uint16]) -> None:
        """`graphones` are such as "x K S". `text` is their numbers, word by word, each reversed."""
        self._phonemes = [tuple(graphone.split()[1:]) for graphone in graphones]
        letters = np.array([graphone[:1] for graphone in graphones])
        self._choices = {str(letter): np.flatnonzero(letters == letter) for letter in set(letters)}
        ngrams, inside = text.astype(np.int64), np.ones(len(text), bool)
        for back in range(1, _ORDER):
            earlier = np.roll(text, back)
            inside &= earlier != BOUNDARY
            ngrams |= (earlier * inside).astype(np.int64) << (BITS * back)
        self._orders: list[_Counts] = []
        for order in range(_ORDER, 0, -1):
            # Below the top order, this counts the distinct graphones that precede each n-gram.
            ngrams, counts = np.unique(ngrams & _mask(order), return_counts=True)
            self._orders.insert(0, _Counts(ngrams, np.concatenate([[0], counts.cumsum()])))

    def __call__(self, word: str) -> tuple[str, ...]:
        """The likeliest phonemes of `word`, by beam search."""
        histories, scores = np.zeros(1, np.int64), np.zeros(1)
        paths: list[tuple[str, ...]] = [()]
        for letter in (*reversed(word), ""):
            choices = self._choices[letter]
            ngrams = (histories[:, None] & _mask(_ORDER - 1)) << BITS | choices
            probability = np.full(ngrams.shape, 1 / len(self._phonemes))
            for order, counts in enumerate(self._orders, 1):
                probability = counts.interpolate(ngrams & _mask(order), probability)
            totals = (scores[:, None] + np.log(probability)).ravel()
            best = np.argsort(-totals, kind="stable")[:_BEAM]
            histories, scores = ngrams.ravel()[best], totals[best]
            rows, columns = np.divmod(best, len(choices))
            paths = [
                self._phonemes[choices[column]] + paths[row]
                for row, column in zip(rows, columns, strict=True)
            ]
        return next((path for path in paths if path), ())


def _mask(order: int) -> int:
    return (1 << (BITS * order)) - 1
