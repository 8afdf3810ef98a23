"""The C that finds and learns phrases, and a learned phrase as the bytes that it loads."""

import struct

import numpy as np

from gru_kws.codegen.templates import Templates, in_library
from gru_kws.codegen.vocabulary import constant_names, sealed
from gru_kws.fixed import embedding, lesson, matcher, prominence
from gru_kws.fixed.embedding import DIMENSIONS, MAX_ROWS, Template
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe

_MAGIC = b"KWT1"
_TILE = 4
_FILES = in_library(
    "learning",
    "kws_embedding.h.j2 kws_embedding_tables.c.j2 kws_embedding.c kws_matcher.h kws_matcher.c "
    "kws_lesson.h kws_lesson.c",
)
_CONSTANTS = {
    embedding: "DIMENSIONS UNIT OPERAND_BITS COST_BITS COST_SHIFT MAX_COST MIN_ROWS MAX_ROWS "
    "COMMON_SOUNDS RULE_BITS RULE_TERMS LOWEST_LIMIT HIGHEST_LIMIT NOISE_BITS MAX_NOISE",
    matcher: "UNREACHED SKIP_COST RATIO_BITS AT_LIMIT BEST_RATIO WORST_RATIO WAIT_STEPS "
    "LATE_STEPS TAIL_STEPS LONGER_ROWS",
    lesson: "MIN_TAKES MAX_TAKES TAKE_PAUSE_STEPS MARGIN_STEPS HEARD_STEPS ROOM_STEPS STEADY_DB "
    "ROOM_DB RANGE_DB ECHO_DB RISE_DB ABOVE_ROOM_DB FLAT_DB CLEAR_DB CLICK_STEPS SHORT_STEPS "
    "UNLIKE_COST MIXED_TAKES",
}
_CYCLES_PER_UNIT, _CYCLES_PER_PHRASE, _CYCLES_PER_ROW = 65, 160, 68
"""Modelled on the Cortex-M4: for each unit of the network, each phrase and each of its rows."""
_CYCLES_TO_REPORT_PER_ROW = 16


def _split(recipe: Recipe) -> tuple[int, int]:
    """How many phrases the hop that completes a step matches, and how many cycles more than the
    next hop that gives it. A phrase that the device will learn may have any length."""
    rows = [len(own.rows) or MAX_ROWS for own in recipe.learned.values()]
    done = np.cumsum([0, *(_CYCLES_PER_PHRASE + _CYCLES_PER_ROW * count for count in rows)])
    more = _CYCLES_PER_UNIT * recipe.network.layers * recipe.network.units + 2 * done - done[-1]
    early = int(more.searchsorted(0))
    return early, int(more[early]) * bool(rows)


def work_per_step(recipe: Recipe) -> int:
    return _split(recipe)[1]


def cycles_unseen(recipe: Recipe) -> int:
    """What a hop may take beyond a traced one: for the phrases to come, and to report a match."""
    early, templates = _split(recipe)[0], list(recipe.learned.values())
    empty = max(
        sum(not own.data for own in some) for some in (templates[:early], templates[early:])
    )
    rows = sum(len(own.rows) or MAX_ROWS for own in templates)
    return empty * MAX_ROWS * _CYCLES_PER_ROW + _CYCLES_TO_REPORT_PER_ROW * rows


def _padded(own: Template) -> bytes:
    return own.data + bytes(-len(own.rows) % _TILE * DIMENSIONS)


def phrase_bytes(model: Model, word: str) -> bytes:
    """A kws_learned_t, as kws_lesson_finish writes it."""
    own = model.recipe.learned[word]
    header = model.embedding_id.encode() + struct.pack("<2BH", len(own.rows), own.noise, own.limit)
    return sealed(_MAGIC, header + _padded(own))


def phrase_files(model: Model) -> dict[str, bytes]:
    """Of those that have takes, each named after its label's constant."""
    learned, names = model.recipe.learned, constant_names(model.recipe)
    return {
        f"learned/{name}.bin": phrase_bytes(model, word)
        for word, name in zip(model.words, names, strict=True)
        if word in learned and learned[word].data
    }


def sources(model: Model, templates: Templates) -> dict[str, str]:
    recipe, own = model.recipe, model.embedding
    if not (recipe.learned and own):
        return {}
    constants = {n: getattr(of, n) for of, names in _CONSTANTS.items() for n in names.split()}
    constants["LEVEL_BITS"] = prominence.LEVEL_SHIFT
    constants["SILENT_LEVEL"] = lesson.silent_level(recipe.front_end)
    constants["EARLY_PHRASES"] = _split(recipe)[0]
    weights = own.weights.reshape(DIMENSIONS, -1, DIMENSIONS).swapaxes(0, 1)
    return templates.files(
        _FILES,
        embedding_id=model.embedding_id,
        embedding=own,
        constants=constants,
        weights=np.frombuffer(weights.tobytes(), "<u4"),
        common=np.frombuffer(own.common.tobytes(), "<u4"),
        labels=[recipe.labels.index(word) for word in recipe.learned],
        learned=list(recipe.learned.values()),
        words=[np.frombuffer(_padded(each), "<u4") for each in recipe.learned.values()],
    )
