"""Each core's dense and sparse products equal the integer model's, and keep the AAPCS."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from gru_kws.codegen import kernels
from gru_kws.codegen.templates import Templates, c_array
from gru_kws.fixed.blocks import BLOCK_COLUMNS, BLOCK_ROWS
from gru_kws.fixed.formats import DOT_LIMIT, MAX_OPERAND_BITS
from gru_kws.fixed.network import Matrix
from gru_kws.targets import qemu
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_program

TESTER = Path(__file__).parent / "products"
MAX_ROWS, MAX_COLUMNS = 280, 512
ASSEMBLED = ["cortex-m0", "cortex-m4", "cortex-m55"]


def pruned(rows, columns, counts, seed=0):
    """Each four rows keep the next of `counts` blocks. The first two rows have peak weights."""
    generator = np.random.default_rng(seed)
    weights = generator.integers(1, 128, (rows, columns)) * generator.choice(
        [-1, 1], (rows, columns)
    )
    weights[:2] = np.array([[127], [-127]])[:rows]
    places = -(-columns // BLOCK_COLUMNS)
    for row, count in zip(range(0, rows, BLOCK_ROWS), np.resize(counts, rows), strict=False):
        kept = generator.permutation(places) < count
        weights[row : row + BLOCK_ROWS] *= np.repeat(kept, BLOCK_COLUMNS)[:columns]
    multipliers = generator.integers(-32767, 32768, rows)
    return Matrix(weights.astype(np.int8), multipliers.astype(np.int16))


SPARSE = [
    pruned(260, 128, range(64, -1, -1)),  # every count from full rows to empty ones
    pruned(18, 510, [255, 0, 254, 97, 1]),
    pruned(16, 510, [2, 1, 3]),  # gaps of more than a byte
    pruned(7, 5, [3, 1]),
    pruned(13, 33, [17, 0, 0, 16]),
    pruned(5, 1, [1, 0]),
    pruned(1, 40, [0]),
]
DENSE = [
    pruned(13, 67, [34]),
    pruned(9, 511, [256, 0, 3]),
    *(pruned(rows, 67, [34]) for rows in range(1, 9)),  # every length of the last pass
    *(pruned(15 - columns, columns, [7]) for columns in range(1, 14)),  # narrow ones, and the next
]


def write(kernel, matrices, folder):
    """The library's files for these matrices, and cases.h, which lists them."""
    files = kernel.sources(matrices, Templates()) | Templates().files(
        ["library/network/kws_layers.h"]
    )
    files = {name: text for name, text in files.items() if not name.startswith("kws_gates")}
    lines = [
        '#include "kws_layers.h"',
        f"enum {{ MAX_ROWS = {MAX_ROWS}, MAX_COLUMNS = {MAX_COLUMNS} }};",
        "typedef __typeof__(kws_multiply) routine_t;",
        "typedef struct { routine_t *routine; kws_matrix_t matrix; } case_t;",
        "static const case_t cases[] = {",
    ]
    for matrix in matrices:
        packed = kernel.pack(matrix)
        weights, multipliers = (
            "0" if values is None else f"(const {values.dtype}_t[]){{{c_array(values)}}}"
            for values in (packed.weights, packed.multipliers)
        )
        rows, columns = matrix.weights.shape
        lines.append(f"{{{packed.routine}, {{{weights}, {multipliers}, {rows}, {columns}}}}},")
    for name, text in (files | {"cases.h": "\n".join([*lines, "};\n"])}).items():
        (folder / name).write_text(text)
    return sorted(folder.glob("*.[cS]"))


