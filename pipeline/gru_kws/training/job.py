"""What to train: the data, the words and the recipe, checked before any slow work starts."""

import difflib
import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gru_kws.creating.new import default_budget
from gru_kws.creating.typed import Compiled, Typed, compile_recipe, stated
from gru_kws.data import corpus, download, selection
from gru_kws.data.corpus import word_key
from gru_kws.data.selection import Selection
from gru_kws.errors import KwsError
from gru_kws.fixed import graph
from gru_kws.model import folder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe, parse_recipe
from gru_kws.phrases import lexicon
from gru_kws.training.corpus import phonetics
from gru_kws.training.vocabulary import Vocabulary

PUBLIC_SETS = {
    "speech": ("librispeech-dev", "librispeech-dev-other/validation", "common-voice"),
    "noise": ("household", "laughs-and-sighs", "effects"),
    "music": ("music", "more-music"),
}
"""What fine-tuning downloads for a user who brings no speech, and which part of it is used."""
WAKE_EVERYDAY_PER_HOUR = 1.0
FINE_TUNING: dict[str, dict[str, Any]] = {
    "training": {
        "steps": 1200,
        "batch": 24,
        "learning_rate": 1e-3,
        "weight_decay": 0.0,
        "state_distillation_weight": 5.0,
        "aligned_words": 40_000,
    },
}
"""The settings that have another default when there is a model to start from."""


@dataclass(frozen=True)
class Folders:
    """`clips` has a folder for each word, and `rooms` have impulse responses."""

    clips: Path | None = None
    speech: Sequence[Path] = ()
    noise: Sequence[Path] = ()
    music: Sequence[Path] = ()
    rooms: Sequence[Path] = ()


@dataclass(frozen=True)
class Job:
    """`data` has what was found in each kind of folder, under the names of `Folders`.

    The words that are `said` came as text, and must be synthesized.
    """

    recipe: Recipe
    vocabulary: Vocabulary
    said: frozenset[str]
    data: dict[str, Selection]
    base: Model | None
    teacher: Model | None
    notes: Sequence[str] = ()

    def describe(self) -> str:
        """What was understood, for the user to check before training starts."""
        found = [each.describe() for each in self.data.values() if each.train or each.validation]
        words = [
            f'"{w}"' + " (the wake phrase)" * (w == self.recipe.wake) for w in self.recipe.words
        ]
        start = f"from the model {self.base.id}" if self.base else "from scratch"
        said = [f'  "{w}" is said {phonemes}' for w, phonemes in self.vocabulary.decoded.items()]
        return "\n".join([*found, f"Keywords, {start}: {', '.join(words)}", *said, *self.notes])


def _on_top_of(base: Model, own: Recipe) -> dict[str, Any]:
    base.require_audio("train --from")
    language = {"language": base.recipe.synthesis.language}
    return base.settings_under(own, FINE_TUNING | {"synthesis": language})


def _check_teacher(teacher: Model, recipe: Recipe) -> None:
    teacher.require_audio("train --teacher")
    own = recipe.front_end, recipe.network.frames_per_step
    if own != (teacher.recipe.front_end, teacher.recipe.network.frames_per_step):
        raise KwsError("the recipe must have the teacher's [front_end] and frames_per_step")


def _check_decoder(recipe: Recipe) -> None:
    """What saving the model would refuse must not wait for training."""
    if (recipe.decodes or recipe.training.store_outputs) and not recipe.network.phonemes:
        raise KwsError(
            "sentences, [pronunciations] and training.store_outputs need network.phonemes = true"
        )
    graph.of_settings(recipe)


def _by_key(words: Sequence[str]) -> dict[str, str]:
    """Each word once, as it was first spelt."""
    spelt: dict[str, str] = {}
    for word in words:
        spelt.setdefault(word_key(word), unicodedata.normalize("NFC", word.strip()))
    return spelt


def _select(folders: Folders, keywords: Sequence[str]) -> dict[str, Selection]:
    clips = Selection("")
    if folders.clips:
        clips = selection.clips(folders.clips, keywords)
        clips.train += corpus.background(folders.clips)
    return {
        "clips": clips,
        "speech": selection.speech(folders.speech),
        "noise": selection.noise(folders.noise),
        "music": selection.music(folders.music),
        "rooms": selection.rooms(folders.rooms),
    }


def _decodable(words: Sequence[str], typed: Sequence[str], recipe: Recipe) -> list[str]:
    """On real voices the decoder beats an output that was trained on few or synthesized ones, but
    it needs a phrase that is long and in English."""
    if not (recipe.synthesis.takes and recipe.synthesis.english):
        return []
    long = [word for word in words if word.isascii() and phonetics.is_long(word)]
    # A folder's name that the dictionary lacks may be no guide to what was recorded.
    trusted = _by_key(typed)
    return [word for word in long if word_key(word) in trusted or not lexicon.guessed_words(word)]


