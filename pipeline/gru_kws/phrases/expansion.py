"""From templates to one graph of words, without listing their sentences."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import groupby

from hassil.expression import Alternative, Expression, Group, Permutation, TextChunk

from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import MAX_CODE, MAX_SLOTS, Slot, Value
from gru_kws.language.base import UNSPACED, Language
from gru_kws.language.english import Reading
from gru_kws.phrases import lexicon, rivals
from gru_kws.phrases.automata import MAX_WORK, TOO_LARGE, End, Graph, transducer
from gru_kws.phrases.templates import Fill, Template

MAX_IN_ANY_ORDER = 8
_MAX_NUMBER = 2**31 - 1
_LIST = "\0"
"""Stands in pending text for the list that came just before."""
_LETTER = rf"[^\W_{UNSPACED}]"
_LAST_WORD = re.compile(f"(?<![^ {UNSPACED}])[^ {UNSPACED}]*$")

Frontier = dict[tuple[str, frozenset[str]], int]
"""The states that a template has reached. Each has text that is not in the graph yet, since its
last word may go on, as in "light[s]", and the slots whose fixed value no longer applies."""


def is_number(value: Value) -> bool:
    return not isinstance(value, str | bool)


def slots_of(templates: Sequence[Template]) -> tuple[Slot, ...]:
    """A slot has the same codes in all sentences."""
    values: dict[str, list[Value]] = {}
    fills = {(fill.slot, id(fill.values)): fill for each in templates for fill in each.fills}
    for fill in fills.values():
        if fill.slot:
            values.setdefault(fill.slot, []).extend(value for _, value in fill.values)
    for name, value in (pair for each in templates for pair in each.fixed):
        values.setdefault(name, []).append(value)
    if len(values) > MAX_SLOTS:
        raise KwsError(f"these are {len(values)} slots, and a model takes at most {MAX_SLOTS}")
    return tuple(_slot(name, each) for name, each in values.items())


def _slot(name: str, values: list[Value]) -> Slot:
    numbers = {Fraction(str(value)) for value in values if is_number(value)}
    if not numbers:
        if len(listed := tuple(dict.fromkeys(values))) > MAX_CODE:
            raise KwsError(f"the slot {name!r} has more than {MAX_CODE:,} values")
        return Slot(name, listed)
    if texts := [value for value in values if not is_number(value)]:
        raise KwsError(
            f"the slot {name!r} holds both numbers and {texts[0]!r:.60}: give that a number with "
            "`out:`, or a slot of its own"
        )
    scale = math.lcm(*(number.denominator for number in numbers))
    lowest, highest = int(min(numbers) * scale), int(max(numbers) * scale)
    if highest - lowest >= MAX_CODE or max(-lowest, highest, scale) > _MAX_NUMBER:
        raise KwsError(
            f"the numbers of the slot {name!r} are too large or too far apart: they may span "
            f"{MAX_CODE:,} steps of {1 / scale:g}. Use a coarser unit"
        )
    slot = Slot(name, lowest=lowest, scale=scale)
    if slot.step * scale != 10**slot.decimals or max(-lowest, highest) * slot.step > _MAX_NUMBER:
        raise KwsError(f"the numbers of the slot {name!r} have too many digits: use another unit")
    return slot


def _coder(slot: Slot) -> Callable[[Value], int]:
    if slot.values:
        return {value: code for code, value in enumerate(slot.values, 1)}.__getitem__
    return lambda value: round(float(value) * slot.scale) - slot.lowest + 1


def _magnitude(text: str) -> tuple[bool, int]:
    """Numbers of each length get their own graph, so that "three" adds the same to all in it."""
    found = re.fullmatch(r"(-?)(\d+)(\.\d+)?", text)
    return (bool(found[1]), max(len(found[2]), 2)) if found else (False, 2)


class _Expander:
    def __init__(
        self, slots: Sequence[Slot], language: Language, overruled: lexicon.Overruled, codes: bool
    ) -> None:
        self.graph = Graph()
        self.slots = {slot.name: (index, _coder(slot)) for index, slot in enumerate(slots)}
        self.language, self.overruled, self.codes = language, overruled, codes
        self.lists: dict[object, list[Graph]] = {}
        self.fixed: dict[str, Value] = {}
        self.work = 0

    def add(self, template: Template, start: int) -> None:
        self.fixed = dict(template.fixed)
        own = self.graph.add(start, None)
        frontier = self._flush(self._expand(template.expression, {("", frozenset()): own}))
        if self.graph.closure(frozenset({own})) & set(frontier.values()):
            raise KwsError("nothing has to be said: a sentence needs a word that is not optional")
        for (_, said), state in frontier.items():
            unsaid = [(self.slots[name], v) for name, v in template.fixed if name not in said]
            fixed = tuple(sorted((slot, code(value)) for (slot, code), value in unsaid))
            self.graph.ends.setdefault(state, []).append(End(template.label, fixed))

    def _expand(self, expression: Expression, frontier: Frontier) -> Frontier:
        self.work += len(frontier)
        if self.work > MAX_WORK:
            raise KwsError(TOO_LARGE)
        if isinstance(expression, TextChunk):
            if expression.text.startswith(" "):
                frontier = self._flush(frontier)
            return {(text + expression.text, said): at for (text, said), at in frontier.items()}
        if isinstance(expression, Fill):
            return self._fill(expression, frontier)
        assert isinstance(expression, Group)
        if isinstance(expression, Permutation):
            return self._in_any_order(expression.items, frontier)
        if isinstance(expression, Alternative):
            frontier = self._flush(frontier, keep_last_word=True)
            return self._merge(self._expand(item, frontier) for item in expression.items)
        for is_text, items in groupby(expression.items, lambda item: isinstance(item, TextChunk)):
            run = list(items)
            texts = [item.text for item in run if isinstance(item, TextChunk)]
            for item in [TextChunk("".join(texts))] if is_text else run:
                frontier = self._expand(item, frontier)
        return frontier

    def _in_any_order(self, items: Sequence[Expression], frontier: Frontier) -> Frontier:
        """There is a state for each set of items that have been said."""
        if len(items) > MAX_IN_ANY_ORDER:
            raise KwsError(f"at most {MAX_IN_ANY_ORDER} parts can come in any order")
        after = [self._flush(frontier)]
        for said in range(1, 1 << len(items)):
            last = [(item, said ^ 1 << at) for at, item in enumerate(items) if said >> at & 1]
            ways = (self._flush(self._expand(item, after[before])) for item, before in last)
            after.append(self._merge(ways))
        return after[-1]

    def _fill(self, fill: Fill, frontier: Frontier) -> Frontier:
        for text, _ in frontier:
            if re.search(f"{_LETTER}$", text):
                raise KwsError(_glued(text.split()[-1]))
        filled = {fill.slot} & self.fixed.keys()
        reached = []
        for (_, said), state in self._flush(frontier).items():
            target = self.graph.state()
            for part in self._graphs(fill):
                self.graph.insert(part, state, target)
            reached.append({(_LIST, said.union(filter(None, filled))): target})
        return self._merge(reached)

    def _graphs(self, fill: Fill) -> list[Graph]:
        if (key := (fill.slot, fill.values)) in self.lists:
            return self.lists[key]
        slot, code = self.slots[fill.slot] if fill.slot else (0, lambda _: 0)
        groups: dict[object, dict[Reading, int]] = {}
        meant: dict[Reading, Value] = {}
        for text, value in fill.values:
            self.language.require_readable(text, self.overruled)
            for reading in self.language.readings(text, self.codes):
                if not reading:
                    raise KwsError(f"the value {value!r:.60} of a list has no word to be said")
                if code(meant.setdefault(reading, value)) != code(value):
                    raise KwsError(
                        f"{' '.join(reading)!r:.60} is both {meant[reading]!r:.60} and "
                        f"{value!r:.60}: keep only one of them"
                    )
                groups.setdefault(_magnitude(text), {})[reading] = code(value)
        self.lists[key] = [transducer(group, slot) for group in groups.values()]
        if rivals.are_numbers(meant, self.language):
            self.lists[key].append(rivals.numbers(self.language))
        return self.lists[key]

    def _flush(self, frontier: Frontier, keep_last_word: bool = False) -> Frontier:
        """Moves pending text into the graph."""
        reached = []
        for (pending, said), state in frontier.items():
            kept = _LAST_WORD.findall(pending)[0] if keep_last_word else ""
            text = pending.removesuffix(kept)
            if glued := re.match(f"{_LIST}(['\u2019]?{_LETTER}+)", text):
                raise KwsError(_glued(glued[1]))
            self.language.require_readable(text, self.overruled)
            for choice in self.language.choices(text, self.codes):
                target = self.graph.state()
                for reading in choice:
                    self.graph.add_words(state, reading, target)
                state = target
            reached.append({(kept, said): state})
        return self._merge(reached)

    def _merge(self, frontiers: Iterable[Frontier]) -> Frontier:
        merged: Frontier = {}
        for frontier in frontiers:
            for key, state in frontier.items():
                merged[key] = self.graph.add(state, None, merged.get(key))
        return merged


def _glued(text: str) -> str:
    return f"{text!r:.60} touches a list: put a space between them, or list the whole words"


def expand(
    templates: Sequence[Template],
    slots: Sequence[Slot],
    language: Language,
    overruled: lexicon.Overruled,
    codes: bool,
) -> Graph:
    """The minimized graph of the sentences, with the rivals of their numbers and "don't"."""
    expander = _Expander(slots, language, overruled, codes)
    start = expander.graph.add(0, None)
    for template in templates:
        try:
            expander.add(template, start)
        except KwsError as error:
            raise KwsError(f"in {template.text!r:.80}, {error}") from None
    rivals.add_negations(expander.graph, start, language)
    rivals.add_other_numbers(expander.graph, templates, language)
    return expander.graph.minimized()
