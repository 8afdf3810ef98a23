"""Pairs of sentences that sound the same, or nearly, and mean different things."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from gru_kws.errors import KwsError
from gru_kws.phrases.automata import MAX_WORK, TOO_LARGE, Graph, Path, Sentence, Symbol, sums

Related = Mapping[str, Collection[str]]
"""For each word, the words that may be taken for it."""


class _Pair(NamedTuple):
    """Two paths from the start, and the states that they reach."""

    left: int
    right: int
    left_path: Path = ()
    right_path: Path = ()

    def after(self, left: tuple[Symbol, int], right: tuple[Symbol, int] | None) -> "_Pair":
        if right is None:
            return _Pair(left[1], self.right, (*self.left_path, left[0]), self.right_path)
        return _Pair(left[1], right[1], (*self.left_path, left[0]), (*self.right_path, right[0]))

    def difference(self) -> frozenset[tuple[int, int]]:
        addends = [(symbol.slot, symbol.addend) for symbol in self.left_path]
        addends += [(symbol.slot, -symbol.addend) for symbol in self.right_path]
        return frozenset(sums(addends).items())


def sharing(keys: Mapping[str, Iterable[object]]) -> dict[str, list[str]]:
    """For each word, those that have a key in common with it, itself included."""
    words: dict[object, set[str]] = {}
    for word, own in keys.items():
        for key in own:
            words.setdefault(key, set()).add(word)
    return {word: sorted(set().union(*(words[key] for key in own))) for word, own in keys.items()}


class Twins:
    """Walks a minimized graph along two paths at once that sound the same.

    Of the paths to two states it keeps two that differ in their sums, for then one of those shows
    any difference that there can be (Béal, Carton, Prieur and Sakarovitch's squaring).
    """

    def __init__(self, graph: Graph, homophones: Related) -> None:
        self.graph, self.homophones = graph, homophones
        self.by_word: list[dict[str, list[tuple[Symbol, int]]]] = [{} for _ in graph.arcs]
        for state, symbol, target in graph.every_arc():
            self.by_word[state].setdefault(symbol.word, []).append((symbol, target))
        self.pairs = list(self._walk([_Pair(0, 0)]))

    def same_sound(self) -> tuple[Sentence, Sentence] | None:
        return self._disagreement(self.pairs)

    def if_swapped(self, word: str, other: str) -> tuple[Sentence, Sentence] | None:
        """Two meanings that only `word`, in place of the `other`, tells apart."""
        swapped = (
            pair.after(left, right)
            for pair in self.pairs
            for left in self.by_word[pair.left].get(word, ())
            for right in self.by_word[pair.right].get(other, ())
        )
        return self._disagreement(self._walk(swapped))

    def can_be_swallowed(self, word: str) -> bool:
        """Whether no meaning rests on `word` alone, and no sentence ends with it."""
        changed = []
        for pair in self.pairs:
            for left in self.by_word[pair.left].get(word, ()):
                if left[1] in self.graph.ends:
                    return False
                changed.append(pair.after(left, None))
                if not set(self.graph.arcs[left[1]]) <= set(self.graph.arcs[pair.left]):
                    # It is not optional, so another word can be said to stand in its place.
                    changed += [pair.after(left, right) for right in self.graph.arcs[pair.right]]
        return self._disagreement(self._walk(changed)) is None

    def _walk(self, starts: Iterable[_Pair]) -> Iterator[_Pair]:
        seen: dict[tuple[int, int], set[object]] = {}
        waiting = list(starts)
        for pair in waiting:
            known = seen.setdefault((pair.left, pair.right), set())
            if len(known) == 2 or (difference := pair.difference()) in known:
                continue
            known.add(difference)
            yield pair
            for left in self.graph.arcs[pair.left]:
                for word in self.homophones[left[0].word]:
                    for right in self.by_word[pair.right].get(word, ()):
                        waiting.append(pair.after(left, right))
            if len(waiting) > MAX_WORK:
                raise KwsError(TOO_LARGE)

    def _disagreement(self, pairs: Iterable[_Pair]) -> tuple[Sentence, Sentence] | None:
        for pair in pairs:
            for left_end in self.graph.ends.get(pair.left, ()):
                for right_end in self.graph.ends.get(pair.right, ()):
                    left = Sentence(pair.left_path, left_end)
                    right = Sentence(pair.right_path, right_end)
                    if (left_end.label, left.codes) != (right_end.label, right.codes):
                        return left, right
        return None
