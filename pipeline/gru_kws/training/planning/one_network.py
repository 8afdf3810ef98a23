"""The job of a model with one network."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from gru_kws.creating.typed import Typed, refuse_wake_template, settle_language, stated
from gru_kws.data.corpus import word_key
from gru_kws.errors import KwsError
from gru_kws.model import folder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Preset, Recipe, parse_recipe
from gru_kws.phrases import lexicon
from gru_kws.training import mistakes
from gru_kws.training.job import Folders, Job
from gru_kws.training.planning import corrections, decoding, settings, sources
from gru_kws.training.planning.words import (
    Words,
    by_key,
    inherited_wake,
    merge,
    refuse_inherited_sentences,
)
from gru_kws.training.vocabulary import Vocabulary


def _refuse_unreadable(said: Collection[str], recipe: Recipe) -> None:
    """A synthesizer would say anything, in whatever language it speaks."""
    own = recipe.pronunciations
    of_words = {text: each for text, each in own.items() if len(text.split()) == 1}
    for text in sorted(set(said).difference(stated(own, [*said]))):
        lexicon.pronunciations(text, overruled=of_words, language=recipe.language)


def _is_wake_base(model: Model) -> bool:
    return model.id == folder.load(settings.WAKE_BASE).id


def _is_decoded_wake_phrase(words: Words, recipe: Recipe, base: Model) -> bool:
    """Whether the words are only that, in English."""
    return (
        words.every == words.taught == (words.wake,)
        and recipe.language.is_english
        and base.recipe.network.phonemes
        and bool(recipe.pronunciations or decoding.decodable(words.every, words.every, recipe))
    )


def plan(
    recipe: Recipe,
    folders: Folders,
    *,
    words: Sequence[str] = (),
    say: Sequence[str] = (),
    wake: str | None = None,
    base: Model | None = None,
    teacher: Model | None = None,
    sentences: Sequence[Path] = (),
    ignored: str | None = None,
) -> Job:
    """Without `words` here or in the recipe, the model gets the base's words and every folder.

    With no `base`, it starts from a shipped network, unless the recipe describes its own.
    With sentences, it keeps only those of the base's words that are named, and so does the base
    of wake phrases if it is given nothing but one. An `ignored` folder holds no keyword.
    """
    recipe = settle_language(recipe, sentences, base)
    given = Typed.read(say, sentences, recipe.language)
    say, intents = given.phrases, given.intents.labels
    if not (folders.clips or say or wake or intents):
        raise KwsError("give a folder of recordings, a phrase with --say, or --sentences")
    adds = words or say or wake or intents or teacher
    if base and not (adds or ignored) and (fix := corrections.plan(recipe, folders, base)):
        return fix
    given_base = base
    inherited = base.own_words if base and not intents else ()
    if base:
        refuse_inherited_sentences(base, inherited)
    words = words or recipe.words
    wake = wake or recipe.wake or inherited_wake(base, words or inherited)
    typed = [*say, *filter(None, [wake])]
    data = sources.select(folders, [*words, *typed])
    if not base and not {"front_end", "network"} & recipe.model_fields_set:
        named = [*(words or data["clips"].words), *typed]
        decodes = intents or recipe.pronunciations or decoding.decodable(named, typed, recipe)
        base = folder.load(folder.phoneme_base() if decodes else "default")

    recorded = [word for word in data["clips"].words if word_key(word) != word_key(ignored or "")]
    if not (recorded or inherited or typed or intents):
        raise KwsError(f"{folders.clips} has no folder for a keyword")
    if wake and len(by_key([*typed, *recorded])) == 1 and given_base and _is_wake_base(given_base):
        inherited = ()
    merged = merge(words or [*inherited, *recorded], recorded, say, wake, base)
    if merged.wake and merged.wake in merged.said:
        refuse_wake_template(merged.wake)
    table = recipe.model_dump()
    if base:
        preset: Preset = {}
        if intents and not recipe.language.is_english:
            preset = settings.for_foreign_sentences(alone=not (typed or folders.clips))
        elif not intents and _is_decoded_wake_phrase(merged, recipe, base):
            preset = settings.for_wake_phrase(base)
        table = settings.on_top_of(base, recipe, preset)
    table |= {"words": (*merged.every, *intents), "wake": merged.wake}
    planned = parse_recipe(table | {"pronunciations": {}}, "the words")
    _refuse_unreadable(merged.said, recipe)
    if planned.synthesis.english:
        lexicon.refuse_homophones([*merged.every])
    if teacher:
        settings.check_teacher(teacher, planned)
    if base:
        table["budget"] = settings.default_budgets(planned) | table.get("budget", {})
    compiled = decoding.with_decoder(table, recipe, merged.taught, typed, given, base)
    if base and not folders.speech:
        data |= sources.public(folders)
    vocabulary = Vocabulary.of(compiled.recipe, merged.taught)
    job = Job(compiled.recipe, vocabulary, merged.said, data, base, teacher or base, compiled.notes)
    if not given_base:
        return job
    wrong, _ = mistakes.try_clips(given_base, job.recipe.words, data["clips"].train)
    return replace(job, mistakes=wrong)
