"""From sentence files, templates and plain phrases to the grammar of a model.

said = read(path) + of_templates(["volume {1..10}"]) + rivals_of(["lights on"])
grammar(said)
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gru_kws.data.labels import nfc
from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import Arc, Ending, Grammar, Slot, Word
from gru_kws.language import english
from gru_kws.phrases import expansion, lexicon, rivals, sentence_file, templates
from gru_kws.phrases.ambiguity import Twins, sharing
from gru_kws.phrases.automata import Graph, Sentence, of_grammar
from gru_kws.phrases.confusion import confusable
from gru_kws.phrases.lexicon import NONE, Overruled
from gru_kws.phrases.paths import parse, sample
from gru_kws.phrases.templates import Template, is_template

__all__ = [
    "Sentences", "confusable", "grammar", "is_template", "notes", "of_templates", "parse", "read",
    "rivals_of", "sample", "weak_words",
]  # fmt: skip

MAX_ARCS = 20_000
MAX_LENGTH = 100
SKIP_WORDS = ("please",)
_TOO_LONG = f"a sentence is nested too deeply, or has more than {MAX_LENGTH} words"


@dataclass(frozen=True)
class Sentences:
    """Templates that have been checked one by one, and the plain `phrases` beside them."""

    templates: tuple[Template, ...] = ()
    phrases: tuple[str, ...] = ()
    skip_words: tuple[str, ...] | None = None
    """None stands for SKIP_WORDS."""
    language: str = "en"

    @property
    def labels(self) -> tuple[str, ...]:
        """Of the intents, in the order given. The plain phrases are not among them."""
        return tuple(dict.fromkeys(template.label for template in self.templates))

    def __add__(self, other: "Sentences") -> "Sentences":
        stated = [each.skip_words for each in (self, other) if each.skip_words is not None]
        return Sentences(
            self.templates + other.templates,
            tuple(dict.fromkeys(self.phrases + other.phrases)),
            tuple(dict.fromkeys(word for each in stated for word in each)) if stated else None,
            self.language,
        )


def read(path: Path) -> Sentences:
    """A file in Home Assistant's format. An intent's name is its label."""
    file = sentence_file.load(path)
    if (language := re.split("[-_]", file.language.lower())[0]) != "en":
        raise KwsError(f"{path} has `language: {file.language}`, and only English can be typed")
    try:
        found = tuple(
            template
            for name, intent in file.intents.items()
            for block in intent.data
            for template in templates.of_block(nfc(name.strip()), block, file)
        )
    except KwsError as error:
        raise KwsError(f"{path}: {error}") from None
    skip_words = None if file.skip_words is None else tuple(file.skip_words)
    return Sentences(found, (), skip_words, language)


def of_templates(texts: Sequence[str]) -> Sentences:
    """Each text is an intent, and is its own label."""
    blocks = {text: sentence_file.Block(sentences=[text]) for text in texts}
    return Sentences(
        tuple(each for text, b in blocks.items() for each in templates.of_block(text, b, b))
    )


def rivals_of(phrases: Sequence[str]) -> Sentences:
    """Plain commands, which the recipe's [pronunciations] holds and a grammar does not.

    A grammar gets only their near misses, as paths over a rival's arc that end in the phrase's
    label. No other rival will sound like them. Texts that cannot be read as English are left out.
    """

    def is_readable(text: str) -> bool:
        try:
            return bool(lexicon.pronunciations(text))
        except KwsError:
            return False

    return Sentences(phrases=tuple(filter(is_readable, dict.fromkeys(phrases))))


class _Compiled(NamedTuple):
    graph: Graph
    """With all rivals, also those that sound like a sentence."""
    slots: tuple[Slot, ...]
    weak: frozenset[str]


def _compile(sentences: Sentences, overruled: Overruled) -> _Compiled:
    if both := [label for label in sentences.labels if label in sentences.phrases]:
        raise KwsError(f"{both[0]!r} is both an intent and a phrase: rename the intent")
    every = (*sentences.templates, *map(templates.of_phrase, sentences.phrases))
    slots = expansion.slots_of(every)
    # "[to] {1..300}" cannot have "two twenty" for 220, and then does without such readings.
    for codes in (True, False):
        try:
            graph = expansion.expand(every, slots, overruled, codes)
            real = graph.without_rivals()
        except RecursionError:
            raise KwsError(_TOO_LONG) from None
        _check_size(real)
        if real.longest() > MAX_LENGTH:
            raise KwsError(_TOO_LONG)
        twins = Twins(real, sharing(_sounds(real, overruled)))
        if not (clash := twins.same_sound()):
            weak = filter(twins.can_be_swallowed, lexicon.FUNCTION_WORDS)
            return _Compiled(graph, slots, frozenset(weak))
    assert clash
    first, second = (_described(each, slots) for each in clash)
    raise KwsError(f"{first} and {second} sound the same: reword one of them")


def _sounds(graph: Graph, overruled: Overruled) -> rivals.Sounds:
    return {word: lexicon.sounds(lexicon.of_word(word, overruled)) for word in graph.words()}


def _check_size(graph: Graph) -> None:
    if (count := sum(map(len, graph.arcs))) > MAX_ARCS:
        raise KwsError(
            f"the sentences make a graph of {count:,} words, and a model takes {MAX_ARCS:,}: "
            "shorten the lists, or use them in fewer places"
        )


def _described(sentence: Sentence, slots: Sequence[Slot]) -> str:
    values = [f"{name}={value!r}" for name, value in sentence.values(slots).items()]
    meaning = [repr(sentence.end.label)] * (sentence.end.label != sentence.text) + values
    return repr(sentence.text) + (f" ({', '.join(meaning)})" if meaning else "")


def weak_words(sentences: Sentences, overruled: Overruled = NONE) -> frozenset[str]:
    """The function words on which no meaning rests, for `lexicon.pronunciations`."""
    return _compile(sentences, lexicon.by_word(overruled)).weak


def grammar(sentences: Sentences, overruled: Overruled = NONE) -> Grammar:
    """The sentences and their near misses. `overruled` gives single words another sound."""
    overruled = lexicon.by_word(overruled)
    graph, slots, weak = _compile(sentences, overruled)
    rivals.add_opposites(graph)
    graph = rivals.with_true_rivals(graph, _sounds(graph, overruled), weak, sentences.phrases)
    _check_size(graph)
    index = {word: place for place, word in enumerate(graph.words())}
    skipped = SKIP_WORDS if sentences.skip_words is None else sentences.skip_words
    return Grammar(
        tuple(Word(word, lexicon.of_word(word, overruled), word in weak) for word in index),
        tuple(
            Arc(source, target, index[symbol.word], symbol.slot, symbol.addend)
            for source, symbol, target in graph.every_arc()
        ),
        tuple(Ending(state, *end) for state, ends in graph.ends.items() for end in ends),
        slots,
        tuple(
            Word(" ".join(english.words(text)), lexicon.pronunciations(text, (), overruled))
            for text in skipped
        ),
    )


def notes(sentences: Sentences, made: Grammar, overruled: Overruled = NONE) -> list[str]:
    """`lexicon.notes` for the sentences and the plain phrases, given the grammar made of them."""
    texts = dict.fromkeys(
        text for each in sentences.templates for text in templates.texts(each.expression)
    )
    odd = [w for text in texts for w in english.dropped_signs(text) + english.abbreviations(text)]
    return lexicon.notes([*sentences.phrases, *of_grammar(made).words(), *odd], overruled)
