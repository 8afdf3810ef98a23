"""The migrations that bring a recipe or a model folder from its format to the current one.

They work on the parsed files, so that the rest of the code knows only one format.
"""

import hashlib
import json
import math
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gru_kws.errors import KwsError

Table = dict[str, Any]

THIS_MODEL = "this model"
"""In the metrics, in place of an ID, which a migration cannot compute and usually changes."""
LAST_BUDGET = "false_accept_rate"
"""A folder's recipe ends with it, which shows that the file is whole."""


@dataclass(frozen=True)
class Texts:
    """The text files of a model folder. `edited` tells whether its settings may have changed."""

    index: Table
    recipe: Table
    metrics: Table
    edited: bool


@dataclass(frozen=True)
class Migration:
    """From one format to the next. A key of the recipe is written as "section.key"."""

    moved: Mapping[str, str] = field(default_factory=dict)
    dropped: Sequence[str] = ()
    implied: Mapping[str, object] = field(default_factory=dict)
    """What the older format meant where it had no such key, or left one to its default."""
    folder: Callable[[Texts], Texts] = lambda texts: texts


def words_digest(words: Sequence[str]) -> str:
    """The checksum that binds the trained words to the network's outputs."""
    return hashlib.sha256(json.dumps(list(words)).encode()).hexdigest()


def _folder_1_to_2(texts: Texts) -> Texts:
    """Format 1 bound words to outputs by their order alone, and metrics to no model."""
    words, metrics = texts.recipe.get("words", []), texts.metrics
    listed, measured = list(texts.index["thresholds"]), list(metrics.get("hit_rate_by_word", ()))
    # Where the words have been sorted since, the metrics still show their first order.
    if listed == sorted(measured) and words in (listed, measured):
        words = measured
    elif listed != words:
        raise KwsError("recipe.toml and model.json must list the same words in one order")
    checksums = texts.index["sha256"] | {"trained_words": words_digest(words)}
    if metrics:
        data = "validation data" if texts.index["takes"] == "audio" else "calibration data"
        metrics = metrics | {"model": None if texts.edited else THIS_MODEL, "data": data}
    index = texts.index | {"trained_words": words, "sha256": checksums}
    if index["scaling"]:
        index["scaling"] = index["scaling"] | {"activation": metrics.get("activation", "linear")}
    recipe = deepcopy(texts.recipe)
    if "cycles" in recipe.get("budget", ()):  # the last key that format 1 always wrote
        _set_default(recipe, f"budget.{LAST_BUDGET}", 0.03)
    return replace(texts, index=index, recipe=recipe, metrics=metrics)


LONGEST_WINDOW_MS = 30_000
_STEPS_PER_PHONEME = 1.6
_LIKE_THE_PREFIX_TREE = {
    "paths": 32,
    "filler_cost": 3.0,
    "sentence_blank_penalty": 1.75,
    "sentence_prior_weight": 0.75,
    "prior_weight": 0.0,
    "insertion_bonus": 1.0,
    "word_cost": 15.0,  # its pronunciations do not show where words end
    "word_slack": 2.5,
    "least_margin": 1.0,
    "room_for_slots": 0,
}
"""For a folder, whose thresholds are set. A recipe by itself gets today's safer defaults."""


def _with_word_ends(phrases: Table) -> Table:
    """Where one phrase continues another, a word ends, so the decoder waits there in a pause."""
    said = {text: [each] if isinstance(each, str) else each for text, each in phrases.items()}
    whole = {tuple(each.split()) for variants in said.values() for each in variants}

    def marked(parts: tuple[str, ...]) -> str:
        ends = [parts[:count] in whole for count in range(len(parts) - 1)] + [False]
        return " ".join("| " * end + part for end, part in zip(ends, parts, strict=True))

    return {text: [marked(tuple(one.split())) for one in each] for text, each in said.items()}


def _folder_2_to_3(texts: Texts) -> Texts:
    """A path used to pay for each step, so a phrase now scores more, and so must its threshold."""
    if not (phrases := texts.recipe.get("pronunciations")):
        return texts
    decoder, thresholds = texts.recipe["decoder"], dict(texts.index["thresholds"])
    gain = math.exp(_STEPS_PER_PHONEME * decoder["step_cost"])
    for phrase in thresholds.keys() & phrases.keys():
        thresholds[phrase] = min(round(thresholds[phrase] * gain, 4), 1)
    recipe = texts.recipe | {"decoder": _LIKE_THE_PREFIX_TREE | decoder}
    recipe["pronunciations"] = _with_word_ends(phrases)
    return replace(texts, index=texts.index | {"thresholds": thresholds}, recipe=recipe)


MIGRATIONS = [
    Migration(
        moved={"detector.false_alarms_per_hour": "budget.false_alarms_per_hour"},
        implied={
            "network.frames_per_step": 1,
            "network.phonemes": False,
            "detector.hold_off_ms": 500,
            "sleep.wake_on": "sound",
            "detector.wake_window_ms": 5000,
            "training.scene_seconds": 3.4,
        },
        folder=_folder_1_to_2,
    ),
    Migration(
        moved={"decoder.most_cost": "decoder.cost_limit"},
        dropped=("decoder.step_cost", "decoder.phoneme_bonus", "decoder.room_for_phonemes"),
        implied={"detector.longest_window_ms": LONGEST_WINDOW_MS},
        folder=_folder_2_to_3,
    ),
]
"""The first leads from format 1 to format 2."""


def current_format() -> int:
    return len(MIGRATIONS) + 1


def _migrations_from(version: object, source: str) -> list[Migration]:
    if type(version) is not int or version < 1:
        raise KwsError(f"{source} is damaged at 'format': it should be a whole number from 1")
    if version > current_format():
        raise KwsError(
            f"{source} has format {version} and this gru-kws reads {current_format()}: upgrade it"
        )
    return MIGRATIONS[version - 1 :]


def _set_default(table: Table, path: str, value: object) -> None:
    name, key = path.split(".")
    if isinstance(section := table.setdefault(name, {}), dict):  # else validation names the fault
        section.setdefault(key, value)


def upgrade_recipe(table: Table, source: str) -> Table:
    """A recipe that states no format may use the keys of any, and gets today's defaults."""
    table = deepcopy(table)
    for migration in _migrations_from(table.get("format", 1), source):
        for old, new in migration.moved.items():
            name, key = old.split(".")
            if isinstance(section := table.get(name), dict) and key in section:
                _set_default(table, new, section.pop(key))
        for name, key in (path.split(".") for path in migration.dropped):
            if isinstance(section := table.get(name), dict):
                section.pop(key, None)
        if "format" in table:
            table["format"] += 1
            for path, value in migration.implied.items():
                _set_default(table, path, value)
    return table


def upgrade_embedding(tensors: Table) -> Table:
    """The first embedding hears no noise. Its `own_voice` was measured afterwards."""
    return {
        "noise_weights": np.zeros(tensors["weights"].shape[1], np.int16),
        "noise_bias": np.zeros(1, np.int32),
        "own_voice": np.array([0.87, 0.68], np.float32),
    } | tensors


def upgrade_folder(texts: Texts, index_source: str, recipe_source: str) -> Texts:
    version = texts.index.get("format")
    for migration in _migrations_from(version, index_source):
        try:
            texts = migration.folder(texts)
        except KwsError as error:
            raise KwsError(f"{index_source}: {error}") from None
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise KwsError(f"{index_source} is damaged: {error!r:.80}") from None
    recipe = upgrade_recipe({"format": version} | texts.recipe, recipe_source)
    return replace(texts, index=texts.index | {"format": current_format()}, recipe=recipe)
