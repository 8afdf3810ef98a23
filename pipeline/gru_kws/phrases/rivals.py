"""Near misses: what people say that is close to a command, and must not fire it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby, product

from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import RIVAL
from gru_kws.language.base import Language
from gru_kws.language.english import Reading
from gru_kws.language.pronunciation import Pronunciation
from gru_kws.phrases.automata import End, Graph, Symbol, transducer
from gru_kws.phrases.lexicon import is_list
from gru_kws.phrases.templates import Template, is_template

HIGHEST_NUMBER = 999
_MOST_NUMBER_WORDS = 150
"""Where a language has a word for each number, the rivals end sooner."""

Sounds = Mapping[str, Collection[Pronunciation]]
Listed = Mapping[str, Sequence[str]]
"""The recipe's [rivals]."""
_Places = frozenset[tuple[int, Pronunciation]]
"""Where a run of phonemes leads among the sentences: to states, less the phonemes still due."""


@cache
def _number_readings(language: Language) -> frozenset[Reading]:
    found: list[Reading] = []
    words: set[str] = set()
    for number in range(HIGHEST_NUMBER + 1):
        found += (readings := language.readings(str(number), codes=False))
        words.update(*readings)
        if len(words) > _MOST_NUMBER_WORDS:
            break
    return frozenset(found)


@cache
def numbers(language: Language) -> Graph:
    """From -99 to HIGHEST_NUMBER. `with_true_rivals` takes out those that are meant."""
    negative = (tuple(language.words(f"-{number}")) for number in range(1, 100))
    return transducer(dict.fromkeys([*sorted(_number_readings(language)), *negative], 1), RIVAL)


def are_numbers(readings: Iterable[Reading], language: Language) -> bool:
    return len(_number_readings(language).intersection(readings)) > 1


def add_negations(graph: Graph, start: int, language: Language) -> None:
    before = (each for each in language.facts.negations if "{" not in each)
    for first, *rest in map(language.words, before):
        graph.add_words(graph.add(0, Symbol(first, RIVAL, 1)), tuple(rest), start)


def add_other_numbers(graph: Graph, templates: Sequence[Template], language: Language) -> None:
    """Plain sentences that differ only in a number are a range that was typed out."""
    number_words = {word for reading in _number_readings(language) for word in reading}
    number_words -= language.function_words
    frames: dict[tuple[Reading, Reading], dict[Reading, str]] = {}
    for template in templates:
        words = () if is_template(template.text) else tuple(language.words(template.text))
        start = 0
        for is_number, run in groupby(words, number_words.__contains__):
            end = start + len(list(run))
            if is_number and end - start < len(words):
                frames.setdefault((words[:start], words[end:]), {})[words] = template.label
            start = end
    for (before, after), labels in frames.items():
        if len(labels) > 1:
            graph.insert(numbers(language), graph.add_words(0, before), middle := graph.state())
            graph.ends[graph.add_words(middle, after)] = [End(next(iter(labels.values())))]


def read_listed(listed: Listed, language: Language) -> dict[Reading, list[str]]:
    """In the words of a reading."""
    read: dict[Reading, list[str]] = {}
    for text, others in listed.items():
        for other in others:
            if is_template(other) or is_list(other):
                raise KwsError(
                    f"the rival {other!r} of {text!r} must be one plain phrase, with no brackets "
                    "or commas: for several, give each its own --rival"
                )
            language.require_readable(other)
            if not (words := language.words(other)):
                raise KwsError(f"the rival {other!r} of {text!r} holds no word")
            if words == (own := language.words(text)):
                raise KwsError(f"{text!r} is its own rival: give what must not pass for it")
            read.setdefault(tuple(own), []).append(" ".join(words))
    return read


