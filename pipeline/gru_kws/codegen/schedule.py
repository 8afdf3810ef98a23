"""Divides a step of the network into parts of equal cost, so that each hop can run one.

The cuts fall between rows of the products. No row depends on another of its product, so the bits
are those of a whole step.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gru_kws.codegen.kernels import Kernel, Packed
from gru_kws.fixed.network import Layer, Matrix, Network

_SUM_BYTES = 4
_LOGIT_COST = 12  # to shift and saturate one
_GATE_COSTS = {"dsp": (15, 27), "helium": (5, 9), "risc-v": (24, 43)}
"""Per unit, to apply the reset gate and to update the state, in the unit of Kernel.row_costs."""


@dataclass(frozen=True, eq=False)
class Piece:
    """The rows of a matrix that one part multiplies."""

    first_row: int
    matrix: Matrix
    packed: Packed

    @property
    def last_row(self) -> int:
        return self.first_row + len(self.matrix.weights) - 1


@dataclass(frozen=True, eq=False)
class Schedule:
    parts: int
    pieces: dict[Matrix, list[Piece | None]]  # one for each part, then any fine weights
    reset_parts: dict[Layer, int]
    output_parts: dict[Layer, int]
    kept_bytes: int  # at the start of the scratch memory, which one part leaves for the next


@dataclass(frozen=True, eq=False)
class _Task:
    """Work that is never divided: a tile of a matrix's rows, or a layer's gate."""

    key: Matrix | tuple[Layer, str]
    cost: float  # in the unit of Kernel.row_costs
    kept_bytes: int  # that it needs from the tasks before it


def _tasks(network: Network, kernel: Kernel, scratch_bytes: int) -> Iterator[_Task]:
    """In the order of kws_network.c."""
    reset_cost, update_cost = _GATE_COSTS.get(kernel.name, (18, 34))

    def tiles(matrix: Matrix, *, only_sums: bool = False) -> Iterator[_Task]:
        costs = kernel.row_costs(matrix)
        for row in range(0, len(costs), kernel.row_tile):
            kept = _SUM_BYTES * row if only_sums else scratch_bytes
            yield _Task(matrix, costs[row : row + kernel.row_tile].sum(), kept)

    for index, layer in enumerate(network.layers):
        for dense in layer.before:
            yield from tiles(dense.matrix)
        yield from tiles(layer.input, only_sums=index > 0)  # a later layer's input is state
        yield from tiles(layer.gates)
        reset = _Task((layer, "reset"), reset_cost * layer.units, scratch_bytes)
        if layer.candidate_bias is None:
            yield from (reset, *tiles(layer.candidate))
        else:
            yield from (*tiles(layer.candidate), reset)
        yield _Task((layer, "output"), update_cost * layer.units, scratch_bytes)
    for dense in network.before_head:
        yield from tiles(dense.matrix)
    yield from tiles(network.head, only_sums=True)


def _pieces(
    matrix: Matrix, tile_parts: list[int], parts: int, kernel: Kernel
) -> list[Piece | None]:
    def piece(part: int) -> Piece:
        first = kernel.row_tile * tile_parts.index(part)
        rows = slice(first, first + kernel.row_tile * tile_parts.count(part))
        cut = Matrix(matrix.weights[rows], matrix.multipliers[rows])
        return Piece(first, cut, kernel.pack(cut))

    pieces = [piece(part) if part in tile_parts else None for part in range(parts)]
    return [*pieces, Piece(0, matrix.fine, kernel.pack(matrix.fine))] if matrix.fine else pieces


def divide(
    network: Network, kernel: Kernel, parts: int, work_after: float, scratch_bytes: int
) -> Schedule:
    """`work_after` is what the hop of the last part costs besides, so that part gets less."""
    tasks = list(_tasks(network, kernel, scratch_bytes))
    costs = np.array([task.cost for task in tasks])
    middles = np.cumsum(costs) - costs / 2
    share = (costs.sum() + _LOGIT_COST * network.outputs + work_after) / parts
    chosen: list[int] = (middles // share).astype(int).tolist()

    parts_of: dict[Matrix | tuple[Layer, str], list[int]] = {}
    for task, part in zip(tasks, chosen, strict=True):
        parts_of.setdefault(task.key, []).append(part)
    # The features are read in the first part and the logits written in the last, whatever is left.
    kept = [task.kept_bytes for task in tasks] + [_SUM_BYTES * network.outputs]
    cuts = np.flatnonzero(np.diff([0, *chosen, parts - 1]))
    return Schedule(
        parts,
        {m: _pieces(m, parts_of[m], parts, kernel) for m in network.matrices},
        {layer: parts_of[layer, "reset"][0] for layer in network.layers},
        {layer: parts_of[layer, "output"][0] for layer in network.layers},
        max((kept[cut] for cut in cuts), default=0),
    )
