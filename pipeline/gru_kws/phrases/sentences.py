"""From sentence files, templates and plain phrases to the grammar of a model.

said = read(path) + of_templates(["volume {1..10}"]) + rivals_of(["lights on"])
grammar(said)
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from gru_kws.data.labels import nfc
from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import Arc, Ending, Grammar, Slot, Word
from gru_kws.language import english, languages
from gru_kws.language.base import Language, primary
from gru_kws.language.languages import ENGLISH
from gru_kws.phrases import expansion, lexicon, rivals, sentence_file, templates
from gru_kws.phrases.ambiguity import Twins, sharing
from gru_kws.phrases.automata import Graph, Sentence, of_grammar
from gru_kws.phrases.confusion import confusable
from gru_kws.phrases.lexicon import NONE, Overruled
from gru_kws.phrases.paths import parse, sample
from gru_kws.phrases.templates import Template, is_template

__all__ = [
    "Sentences",
    "confusable",
    "grammar",
    "is_template",
    "notes",
    "of_templates",
    "parse",
    "read",
    "rivals_of",
    "sample",
    "with_phrases",
    "word_graph",
]  # fmt: skip

MAX_ARCS = 20_000
MAX_LENGTH = 100
_TOO_LONG = f"a sentence is nested too deeply, or has more than {MAX_LENGTH} words"


@dataclass(frozen=True)
class Sentences:
    """Templates that have been checked one by one, and the plain `phrases` beside them."""

    templates: tuple[Template, ...] = ()
    phrases: tuple[str, ...] = ()
    skip_words: tuple[str, ...] | None = None
    """None stands for the language's own, such as "please"."""
    code: str | None = None
    """Of their language, if it was stated."""

    @property
    def language(self) -> Language:
        return languages.of(self.code) if self.code else ENGLISH

    @property
    def labels(self) -> tuple[str, ...]:
        """Of the intents, in the order given. The plain phrases are not among them."""
        return tuple(dict.fromkeys(template.label for template in self.templates))

    def __add__(self, other: "Sentences") -> "Sentences":
        if self.code and other.code and primary(self.code) != primary(other.code):
            raise KwsError(
                f"the languages {self.code!r} and {other.code!r} are both named, "
                "and a model has only one"
            )
        stated = [each.skip_words for each in (self, other) if each.skip_words is not None]
        return Sentences(
            self.templates + other.templates,
            tuple(dict.fromkeys(self.phrases + other.phrases)),
            tuple(dict.fromkeys(word for each in stated for word in each)) if stated else None,
            self.code or other.code,
        )


def read(path: Path) -> Sentences:
    """A file in Home Assistant's format. An intent's name is its label."""
    file = sentence_file.load(path)
    try:
        code = languages.tidy_code(file.language) if file.language else None
        found = tuple(
            template
            for name, intent in file.intents.items()
            for block in intent.data
            for template in templates.of_block(nfc(name.strip()), block, file)
        )
    except KwsError as error:
        raise KwsError(f"{path}: {error}") from None
    skip_words = None if file.skip_words is None else tuple(file.skip_words)
    return Sentences(found, (), skip_words, code)


def of_templates(texts: Sequence[str]) -> Sentences:
    """Each text is an intent, and is its own label."""
    blocks = {text: sentence_file.Block(sentences=[text]) for text in texts}
    return Sentences(
        tuple(each for text, b in blocks.items() for each in templates.of_block(text, b, b))
    )


def rivals_of(phrases: Sequence[str], language: Language = ENGLISH) -> Sentences:
    """Plain commands, which the recipe's [pronunciations] holds and a grammar does not.

    A grammar gets only their near misses, as paths over a rival's arc that end in the phrase's
    label. No other rival will sound like them. Texts that cannot be read are left out.
    """

    def is_readable(text: str) -> bool:
        try:
            return bool(lexicon.pronunciations(text, language=language))
        except KwsError:
            return False

    return Sentences(phrases=tuple(filter(is_readable, dict.fromkeys(phrases))), code=language.code)


class _Compiled(NamedTuple):
    graph: Graph
    """With all rivals, also those that sound like a sentence."""
    slots: tuple[Slot, ...]
    weak: frozenset[str]
    overruled: Overruled


