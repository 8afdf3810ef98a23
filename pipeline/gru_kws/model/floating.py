"""The network in float, as Keras lays it out, with a NumPy forward pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gru_kws.fixed.network import FEATURE_BITS, MASKED, Activation, embed, run_steps

Floats = NDArray[np.float32]

MASKED_INPUT = MASKED / 2**FEATURE_BITS
_GRU_TENSORS = "kernel", "recurrent", "bias"
_FLAG = np.zeros(0, np.float32)  # a tensor that says something by being there


class Gates(NamedTuple):
    reset: Floats
    update: Floats
    candidate: Floats
    state: Floats


def _sigmoid(x: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x), np.float32)


def _hard_sigmoid(x: Floats) -> Floats:
    return np.clip(0.5 + 0.25 * x, 0, 1)


ACTIVATIONS: dict[Activation, Callable[[Floats], Floats]] = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
}


@dataclass(frozen=True, eq=False)
class DenseWeights:
    kernel: Floats  # [inputs, units]
    bias: Floats  # [units]
    activation: Activation | None = None  # only the head has none

    def apply(self, x: Floats) -> Floats:
        sums = x @ self.kernel + self.bias
        return ACTIVATIONS[self.activation](sums) if self.activation else sums


def _through(hidden: Sequence[DenseWeights], x: Floats) -> Floats:
    for dense in hidden:
        x = dense.apply(x)
    return x


def _dense_tensors(owner: str, hidden: Sequence[DenseWeights]) -> dict[str, Floats]:
    return {
        f"{owner}.before{index}.{dense.activation}.{name}": array
        for index, dense in enumerate(hidden)
        for name, array in (("kernel", dense.kernel), ("bias", dense.bias))
    }


def _dense_layers(owner: str, named: dict[str, Floats]) -> tuple[DenseWeights, ...]:
    return tuple(
        DenseWeights(named[f"{name}.kernel"], named[f"{name}.bias"], activation)
        for index in range(len(named))
        for activation in ACTIVATIONS
        if f"{(name := f'{owner}.before{index}.{activation}')}.kernel" in named
    )


@dataclass(frozen=True, eq=False)
class GruWeights:
    """For n inputs and h units. The 3h columns are update gate, reset gate and candidate."""

    kernel: Floats  # [n, 3h]
    recurrent: Floats  # [h, 3h]
    bias: Floats  # [3h], or with reset_after [2, 3h]: for the input and for the state
    hard_gates: bool = False  # x / 4 + 1 / 2, clipped, in place of the sigmoid
    before: tuple[DenseWeights, ...] = ()  # its input passes through these
    relu: bool = False  # in place of the candidate's tanh

    @property
    def inputs(self) -> int:
        return len(self.kernel)

    @property
    def units(self) -> int:
        return len(self.recurrent)

    @property
    def reset_after(self) -> bool:
        return self.bias.ndim == 2

    def biases(self) -> tuple[Floats, Floats]:
        """[3h] to add to the input's product, and [h] for the candidate's recurrent product."""
        gates = 2 * self.units
        if not self.reset_after:
            return self.bias, np.zeros(self.units, np.float32)
        merged = self.bias[0].copy()
        merged[:gates] += self.bias[1, :gates]
        return merged, self.bias[1, gates:]

    def step(self, x: Floats, h: Floats) -> Gates:
        gates = 2 * self.units
        bias, candidate_bias = self.biases()
        sums = _through(self.before, x) @ self.kernel + bias
        gate = _hard_sigmoid if self.hard_gates else _sigmoid
        both = gate(sums[..., :gates] + h @ self.recurrent[:, :gates])
        update, reset = both[..., : self.units], both[..., self.units :]
        if self.reset_after:
            recurrent = reset * (h @ self.recurrent[:, gates:] + candidate_bias)
        else:
            recurrent = (reset * h) @ self.recurrent[:, gates:]
        candidate = ACTIVATIONS["relu" if self.relu else "tanh"](sums[..., gates:] + recurrent)
        return Gates(reset, update, candidate, update * h + (1 - update) * candidate)


AnyLayer = GruWeights | DenseWeights


@dataclass(frozen=True, eq=False)
class FloatNetwork:
    """A stack of GRU layers and a dense head. A state is the layers' states, joined.

    Its inputs are the integer network's features / 2048, also where they are tokens or masked.
    """

    layers: tuple[GruWeights, ...]
    head_kernel: Floats  # [h, outputs]
    head_bias: Floats  # [outputs]
    before_head: tuple[DenseWeights, ...] = ()
    embedding: Floats | None = None  # [tokens + 1, width]
    masked_layers: int = 0
    wide: bool = False  # the integer network is made from these weights; see model.wide

    @classmethod
    def of_chain(
        cls, chain: Sequence[AnyLayer], embedding: Floats | None = None, masked_layers: int = 0
    ) -> "FloatNetwork":
        """The inverse of `chain`."""
        grus: list[GruWeights] = []
        hidden: tuple[DenseWeights, ...] = ()
        for layer in chain[:-1]:
            if isinstance(layer, GruWeights):
                grus.append(replace(layer, before=hidden))
            hidden = (*hidden, layer) if isinstance(layer, DenseWeights) else ()
        return cls(tuple(grus), chain[-1].kernel, chain[-1].bias, hidden, embedding, masked_layers)

    @property
    def chain(self) -> list[AnyLayer]:
        """Every layer by itself, in the order of a step. The last is the head."""
        found: list[AnyLayer] = []
        for gru in self.layers:
            found += [*gru.before, replace(gru, before=())]
        return [*found, *self.before_head, DenseWeights(self.head_kernel, self.head_bias)]

    @property
    def width(self) -> int:
        """Of the first layer's input."""
        return len(self.chain[0].kernel)

    @property
    def inputs(self) -> int:
        return self.width if self.embedding is None else 1

    @property
    def outputs(self) -> int:
        return len(self.head_bias)

    @property
    def state_size(self) -> int:
        return sum(layer.units for layer in self.layers)

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.tensors().values())

    def tensors(self) -> dict[str, Floats]:
        named = {} if self.embedding is None else {"embedding": self.embedding}
        for index, gru in enumerate(self.layers):
            name = f"gru{index}"
            named |= _dense_tensors(name, gru.before)
            named |= {f"{name}.{key}": getattr(gru, key) for key in _GRU_TENSORS}
            named |= {f"{name}.hard_gates": _FLAG} if gru.hard_gates else {}
            named |= {f"{name}.relu": _FLAG} if gru.relu else {}
            named |= {f"{name}.masked": _FLAG} if index < self.masked_layers else {}
        named |= _dense_tensors("head", self.before_head) | ({"wide": _FLAG} if self.wide else {})
        return named | {"head.kernel": self.head_kernel, "head.bias": self.head_bias}

    @classmethod
    def from_tensors(cls, named: dict[str, Floats]) -> "FloatNetwork":
        def gru(name: str) -> GruWeights:
            kernel, recurrent, bias = (named[f"{name}.{key}"] for key in _GRU_TENSORS)
            hard_gates, relu = f"{name}.hard_gates" in named, f"{name}.relu" in named
            return GruWeights(kernel, recurrent, bias, hard_gates, _dense_layers(name, named), relu)

        count = sum(name.endswith(".recurrent") for name in named)
        return cls(
            tuple(gru(f"gru{index}") for index in range(count)),
            named["head.kernel"],
            named["head.bias"],
            _dense_layers("head", named),
            named.get("embedding"),
            sum(name.endswith(".masked") for name in named),
            "wide" in named,
        )

    def initial_state(self, *batch: int) -> Floats:
        return np.zeros((*batch, self.state_size), np.float32)

    def split(self, state: Floats) -> list[Floats]:
        return np.split(state, np.cumsum([layer.units for layer in self.layers[:-1]]), axis=-1)

    def vectors(self, x: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """For [..., inputs]: what the first layer takes, and [...] whether the step is masked."""
        if self.embedding is not None:
            x = embed(self.embedding, np.rint(x * 2**FEATURE_BITS).astype(np.int16))
        return x, (x[..., 0] == MASKED_INPUT) & (self.masked_layers > 0)

    def _through_layers(self, x: Floats, state: Floats) -> Iterator[Gates]:
        x, masked = self.vectors(x)
        for index, (layer, h) in enumerate(zip(self.layers, self.split(state), strict=True)):
            gates = layer.step(x, h)
            if index < self.masked_layers:
                gates = gates._replace(state=np.where(masked[..., None], h, gates.state))
            yield gates
            x = gates.state

    def step(self, x: Floats, state: Floats) -> tuple[Floats, Floats]:
        """[..., inputs] and [..., state_size] to the logits and the next state."""
        states = [gates.state for gates in self._through_layers(x, state)]
        logits = _through(self.before_head, states[-1]) @ self.head_kernel + self.head_bias
        return logits, np.concatenate(states, axis=-1)

    def run(self, x: Floats, state: Floats | None = None) -> tuple[Floats, Floats]:
        """[..., T, inputs] to the logits and the state after each step."""
        start = self.initial_state(*x.shape[:-2]) if state is None else state
        return run_steps(self.step, x, start, self.outputs, np.float32)

    def gates(self, x: Floats) -> list[Gates]:
        """What each layer did with [T, inputs], as [T, h] arrays."""
        before = np.concatenate([self.initial_state(1), self.run(x)[1]])[:-1]
        return list(self._through_layers(x, before))