def add_opposites(
    graph: Graph, language: Language, listed: Mapping[Reading, Sequence[str]]
) -> None:
    """Lays each opposite and each listed rival beside its words, and the negated forms beside a
    first or a last word.

    A rival of several words is one arc, so that no command has to wait out a pause for the rest.
    """
    beginning: dict[str, dict[Reading, list[str]]] = {word: {} for word in graph.words()}
    for run in (*zip(beginning), *language.runs_with_opposites, *listed):
        if run[0] in beginning:
            beginning[run[0]][run] = [*language.opposites(" ".join(run)), *listed.get(run, ())]
    found: list[tuple[int, str, int]] = []
    for state, symbol, target in graph.every_arc():
        for run, others in beginning[symbol.word].items():
            found += product([state], others, sorted(graph.after({target}, run[1:])))
        for place, is_there in (("first", not state), ("last", target in graph.ends)):
            if is_there and not symbol.is_rival:
                found += product([state], language.negated(symbol.word, place), [target])
    for state, other, target in found:
        graph.add(state, Symbol(other, RIVAL, 1), target)


class _Listener:
    """Follows words through the real sentences by sound alone. Weak words may be left out."""

    def __init__(self, real: Graph, sounds: Sounds, weak: Collection[str]) -> None:
        self.real, self.sounds, self.weak = real, sounds, weak
        self.starts: dict[tuple[int, str], set[tuple[int, Pronunciation]]] = {}
        self.skips: dict[int, set[tuple[int, Pronunciation]]] = {}
        for state, symbol, target in reversed(list(real.every_arc())):
            for sound in sounds[symbol.word]:
                self.starts.setdefault((state, sound[0]), set()).add((target, sound[1:]))
            if symbol.word in weak:
                self.skips.setdefault(state, set()).update(self._skipping({(target, ())}))
        self.start = self._skipping({(0, ())})
        self.after = cache(self._after)

    def _skipping(self, places: set[tuple[int, Pronunciation]]) -> _Places:
        return frozenset(places).union(*(self.skips.get(at, ()) for at, due in places if not due))

    def _after(self, places: _Places, word: str) -> _Places:
        reached = set(places if word in self.weak else ())
        for sound in self.sounds[word]:
            now = places
            for phoneme in sound:
                within = {(at, due[1:]) for at, due in now if due and due[0] == phoneme}
                begun = (self.starts.get((at, phoneme), ()) for at, due in now if not due)
                now = self._skipping(within.union(*begun))
            reached |= now
        return frozenset(reached)

    def is_sentence(self, places: _Places) -> bool:
        return any(at in self.real.ends for at, due in places if not due)


def with_true_rivals(
    graph: Graph, sounds: Sounds, weak: Collection[str], phrases: Collection[str]
) -> Graph:
    """The graph without the rivals that sound like a sentence, and without the `phrases`
    themselves. A rival joins the sentences' own arcs again once it sounds like none of them."""
    listener = _Listener(graph.without_rivals(), sounds, weak)
    count = len(graph.arcs)
    rival_ahead, phrase_ahead = [False] * count, [False] * count
    for state in reversed(range(count)):
        arcs, ends = graph.arcs[state], graph.ends.get(state, ())
        rival_ahead[state] = any(symbol.is_rival or rival_ahead[to] for symbol, to in arcs)
        phrase_ahead[state] = any(end.label in phrases for end in ends) or any(
            phrase_ahead[to] for _, to in arcs
        )

    result, nowhere = Graph(), _Places()
    copies: list[dict[tuple[bool, _Places], int]] = [{} for _ in range(count)]
    copies[0][False, listener.start] = 0
    for state in range(count):
        real = [copy for (missed, _), copy in copies[state].items() if not missed]
        for (missed, places), copy in copies[state].items():
            if missed and not places and real and not phrase_ahead[state]:
                result.add(copy, None, real[0])
                continue
            ends = graph.ends.get(state, [])
            if not missed:
                result.ends[copy] = [end for end in ends if end.label not in phrases]
            elif not listener.is_sentence(places):
                result.ends[copy] = ends
            for symbol, target in graph.arcs[state]:
                if not (missed and symbol.is_rival):
                    misses = missed or symbol.is_rival
                    matters = misses or rival_ahead[target]
                    key = (misses, listener.after(places, symbol.word) if matters else nowhere)
                    copies[target][key] = result.add(copy, symbol, copies[target].get(key))
    return result.minimized()
