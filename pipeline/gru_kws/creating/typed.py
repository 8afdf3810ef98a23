"""From what the user typed to what the decoder searches, for `new` and `train` alike."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

from gru_kws.data.corpus import word_key
from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import Word
from gru_kws.fixed.settings import Decoder
from gru_kws.language import languages
from gru_kws.language.base import Language, primary
from gru_kws.language.languages import ENGLISH
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe, parse_recipe
from gru_kws.phrases import automata, lexicon, rivals, sentences
from gru_kws.phrases.sentences import Sentences

Pronunciations = Mapping[str, tuple[str, ...]]
FOREIGN_DECODER = {
    "blank_penalty": 1.75,
    "sentence_blank_penalty": 2.5,
    "prior_weight": 0.75,
    "word_cost": 3.0,
    "word_slack": 4.0,
    "least_margin": 2.0,
}
"""The network learned only English. Another language's words fit worse, and their rivals better."""


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def with_language(recipe: Recipe, code: str) -> Recipe:
    synthesis = recipe.synthesis.model_copy(update={"language": languages.tidy_code(code)})
    return recipe.model_copy(update={"synthesis": synthesis})


def settle_language(recipe: Recipe, files: Sequence[Path], base: Model | None) -> Recipe:
    """With the recipe's own language, or else that of the sentence files, or else the base's.

    The decoder's settings suit that language, unless the recipe or a like base has its own.
    """
    if "language" not in recipe.synthesis.model_fields_set:
        usual = (base.recipe if base else recipe).synthesis.language
        stated = sum(map(sentences.read, files), Sentences()).code or usual
        recipe = with_language(recipe, usual if primary(stated) == primary(usual) else stated)
    english = recipe.language.is_english
    if english == (base.recipe.language.is_english if base and base.recipe.decodes else True):
        return recipe
    suiting = Decoder().model_dump(include=set(FOREIGN_DECODER)) if english else FOREIGN_DECODER
    own = recipe.decoder.model_dump(exclude_unset=True)
    return recipe.model_copy(update={"decoder": Decoder(**suiting | own)})


@dataclass(frozen=True)
class Typed:
    """The plain `phrases`, and the `intents` of sentence files and templates."""

    phrases: tuple[str, ...]
    intents: Sentences

    @classmethod
    def read(
        cls, say: Sequence[str], files: Sequence[Path] = (), language: Language = ENGLISH
    ) -> Self:
        texts = list(dict.fromkeys(map(tidy, say)))
        templates = sentences.of_templates([*filter(sentences.is_template, texts)])
        intents = sum(map(sentences.read, files), Sentences(code=language.code)) + templates
        return cls(tuple(text for text in texts if text not in templates.labels), intents)


@dataclass(frozen=True)
class Compiled:
    """The recipe with its pronunciations and its grammar, and what may surprise the user."""

    recipe: Recipe
    notes: list[str]


def spoken(text: str, language: Language = ENGLISH) -> str:
    """The words between spaces, so that one text can be found in another."""
    readable = text.isascii() or not language.is_english
    return f" {' '.join(language.words(text)) if readable else word_key(text)} "


