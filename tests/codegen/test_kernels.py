"""One tester holds every kernel to the integer model, bit for bit, on every core."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gru_kws.codegen import kernels, network
from gru_kws.codegen.templates import Templates
from gru_kws.fixed.blocks import BLOCK_COLUMNS, BLOCK_ROWS
from gru_kws.fixed.network import STATE_BITS
from gru_kws.model.wide import wide_network
from gru_kws.targets import qemu
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_program
from models import quantized, random_floating, with_every_layer

pytestmark = pytest.mark.slow

TESTER = Path(__file__).parent / "kernels"
BOARDS = ["microbit", "mps2-an385", "mps2-an386", "mps2-an500", "mps2-an505", "mps3-an547"]
ONE_FOR_EACH_KERNEL = ["microbit", "mps2-an385", "mps2-an386", "mps3-an547"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
WARNINGS = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]


def prune(kernel, generator, kept=0.55):
    blocks = generator.random(kernel.shape) < kept
    mask = blocks.repeat(BLOCK_COLUMNS, axis=0).repeat(BLOCK_ROWS, axis=1)
    kernel *= mask[: kernel.shape[0], : kernel.shape[1]]


def harsh_network(inputs, units, outputs, seed=0):
    """Both cell forms in turn. Some rows are all 127 or all -127, so that dot products peak.

    Every second layer is pruned.
    """
    forms = [random_floating(inputs, units, outputs, form, seed) for form in (False, True)]
    layers = tuple(forms[(index + seed) % 2].layers[index] for index in range(len(units)))
    floating = replace(forms[0], layers=layers)
    generator = np.random.default_rng(seed)
    for name, weights in floating.tensors().items():
        if not name.endswith("bias"):
            chosen = generator.random(weights.shape[1]) < 0.3
            # Small enough that the gates still show an error in them.
            peak = 0.3 if name == "gru0.kernel" else 3
            weights[:, chosen] = generator.choice([-peak, peak], chosen.sum()) / len(weights)
    for layer in layers[1::2]:
        prune(layer.kernel, generator), prune(layer.recurrent, generator)
    floating.head_kernel[:, -1] = 200 / units[-1]  # this logit saturates
    return quantized(floating)


def cases(net):
    """Pairs of a state and features: the corners of their ranges, ties, and ordinary values."""
    generator = np.random.default_rng(1)
    low, high, size = -(1 << STATE_BITS), (1 << STATE_BITS) - 1, net.state_size
    tie = 1 << (net.layers[0].output_shift - 1)
    states = [[0] * size, [low] * size, [high] * size, generator.choice([-tie, tie], size)]
    states += [*generator.choice([low, high], (2, size)), *generator.integers(low, high, (6, size))]
    tie = 1 << (net.input_shift - 1)
    features = [[value] * net.inputs for value in (0, -32768, 32767, -tie)]
    features += [*generator.choice([-32768, 32767], (2, net.inputs))]
    features += [*generator.normal(0, 2048, (6, net.inputs))]
    return np.array(states, np.int32), np.array(features, np.int16)


def as_file(*columns):
    return np.hstack([column.view(np.uint8) for column in columns]).tobytes()


def check(net, run):
    states, features = cases(net)
    first_logits, first = net.step(features, states)
    second_logits, second = net.step(features, first)
    assert run(as_file(states, features)) == as_file(first, first_logits, second, second_logits)


def write(net, kernel, folder, parts=1):
    for name, text in network.sources(net, kernel, Templates(), "test", parts=parts).items():
        (folder / name).write_text(text)
    return sorted(folder.glob("*.[cS]"))


def check_on_board(net, board_name, folder, parts=3, **build):
    board = load_board(board_name)
    sources = [*write(net, kernels.for_cpu(board.cpu), folder, parts), TESTER / "tester.c"]
    image = build_program(sources, board, **build)
    check(net, lambda data: qemu.run(image, {"in.bin": data}).files["out.bin"])


def check_on_host(net, kernel, folder, *compile, parts=2):
    sources = write(net, kernel, folder, parts)
    subprocess.run(
        [*compile, *WARNINGS, "-I.", TESTER / "tester.c", *sources], cwd=folder, check=True
    )

    def run(data):
        (folder / "in.bin").write_bytes(data)
        subprocess.run(["./a.out"], cwd=folder, check=True)
        return (folder / "out.bin").read_bytes()

    check(net, run)


@pytest.fixture(scope="module")
def awkward():
    # Rows and columns below, at and above each kernel's tiles and unrolled lengths.
    return harsh_network(5, (129, 16, 64, 3, 67, 18, 1, 31), 7)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("board", "optimize"),
    [(board, "-O2") for board in BOARDS]
    + [(board, level) for board in ONE_FOR_EACH_KERNEL for level in ("-O0", "-Os")],
)
def test_every_core_matches_the_integer_model(awkward, board, compiler, optimize, tmp_path):
    check_on_board(awkward, board, tmp_path, compiler=compiler, optimize=optimize)


@pytest.mark.parametrize("board", ONE_FOR_EACH_KERNEL)
@pytest.mark.parametrize("shape", [(512, (2, 128, 48), 512), (1, (1,), 1)], ids=["wide", "tiny"])
def test_the_widest_and_the_narrowest(shape, board, tmp_path):
    check_on_board(harsh_network(*shape, seed=1), board, tmp_path)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("cpu", ["host", "plain", "portable"])
def test_vectorized_for_this_computer(awkward, cpu, compiler, tmp_path):
    check_on_host(awkward, kernels.for_cpu(cpu), tmp_path, compiler, "-O3", "-march=native")


@settings(max_examples=8)
@given(
    cpu=st.sampled_from(["host", "plain", "portable"]),
    inputs=st.integers(1, 40),
    units=st.lists(st.integers(1, 40), min_size=1, max_size=3),
    outputs=st.integers(1, 40),
    seed=st.integers(0, 99),
    parts=st.integers(1, 4),
)
def test_any_shape_is_clean_under_sanitizers(
    tmp_path_factory, cpu, inputs, units, outputs, seed, parts
):
    net, folder = harsh_network(inputs, units, outputs, seed), tmp_path_factory.mktemp("any")
    check_on_host(net, kernels.for_cpu(cpu), folder, "gcc", *SANITIZERS, parts=parts)


def imported_network(tokens, hard_gates):
    floating = random_floating(7, (18, 5, 4), 3, reset_after=hard_gates)
    floating = with_every_layer(floating, tokens, hard_gates)
    floating.layers[1].kernel[:] *= 20  # so that the gates reach both of their ends
    first, second, third = floating.layers
    return quantized(replace(floating, layers=(first, replace(second, relu=hard_gates), third)))


@pytest.mark.parametrize(
    ("board", "tokens", "hard_gates"),
    [
        ("microbit", 3000, True),
        ("mps2-an386", None, True),
        ("mps2-an386", 3000, False),
        ("mps3-an547", None, False),
    ],
)
def test_the_layers_of_imported_models(board, tokens, hard_gates, tmp_path):
    check_on_board(imported_network(tokens, hard_gates), board, tmp_path, parts=1)


@pytest.mark.parametrize(("tokens", "hard_gates"), [(40_000, False), (None, True)])
def test_those_layers_are_clean_under_sanitizers(tokens, hard_gates, tmp_path):
    net = imported_network(tokens, hard_gates)
    check_on_host(net, kernels.for_cpu("portable"), tmp_path, "gcc", *SANITIZERS, parts=1)


def wide(tokens):
    """With a row of the largest weights, one whose low bits are largest, and a pruned layer."""
    floating = with_every_layer(random_floating(67, (18, 130, 5), 7, tokens is None), tokens)
    floating.layers[1].recurrent[:, :2] = 0.01, 0.00049
    floating.layers[1].recurrent[0, 1] = 0.127
    prune(floating.layers[2].kernel, np.random.default_rng(0))
    return wide_network(floating)


@pytest.mark.parametrize("board", ONE_FOR_EACH_KERNEL)
def test_wide_products(board, tmp_path):
    check_on_board(wide(None), board, tmp_path, parts=1)


def test_wide_products_are_clean_under_sanitizers(tmp_path):
    check_on_host(wide(300), kernels.for_cpu("portable"), tmp_path, "gcc", *SANITIZERS, parts=1)


def compile_for(core, sources, *flags):
    command = ["arm-none-eabi-gcc", "-mthumb", *core.split(), "-c", *flags, *sources]
    return subprocess.run(command, cwd=sources[0].parent, capture_output=True, text=True)


def test_a_cortex_m0_needs_no_float_or_64_bit_routine(tmp_path):
    sources = write(harsh_network(3, (5, 5), 2), kernels.for_cpu("cortex-m0"), tmp_path)
    assert compile_for("-mcpu=cortex-m0", sources, "-Os", *WARNINGS).returncode == 0
    listing = ["arm-none-eabi-nm", "--undefined-only", "-j", *tmp_path.glob("*.o")]
    needed = subprocess.check_output(listing, text=True).split()
    assert {name for name in needed if not name.startswith("kws_")} == {"memset"}


def test_a_macro_places_the_weights(tmp_path):
    net = harsh_network(20, (16,), 4)
    write(net, kernels.for_cpu("cortex-m4"), tmp_path)
    compile_for("-mcpu=cortex-m4", [tmp_path / "kws_weights.c"], '-DKWS_WEIGHTS_SECTION=".fast"')
    sizes = subprocess.check_output(
        ["arm-none-eabi-size", "-A", tmp_path / "kws_weights.o"]
    ).split()
    assert int(sizes[sizes.index(b".fast") + 1]) >= net.macs
