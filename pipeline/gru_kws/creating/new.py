"""A model of typed phrases, on the network of a base model."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from gru_kws.data import pronunciation
from gru_kws.data.corpus import word_key
from gru_kws.errors import KwsError
from gru_kws.evaluation import stored
from gru_kws.fixed import prefix_tree
from gru_kws.fixed.settings import MAX_WORDS
from gru_kws.model import folder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe, parse_recipe
from gru_kws.phrases import lexicon

PER_PHRASE_PER_HOUR, MOST_PER_HOUR = 0.5, 3.0
WEAK_THRESHOLD = 0.4
"""Ordinary talk comes so near a phrase with a higher threshold that it is often missed."""


@dataclass(frozen=True)
class Phrase:
    """What became of one phrase. A trained word has no `pronunciations`."""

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
    return min(PER_PHRASE_PER_HOUR * (len(words) if wake is None else 1), MOST_PER_HOUR)


def _labels(say: Sequence[str], wake: str | None) -> list[str]:
    given = say if wake is None else [wake, *say]
    texts = [unicodedata.normalize("NFC", text.strip()) for text in given]
    if not texts:
        raise KwsError("give a phrase with --say or --wake")
    if len(texts := list(dict.fromkeys(texts))) > MAX_WORDS:
        raise KwsError(f"these are {len(texts)} phrases, and a model takes at most {MAX_WORDS}")
    return texts


def stated_pronunciations(own: Recipe, labels: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Those of a recipe, under the spelling of the labels."""
    by_key = {word_key(label): label for label in labels}
    for text in own.pronunciations:
        if word_key(text) not in by_key:
            raise KwsError(f"{text!r} has a pronunciation, but is not one of the phrases")
    return {by_key[word_key(text)]: said for text, said in own.pronunciations.items()}


def _trained_outputs(base: Model, labels: Sequence[str]) -> dict[str, str]:
    """The trained word for each label that is one, and that is no part of another phrase.

    Only the decoder can tell "on" from the end of "lights on".
    """

    def spoken(text: str) -> str:
        return f" {' '.join(pronunciation.words(text)) if text.isascii() else word_key(text)} "

    trained = {spoken(word): word for word in base.words if word not in base.recipe.pronunciations}
    said = {label: spoken(label) for label in labels}
    return {
        label: trained[text]
        for label, text in said.items()
        if text in trained and sum(text in other for other in said.values()) == 1
    }


def _shipped_base(labels: Sequence[str]) -> Model:
    """`default` hears its own words best, and the other network every other phrase."""
    default = folder.load()
    if len(_trained_outputs(default, labels)) == len(labels):
        return default
    return folder.load(folder.phoneme_base())


def new_model(
    base: Model | None,
    say: Sequence[str] = (),
    wake: str | None = None,
    recipe: Recipe | None = None,
) -> Model:
    """The recipe's words and wake phrase count where none are given. See `phrases_of`."""
    own = recipe or Recipe()
    wake = own.wake if wake is None else wake
    labels = _labels(say or own.words, wake)
    base = base or _shipped_base(labels)
    base.require_audio("new")
    if not base.recipe.network.phonemes or not base.background:
        raise KwsError(
            "that model has no phoneme outputs stored from speech, which typed phrases need: "
            "leave out --from, or use `gru-kws train`"
        )
    overruled = stated_pronunciations(own, labels)
    trained = {k: v for k, v in _trained_outputs(base, labels).items() if k not in overruled}
    typed = {k: overruled.get(k) or lexicon.variants(k) for k in labels if k not in trained}
    every = typed | {label: lexicon.variants(label) for label in trained if label.isascii()}
    prefix_tree.refuse_homophones(
        [(label, prefix_tree.path_of(said)) for label in every for said in every[label]]
    )

    budget = default_budget(labels, wake)
    table = base.settings_under(own, {"budget": {"false_alarms_per_hour": budget}})
    table |= {"words": labels, "wake": None if wake is None else labels[0], "pronunciations": typed}
    renamed = {word: label for label, word in trained.items()}
    before = dict(zip(base.words, base.thresholds, strict=True))
    model = Model.create(
        parse_recipe(table, "the phrases"),
        labels,
        base.floating,
        base.tflite,
        [before[trained[label]] if label in trained else 1 for label in labels],
        trained_words=[renamed.get(word, word) for word in base.trained_words],
    )
    known = {label: before[word] for label, word in trained.items()}
    choices = stored.choose(model.recipe, base, model.trained_words, known)
    phrases = [
        Phrase(
            label,
            typed.get(label, ()),
            () if label in trained | overruled else tuple(lexicon.guessed_words(label)),
            choice.threshold,
            choice.false_alarms_per_hour,
            choice.within_budget,
            label in typed and choice.threshold > WEAK_THRESHOLD,
            choice.set_by,
        )
        for label, choice in zip(labels, choices, strict=True)
    ]
    model = replace(model, thresholds=tuple(choice.threshold for choice in choices))
    figures = {"phrases": [asdict(phrase) for phrase in phrases]}
    model = model.with_metrics(figures, "the base model's stored outputs")
    return replace(model, card=_card(model, base))


def phrases_of(model: Model) -> list[Phrase]:
    """Of a model from `new_model`."""
    return [Phrase(**each) for each in model.metrics["phrases"]]


def rows(model: Model) -> list[tuple[str, ...]]:
    body = [
        (
            phrase.text,
            f"{phrase.threshold:.2f}",
            f"{phrase.false_alarms_per_hour:.2f}",
            " or ".join(phrase.pronunciations) or "(a trained word)",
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
    if guessed := dict.fromkeys(word for phrase in phrases for word in phrase.guessed_words):
        found.append(
            f"The English dictionary lacks {', '.join(map(repr, guessed))}, so that is a guess."
            " Overrule it with --pronounce. For another language, use `gru-kws train`."
        )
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
