"""A retrained model, loaded at run time, against the integer model of the same."""

import functools
import struct
import subprocess
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gru_kws.codegen import library, update
from gru_kws.codegen.vocabulary import phrase_table, sealed, table_id
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.fixed.network import Matrix
from gru_kws.model.folder import load
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.targets import demo, qemu
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_program
from models import phrase_model, quantized, random_floating, typed_model

pytestmark = pytest.mark.slow

PCM = demo.recording()[:32_000]
LOADED, DAMAGED, FOR_ANOTHER_MODEL, TOO_LARGE, MISALIGNED = range(5)
AS_MODEL, AS_PHRASES, AT_ODD_ADDRESS = range(3)


def retrained(model, seed, kept=1.0):
    """Other weights, of another scale and, below a `kept` share of 1, pruned in another pattern."""
    shape = model.network.inputs, (16,), model.network.outputs
    network = quantized(random_floating(*shape, model.recipe.network.reset_after, seed))
    generator = np.random.default_rng(seed)

    def pruned(matrix):
        rows, columns = matrix.weights.shape
        blocks = generator.random((rows // 4, columns // 2)) < kept
        weights = matrix.weights * blocks.repeat(4, axis=0).repeat(2, axis=1)
        return Matrix(weights, matrix.multipliers)

    layers = tuple(replace(g, input=pruned(g.input), gates=pruned(g.gates)) for g in network.layers)
    network = replace(network, layers=layers)
    return replace(model, network=network, tflite=model.tflite + bytes([seed]))


def word_model(seed, threshold=0.5, words=("yes", "no"), units=16):
    shape = {"layers": 2, "units": units, "reset_after": True}
    floating = random_floating(40, (units, units), 4, True, seed)
    recipe, network = Recipe(words=words, network=shape), quantized(floating)
    return Model(recipe, floating, bytes([seed]), network, words, (threshold,) * 2, {}, "")


@functools.cache
def pair(kind):
    """The model in the firmware, and its update."""
    if kind == "phrases":
        return retrained(phrase_model(5), 1, 0.4), retrained(phrase_model(12, seed=1), 2, 0.3)
    return word_model(1), word_model(2, threshold=0.1)


def sources(model, cpu, folder):
    for name, text in library.sources(model, cpu, updatable=True).items():
        (folder / name).write_text(text)
    return [Path(__file__).with_name("load_model.c"), *sorted(folder.glob("*.[cS]"))]


def script(files):
    loads = [each if isinstance(each, tuple) else (AS_MODEL, each) for each in files]
    parts = [struct.pack("<2I", how, len(file)) + file for how, file in loads]
    return struct.pack("<I", len(files)) + b"".join(parts) + PCM.tobytes()


@functools.cache
def heard(model):
    trace = open_engine("reference", model).run(PCM)
    rows = np.pad(trace.scores[:, :2], [(0, 0), (0, 1)])
    for event in trace.events:
        rows[event.sample // 320 - 1, 2] = event.score
    return rows.tobytes()


def expected(model):
    return model.id.encode() + bytes(4) + heard(model)


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    @functools.cache
    def built(kind):
        folder = tmp_path_factory.mktemp(kind)
        warnings = "-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"
        checks = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
        files = sources(pair(kind)[0], "portable", folder)
        subprocess.run(
            ["gcc", "-std=c99", *warnings, *checks, "-I.", *files], cwd=folder, check=True
        )
        return folder

    def run(kind, *files):
        folder = built(kind)
        (folder / "script.bin").write_bytes(script(files))
        subprocess.run(["./a.out"], cwd=folder, env={"ASAN_OPTIONS": "detect_leaks=0"}, check=True)
        return list((folder / "results.bin").read_bytes()), (folder / "heard.bin").read_bytes()

    return run


def file_of(model):
    return update.model_file(model, "portable")


@pytest.mark.parametrize("kind", ["phrases", "words"])
def test_a_loaded_model_runs_as_its_own_firmware_would(sanitized, kind):
    own, new = pair(kind)
    assert heard(own) != heard(new) and np.frombuffer(heard(new), np.int16)[2::3].any()
    assert sanitized(kind) == ([], expected(own))
    assert sanitized(kind, file_of(new) + b"\xff" * 99) == ([LOADED], expected(new))
    assert sanitized(kind, file_of(new), b"") == ([LOADED] * 2, expected(own))


@pytest.mark.parametrize("kind", ["phrases", "words"])
def test_a_refused_file_changes_nothing(sanitized, kind):
    """The driver also compares the state and the model's memory, byte for byte."""
    own, new = pair(kind)
    file = file_of(own)
    places = [*range(200), *range(200, len(file), 53), len(file) - 1]
    flipped = [file[:i] + bytes([file[i] ^ 1 << i % 8]) + file[i + 1 :] for i in places]
    cut = [file[:size] for size in places[1:]]
    resealed = [sealed(file[:4], file[12:size]) for size in places[12:]]
    bad = [*flipped, *cut, *resealed, b"\xff" * 500, bytes(500)]
    results, got = sanitized(kind, file_of(new), *bad, (AT_ODD_ADDRESS, file))
    assert results == [LOADED, *[DAMAGED] * len(bad), MISALIGNED]
    assert got == expected(new)


def test_a_right_checksum_lets_no_wrong_place_or_shift_through(sanitized):
    file = file_of(pair("words")[1])
    model_id_end, shifts, head_bias, words, layer, first_piece = 60, 61, 64, 68, 72, 96
    places = [model_id_end, shifts, shifts + 1, head_bias, head_bias + 2, words, words + 3]
    places += [layer + i for i in (2, 6, 8, 9, 10, 11)] + [first_piece + i for i in (2, 6, 8, 10)]
    bad = [sealed(file[:4], file[12:i] + b"\xfe" + file[i + 1 :]) for i in places]
    assert sanitized("words", *bad)[0] == [DAMAGED] * len(bad)


def test_a_model_that_the_code_was_not_made_for_is_refused(sanitized):
    own, new = pair("phrases")
    recipe = new.recipe

    def changed(section, **values):
        changes = {section: getattr(recipe, section).model_copy(update=values)}
        return replace(new, recipe=recipe.model_copy(update=changes))

    others = [
        retrained(new, 3),  # not pruned
        pair("words")[1],
        changed("front_end", high_hz=7000),
        changed("detector", smoothing_ms=200),
        changed("decoder", insertion_bonus=2.0),
    ]
    files = [*map(file_of, others), update.model_file(new, "cortex-m4")]
    large = file_of(retrained(phrase_model(30), 2, 0.3))
    results = [*[FOR_ANOTHER_MODEL] * len(files), TOO_LARGE]
    assert sanitized("phrases", *files, large) == (results, expected(own))
    others = word_model(2, words=("no", "yes")), word_model(2, units=20)
    assert sanitized("words", *map(file_of, others))[0] == [FOR_ANOTHER_MODEL] * 2


def test_a_table_must_be_for_the_network_that_runs(sanitized):
    own, new = pair("phrases")
    later = retrained(phrase_model(7, seed=2), 2, 0.3)
    old_table, table = ((AS_PHRASES, phrase_table(model)) for model in (own, later))
    results, got = sanitized("phrases", table, file_of(new), old_table, table)
    assert results == [FOR_ANOTHER_MODEL, LOADED, FOR_ANOTHER_MODEL, LOADED]
    assert got == new.id.encode() + struct.pack("<I", zlib.crc32(table[1][12:])) + heard(later)
    assert table_id(later) == zlib.crc32(table[1][12:])
    assert sanitized("phrases", file_of(new), table, (AS_PHRASES, b""))[1] == expected(new)


@pytest.mark.parametrize(
    ("board", "cpu"),
    [("mps2-an386", "cortex-m4"), ("mps3-an547", "cortex-m55"), ("mps2-an385", "cortex-m0")],
)
def test_each_kernel_in_qemu(tmp_path, board, cpu):
    own, new = pair("phrases")
    file = update.model_file(new, cpu)
    image = build_program(sources(own, cpu, tmp_path), load_board(board))
    files = [file, file[:-1], file[:900] + bytes([file[900] ^ 1]) + file[901:]]
    got = qemu.run(image, {"script.bin": script(files)}).files
    assert list(got["results.bin"]) == [LOADED, DAMAGED, DAMAGED]
    assert got["heard.bin"] == expected(new)


def test_generate_writes_the_file_only_when_asked(cli, tmp_path):
    assert cli("generate", "--model", "small", "--out", tmp_path / "plain").status == 0
    assert not list(tmp_path.rglob("*update*")) + list(tmp_path.rglob("model.bin"))
    ran = cli("generate", "--model", "small", "--updatable", "--out", tmp_path / "kws")
    assert (tmp_path / "kws/model.bin").read_bytes() == file_of(load("small"))
    assert update.firmware_id(load("small"), "portable") in ran.out


def test_two_networks_are_refused_by_name():
    both = typed_model("lights on", wake_model=typed_model(wake="computer"))
    with pytest.raises(KwsError, match="two networks"):
        library.sources(both, updatable=True)