def _compile(sentences: Sentences, overruled: Overruled, others: Sequence[str]) -> _Compiled:
    if both := [label for label in sentences.labels if label in sentences.phrases]:
        raise KwsError(f"{both[0]!r} is both an intent and a phrase: rename the intent")
    every = (*sentences.templates, *map(templates.of_phrase, sentences.phrases))
    slots, language = expansion.slots_of(every), sentences.language
    # "[to] {1..300}" cannot have "two twenty" for 220, and then does without such readings.
    for codes in (True, False):
        try:
            graph = expansion.expand(every, slots, language, overruled, codes)
            real = graph.without_rivals()
        except RecursionError:
            raise KwsError(_TOO_LONG) from None
        _check_size(real)
        if real.longest() > MAX_LENGTH:
            raise KwsError(_TOO_LONG)
        apart = lexicon.kept_apart([*graph.words(), *others], overruled, language)
        twins = Twins(real, sharing(_sounds(real, apart, language)))
        if not (clash := twins.same_sound()):
            weak = filter(twins.can_be_swallowed, language.function_words)
            return _Compiled(graph, slots, frozenset(weak), apart)
    assert clash
    first, second = (_described(each, slots) for each in clash)
    raise KwsError(f"{first} and {second} sound the same: reword one of them")


def _sounds(graph: Graph, overruled: Overruled, language: Language) -> rivals.Sounds:
    said = lexicon.of_words(graph.words(), overruled, language)
    return {word: lexicon.sounds(each) for word, each in said.items()}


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


def word_graph(sentences: Sentences, overruled: Overruled = NONE) -> Graph:
    """The sentences and the plain phrases, with no rivals."""
    overruled = lexicon.by_word(overruled, sentences.language)
    return _compile(sentences, overruled, ()).graph.without_rivals()


def grammar(sentences: Sentences, overruled: Overruled = NONE) -> Grammar:
    """The sentences and their near misses. `overruled` gives single words another sound."""
    return with_phrases(sentences, (), overruled)[0]


def with_phrases(
    sentences: Sentences,
    texts: Sequence[str],
    overruled: Overruled = NONE,
    listed: rivals.Listed = NONE,
) -> tuple[Grammar, dict[str, tuple[str, ...]]]:
    """The grammar, and the pronunciations of plain `texts` as they suit a model that has it."""
    language = sentences.language
    own, overruled = rivals.read_listed(listed, language), lexicon.by_word(overruled, language)
    graph, slots, weak, overruled = _compile(sentences, overruled, [*chain(*own.values())])
    rivals.add_opposites(graph, language, own)
    sounds = _sounds(graph, overruled, language)
    graph = rivals.with_true_rivals(graph, sounds, weak, sentences.phrases)
    _check_size(graph)
    index = {word: place for place, word in enumerate(graph.words())}
    said = lexicon.of_words(index, overruled, language)
    skipped = language.facts.skip_words if sentences.skip_words is None else sentences.skip_words
    made = Grammar(
        tuple(Word(word, said[word], word in weak) for word in index),
        tuple(
            Arc(source, target, index[symbol.word], symbol.slot, symbol.addend)
            for source, symbol, target in graph.every_arc()
        ),
        tuple(Ending(state, *end) for state, ends in graph.ends.items() for end in ends),
        slots,
        tuple(
            Word(
                " ".join(language.words(text)),
                lexicon.pronunciations(text, (), overruled, language),
            )
            for text in skipped
        ),
    )
    return made, {text: lexicon.pronunciations(text, weak, overruled, language) for text in texts}


def notes(
    sentences: Sentences, made: Grammar, overruled: Overruled = NONE, listed: Iterable[str] = ()
) -> list[str]:
    """`lexicon.notes` for the sentences, the plain phrases and the `listed` rivals, given the
    grammar made of them."""
    texts = dict.fromkeys(
        text for each in sentences.templates for text in templates.texts(each.expression)
    )
    language = sentences.language
    odd = [w for text in texts for w in language.dropped_signs(text) + english.abbreviations(text)]
    every = [*sentences.phrases, *of_grammar(made).words(), *odd, *listed]
    return lexicon.notes(every, overruled, language)
