"""The phrases and sentences of a model as one graph of phonemes, which the decoder searches.

It is determinized by the subset construction, and minimized by merging nodes with the same future.
Neither lists the sentences.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gru_kws.data.labels import SILENCE, UNKNOWN
from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import RIVAL, Grammar, Word
from gru_kws.fixed.settings import SpotterSettings
from gru_kws.language.pronunciation import PHONEMES

MAX_ARCS = 65_000
MAX_DEPTH = 255
"""The phonemes of the longest sentence."""
WEAK_PHONEMES = 3
"""A weak word may cost as much as a word of so many more phonemes."""

Table = NDArray[np.int32]


class WordEnd(NamedTuple):
    """What the last phoneme of a word does. `code` is 0 for a near miss, and else a slot from 1."""

    length: int = 0
    code: int = 0
    addend: int = 0


class _Symbol(NamedTuple):
    """Either of two outputs may be said. The blank is output 0."""

    phoneme: int
    alternative: int
    word_end: WordEnd


_Symbols = tuple[_Symbol, ...]
_Item = tuple[_Symbols, int]
"""A place in the graph of words: the rest of a word, and the state that it leads to."""
_Ending = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Graph:
    """Node 0 is the root, and every arc leads to a higher node."""

    first_arcs: Table
    """[nodes + 1]: the arcs that leave a node run up to the next node's first."""
    node_endings: Table
    """[nodes]: a row of `endings`, or 0 where no sentence ends."""
    arcs: Table
    """[arcs, 4]: the target, the phoneme, its alternative, and a row of `word_ends` or 0."""
    word_ends: Table
    """[rows, 3], as in WordEnd."""
    endings: Table
    """[rows, 1 + codes]: the label, and an addend for each code."""

    @property
    def codes(self) -> int:
        """How many a path carries: one that marks a near miss, and one for each slot."""
        return int(self.endings.shape[1] - 1)

    def max_extensions(self, paths: int) -> int:
        """How many ways the root and so many other paths, each at its own node, can go on."""
        leaving = np.diff(self.first_arcs)
        return int(leaving[0] + (np.sort(leaving[1:])[::-1][:paths] + 1).sum())

    @cached_property
    def phonemes(self) -> dict[int, int]:
        """For each label, the length of its shortest sentence that is no near miss."""
        depths = [0] + [MAX_DEPTH] * (len(self.node_endings) - 1)
        sources = np.repeat(np.arange(len(depths)), np.diff(self.first_arcs)).tolist()
        rivals = [is_rival(WordEnd(*row)) for row in self.word_ends.tolist()]
        for source, (target, *_, end) in zip(sources, self.arcs.tolist(), strict=True):
            if not rivals[end]:
                depths[target] = min(depths[target], depths[source] + 1)
        labels = self.endings[self.node_endings, 0].tolist()
        return {label: depth for depth, label in sorted(zip(depths, labels, strict=True))[::-1]}


def symbols(pronunciation: str, weak: bool = False, code: int = 0, addend: int = 0) -> _Symbols:
    """A `|` parts two words, and a `~` stands before a weak one. The last word has the output."""
    found: list[_Symbol] = []
    for word in pronunciation.split("|"):
        choices = [each.split("/") for each in word.replace("~", " ").split()]
        for outputs in ([1 + PHONEMES.index(name) for name in each] for each in choices):
            found.append(_Symbol(min(outputs), max(outputs), WordEnd()))
        length = len(choices) + WEAK_PHONEMES * (weak or "~" in word)
        found[-1] = found[-1]._replace(word_end=WordEnd(length))
    end = found[-1].word_end._replace(code=code * bool(addend), addend=addend)
    return (*found[:-1], found[-1]._replace(word_end=end))


def _with_strict_start(said: _Symbols) -> _Symbols:
    """People often say a name without the "hey" before it, so a wake phrase's leading words each
    get the allowance of one phoneme fewer."""

    def stricter(symbol: _Symbol) -> _Symbol:
        length = symbol.word_end.length
        return symbol._replace(word_end=WordEnd(length - 1)) if length > 1 else symbol

    return (*map(stricter, said[:-1]), said[-1])


class _WordGraph:
    """The grammar, the plain phrases and the skip words together. Its own states are negative."""

    def __init__(
        self,
        labels: tuple[str, ...],
        wake: str | None,
        phrases: Mapping[str, tuple[str, ...]],
        grammar: Grammar,
    ) -> None:
        self.leaving: dict[int, set[_Item]] = defaultdict(set)
        self.endings: dict[int, set[_Ending]] = defaultdict(set)
        self._labels, self.codes, self._last = labels, 1 + len(grammar.slots), 0
        for arc in grammar.arcs:
            code = 0 if arc.slot == RIVAL else 1 + arc.slot
            self._add(arc.source, arc.target, grammar.words[arc.word], code, arc.addend)
        for ending in grammar.endings:
            self.endings[ending.state].add(self._ending(ending.label, ending.fixed))
        for label in (label for label in phrases if label != wake):
            self._add_phrase(0, Word(label, phrases[label]))
        polite = self._new_state()
        self.leaving[polite] = set(self.leaving[0])
        for word in grammar.trained_words:
            self._add_phrase(polite, word)
        for word in grammar.skip_words if self.leaving[polite] else ():
            self._add(0, polite, word)
        if wake is not None and wake in phrases:
            self._add_phrase(0, Word(wake, phrases[wake]), strict=True)

    def _new_state(self) -> int:
        self._last -= 1
        return self._last

    def _ending(self, label: str, fixed: tuple[tuple[int, int], ...] = ()) -> _Ending:
        addends = dict(fixed)
        return self._labels.index(label), 0, *(addends.get(s, 0) for s in range(self.codes - 1))

    def _add(self, source: int, target: int, word: Word, code: int = 0, addend: int = 0) -> None:
        for said in word.pronunciations:
            self.leaving[source].add((symbols(said, word.weak, code, addend), target))

    def _add_phrase(self, source: int, phrase: Word, strict: bool = False) -> None:
        end = self._new_state()
        for said in (symbols(each) for each in phrase.pronunciations):
            self.leaving[source].add((_with_strict_start(said) if strict else said, end))
        self.endings[end].add(self._ending(phrase.text))