def stated(own: Pronunciations, labels: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Those of the user's pronunciations that are of whole phrases, as the labels spell them."""
    by_key = {word_key(label): label for label in labels}
    return {by_key[word_key(text)]: said for text, said in own.items() if word_key(text) in by_key}


def refuse_wake_in_commands(phrase: str | None, recipe: Recipe) -> None:
    if phrase is None:
        return
    wake = spoken(phrase, recipe.language)
    commands = [word for word in recipe.words if word != phrase and word not in recipe.intents]
    inside = [repr(text) for text in commands if wake in spoken(text, recipe.language)]
    if inside or (recipe.intents and automata.of_grammar(recipe.grammar).holds(wake.split())):
        raise KwsError(
            f"{inside[0] if inside else 'a sentence'} holds the wake phrase {phrase!r}: "
            "leave that out of it, since a command is said after the wake phrase"
        )


def refuse_wake_template(phrase: str) -> None:
    if sentences.is_template(phrase):
        raise KwsError(f"the wake phrase {phrase!r} must be one plain phrase, with no brackets")


def _is_usual(text: str, said: Sequence[str], language: Language) -> bool:
    """Whether the phrase is said as in the dictionary, as most of a saved model's are. Only then
    are its near misses known."""
    if not sentences.rivals_of([text], language).phrases or language.guessed_words(text):
        return False
    first = lexicon.pronunciations(text, language=language)[0]
    usual, *own = (re.findall("[A-Z/]+", each) for each in (first, *said))
    return usual in own


def _heeded(
    every: rivals.Listed, listed: Collection[str], said: Sentences, overruled: Pronunciations
) -> rivals.Listed:
    """Those rivals that have a place in the commands. Each one that the user `listed` must."""
    language = said.language
    real = sentences.word_graph(said, overruled) if every else automata.Graph()
    heeded = {
        text: each for text, each in every.items() if real.holds(spoken(text, language).split())
    }
    if idle := [text for text in listed if text not in heeded]:
        raise KwsError(
            f"{idle[0]!r} has a rival, but is in no command that the decoder follows: check its "
            "spelling, and give no rival for a wake phrase or a trained word"
        )
    if (said.templates or said.phrases) and not (heeded or language.facts.opposites):
        raise KwsError(
            f"no opposites are known in the language {language.code!r}, so a command would fire "
            "for its opposite too: list them and the negated forms, each as --rival WORD=OTHER"
        )
    return heeded


def compile_recipe(
    table: dict[str, object],
    decoded: Sequence[str],
    intents: Sentences,
    own: Pronunciations,
    known: Pronunciations | None = None,
    listed: Collection[str] = (),
) -> Compiled:
    """`table` is a recipe with its words. The `decoded` ones are plain phrases for the decoder.

    The user's `own` pronunciations are of phrases or of single words. Those that are `known` come
    from a base model. Any other word has an output of the network. Of the table's rivals, the user
    `listed` some, and the others come from a base model too.
    """
    bare = parse_recipe(table | {"pronunciations": {}}, "the phrases")
    if not (decoded or intents.labels or own or listed):
        refuse_wake_in_commands(bare.wake, bare)
        return Compiled(bare.model_copy(update={"rivals": {}}), [])
    language = bare.language
    whole = dict(known or {}) | stated(own, decoded)
    of_words = {text: said for text, said in own.items() if len(text.split()) == 1}
    by_rule = [text for text in decoded if text not in whole]
    usual = [text for text in decoded if text in by_rule or _is_usual(text, whole[text], language)]
    said = intents + sentences.rivals_of([text for text in usual if text != bare.wake], language)
    heeded = _heeded(bare.rivals, listed, said, of_words)
    table = table | {"rivals": heeded}
    grammar, usually = sentences.with_phrases(said, by_rule, of_words, heeded)
    single = {spoken(text, language).strip(): each for text, each in of_words.items()}
    used = {part for word in grammar.words for part in word.text.split()}.union(
        *(spoken(t, language).split() for t in by_rule)
    )
    for text in own:
        if (
            not stated({text: ()}, decoded)
            and spoken(text, language).strip() not in used & single.keys()
        ):
            raise KwsError(
                f"{text!r} has a pronunciation, but is not one of the phrases or of their words"
            )
    phrases = {text: whole.get(text) or usually[text] for text in decoded}
    trained = [w for w in bare.words if w not in (*decoded, *intents.labels, bare.wake)]
    polite = [
        Word(w, lexicon.pronunciations(w, language=language))
        for w in sentences.rivals_of(trained, language).phrases
    ]
    recipe = parse_recipe(table | {"pronunciations": phrases}, "the phrases")
    grammar = replace(grammar, trained_words=tuple(polite))
    recipe = recipe.model_copy(update={"grammar": grammar})
    refuse_wake_in_commands(recipe.wake, recipe)
    wake = sentences.rivals_of([text for text in by_rule if text == bare.wake], language)
    notes = sentences.notes(said + wake, grammar, single, chain(*heeded.values()))
    notes += sentences.confusable(grammar, phrases, language)
    return Compiled(recipe, notes)
