"""Each core's routines for the matrix-vector products, and which of them a matrix gets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gru_kws.codegen import weight_orders
from gru_kws.codegen.templates import Templates
from gru_kws.errors import KwsError
from gru_kws.fixed.blocks import BLOCK_COLUMNS, BLOCK_ROWS, kept_blocks
from gru_kws.fixed.network import Matrix

T = TypeVar("T", bound=np.generic)

MAX_KEPT = 0.75
"""With a larger share of its blocks kept, a matrix is about as fast or faster when it is dense."""
MAX_SPARSE_COLUMNS = 510
"""A byte says which pair of inputs a block meets."""


@dataclass(frozen=True)
class Routine:
    """An order of the weights, and the templates below library/kernels/ that read it."""

    order: Callable[[Matrix], NDArray[Any]]
    templates: tuple[str, ...]
    weight_cost: float  # measured: modelled cycles with the DSP extension, else instructions
    row_cost: float
    holds_multipliers: bool = False


@dataclass(frozen=True)
class Core:
    """What a kernel in assembly needs: as a condition of the preprocessor, and in words."""

    condition: str
    needs: str


@dataclass(frozen=True, eq=False)
class Packed:
    """A matrix as the library stores it, and the name of the C function that multiplies by it."""

    routine: str
    weights: NDArray[Any]
    multipliers: NDArray[np.int16] | None
    order: str  # in words


@dataclass(frozen=True)
class Kernel:
    name: str
    dense: Routine
    sparse: Routine | None = None
    rows_per_pass: int = 4
    row_tile: int = 12  # a matrix that is cut at a multiple of this leaves no pass part empty
    core: Core | None = None
    gates: str = "scalar/kws_gates.c"
    pairs: str = "plain"  # which kws_pairs_*.h the front end uses
    front_end: tuple[str, ...] = ()  # its stages in assembly, if any

    def padded(self, per_row: NDArray[T]) -> NDArray[T]:
        return weight_orders.padded(per_row, self.rows_per_pass)

    def _routine(self, matrix: Matrix) -> Routine:
        narrow = matrix.weights.shape[1] <= MAX_SPARSE_COLUMNS
        if self.sparse and narrow and kept_blocks(matrix.weights).mean() <= MAX_KEPT:
            return self.sparse
        return self.dense

    def pack(self, matrix: Matrix) -> Packed:
        routine = self._routine(matrix)
        return Packed(
            "kws_multiply" if routine is self.dense else "kws_multiply_sparse",
            routine.order(matrix),
            None if routine.holds_multipliers else self.padded(matrix.multipliers),
            " ".join((routine.order.__doc__ or "").split()),
        )

    def row_costs(self, matrix: Matrix) -> NDArray[np.float64]:
        """About what each row costs, for dividing the work. See `Routine` for the unit."""
        routine, (rows, columns) = self._routine(matrix), matrix.weights.shape
        weights = np.full(rows, columns)
        if routine is self.sparse:
            kept = kept_blocks(matrix.weights).sum(axis=1)
            weights = BLOCK_COLUMNS * np.repeat(kept, BLOCK_ROWS)[:rows]
        return np.asarray(routine.weight_cost * weights + routine.row_cost, np.float64)

    def sources(self, matrices: Sequence[Matrix], templates: Templates) -> dict[str, str]:
        """The text of the gates, and of only those routines that the matrices use."""
        names = (self.gates, "kws_core.h.j2", "kws_core.c") if self.core else (self.gates,)
        files = templates.files([f"library/kernels/{name}" for name in names], core=self.core)
        for routine in dict.fromkeys(map(self._routine, matrices)):
            shapes = [m.weights.shape for m in matrices if self._routine(m) is routine]
            files |= templates.files(
                [f"library/kernels/{name}" for name in routine.templates],
                widths=sorted({columns for _, columns in shapes}),
                rows_of_width={c: sum(r for r, width in shapes if width == c) for _, c in shapes},
                last_passes={(rows % self.rows_per_pass, columns) for rows, columns in shapes},
                narrow=weight_orders.DSP_NARROW,
                lap=weight_orders.DSP_LAP,
            )
        return files


_SCALE = "portable/kws_kernel_scale.h"
_DENSE = _SCALE, "portable/kws_kernel.c", "portable/kws_kernel_pass.h"
_SPARSE = _SCALE, "portable/kws_kernel_sparse.c", "portable/kws_kernel_sparse_pass.h"
_LITTLE_ENDIAN = " && !defined(__ARM_BIG_ENDIAN)"

PLAIN = Kernel("plain", Routine(weight_orders.plain, ("plain/kws_kernel.c",), 5, 15), None, 1)
HOST = Kernel("host", Routine(weight_orders.host, ("host/kws_kernel.c",), 0.2, 10))
PORTABLE = Kernel(
    "portable",
    Routine(weight_orders.portable, (*_DENSE, "portable/kws_kernel_pass.c"), 2.2, 16),
    Routine(
        weight_orders.portable_sparse, (*_SPARSE, "portable/kws_kernel_sparse_pass.c"), 2.9, 16
    ),
)
THUMB1 = Kernel(
    "thumb1",
    Routine(weight_orders.portable, (*_DENSE, "thumb1/kws_kernel_pass.S"), 3.4, 30),
    Routine(weight_orders.portable_sparse, (*_SPARSE, "thumb1/kws_kernel_sparse_pass.S"), 4.25, 24),
    core=Core("defined(__arm__)" + _LITTLE_ENDIAN, "a little-endian Cortex-M"),
)
RISC_V = Kernel(
    "risc-v",
    Routine(weight_orders.risc_v, ("risc_v/kws_kernel.S.j2",), 2.67, 12, holds_multipliers=True),
    Routine(
        weight_orders.risc_v_sparse,
        ("risc_v/kws_kernel_sparse.S.j2",),
        3.1,
        14,
        holds_multipliers=True,
    ),
    row_tile=8,
    core=Core(
        "defined(__riscv_mul) && __riscv_xlen == 32 && !defined(__riscv_32e)",
        "an RV32I core with the M extension",
    ),
)
DSP = Kernel(
    "dsp",
    Routine(weight_orders.dsp, ("dsp/kws_kernel.S.j2",), 1.08, 9, holds_multipliers=True),
    Routine(
        weight_orders.dsp_sparse, ("dsp/kws_kernel_sparse.S.j2",), 1.33, 10, holds_multipliers=True
    ),
    rows_per_pass=6,
    pairs="dsp",
    front_end=("dsp/kws_frontend_spectrum.S.j2", "dsp/kws_frontend_mel.S.j2"),
    core=Core(
        "defined(__ARM_FEATURE_SIMD32)" + _LITTLE_ENDIAN,
        "a little-endian core with the DSP extension",
    ),
    gates="dsp/kws_gates.S.j2",
)
HELIUM = Kernel(
    "helium",
    Routine(weight_orders.helium, ("helium/kws_kernel.S.j2",), 0.21, 4),
    Routine(
        weight_orders.helium_sparse,
        ("helium/kws_kernel_sparse.S.j2",),
        0.235,
        6.5,
        holds_multipliers=True,
    ),
    core=Core(
        "defined(__ARM_FEATURE_MVE)" + _LITTLE_ENDIAN,
        "a little-endian core with Helium, and -mfloat-abi=hard or softfp",
    ),
    gates="helium/kws_gates.c",
    pairs="helium",
)

CPUS = {
    **dict.fromkeys(["portable", "cortex-m3"], PORTABLE),
    **dict.fromkeys(["cortex-m0", "cortex-m0plus", "cortex-m23"], THUMB1),
    **dict.fromkeys(["cortex-m4", "cortex-m7", "cortex-m33"], DSP),
    **dict.fromkeys(["cortex-m55", "cortex-m85"], HELIUM),
    "rv32imc": RISC_V,
    "host": HOST,
    "plain": PLAIN,
}


def for_cpu(cpu: str) -> Kernel:
    if cpu not in CPUS:
        raise KwsError(f"unknown cpu {cpu!r}: choose from {', '.join(CPUS)}")
    return CPUS[cpu]
