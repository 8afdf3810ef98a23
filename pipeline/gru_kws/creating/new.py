"""A model of typed and learned phrases, on the network of a base model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from gru_kws.creating import cascade, takes, typed
from gru_kws.creating.takes import Takes
from gru_kws.creating.typed import Typed, spoken
from gru_kws.data.labels import word_key
from gru_kws.errors import KwsError
from gru_kws.evaluation import learned, stored, template_thresholds
from gru_kws.evaluation.calibrator import Choice
from gru_kws.fixed.settings import MAX_WORDS
from gru_kws.language.base import primary
from gru_kws.model import folder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe, parse_recipe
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
    trained = {spoken(w, language): w for w in base.own_words if base.recipe.has_output(w)}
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


def _choices(model: Model, base: Model, trained: Mapping[str, float]) -> list[Choice]:
    """Each word that is always listened for has an equal part of the false alarms."""
    recipe = model.recipe
    always = [word for word in recipe.words if not recipe.needs_wake(word)]
    each = recipe.budget.false_alarms_per_hour / len(always)
    if 0 < (count := sum(word not in recipe.learned for word in always)) < len(always):
        budget = recipe.budget.model_copy(update={"false_alarms_per_hour": each * count})
        recipe = recipe.model_copy(update={"budget": budget})
    choices = {}
    if len(recipe.learned) < len(recipe.words):
        found = stored.choose(recipe, base, model.trained_words, trained)
        choices = dict(zip(recipe.words, found, strict=True))
    for word in recipe.learned:
        assert model.embedding
        per_hour = each if word in always else None
        at_once = len(always) - count if word in always else len(recipe.learned)
        choices[word] = template_thresholds.choose(model.embedding, per_hour, at_once)
    return [choices[word] for word in recipe.words]


def new_model(
    base: Model | None,
    say: Sequence[str] = (),
    wake: str | None = None,
    recipe: Recipe | None = None,
    files: Sequence[Path] = (),
    wake_model: Model | None = None,
    said: Takes | None = None,
) -> Model:
    """`files` hold sentences. The recipe's words and wake phrase count where none are given."""
    own = typed.settle_language(recipe or Recipe(), files, base)
    language, wake = own.language, own.wake if wake is None else wake
    if wake_model:
        wake_model = cascade.wake_part(wake_model, wake)
        wake = wake_model.words[0]
    elif wake is not None:
        typed.refuse_wake_template(wake := typed.tidy(wake))
    said = said or {}
    by_key = {word_key(text): text for text in said}
    wake = wake and (wake if wake_model else by_key.get(word_key(wake), wake))
    given = Typed.read(say or [w for w in own.words if word_key(w) not in by_key], files, language)
    if both := [t for t in (*given.phrases, *given.intents.labels) if word_key(t) in by_key]:
        raise KwsError(f"{both[0]!r} is both typed and learned: leave one out")
    # A saved recipe's words include the names of its intents.
    commands = [t for t in given.phrases if t != wake and (say or t not in given.intents.labels)]
    labels = [*([] if wake is None else [wake]), *commands, *given.intents.labels]
    labels += [text for text in said if text != wake]
    if len(labels) <= bool(wake_model):
        ways = "--say or --sentences" if wake_model else "--say, --sentences, --takes or --wake"
        raise KwsError(f"give a phrase with {ways}")
    if len(labels) > MAX_WORDS:
        raise KwsError(f"these are {len(labels)} phrases, and a model takes at most {MAX_WORDS}")
    phrases = commands if wake_model or wake is None or wake in said else [wake, *commands]
    base = base or (folder.load(folder.phoneme_base()) if said else _shipped_base(phrases, given))
    base.require_audio("new")
    if not base.recipe.network.phonemes or not base.background:
        raise KwsError(
            "that model has no phoneme outputs stored from speech, which typed phrases need: "
            "leave out --from, use `gru-kws train`, or train it with more speech to validate on"
        )
    overruled = typed.stated(own.pronunciations, phrases)
    trained = {
        k: v for k, v in _trained_outputs(base, phrases, given).items() if k not in overruled
    }
    if language.is_english:
        lexicon.refuse_homophones([text for text in phrases if text not in overruled])

    budget = {"false_alarms_per_hour": default_budget(labels, wake)}
    table = base.settings_under(own, {"budget": budget})
    whole = parse_recipe(
        table | {"words": labels, "wake": wake, "pronunciations": {}}, "the phrases"
    )
    table |= {"words": [t for t in labels if t not in said], "wake": None if wake in said else wake}
    decoded = [text for text in phrases if text not in trained]
    compiled = typed.compile_recipe(
        table, decoded, given.intents, own.pronunciations, {}, own.rivals
    )
    renamed = {word: label for label, word in trained.items()}
    taught = takes.learn(base, said)
    model = Model.create(
        compiled.recipe.model_copy(update={"wake": whole.wake, "learned": taught.templates}),
        labels,
        base.floating,
        base.tflite,
        trained_words=[renamed.get(word, word) for word in base.trained_words],
        wake_model=wake_model,
        embedding=base.embedding if said else None,
    )
    known = {label: base.thresholds[base.words.index(word)] for label, word in trained.items()}
    choices = _choices(model, base, known)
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
    figures = {
        "phrases": [asdict(phrase) for phrase in found],
        "notes": compiled.notes + taught.notes,
        **learned.metrics(base, taught.used),
    }
    model = model.with_metrics(figures, "the base model's stored outputs")
    return replace(model, card=_card(model, base))


def phrases_of(model: Model) -> list[Phrase]:
    """Of a model from `new_model`."""
    return [Phrase(**each) for each in model.metrics["phrases"]]


def _without_pronunciation(model: Model, text: str) -> str:
    if text not in model.own_words:
        return "(the wake model's phrase, at its budget)"
    if template := model.recipe.learned.get(text):
        return "(learned from takes)" if template.data else "(to be learned on the device)"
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
    if model.recipe.learned:
        found[0] += (
            " For a learned phrase they come from a rule, and may be some times more or fewer."
        )
    if not model.recipe.language.is_english:
        found[0] += " The talk is English: expect more from talk in the phrases' own language."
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
        "# Phrases" if model.recipe.learned else "# Typed phrases",
        f"Model {model.id}, made by `gru-kws new` on the network of model {base.id}. No recording"
        " of these phrases was measured: `gru-kws evaluate` does that.",
        "\n".join([line(head), line(["---"] * len(head)), *map(line, body)]),
        *notes(model),
        *(["## Credits", base.credits] if base.credits else []),
    ]
    return "\n\n".join(paragraphs) + "\n"
