"""A model of typed phrases, on the network of a base model."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from gru_kws.creating import cascade, typed
from gru_kws.creating.typed import Typed, spoken
from gru_kws.errors import KwsError
from gru_kws.evaluation import learned, stored
from gru_kws.evaluation.calibrator import Choice
from gru_kws.fixed.settings import MAX_WORDS
from gru_kws.language.base import primary
from gru_kws.model import folder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.phrases import lexicon, sentences

PER_PHRASE_PER_HOUR, MAX_PER_HOUR = 0.5, 3.0
WEAK_THRESHOLD = 0.4
"""Ordinary talk comes so near a phrase with a higher threshold that it is often missed."""


@dataclass(frozen=True)
class Phrase:
    """What became of one phrase. A trained word or an intent has no `pronunciations`."""

    text: str
    pronunciations: tuple[str, ...]
    guessed_words: tuple[str, ...]
    threshold: float
    false_alarms_per_hour: float
    within_budget: bool
    weak: bool
    set_by: str | None = None


def default_budget(words: Sequence[str], wake: str | None) -> float:
    """The false alarms per hour of a model of phrases, unless its recipe states them."""
    return min(PER_PHRASE_PER_HOUR * (len(words) if wake is None else 1), MAX_PER_HOUR)


def _trained_outputs(base: Model, phrases: Sequence[str], given: Typed) -> dict[str, str]:
    """The trained word for each phrase that is one, and that is no part of another or a sentence.

    Only the decoder can tell "on" from the end of "lights on".
    """
    language = given.intents.language
    if primary(language.code) != primary(base.recipe.language.code):
        return {}
    trained = {spoken(w, language): w for w in base.own_words if not base.recipe.is_typed(w)}
    said = {label: spoken(label, language) for label in phrases}
    if trained.keys().isdisjoint(said.values()):
        return {}
    in_sentences = sentences.grammar(given.intents).real_words()
    others = [*said.values(), *(f" {word} " for word in in_sentences)]
    return {
        label: trained[text]
        for label, text in said.items()
        if text in trained and sum(text in other for other in others) == 1
    }


def _shipped_base(phrases: Sequence[str], given: Typed) -> Model:
    """`default` hears its own words best, and the other network every other phrase."""
    default = folder.load()
    if not given.intents.labels and len(_trained_outputs(default, phrases, given)) == len(phrases):
        return default
    return folder.load(folder.phoneme_base())


def new_model(
    base: Model | None,
    say: Sequence[str] = (),
    wake: str | None = None,
    recipe: Recipe | None = None,
    files: Sequence[Path] = (),
    wake_model: Model | None = None,
) -> Model:
    """`files` hold sentences. The recipe's words and wake phrase count where none are given."""
    own = typed.settle_language(recipe or Recipe(), files, base)
    language, wake = own.language, own.wake if wake is None else wake
    if wake_model:
        wake_model = cascade.wake_part(wake_model, wake)
        wake = wake_model.words[0]
    elif wake is not None:
        typed.refuse_wake_template(wake := typed.tidy(wake))
    given = Typed.read(say or own.words, files, language)
    # A saved recipe's words include the names of its intents.
    commands = [t for t in given.phrases if t != wake and (say or t not in given.intents.labels)]
    labels = [*([] if wake is None else [wake]), *commands, *given.intents.labels]
    if len(labels) <= bool(wake_model):
        raise KwsError(f"give a phrase with --say, --sentences{'' if wake_model else ' or --wake'}")
    if len(labels) > MAX_WORDS:
        raise KwsError(f"these are {len(labels)} phrases, and a model takes at most {MAX_WORDS}")
    phrases = commands if wake_model or wake is None else [wake, *commands]
    base = base or _shipped_base(phrases, given)
    base.require_audio("new")
    if not base.recipe.network.phonemes or not base.background:
        raise KwsError(
            "that model has no phoneme outputs stored from speech, which typed phrases need: "
            "leave out --from, or use `gru-kws train`"
        )
    overruled = typed.stated(own.pronunciations, phrases)
    trained = {
        k: v for k, v in _trained_outputs(base, phrases, given).items() if k not in overruled
    }
    if language.is_english:
        lexicon.refuse_homophones([text for text in phrases if text not in overruled])

    budget = {"false_alarms_per_hour": default_budget(labels, wake)}
    table = base.settings_under(own, {"budget": budget}) | {"words": labels, "wake": wake}
    decoded = [text for text in phrases if text not in trained]
    compiled = typed.compile_recipe(table, decoded, given.intents, own.pronunciations)
    renamed = {word: label for label, word in trained.items()}
    model = Model.create(
        compiled.recipe,
        labels,
        base.floating,
        base.tflite,
        trained_words=[renamed.get(word, word) for word in base.trained_words],
        wake_model=wake_model,
    )
    known = {label: base.thresholds[base.words.index(word)] for label, word in trained.items()}
    choices = stored.choose(model.recipe, base, model.trained_words, known)
    if wake_model:
        rate = wake_model.recipe.budget.false_alarms_per_hour
        choices[0] = Choice(wake_model.thresholds[0], None, rate, True)
    found = [
        Phrase(
            label,
            model.recipe.pronunciations.get(label, ()),
            tuple(language.guessed_words(label)) if label in set(decoded) - set(overruled) else (),
            choice.threshold,
            choice.false_alarms_per_hour,
            choice.within_budget,
            model.recipe.is_typed(label) and choice.threshold > WEAK_THRESHOLD,
            choice.set_by,
        )
        for label, choice in zip(labels, choices, strict=True)
    ]
    model = replace(model, thresholds=tuple(choice.threshold for choice in choices))
    figures = {"phrases": [asdict(phrase) for phrase in found], "notes": compiled.notes}
    model = model.with_metrics(figures | learned.metrics(base), "the base model's stored outputs")
    return replace(model, card=_card(model, base))


