"""What a library listens for: its words, their graph and their slots, as C or as a phrase table."""

import json
import re
import struct
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from gru_kws.errors import KwsError
from gru_kws.fixed import detector, graph
from gru_kws.fixed.decoder import Constants
from gru_kws.fixed.grammar import Slot, Value
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe

_MAGIC = b"KWP2"

Rows = list[tuple[int, ...]]


def value_text(value: Value) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _checksum(*parts: object) -> int:
    return zlib.crc32(json.dumps(parts).encode()) >> 1


def slot_id(slot: Slot) -> int:
    """A slot of another kind has another ID, so that no listed value is ever read as a number."""
    return _checksum(slot.name, "listed" if slot.values else slot.decimals)


def value_id(value: Value) -> int:
    return _checksum(value)


@dataclass(frozen=True)
class Tables:
    """The arrays of a kws_vocabulary_t. A row has the fields of its C structure."""

    timing: tuple[int, int, int]
    wake_word: int
    words: Rows
    nodes: Rows
    arcs: Rows
    word_ends: Rows
    endings: list[int]
    slots: Rows
    value_ids: list[int]
    names: list[str]

    @classmethod
    def of(cls, recipe: Recipe, trained_words: Sequence[str], thresholds: Sequence[int]) -> Self:
        own, slots, values = graph.of_settings(recipe), Rows(), list[Value]()
        for slot in recipe.grammar.slots:
            first = len(values) if slot.values else slot.lowest * slot.step
            slots.append((slot_id(slot), first, slot.step, len(slot.values), slot.decimals))
            values += slot.values
        if len(values) > graph.MAX_ARCS:
            raise KwsError(f"the slots list {len(values):,} values, of {graph.MAX_ARCS:,} at most")
        if odd := [text for text in map(value_text, values) if re.search("[\0\r\n]", text)]:
            raise KwsError(f"the value {odd[0]!r:.60} must be one line of text")
        hops = detector.hold_off_hops, detector.wake_window_hops, detector.longest_window_hops
        hold_off, window, longest = (of(recipe) for of in hops)
        return cls(
            (hold_off, window, longest),
            0 if recipe.wake is None else recipe.labels.index(recipe.wake),
            list(zip(thresholds, detector.word_outputs(recipe, trained_words), strict=True)),
            list(zip(own.first_arcs.tolist(), [*own.node_endings.tolist(), 0], strict=True)),
            list(map(tuple, own.arcs.tolist())),
            list(map(tuple, own.word_ends[:, ::-1].tolist())),
            own.endings.ravel().tolist(),
            slots,
            list(map(value_id, values)),
            [*(slot.name for slot in recipe.grammar.slots), *map(value_text, values)],
        )


def _names(texts: Sequence[str], fallbacks: Sequence[str]) -> list[str]:
    """Each text as part of a C name. Where its letters will not do, its fallback does."""
    names = ["_".join(re.findall("[A-Z0-9]+", text.upper().replace("'", ""))) for text in texts]
    counts = Counter([*names, *fallbacks])
    return [
        name if text.isascii() and name and counts[name] == 1 else fallback
        for text, name, fallback in zip(texts, names, fallbacks, strict=True)
    ]


def _parted(name: str) -> str:
    """From "SetTimer" to "Set Timer"."""
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", name)


def constant_names(recipe: Recipe) -> list[str]:
    """What follows KWS_KEYWORD_ for each word."""
    intents = recipe.intents
    texts = [_parted(word) if word in intents else word for word in recipe.words]
    return _names(texts, [f"LABEL_{n}" for n, _ in enumerate(texts, detector.FIRST_WORD)])


def slot_constants(slots: Sequence[Slot]) -> dict[str, int]:
    """What follows KWS_ for each slot and each listed value, with its ID."""
    values = {json.dumps(value): value for slot in slots for value in slot.values}.values()
    kinds = {
        "SLOT": [(_parted(slot.name), slot_id(slot)) for slot in slots],
        "VALUE": [(value_text(value), value_id(value)) for value in values],
    }
    constants: dict[str, int] = {}
    for kind, named in kinds.items():
        texts, ids = [text for text, _ in named], [number for _, number in named]
        counts = Counter(ids)
        if twins := [text for text, number in named if counts[number] > 1]:
            raise KwsError(f"{twins[0]!r} and {twins[1]!r} have the same checksum: rename one")
        names = _names(texts, [f"ID_{number}" for number in ids])
        constants |= {f"{kind}_{name}": number for name, number in zip(names, ids, strict=True)}
    return constants


def sealed(magic: bytes, body: bytes) -> bytes:
    """A file for the library to load, which starts with a kws_seal_t."""
    return magic + struct.pack("<2I", len(body), zlib.crc32(body)) + body


def phrase_table(model: Model) -> bytes:
    """The bytes that kws_load_phrases takes. kws_phrase_table.c describes them."""
    if not model.recipe.decodes:
        raise KwsError("the model has no typed phrases: make one with `gru-kws new`")
    own = Tables.of(model.recipe, model.trained_words, model.fixed_thresholds)
    counts = len(own.words), own.wake_word, len(own.slots), len(own.value_ids)
    sizes = len(own.nodes) - 1, len(own.arcs), len(own.word_ends)
    endings = len(own.endings) // (2 + len(own.slots))
    constants = Constants.of(model.recipe)
    arrays: dict[str, Rows] = {
        "<3i2H": own.slots,
        "<i": [(number,) for number in own.value_ids],
        "<2H": own.words + own.nodes,
        "<H2BH": own.arcs,
        "<H2B": own.word_ends,
        "<H": [(number,) for number in own.endings],
    }
    body = model.network_id.encode() + struct.pack(
        "<12H", *own.timing, *counts, *sizes, endings, constants.filler_cost
    )
    body += struct.pack(f"<{len(constants.penalties)}b", *constants.penalties)
    body += b"".join(struct.pack(form, *row) for form, rows in arrays.items() for row in rows)
    body += b"".join(text.encode() + b"\0" for text in (*model.words, *own.names))
    return sealed(_MAGIC, body)


def table_id(model: Model) -> int:
    """The checksum in the seal of its phrase table."""
    return int.from_bytes(phrase_table(model)[8:12], "little")