def trials(matrices):
    """The input file and the right output: operands at both peaks, mixed peaks and any values."""
    generator, given, expected = np.random.default_rng(1), b"", b""
    for trial in range(4):
        for matrix in matrices:
            rows, columns = matrix.weights.shape
            gain = np.abs(matrix.weights.astype(int)).sum(axis=1).max()
            peak = min((DOT_LIMIT - 1) // max(gain, 1), 1 << MAX_OPERAND_BITS)
            x = generator.integers(-peak, peak + 1, MAX_COLUMNS)
            x[:columns] = [peak, -peak, np.sign(x[:columns]) * peak, x[:columns]][trial]
            x[columns : columns + -columns % 4] = 0
            start = generator.integers(-(2**30), 2**30, MAX_ROWS)
            given += start.astype("<i4").tobytes() + x.astype("<i2").tobytes()
            expected += (start[:rows] + matrix.times(x[:columns])).astype("<i4").tobytes()
    return given, expected


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "name", ["microbit", "mps2-an385", "mps2-an386", "mps3-an547", "virt-rv32"]
)
def test_any_pattern_on_every_core(name, compiler, tmp_path):
    board = load_board(name)
    sources = write(kernels.for_cpu(board.cpu), SPARSE + DENSE, tmp_path)
    image = build_program([*sources, *sorted(TESTER.iterdir())], board, compiler=compiler)
    given, expected = trials(SPARSE + DENSE)
    assert qemu.run(image, {"in.bin": given}).files["out.bin"] == expected


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mps2-an386", "virt-rv32"])
def test_the_shorter_code_for_narrow_and_whole_rows(name, tmp_path):
    board = load_board(name)
    matrices = [pruned(132, 64, [*range(32, -1, -1)]), *SPARSE[3:], pruned(13, 64, [32])]
    sources = write(kernels.for_cpu(board.cpu), matrices, tmp_path)
    image = build_program([*sources, *sorted(TESTER.iterdir())], board)
    given, expected = trials(matrices)
    assert qemu.run(image, {"in.bin": given}).files["out.bin"] == expected


@pytest.mark.parametrize("cpu", ["portable", "rv32imc", *ASSEMBLED])
def test_a_library_holds_only_the_routines_that_it_uses(cpu):
    kernel = kernels.for_cpu(cpu)
    for matrices, routine in (SPARSE, "kws_multiply_sparse"), (DENSE, "kws_multiply"):
        assert {kernel.pack(matrix).routine for matrix in matrices} == {routine}
        files = kernel.sources(matrices, Templates())
        products = {name.split(".")[0] for name in files} & {"kws_kernel", "kws_kernel_sparse"}
        assert products == {routine.replace("multiply", "kernel")}


def test_risc_v_stores_a_shared_place_once():
    apart, alike = pruned(8, 128, [64, 0]), pruned(8, 64, [32])
    sizes = [kernels.RISC_V.sparse.order(matrix).nbytes for matrix in (apart, alike)]
    assert sizes == [4 + 64 * 9 + 16, 4 + 32 * 17 + 16]  # with the lengths and the multipliers


@pytest.mark.parametrize("cpu", ["portable", *ASSEMBLED])
def test_empty_blocks_are_not_stored(cpu):
    sizes = [kernels.for_cpu(cpu).pack(pruned(128, 128, [n])).weights.nbytes for n in (16, 48)]
    assert sizes[1] - sizes[0] == 32 * 32 * 9  # a block is eight weights and a byte for its place
    assert sizes[0] < 32 * (16 * 9 + 20)


def compiled(compiler, flags, source):
    command = [*compiler.split(), *flags.split(), "-c", source, "-o", source.with_suffix(".o")]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("compiler", ["arm-none-eabi-gcc", "clang --target=arm-none-eabi"])
@pytest.mark.parametrize("cpu", ASSEMBLED)
def test_assembly_needs_no_flag_for_the_core(cpu, compiler, tmp_path):
    """Some Arduino cores give .S files no -mcpu."""
    sources = write(kernels.for_cpu(cpu), [SPARSE[3], DENSE[0]], tmp_path)
    done = [compiled(compiler, "", source) for source in sources if source.suffix == ".S"]
    assert [(run.returncode, run.stderr) for run in done] == [(0, "")] * 2


@pytest.mark.parametrize(
    ("cpu", "core"),
    [
        ("cortex-m0", "-mcpu=cortex-m0 -mbig-endian"),
        ("cortex-m4", "-mcpu=cortex-m3"),
        ("cortex-m33", "-mcpu=cortex-m33+nodsp"),
        ("cortex-m4", "-mcpu=cortex-m4 -mbig-endian"),
        ("cortex-m55", "-mcpu=cortex-m4"),
        ("cortex-m55", "-mcpu=cortex-m55 -mfloat-abi=soft"),
    ],
)
def test_the_wrong_core_stops_both_the_compiler_and_the_assembler(cpu, core, tmp_path):
    write(kernels.for_cpu(cpu), [SPARSE[3], DENSE[0]], tmp_path)
    for source in tmp_path / "kws_core.c", *tmp_path.glob("*.S"):
        done = compiled("arm-none-eabi-gcc -mthumb", core, source)
        assert done.returncode and '#error "This library needs' in done.stderr
