"""Single sentences of a grammar: the one that a transcript says, and random ones."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import Grammar, Value
from gru_kws.language.base import Language
from gru_kws.language.english import Reading
from gru_kws.language.languages import ENGLISH
from gru_kws.phrases import automata
from gru_kws.phrases.automata import Path, Sentence

_graph = lru_cache(maxsize=2)(automata.of_grammar)


def parse(
    grammar: Grammar, text: str, language: Language = ENGLISH
) -> tuple[str, dict[str, Value]] | None:
    """The label and slots of a transcript, if some reading of it is a sentence of the grammar."""
    try:
        tokens = language.choices(text)
    except KwsError:
        return None
    graph, usual = _graph(grammar), [" ".join(choice[0]) for choice in tokens]
    skipped = [word.text.split() for word in grammar.skip_words]
    starts = _after_skipping(usual, skipped)
    ends = _after_skipping(usual[::-1], [words[::-1] for words in skipped])
    for start, end in ((start, len(tokens) - end) for start in starts for end in ends):
        reached: list[tuple[int, Path]] = [(0, ())]
        for choice in tokens[start:end]:
            reached = [each for reading in choice for each in _follow(graph, reached, reading)]
        for state, path in reached:
            for ending in graph.ends.get(state, ()):
                return ending.label, Sentence(path, ending).values(grammar.slots)
    return None


def _after_skipping(words: list[str], skipped: Sequence[list[str]]) -> list[int]:
    """Each number of words at the start that can be skipped."""
    counts = [0]
    for count in counts:
        matches = {count + len(each) for each in skipped if words[count:][: len(each)] == each}
        counts += sorted(matches - set(counts))
    return counts


def _follow(
    graph: automata.Graph, reached: list[tuple[int, Path]], words: Reading
) -> list[tuple[int, Path]]:
    for word in words:
        # A grammar gives the same words no two meanings, so one path to each state is enough.
        paths = {
            target: (*path, symbol)
            for state, path in reached
            for symbol, target in graph.arcs[state]
            if symbol.word == word
        }
        reached = list(paths.items())
    return reached


def sample(grammar: Grammar, count: int, rng: np.random.Generator) -> list[str]:
    """Random sentences. Each has a word that the earlier ones have used least."""
    graph = _graph(grammar)
    places: dict[str, list[tuple[int, int]]] = {}
    forward: list[list[tuple[str, int]]] = [[] for _ in graph.arcs]
    backward: list[list[tuple[str, int]]] = [[] for _ in graph.arcs]
    for source, symbol, target in graph.every_arc():
        places.setdefault(symbol.word, []).append((source, target))
        forward[source].append((symbol.word, target))
        backward[target].append((symbol.word, source))
    uses = Counter(dict.fromkeys(places, 0))

    def walk(state: int, arcs: list[list[tuple[str, int]]], may_end: bool) -> list[str]:
        words = []
        while arcs[state] and not (may_end and state in graph.ends and rng.random() < 0.5):
            weights = np.array([1 / (1 + uses[word]) for word, _ in arcs[state]])
            word, state = arcs[state][rng.choice(len(weights), p=weights / weights.sum())]
            words.append(word)
        return words

    found = []
    for _ in range(count if places else 0):
        fewest = min(uses.values())
        rarest = [word for word, used in uses.items() if used == fewest]
        word = rarest[rng.integers(len(rarest))]
        source, target = places[word][rng.integers(len(places[word]))]
        words = [*walk(source, backward, False)[::-1], word, *walk(target, forward, True)]
        uses.update(words)
        found.append(" ".join(words))
    return found
