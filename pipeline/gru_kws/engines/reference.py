"""The NumPy integer model, with its own network or with the float or TFLite one in its place."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gru_kws.data.audio import Pcm
from gru_kws.engines.base import Engine, Trace
from gru_kws.fixed.network import FEATURE_BITS, LOGIT_BITS, STATE_BITS, RunNetwork
from gru_kws.model.floating import FloatNetwork
from gru_kws.model.model import Model
from gru_kws.model.tflite import LiteNetwork


def _fixed(values: NDArray[np.float64], bits: int, kind: type[np.integer]) -> NDArray[Any]:
    limits = np.iinfo(kind)
    return np.asarray(np.rint(values * 2**bits).clip(limits.min, limits.max), kind)


def _real(model: Model, network: FloatNetwork | LiteNetwork) -> RunNetwork:
    """A network of real numbers, between the integer front end and detector."""
    state = network.initial_state()

    def step(features: NDArray[np.int16]) -> tuple[NDArray[np.int16], NDArray[np.int32]]:
        nonlocal state
        logits = np.zeros((len(features), model.network.outputs))
        states = np.zeros((len(features), model.network.state_size))
        for frame, vector in enumerate(features.astype(np.float32) / 2**FEATURE_BITS):
            outputs, state = network.step(vector, state)
            logits[frame], states[frame] = outputs[: model.network.outputs], state
        return _fixed(logits, LOGIT_BITS, np.int16), _fixed(states, STATE_BITS, np.int32)

    return step


NETWORKS: dict[str, Callable[[Model], RunNetwork]] = {
    "reference": lambda model: model.network.stepper(),
    "float": lambda model: _real(model, model.floating),
    "tflite": lambda model: _real(model, LiteNetwork(model.tflite)),
}


class ReferenceEngine(Engine):
    def __init__(
        self, model: Model, network: str, *, sleep: bool = True, sensitivity: int | None = None
    ) -> None:
        super().__init__(model, sleep=sleep, sensitivity=sensitivity)
        self._new_network = NETWORKS[network]

    def stream(self, chunks: Iterable[Pcm]) -> Iterator[Trace]:
        model = self.model
        if model.kind != "audio":
            network = self._new_network(model)
            for features in self._frames(chunks):
                logits, states = network(features)
                yield Trace(features, states, logits, np.ones(len(features), np.bool), ())
            return
        spotter = model.spotter(self._new_network, **vars(self.settings))
        for hops in self._frames(chunks):
            got = spotter.process(hops.reshape(-1))
            found = tuple(got.events), tuple(got.reports)
            yield Trace(got.features, got.states, got.scores, got.awake, *found)
