"""Graphs of words without cycles: how they are built, joined and made small."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import RIVAL, Grammar, Slot, Value
from gru_kws.language.english import Reading

MAX_WORK = 200_000
"""The arcs that a graph may have before it is minimized."""
TOO_LARGE = (
    "the sentences are too many to fit a device: shorten the lists, or use fewer (a;b) in any order"
)


class Symbol(NamedTuple):
    """What an arc holds: a word, and what it adds to a slot."""

    word: str
    slot: int = 0
    addend: int = 0

    @property
    def is_rival(self) -> bool:
        return self.slot == RIVAL


class End(NamedTuple):
    label: str
    fixed: tuple[tuple[int, int], ...] = ()


Path = tuple[Symbol, ...]


class Sentence(NamedTuple):
    path: Path
    end: End

    @property
    def text(self) -> str:
        return " ".join(symbol.word for symbol in self.path)

    @property
    def codes(self) -> dict[int, int]:
        return sums([*((symbol.slot, symbol.addend) for symbol in self.path), *self.end.fixed])

    def values(self, slots: Sequence[Slot]) -> dict[str, Value]:
        return {slots[slot].name: slots[slot].value(code) for slot, code in self.codes.items()}


def sums(addends: Iterable[tuple[int, int]]) -> dict[int, int]:
    """For each slot that is not left at 0."""
    totals: dict[int, int] = {}
    for slot, addend in addends:
        totals[slot] = totals.get(slot, 0) + addend
    return {slot: total for slot, total in sorted(totals.items()) if total}


@dataclass
class Graph:
    """Paths start at state 0."""

    arcs: list[list[tuple[Symbol, int]]] = field(default_factory=lambda: [[]])
    epsilons: dict[int, list[int]] = field(default_factory=dict)
    ends: dict[int, list[End]] = field(default_factory=dict)
    size: int = 0

    def state(self) -> int:
        self.arcs.append([])
        return len(self.arcs) - 1

    def add(self, source: int, symbol: Symbol | None, target: int | None = None) -> int:
        """Returns the target, a new state unless one is given. No symbol makes an epsilon arc."""
        self.size += 1
        if self.size > MAX_WORK:
            raise KwsError(TOO_LARGE)
        target = self.state() if target is None else target
        if symbol is None:
            self.epsilons.setdefault(source, []).append(target)
        else:
            self.arcs[source].append((symbol, target))
        return target

    def add_words(self, source: int, words: Reading, target: int | None = None) -> int:
        for word in words:
            source = self.add(source, Symbol(word))
        return source if target is None else self.add(source, None, target)

    def insert(self, part: "Graph", source: int, target: int) -> None:
        """Lays a copy of the minimized `part` between two states."""
        states = [source, *(self.state() for _ in part.arcs[1:])]
        for state, symbol, following in part.every_arc():
            self.add(states[state], symbol, states[following])
        for state in part.ends:
            self.add(states[state], None, target)

    def every_arc(self) -> Iterator[tuple[int, Symbol, int]]:
        return ((state, *arc) for state, arcs in enumerate(self.arcs) for arc in arcs)

    def words(self) -> list[str]:
        return sorted({symbol.word for _, symbol, _ in self.every_arc()})

    def after(self, states: set[int], words: Iterable[str]) -> set[int]:
        """Where these words lead, in a minimized graph."""
        for word in words:
            states = {to for at in states for symbol, to in self.arcs[at] if symbol.word == word}
        return states

    def holds(self, words: Sequence[str]) -> bool:
        """Whether any path has these words in a row."""
        return bool(words and self.after(set(range(len(self.arcs))), words))

    def longest(self) -> int:
        """The words of the longest path, in a minimized graph."""
        depths = [0] * len(self.arcs)
        for source, _, target in self.every_arc():
            depths[target] = max(depths[target], depths[source] + 1)
        return max(depths)

    def without_rivals(self) -> "Graph":
        arcs = [[arc for arc in each if not arc[0].is_rival] for each in self.arcs]
        return Graph(arcs, self.epsilons, self.ends).minimized()

    def minimized(self) -> "Graph":
        """The smallest deterministic graph with the same paths, where symbols are equal only if
        their addends are. It has no epsilon arcs, and every arc leads to a higher state."""
        found: list[tuple[list[tuple[Symbol, int]], list[End]]] = []
        register: dict[object, int] = {}
        visited: dict[frozenset[int], int | None] = {}
        work = 0

        def visit(states: frozenset[int]) -> int | None:
            nonlocal work
            if states not in visited:
                targets: dict[Symbol, set[int]] = {}
                ends: set[End] = set()
                for state in self.closure(states):
                    work += 1 + len(self.arcs[state])
                    ends.update(self.ends.get(state, ()))
                    for symbol, target in self.arcs[state]:
                        targets.setdefault(symbol, set()).add(target)
                if work > 4 * MAX_WORK:
                    raise KwsError(TOO_LARGE)
                reached = [
                    (symbol, visit(frozenset(targets[symbol]))) for symbol in sorted(targets)
                ]
                arcs = [(symbol, target) for symbol, target in reached if target is not None]
                key = (tuple(arcs), frozenset(ends))
                if (arcs or ends) and key not in register:
                    register[key] = len(found)
                    found.append((arcs, sorted(ends)))
                visited[states] = register.get(key)
            return visited[states]

        if visit(frozenset({0})) is None:
            return Graph()
        last = len(found) - 1
        return Graph(
            [[(symbol, last - target) for symbol, target in arcs] for arcs, _ in reversed(found)],
            ends={state: ends for state, (_, ends) in enumerate(reversed(found)) if ends},
        )

    def closure(self, states: frozenset[int]) -> set[int]:
        reached, waiting = set(states), list(states)
        while waiting:
            for state in self.epsilons.get(waiting.pop(), ()):
                if state not in reached:
                    reached.add(state)
                    waiting.append(state)
        return reached


def transducer(codes: Mapping[Reading, int], slot: int) -> Graph:
    """A graph in which the addends of each reading add up to its code.

    Each arc adds the least that all readings through it still lack, so that the ends of readings
    are alike and can be shared: "five" adds 5 after "twenty" and after "thirty".
    """
    graph = Graph(ends={1: [End("")]})
    end = graph.state()

    def grow(state: int, depth: int, added: int, readings: list[Reading]) -> None:
        def symbol(word: str, total: int) -> Symbol:
            return Symbol(word, slot, total - added) if total > added else Symbol(word)

        longer: dict[str, list[Reading]] = {}
        for reading in readings:
            if len(reading) == depth + 1:
                graph.add(state, symbol(reading[depth], codes[reading]), end)
            else:
                longer.setdefault(reading[depth], []).append(reading)
        for word, group in longer.items():
            least = min(codes[reading] for reading in group)
            # Where a reading ends at this word, going on from its code lets the two share an arc.
            least = min(least, codes.get(group[0][: depth + 1], least))
            grow(graph.add(state, symbol(word, least)), depth + 1, least, group)

    grow(0, 0, 0, list(codes))
    return graph.minimized()


def of_grammar(grammar: Grammar) -> Graph:
    """The sentences of a grammar, without its near misses."""
    graph = Graph([[] for _ in range(1 + max((arc.target for arc in grammar.arcs), default=0))])
    for arc in grammar.arcs:
        graph.add(
            arc.source, Symbol(grammar.words[arc.word].text, arc.slot, arc.addend), arc.target
        )
    for ending in grammar.endings:
        graph.ends.setdefault(ending.state, []).append(End(ending.label, ending.fixed))
    return graph.without_rivals()
