"""The two jobs of a model whose wake phrase has a network of its own."""

from collections.abc import Sequence
from pathlib import Path

from gru_kws.creating import cascade
from gru_kws.creating.new import new_model
from gru_kws.creating.typed import Typed, refuse_wake_in_commands, settle_language, spoken
from gru_kws.errors import KwsError
from gru_kws.evaluation.calibrator import IN_WINDOW_PER_HOUR
from gru_kws.model import folder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe, parse_recipe
from gru_kws.phrases.sentences import grammar
from gru_kws.training.job import Folders, Job
from gru_kws.training.planning import corrections
from gru_kws.training.planning.one_network import plan
from gru_kws.training.planning.settings import WAKE_BASE
from gru_kws.training.planning.words import refuse_inherited_sentences


def is_wanted(base: Model | None, wake: str | None, wake_model: Model | None) -> bool:
    """A large network would cost too much to listen all day."""
    large = base and base.network.macs > cascade.ALWAYS_ON_WEIGHTS
    return bool(wake_model or (base and base.wake_model) or (large and wake))


def _in_window(recipe: Recipe, wake: str, commands: Sequence[str]) -> Recipe:
    """Commands are heard only after the wake phrase, so they may give more false alarms."""
    table = recipe.model_dump(exclude_unset=True, exclude={"wake"})
    said = table.pop("pronunciations", {})
    table["pronunciations"] = {
        text: each
        for text, each in said.items()
        if spoken(text) not in spoken(wake) or any(spoken(text) in spoken(c) for c in commands)
    }
    table["words"] = [word for word in recipe.words if spoken(word) != spoken(wake)]
    table["budget"] = table.get("budget", {}) | dict.fromkeys(
        cascade.WAKE_BUDGETS, IN_WINDOW_PER_HOUR
    )
    return parse_recipe(table, "the commands")


def _of_wake(recipe: Recipe, wake: str) -> Recipe:
    table = recipe.model_dump(exclude_unset=True, exclude={"words", "network", "rivals"})
    said = table.pop("pronunciations", {})
    table["pronunciations"] = {k: v for k, v in said.items() if spoken(k) in spoken(wake)}
    return parse_recipe(table, "the wake phrase")


def _corrections(recipe: Recipe, folders: Folders, base: Model) -> tuple[Job, Job] | None:
    """Each network mends its own mistakes."""
    wake = cascade.wake_part(base)
    commands = corrections.plan(_in_window(recipe, wake.words[0], ()), folders, base, wake.words)
    waker = corrections.plan(_of_wake(recipe, wake.words[0]), folders, wake, base.own_words)
    return (
        (commands, waker) if commands and waker and (commands.mistakes or waker.mistakes) else None
    )


def plan_both(
    recipe: Recipe,
    folders: Folders,
    *,
    words: Sequence[str],
    say: Sequence[str],
    wake: str | None,
    base: Model | None,
    teacher: Model | None,
    sentences: Sequence[Path],
    wake_model: Model | None,
) -> tuple[Job | Model, Job | Model]:
    """That of the commands, and that of the wake phrase. What needs no training is a model."""
    recipe = settle_language(recipe, sentences, base)
    adds = words or say or wake or sentences or teacher or wake_model
    if base and folders.clips and not adds and (fixes := _corrections(recipe, folders, base)):
        return fixes
    waker: Job | Model
    if own := wake_model or (None if wake else base and base.wake_model):
        waker = cascade.wake_part(own, wake or None)
    else:
        assert wake is not None
        small = folder.load(WAKE_BASE)
        waker = plan(_of_wake(recipe, wake), folders, words=[wake], wake=wake, base=small)
    phrase = waker.recipe.words[0]
    words, say = (
        [text for text in some if spoken(text) != spoken(phrase)]
        for some in (words or recipe.words, say)
    )
    texts = list(words)
    if recipe.pronunciations:  # only to share these out must the sentences be compiled here too
        given = Typed.read(say, sentences, recipe.language)
        texts += [*given.phrases, *grammar(given.intents).real_words()]
    recipe = _in_window(recipe, phrase, texts)
    commands: Job | Model
    if base and not (folders.clips or say or sentences):
        kept = words or [word for word in base.own_words if spoken(word) != spoken(phrase)]
        refuse_inherited_sentences(base, kept)
        commands = new_model(base, kept, None, recipe)
    else:
        commands = plan(
            recipe,
            folders,
            words=words,
            say=say,
            base=base,
            teacher=teacher,
            sentences=sentences,
            ignored=phrase,
        )
    refuse_wake_in_commands(phrase, commands.recipe)
    if commands.recipe.front_end != waker.recipe.front_end:
        raise KwsError("the wake model must have the same [front_end] as that of the commands")
    return commands, waker
