"""The C of the network: a unit of its own, which needs none of the audio code."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gru_kws.codegen import schedule
from gru_kws.codegen.kernels import PLAIN, Kernel
from gru_kws.codegen.templates import Templates
from gru_kws.fixed.network import INTERCEPTS, SLOPES, Network, narrow
from gru_kws.model.scaling import Scaling

_OPERAND_TILE = 4  # KWS_OPERAND_TILE
_WIDEST_LOAD = 16  # operands that a kernel may read at once, past the end of the last
_LONGEST_PASS = 6  # rows; a kernel fills up its last pass, past the end of the sums


def _rounded_up(count: int, tile: int) -> int:
    return count + -count % tile


@dataclass(frozen=True)
class _ArraySizes:
    """In elements. They are the same for every kernel, and so is the layout of the state."""

    outputs: int
    sums: int
    operand: int

    @classmethod
    def of(cls, network: Network) -> "_ArraySizes":
        *earlier, last = units = [layer.units for layer in network.layers]
        sums = [g.units * (3 if g.candidate_bias is None else 4) for g in network.layers]
        hidden = [len(dense.bias) for dense in network.dense_layers]
        return cls(
            sum(_rounded_up(n, _OPERAND_TILE) for n in earlier) + _rounded_up(last, _WIDEST_LOAD),
            max(*sums, *hidden, network.outputs) + _LONGEST_PASS - 1,
            _rounded_up(max(network.width, *units, *hidden), _WIDEST_LOAD),
        )

    @property
    def scratch_bytes(self) -> int:
        return 4 * self.sums + 2 * self.operand


def plan(network: Network, kernel: Kernel, parts: int, work_after: float) -> schedule.Schedule:
    scratch_bytes = _ArraySizes.of(network).scratch_bytes
    return schedule.divide(network, kernel, parts, work_after, scratch_bytes)


def sources(
    network: Network,
    kernel: Kernel,
    templates: Templates,
    model_id: str,
    scaling: Scaling | None = None,
    *,
    parts: int = 1,
    work_after: float = 0,
    updatable: bool = False,
) -> dict[str, str]:
    """The text of each file. `schedule.divide` explains `parts` and `work_after`."""
    # Only the gates in plain C have these activations.
    if any(layer.hard_gates or layer.relu for layer in network.layers):
        kernel = replace(kernel, gates=PLAIN.gates)
    sizes = _ArraySizes.of(network)
    divided = plan(network, kernel, parts, work_after)
    if updatable and parts > 1:  # the step of a loaded model may be cut anywhere
        divided = replace(divided, kept_bytes=sizes.scratch_bytes)
    matrices = [piece.matrix for pieces in divided.pieces.values() for piece in pieces if piece]
    names = "kws_network.h.j2", "kws_network.c", "kws_layers.h", "kws_weights.c.j2"
    return kernel.sources(matrices, templates) | templates.files(
        [f"library/network/{name}" for name in names],
        network=network,
        kernel=kernel,
        schedule=divided,
        updatable=updatable,
        model_id=model_id,
        scaling=scaling,
        intercepts=INTERCEPTS,
        slopes=SLOPES,
        sizes=sizes,
        prefixed=templates.name,
    )


def resting_sources(
    network: Network, heard: NDArray[np.int16], templates: Templates
) -> dict[str, str]:
    """A kws_network_t as it is after the steps that it has `heard`."""
    state = rest = network.run(heard)[1][-1]
    outputs = []
    for layer in network.layers:
        own, rest = np.split(rest, [layer.units])
        operand = narrow(own.astype(np.int64), layer.output_shift)
        outputs.append(np.pad(operand, (0, -layer.units % _OPERAND_TILE)))
    path = "library/network/kws_resting.c.j2"
    return templates.files([path], state=state, outputs=np.concatenate(outputs))