_Node = tuple[_Ending | None, tuple[tuple[_Symbol, int], ...]]


def _minimal_nodes(words: _WordGraph, labels: tuple[str, ...]) -> list[_Node]:
    """Each node comes after those that it leads to, so the root is the last."""
    numbers: dict[_Node, int] = {}
    of_subset: dict[frozenset[_Item], int] = {}

    def node_of(subset: frozenset[_Item], depth: int, near_miss: bool) -> int:
        if subset in of_subset:
            return of_subset[subset]
        if depth > MAX_DEPTH:
            raise KwsError(f"a sentence is too long: it may have {MAX_DEPTH} phonemes")
        if len(of_subset) > 4 * MAX_ARCS:
            raise KwsError(f"the sentences are too many: their graph may have {MAX_ARCS:,} arcs")
        following: dict[_Symbol, set[_Item]] = defaultdict(set)
        endings: set[_Ending] = set()
        for rest, state in subset:
            endings |= set() if rest else words.endings[state]
            for word, target in [(rest, state)] if rest else words.leaving[state]:
                following[word[0]].add((word[1:], target))
        if len(endings) > 1 and not near_miss:
            first, second = (labels[each[0]] for each in sorted(endings)[:2])
            raise same_sound(first, second)
        arcs = tuple(
            (symbol, node_of(frozenset(items), depth + 1, near_miss or is_rival(symbol.word_end)))
            for symbol, items in sorted(following.items())
        )
        of_subset[subset] = numbers.setdefault((min(endings, default=None), arcs), len(numbers))
        return of_subset[subset]

    node_of(frozenset([((), 0)]), 0, False)
    return list(numbers)


def is_rival(end: WordEnd) -> bool:
    return bool(end.addend and not end.code)


def same_sound(first: str, second: str) -> KwsError:
    if first == second:
        return KwsError(f"two sentences of {first!r} sound the same and have other slots")
    return KwsError(f"{first!r} and {second!r} sound the same: keep only one of them")


def _pairs_in_step(graph: Graph) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """The pairs of nodes that the same sounds lead to, with the difference of their codes."""
    first_arcs, ends = (
        graph.first_arcs.tolist(),
        [WordEnd(*row) for row in graph.word_ends.tolist()],
    )
    arcs = [(target, {a, b}, ends[end]) for target, a, b, end in graph.arcs.tolist()]
    waiting = [(0, 0, (0,) * graph.codes)]
    seen = set(waiting)
    while waiting and len(seen) < 4 * MAX_ARCS:
        yield (pair := waiting.pop())
        left, right = (
            [arc for arc in arcs[first_arcs[node] : first_arcs[node + 1]] if not is_rival(arc[2])]
            for node in pair[:2]
        )
        for target, sounds, end in left:
            for other, _, other_end in (arc for arc in right if arc[1] & sounds):
                difference = list(pair[2])
                difference[end.code] += end.addend
                difference[other_end.code] -= other_end.addend
                if (following := (target, other, tuple(difference))) not in seen:
                    seen.add(following)
                    waiting.append(following)


def _refuse_homophones(graph: Graph, labels: tuple[str, ...]) -> None:
    """Two meanings of the same sounds would be too close to call, so neither would ever fire."""
    for left, right, difference in _pairs_in_step(graph):
        first, second = graph.endings[graph.node_endings[[left, right]]]
        if first[0] and second[0] and (first - second + (0, *difference)).any():
            raise same_sound(*(labels[label] for label in sorted((first[0], second[0]))))


def of_settings(settings: SpotterSettings) -> Graph:
    phrases = tuple(settings.pronunciations.items())
    return _build(settings.labels, settings.wake, phrases, settings.grammar)


def of_phrases(phrases: Mapping[str, Sequence[str]]) -> Graph:
    """Like every graph, it is refused if two of them sound the same."""
    said = tuple((text, tuple(each)) for text, each in phrases.items())
    return _build((SILENCE, UNKNOWN, *phrases), None, said, Grammar())


@lru_cache(maxsize=8)
def _build(
    labels: tuple[str, ...],
    wake: str | None,
    phrases: tuple[tuple[str, tuple[str, ...]], ...],
    grammar: Grammar,
) -> Graph:
    words = _WordGraph(labels, wake, dict(phrases), grammar)
    nodes = _minimal_nodes(words, labels)[::-1]
    word_ends, endings = {WordEnd(): 0}, {(0,) * (1 + words.codes): 0}
    arcs = [
        (len(nodes) - 1 - target, *symbol[:2], word_ends.setdefault(symbol[2], len(word_ends)))
        for _, leaving in nodes
        for symbol, target in leaving
    ]
    if len(arcs) >= MAX_ARCS:
        raise KwsError(f"the sentences are too many: their graph may have {MAX_ARCS:,} arcs")
    node_endings = [endings.setdefault(end, len(endings)) if end else 0 for end, _ in nodes]
    graph = Graph(
        np.cumsum([0, *(len(leaving) for _, leaving in nodes)], dtype=np.int32),
        np.array(node_endings, np.int32),
        np.array(arcs, np.int32).reshape(-1, 4),
        np.array(list(word_ends), np.int32),
        np.array(list(endings), np.int32),
    )
    _refuse_homophones(graph, labels)
    return graph
