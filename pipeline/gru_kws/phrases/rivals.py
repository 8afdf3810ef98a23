"""Near misses: what people say that is close to a command, and must not fire it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import groupby

from gru_kws.fixed.grammar import RIVAL
from gru_kws.language import english
from gru_kws.language.pronunciation import Pronunciation, dictionary
from gru_kws.phrases.automata import End, Graph, Symbol, transducer
from gru_kws.phrases.templates import Template, is_template

HIGHEST_NUMBER = 999
_OPPOSITES = [
    pair.split("/")
    for pair in """
    on/off up/down open/close open/shut start/stop start/cancel set/cancel set/stop play/pause
    play/stop pause/resume pause/unpause mute/unmute enable/disable increase/decrease raise/lower
    higher/lower high/low louder/quieter louder/softer brighter/darker brighter/dimmer brighten/dim
    warmer/cooler warmer/colder faster/slower more/less maximum/minimum max/min next/previous
    forward/backward forward/back left/right add/remove with/without accept/reject answer/decline
    plus/minus show/hide
    """.split()  # noqa: SIM905
]
_PREFIXES = ("un", "de", "dis")
_NOT_OPPOSITES = frozenset({
    "debit", "decode", "default", "define", "degree", "delay", "delight", "deliver", "depart",
    "depress", "design", "detail", "detour", "device", "discard", "disclose", "discount",
    "discover", "dismay", "dismiss", "display", "unless", "until",
})  # fmt: skip
"""These only look as if they had a prefix."""

Sounds = Mapping[str, Collection[Pronunciation]]
_Places = frozenset[tuple[int, Pronunciation]]
"""Where a run of phonemes leads among the sentences: to states, less the phonemes still due."""


def opposites(word: str) -> list[str]:
    found = {other for pair in _OPPOSITES if word in pair for other in pair}
    for prefix in _PREFIXES:
        stem = word.removeprefix(prefix)
        other, prefixed = (prefix + word,) * 2 if stem == word else (stem, word)
        # The dictionary has names such as "Delong" too, but no past tense of them.
        pasts = (prefixed + ending for ending in ("d", "ed", word[-1] + "ed"))
        is_word = prefix == "un" or any(past in dictionary() for past in pasts)
        if len(stem) >= 3 and other in dictionary() and is_word and prefixed not in _NOT_OPPOSITES:
            found.add(other)
    return sorted(found - {word})


@cache
def _number_readings() -> frozenset[english.Reading]:
    texts = map(str, range(HIGHEST_NUMBER + 1))
    return frozenset(each for text in texts for each in english.readings(text, codes=False))


@cache
def numbers() -> Graph:
    """From -99 to HIGHEST_NUMBER. `with_true_rivals` takes out those that are meant."""
    negative = (tuple(english.words(f"-{number}")) for number in range(1, 100))
    return transducer(dict.fromkeys([*sorted(_number_readings()), *negative], 1), RIVAL)


def are_numbers(readings: Iterable[english.Reading]) -> bool:
    return len(_number_readings().intersection(readings)) > 1


def add_negations(graph: Graph, start: int) -> None:
    graph.add(0, Symbol("don't", RIVAL, 1), start)
    graph.add(graph.add(0, Symbol("do", RIVAL, 1)), Symbol("not"), start)


def add_other_numbers(graph: Graph, templates: Sequence[Template]) -> None:
    """Plain sentences that differ only in a number are a range that was typed out."""
    number_words = {word for reading in _number_readings() for word in reading} - {"a", "and"}
    frames: dict[tuple[english.Reading, english.Reading], dict[english.Reading, str]] = {}
    for template in templates:
        words = () if is_template(template.text) else tuple(english.words(template.text))
        start = 0
        for is_number, run in groupby(words, number_words.__contains__):
            end = start + len(list(run))
            if is_number and end - start < len(words):
                frames.setdefault((words[:start], words[end:]), {})[words] = template.label
            start = end
    for (before, after), labels in frames.items():
        if len(labels) > 1:
            graph.insert(numbers(), graph.add_words(0, before), middle := graph.state())
            graph.ends[graph.add_words(middle, after)] = [End(next(iter(labels.values())))]


def add_opposites(graph: Graph) -> None:
    """Lays each opposite beside its word."""
    known = {word: opposites(word) for word in graph.words()}
    for state, symbol, target in list(graph.every_arc()):
        for word in known[symbol.word]:
            graph.add(state, Symbol(word, RIVAL, 1), target)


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
