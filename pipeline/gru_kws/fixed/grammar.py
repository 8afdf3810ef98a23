"""The sentences of a model as a graph of words. It is plain data, which a model folder stores.

A sentence is a path from state 0 to an ending. The code of each slot is the sum of the `addend`s
that the path's arcs and its ending have for that slot, and 0 if the slot was not said. Sums let
"twenty" and "five" each be one arc, however many numbers a slot has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

Value = str | int | float | bool

MAX_SLOTS = 31
MAX_CODE = 65_535
RIVAL = MAX_SLOTS
"""In place of a slot: a path over this arc is a near miss of a sentence, and fires nothing."""


@dataclass(frozen=True)
class Slot:
    """Code 1 is the first of the listed `values`. A slot that lists none holds a number: code 1
    is `lowest` / `scale`, and each next code is 1 / `scale` more."""

    name: str
    values: tuple[Value, ...] = ()
    lowest: int = 0
    scale: int = 1

    @property
    def decimals(self) -> int:
        """C gives a number as an integer, with its point moved by so many places."""
        return next((places for places in range(10) if 10**places % self.scale == 0), 9)

    @property
    def step(self) -> int:
        """What each code adds to that integer."""
        return int(10**self.decimals // self.scale)

    def value(self, code: int) -> Value:
        if self.values:
            return self.values[code - 1]
        number = self.lowest + code - 1
        return number / self.scale if number % self.scale else number // self.scale


class Word(NamedTuple):
    """`pronunciations` are written as in a recipe. A `weak` word, such as "a" or "of", is often
    swallowed, so it needs no evidence of its own."""

    text: str
    pronunciations: tuple[str, ...]
    weak: bool = False


class Arc(NamedTuple):
    """`word` and `slot` are indices. An `addend` of 0 changes no slot. An arc that the path of a
    near miss takes has the slot RIVAL and an addend of 1."""

    source: int
    target: int
    word: int
    slot: int = 0
    addend: int = 0


class Ending(NamedTuple):
    """`label` is one of the model's words. `fixed` are (slot, addend) pairs that no word gives."""

    state: int
    label: str
    fixed: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True)
class Grammar:
    """Every arc leads to a higher state. The graph need not be deterministic or minimal.

    The `skip_words`, such as "please", may come before or after any command. The network has an
    output for each of the `trained_words`, which misses it after a skip word, so the decoder
    listens for that.
    """

    words: tuple[Word, ...] = ()
    arcs: tuple[Arc, ...] = ()
    endings: tuple[Ending, ...] = ()
    slots: tuple[Slot, ...] = ()
    skip_words: tuple[Word, ...] = ()
    trained_words: tuple[Word, ...] = ()

    @cached_property
    def labels(self) -> frozenset[str]:
        return frozenset(ending.label for ending in self.endings)

    def real_words(self) -> set[str]:
        """Those of the sentences, which leaves out the words that only near misses have."""
        reached, real = {0}, []
        for arc in sorted(arc for arc in self.arcs if arc.slot != RIVAL):
            if arc.source in reached:
                reached.add(arc.target)
                real.append(arc)
        ending, found = {each.state for each in self.endings}, set()
        for arc in reversed(real):
            if arc.target in ending:
                ending.add(arc.source)
                found.add(self.words[arc.word].text)
        return found

    def slots_of(self, codes: Sequence[int]) -> dict[str, Value]:
        """From a code for each slot to the values of those that were said."""
        said = zip(self.slots, codes, strict=False)
        return {slot.name: slot.value(code) for slot, code in said if code}
