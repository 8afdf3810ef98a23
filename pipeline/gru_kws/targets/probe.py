"""The Python side of apps/probe and apps/replay: the library, one recorded frame at a time."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gru_kws.codegen.vocabulary import slot_id, value_id
from gru_kws.errors import KwsError
from gru_kws.fixed.detector import DEFAULT_SENSITIVITY, Event, Report, report_of
from gru_kws.fixed.grammar import Value
from gru_kws.model.model import Model
from gru_kws.targets import qemu
from gru_kws.targets.image import Image

Frames = NDArray[np.int16]
"""[frames, values]: a hop of samples or a vector of features in each row."""
Records = NDArray[np.void]

# A slow computer emulates several times as many.
_MIN_MACS_PER_SECOND = 1e6
PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Settings:
    sleep: bool = True
    sensitivity: int = DEFAULT_SENSITIVITY
    window_open: bool = False
    """Whether the wake window is held open, as by a push-to-talk button."""

    def pack(self) -> bytes:
        return struct.pack("<ii", self.sleep, self.sensitivity)


def frame_values(model: Model) -> int:
    return model.recipe.front_end.hop if model.kind == "audio" else model.network.inputs


def whole_frames(model: Model, values: NDArray[np.int16]) -> Frames:
    """The values in rows, without the last few if they do not fill one."""
    flat, size = values.reshape(-1), frame_values(model)
    return flat[: len(flat) // size * size].reshape(-1, size)


def record_type(model: Model) -> np.dtype[np.void]:
    network = model.network
    features = model.recipe.front_end.coefficients if model.kind == "audio" else network.inputs
    slots = 1 + model.recipe.max_slots
    report = [(name, "<u2", ()) for name in ("label", "doubt", "score", "start", "end")]
    small = "awake", "stepped", "events", "event_label", "event_score", "event_slot_count"
    fields: list[tuple[str, Any, tuple[int, ...]]] = [
        *((name, "<u8", ()) for name in ("event_sample", "event_start", "event_end")),
        ("ticks", "<u4", ()),
        ("states", "<i4", (network.state_size,)),
        ("event_slots", "<i4", (slots, 2)),
        ("features", "<i2", (features,)),
        ("scores", "<i2", (len(model.labels),)),
        *((name, "<i2", ()) for name in (*small, "window_open")),
        ("reports", np.dtype([*report, ("codes", "<u2", (slots,))], align=True), (2,)),
    ]
    return np.dtype(fields, align=True)


def _slots(model: Model, pairs: list[list[int]]) -> dict[str, Value]:
    """From the IDs and values of a kws_event_t."""
    by_id, found = {slot_id(slot): slot for slot in model.recipe.grammar.slots}, {}
    for slot, number in ((by_id[key], number) for key, number in pairs):
        listed = (value for value in slot.values if value_id(value) == number)
        code = number // slot.step - slot.lowest + 1
        found[slot.name] = next(listed) if slot.values else slot.value(code)
    return found


def events(model: Model, records: Records) -> tuple[Event, ...]:
    def event(record: np.void) -> Event:
        names = "sample", "label", "score", "start", "end", "slot_count"
        sample, label, score, start, end, count = (int(record[f"event_{n}"]) for n in names)
        slots = _slots(model, record["event_slots"][:count].tolist())
        return Event(sample, label, model.labels[label], score, start, end, slots)

    return tuple(map(event, records[records["events"] > 0]))


def reports(model: Model, records: Records, hops_before: int) -> tuple[Report, ...]:
    hops, which = np.nonzero(records["reports"]["label"])
    samples = ((hops_before + hops + 1) * model.recipe.front_end.hop).tolist()
    return tuple(
        report_of(model.recipe, sample, label, score, (start, end), codes.tolist(), doubt)
        for sample, (label, doubt, score, start, end, codes) in zip(
            samples, records["reports"][hops, which].tolist(), strict=True
        )
    )


@dataclass(frozen=True)
class Replay:
    records: Records
    state: bytes
    """Where a later run of the same image can go on."""
    stack: int


def inputs(frames: Frames, start: Settings | bytes, window_open: bool = False) -> dict[str, bytes]:
    """The files that make an image take `frames`, from a new state or from a saved one."""
    begin = {"settings.in": start.pack()} if isinstance(start, Settings) else {"state.in": start}
    return (
        begin
        | ({"window.in": b""} if window_open else {})
        | {"input.raw": frames.astype("<i2").tobytes()}
    )


def replay(
    image: Image, model: Model, frames: Frames, start: Settings | bytes, window_open: bool = False
) -> Replay:
    timeout = PATIENCE_SECONDS + len(frames) * model.network.macs / _MIN_MACS_PER_SECOND
    files = qemu.run(image, inputs(frames, start, window_open) | {"record.in": b""}, timeout).files
    if "state.out" not in files:
        raise KwsError(f"{image.board.name} is no engine: its sources must include apps/replay")
    records = np.frombuffer(files["records.out"], record_type(model), len(frames))
    return Replay(records, files["state.out"], int.from_bytes(files["stack.out"], "little"))
