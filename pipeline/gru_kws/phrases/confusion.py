"""The commands of a model that will often be taken for each other."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import Grammar
from gru_kws.language.base import Language
from gru_kws.language.languages import ENGLISH
from gru_kws.phrases import automata, lexicon, rivals
from gru_kws.phrases.ambiguity import Twins, sharing
from gru_kws.phrases.automata import End, Sentence

MAX_PAIRS, _MAX_NUMBERS = 4, 12
_RHYME = 3
"""Opposites that end in this many of the same phonemes differ only in a weak first syllable."""
_REWORDINGS = {
    "off": "'start' and 'stop'", "unmute": "'mute' and 'sound back'", "unlock": "'lock' and 'open'",
    "decrease": "'increase' and 'lower'", "disable": "'enable' and 'stop'",
    "deactivate": "'activate' and 'stop'", "disarm": "'arm' and 'stand down'",
    "disconnect": "'connect' and 'drop'", "unpause": "'pause' and 'resume'",
    "go": "'start' in place of 'go'",
}  # fmt: skip


def confusable(
    grammar: Grammar, pronunciations: Mapping[str, Sequence[str]], language: Language = ENGLISH
) -> list[str]:
    """Notes on the meanings that a single sound tells apart, among the grammar's sentences and the
    plain phrases, which come with their `pronunciations` as a recipe has them."""
    graph = automata.of_grammar(grammar)
    sounds = {word.text: lexicon.sounds(word.pronunciations) for word in grammar.words}
    for label, variants in pronunciations.items():
        words = _words_of(label, variants, language)
        for word, written in words:
            sounds.setdefault(word, set()).update(lexicon.sounds(written))
        end = graph.add_words(0, tuple(word for word, _ in words))
        graph.ends[end] = [End(label)]
    graph = graph.minimized()
    sounds = {word: sounds[word] for word in graph.words()}
    twins = Twins(graph, sharing(sounds))
    close = sharing({word: set(_keys(word, sounds, language)) for word in sounds})
    pairs = [(word, other) for word in close for other in close[word] if word < other]
    numbers = [pair for pair in pairs if rivals.are_numbers([(word,) for word in pair], language)]

    clashes = (
        (pair, clash) for pair in pairs if pair not in numbers if (clash := twins.if_swapped(*pair))
    )
    found = list(islice(clashes, MAX_PAIRS + 1))
    notes = [_note(pair, clash, language) for pair, clash in found[:MAX_PAIRS]]
    if found[MAX_PAIRS:]:
        notes[-1] += " There are more such pairs."
    if named := ["/".join(pair) for pair in numbers if twins.if_swapped(*pair)]:
        named[_MAX_NUMBERS:] = ["and more"] * bool(named[_MAX_NUMBERS:])
        notes.append(
            f"These numbers will often be confused: {', '.join(named)}. Show or say the number "
            "back, or offer fewer, as {10..60,10} does."
        )
    return notes


def _words_of(
    label: str, variants: Sequence[str], language: Language
) -> list[tuple[str, list[str]]]:
    """A phrase's words with their pronunciations, or the phrase as one word."""
    try:
        words = language.words(label)
    except KwsError:
        words = []
    split = [parts for each in variants if len(parts := each.split("|")) == len(words)]
    if not split:
        return [(label, list(variants))]
    # Other readings of the same length have other words, so only a single word takes them all.
    usable = split if len(language.readings(label)) == 1 else split[:1]
    return [(word, [parts[place] for parts in usable]) for place, word in enumerate(words)]


def _keys(word: str, sounds: rivals.Sounds, language: Language) -> Iterator[object]:
    """Words share one if a single phoneme differs or lacks, or if they are opposites that rhyme."""
    for sound in sounds[word]:
        for place in range(len(sound) + 1):
            yield sound[:place], sound[place:]
            yield sound[:place], sound[place + 1 :]
        for other in language.opposites(word):
            yield frozenset((word, other)), sound[-_RHYME:]


def _note(words: tuple[str, str], sentences: tuple[Sentence, Sentence], language: Language) -> str:
    first, second = (each.text for each in sentences)
    advice = "Give one a word that the other lacks"
    if language.is_english:
        advice += f", as in {second + ' now'!r}"
        for word in filter(_REWORDINGS.__contains__, words):
            advice = f"Reword them with {_REWORDINGS[word]}"
    return f"{first!r} and {second!r} will often be confused. {advice}."
