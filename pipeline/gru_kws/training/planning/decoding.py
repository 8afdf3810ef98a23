"""Which words of a job the decoder takes, and which get an output of their own."""

from collections.abc import Sequence
from typing import Any

from gru_kws.creating.typed import Compiled, Typed, compile_recipe, spoken, stated
from gru_kws.data.corpus import word_key
from gru_kws.errors import KwsError
from gru_kws.fixed import graph
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe, parse_recipe
from gru_kws.phrases.sentences import rivals_of
from gru_kws.training.corpus import phonetics
from gru_kws.training.planning.words import by_key


def decodable(words: Sequence[str], typed: Sequence[str], recipe: Recipe) -> list[str]:
    """On real voices the decoder beats an output that was trained on few or synthesized ones, but
    it needs a phrase that is long, and whose sound is known."""
    if not recipe.synthesis.takes:
        return []
    language, trusted = recipe.language, by_key(typed)
    if not language.is_english:
        readable = rivals_of([word for word in words if word_key(word) in trusted], language)
        return [word for word in readable.phrases if phonetics.is_long(word, language)]
    long = [word for word in words if word.isascii() and phonetics.is_long(word)]
    # A folder's name that the dictionary lacks may be no guide to what was recorded.
    return [word for word in long if word_key(word) in trusted or not language.guessed_words(word)]


def _with_pronounced_word(phrases: Sequence[str], own: Recipe) -> list[str]:
    """Only the decoder can heed a pronunciation."""
    words = {spoken(text, own.language).strip() for text in own.pronunciations}
    return [text for text in phrases if words.intersection(spoken(text, own.language).split())]


def with_decoder(
    table: dict[str, Any],
    own: Recipe,
    taught: Sequence[str],
    typed: Sequence[str],
    given: Typed,
    base: Model | None,
) -> Compiled:
    """The decoder takes sentences and long phrases. The other words get an output each."""
    planned = parse_recipe(table | {"pronunciations": {}}, "the words")
    before = base.recipe.pronunciations if base else {}
    decoded = [word for word in planned.words if word in before and word not in taught]
    if base and planned.network.phonemes:
        decoded += decodable(taught, typed, planned)
        decoded += _with_pronounced_word([w for w in taught if word_key(w) in by_key(typed)], own)
    decoded = list(dict.fromkeys([*decoded, *stated(own.pronunciations, planned.words)]))
    known = {word: before[word] for word in decoded if word in before}
    compiled = compile_recipe(table, decoded, given.intents, own.pronunciations, known, own.rivals)
    _check_decoder(compiled.recipe)
    return compiled


def _check_decoder(recipe: Recipe) -> None:
    """What saving the model would refuse must not wait for training."""
    if (recipe.decodes or recipe.training.store_outputs) and not recipe.network.phonemes:
        raise KwsError(
            "sentences, [pronunciations] and training.store_outputs need network.phonemes = true"
        )
    graph.of_settings(recipe)