def _with_decoder(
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
        decoded += _decodable(taught, typed, planned)
    decoded = list(dict.fromkeys([*decoded, *stated(own.pronunciations, planned.words)]))
    known = {word: before[word] for word in decoded if word in before}
    return compile_recipe(table, decoded, given.intents, own.pronunciations, known)


def _public(folders: Folders) -> dict[str, Selection]:
    """Each kind that the user has not brought. A set that cannot be had is left out."""
    found, faults = {}, {}
    for kind, names in PUBLIC_SETS.items():
        paths = []
        for name, _, part in (each.partition("/") for each in names if not getattr(folders, kind)):
            try:
                paths.append(download.cached(name) / part)
            except KwsError as error:
                faults[name] = error
        if paths:
            found[kind] = getattr(selection, kind)(paths)
    if faults:
        print(
            f"Going on without {'' if 'speech' in found else 'real speech, and without '}"
            f"{', '.join(faults)}, since {next(iter(faults.values()))}. The model will raise more "
            "false alarms: give --speech, --noise and --music, or train again when online.",
            file=sys.stderr,
        )
    return found


def refuse_inherited_sentences(base: Model, kept: Sequence[str]) -> None:
    """An intent would be taken for a phrase that is said as its name is."""
    if base.recipe.intents.intersection(kept):
        raise KwsError("the model to start from has sentences: give them again, or other ones")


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
    With sentences, it keeps only those of the base's words that are named. An `ignored` folder
    holds no keyword.
    """
    given = Typed.read(say, sentences)
    say, intents = given.phrases, given.intents.labels
    if not (folders.clips or say or wake or intents):
        raise KwsError("give a folder of recordings, a phrase with --say, or --sentences")
    inherited = base.own_words if base and not intents else ()
    if base:
        refuse_inherited_sentences(base, inherited)
    if (
        base
        and base.wake
        and not base.wake_model
        and word_key(base.wake) in _by_key(words or recipe.words or inherited)
    ):
        wake = wake or recipe.wake or base.wake
    wake = wake or recipe.wake
    typed = [*say, *filter(None, [wake])]
    data = _select(folders, [*(words or recipe.words), *typed])
    if not base and not {"front_end", "network"} & recipe.model_fields_set:
        named = [*(words or recipe.words or data["clips"].words), *typed]
        decodes = intents or recipe.pronunciations or _decodable(named, typed, recipe)
        base = folder.load(folder.phoneme_base() if decodes else "default")
    table = _on_top_of(base, recipe) if base else recipe.model_dump()

    recorded, trained = _by_key(data["clips"].words), _by_key(base.trained_words if base else ())
    known = trained | _by_key(base.own_words if base else ())
    recorded.pop(word_key(ignored or ""), None)
    if not (recorded or inherited or typed or intents):
        raise KwsError(f"{folders.clips} has no folder for a keyword")
    unheard_wake = [wake] if wake and word_key(wake) not in recorded | known else []
    # An output that learned from real voices would only lose by learning from synthesized ones.
    said = {key: text for key, text in _by_key([*say, *unheard_wake]).items() if key not in trained}
    available = said | recorded | known
    listed = words or recipe.words or [*inherited, *recorded.values()]
    wanted = _by_key([*listed, *typed])
    for key, word in wanted.items():
        if key not in available:
            nearest = difflib.get_close_matches(key, available, 1, 0)[0]
            raise KwsError(f"there are no clips of {word!r}; the nearest is {available[nearest]!r}")
    final = {key: available[key] for key in wanted}
    table |= {"words": (*final.values(), *intents), "wake": final[word_key(wake)] if wake else None}
    planned = parse_recipe(table | {"pronunciations": {}}, "the words")
    if planned.synthesis.english:
        lexicon.refuse_homophones([*final.values()])
    if teacher:
        _check_teacher(teacher, planned)
    taught = tuple(word for key, word in final.items() if key in recorded | said)
    if base:
        budget = {"false_alarms_per_hour": default_budget(planned.words, planned.wake)}
        budget |= {"everyday_alarms_per_hour": WAKE_EVERYDAY_PER_HOUR} if planned.wake else {}
        table["budget"] = budget | table.get("budget", {})
    compiled = _with_decoder(table, recipe, taught, typed, given, base)
    _check_decoder(planned := compiled.recipe)
    if base and not folders.speech:
        data |= _public(folders)
    spoken = frozenset(final[key] for key in said)
    vocabulary = Vocabulary.of(planned, taught)
    return Job(planned, vocabulary, spoken, data, base, teacher or base, compiled.notes)