def phrases_of(model: Model) -> list[Phrase]:
    """Of a model from `new_model`."""
    return [Phrase(**each) for each in model.metrics["phrases"]]


def _without_pronunciation(model: Model, text: str) -> str:
    if text not in model.own_words:
        return "(the wake model's phrase, at its budget)"
    return "(sentences)" if model.recipe.is_typed(text) else "(a trained word)"


def rows(model: Model) -> list[tuple[str, ...]]:
    body = [
        (
            phrase.text,
            f"{phrase.threshold:.2f}",
            f"{phrase.false_alarms_per_hour:.2f}",
            " or ".join(phrase.pronunciations) or _without_pronunciation(model, phrase.text),
        )
        for phrase in phrases_of(model)
    ]
    return [("Phrase", "Threshold", "False alarms per hour", "Said as"), *body]


def notes(model: Model) -> list[str]:
    phrases = phrases_of(model)
    found = ["The false alarms are those to expect in unbroken talk."]
    if model.wake and len(phrases) > 1:
        seconds = model.recipe.detector.wake_window_ms / 1000
        found[0] += (
            f" Commands fire only for {seconds:g} s after {model.wake!r} or another command,"
            " so theirs count only that time."
        )
    for budget in dict.fromkeys(phrase.set_by for phrase in phrases if phrase.set_by):
        texts = ", ".join(repr(phrase.text) for phrase in phrases if phrase.set_by == budget)
        found.append(f"The budget {budget}, set the threshold of {texts}.")
    if not all(phrase.set_by for phrase in phrases):
        found.append("A threshold that no budget set is the lowest allowed, or the base model's.")
    found += model.metrics["notes"]
    if weak := [repr(phrase.text) for phrase in phrases if phrase.weak]:
        found.append(
            f"Too short, or too like ordinary talk, to be heard well: {', '.join(weak)}. Choose"
            f" longer phrases{'' if model.wake else ', or put a --wake phrase before them'}."
        )
    if over := [repr(phrase.text) for phrase in phrases if not phrase.within_budget]:
        found.append(f"Over the budget even at the highest threshold: {', '.join(over)}.")
    return found


def _card(model: Model, base: Model) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(re.sub(r"([|\\`*_<\[])", r"\\\1", cell) for cell in cells) + " |"

    head, *body = rows(model)
    paragraphs = [
        "# Typed phrases",
        f"Model {model.id}, made by `gru-kws new` on the network of model {base.id}. No recording"
        " of these phrases was measured: `gru-kws evaluate` does that.",
        "\n".join([line(head), line(["---"] * len(head)), *map(line, body)]),
        *notes(model),
        *(["## Credits", base.credits] if base.credits else []),
    ]
    return "\n\n".join(paragraphs) + "\n"
