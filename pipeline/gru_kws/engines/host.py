"""The generated C, compiled for this computer."""

import ctypes
from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

import numpy as np

from gru_kws.codegen import library
from gru_kws.codegen.templates import Templates
from gru_kws.data.audio import Pcm
from gru_kws.engines.base import Engine, Event, Trace
from gru_kws.fixed.network import FEATURE_BITS, LOGIT_BITS, STATE_BITS
from gru_kws.model.model import Model
from gru_kws.targets import native, probe

_PROBE = ("apps/probe/probe.c", "apps/probe/probe.h")
State = ctypes.Array[ctypes.c_char]

_libraries: WeakKeyDictionary[Model, dict[type, ctypes.CDLL]] = WeakKeyDictionary()
"""Writing a model's C and finding its build take far longer than a short recording does."""


class HostEngine(Engine):
    def __init__(self, model: Model, *, sleep: bool = True, sensitivity: int | None = None) -> None:
        super().__init__(model, sleep=sleep, sensitivity=sensitivity)
        loaded = _libraries.setdefault(model, {})
        if type(self) not in loaded:
            loaded[type(self)] = native.load(self._sources())
        self.library = loaded[type(self)]
        self.library.probe_run.argtypes = [*3 * [ctypes.c_void_p], ctypes.c_size_t]
        self._record = probe.record_type(model)
        # C writes through these pointers, so a layout that differs must not get that far.
        if self._size("probe_record_size") != self._record.itemsize:
            raise AssertionError("probe.h and probe.py disagree about a record")

    def _sources(self) -> dict[str, str]:
        return library.sources(self.model, cpu="host") | Templates().files(_PROBE)

    def _size(self, name: str) -> int:
        return ctypes.c_size_t.in_dll(self.library, name).value

    def stream(self, chunks: Iterable[Pcm]) -> Iterator[Trace]:
        return self._traces(self._records(chunks))

    def _records(self, chunks: Iterable[Pcm]) -> Iterator[probe.Records]:
        state = self.new_state()
        return (self._run(state, frames) for frames in self._frames(chunks))

    def new_state(self) -> State:
        state = ctypes.create_string_buffer(self._size("probe_state_size"))
        self.library.probe_init(state, self.settings.pack())
        return state

    def _run(self, state: State, frames: probe.Frames) -> probe.Records:
        records = np.zeros(len(frames), self._record)
        records["window_open"] = self.settings.window_open
        self.library.probe_run(state, frames.ctypes.data, records.ctypes.data, len(frames))
        return records

    def events(self, state: State, frames: probe.Frames) -> tuple[Event, ...]:
        """Go on from `state`. Reading the events costs more than a hop does, so it looks first."""
        records = self._run(state, frames)
        return probe.events(self.model, records) if np.count_nonzero(records["events"]) else ()


class FloatHostEngine(HostEngine):
    """The same C around the float network, which is many times faster than NumPy step by step."""

    def _sources(self) -> dict[str, str]:
        files = super()._sources() | _float_network(self.model, Templates())
        if wake := self.model.wake_model:
            files |= _float_network(wake, Templates().of_wake_network())
        return files


def _float_network(model: Model, templates: Templates) -> dict[str, str]:
    network, outputs = model.floating, model.network.outputs
    head = [network.head_bias[:outputs], network.head_kernel[:, :outputs]]
    arrays = [*head]
    for layer in network.layers:
        bias, candidate_bias = layer.biases()
        gates, candidate = np.hsplit(layer.recurrent, [2 * layer.units])
        arrays += [bias, layer.kernel, gates, candidate_bias, candidate]
    text = templates.render(
        "float/kws_float_network.c.j2",
        layers=network.layers,
        weights=np.concatenate(arrays, axis=None, dtype=np.float32).view(np.uint32),
        head_size=sum(array.size for array in head),
        feature_bits=FEATURE_BITS,
        state_bits=STATE_BITS,
        logit_bits=LOGIT_BITS,
    )
    return {templates.name("kws_network.c"): text}
