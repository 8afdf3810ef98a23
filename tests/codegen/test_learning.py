"""The C that learns and finds phrases, against the integer model and under sanitizers."""

import re
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gru_kws
from gru_kws.codegen import learning, library, packaging
from gru_kws.codegen.vocabulary import sealed
from gru_kws.cost import profile
from gru_kws.data import audio
from gru_kws.engines import Trace, open_engine
from gru_kws.fixed import embedding, lesson
from gru_kws.fixed.embedding import DIMENSIONS, MAX_NOISE, MAX_ROWS, Template
from gru_kws.model.model import Model
from gru_kws.targets import microphone, qemu, renode
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_image, build_program
from speakers import needs_voices, said, with_pauses
from taught import lesson_audio, mixed_model, talk, untaught_model

pytestmark = [needs_voices, pytest.mark.slow]

HERE = Path(__file__).parent
LOADED, DAMAGED, FOR_ANOTHER_MODEL, _, MISALIGNED = map(str, range(5))


def door():
    return learning.phrase_bytes(mixed_model(), "Tür")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Gives a line for each command of load_learned.c."""
    folder = tmp_path_factory.mktemp("library")
    for name, text in library.sources(untaught_model(), "plain").items():
        (folder / name).write_text(text, encoding="utf-8")
    warnings = "-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"
    checks = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    sources = HERE / "load_learned.c", *folder.glob("*.c")
    command = ["gcc", "-std=c99", "-O1", *warnings, *checks, "-I.", *sources]
    subprocess.run(command, cwd=folder, check=True)

    def run(*commands, offset=0):
        parts = [(ord(letter), bytes(data)) for letter, data in commands]
        script = b"".join(struct.pack("<3I", c, offset, len(data)) + data for c, data in parts)
        options = {"ASAN_OPTIONS": "detect_leaks=0"}
        printed = subprocess.check_output([folder / "a.out"], input=script, env=options)
        return [line.strip() for line in printed.decode().splitlines()]

    return run


@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(5, 9))
def test_the_warping_finds_the_best_of_all_paths(seed, length, count):
    rng = np.random.default_rng(seed)
    rows, frames = (
        embedding.to_unit(rng.integers(-9, 9, (n, DIMENSIONS))) for n in (length, count)
    )
    costs = embedding.costs(frames, rows).tolist()
    np.testing.assert_allclose(costs, 128 * (1 - frames @ rows.T.astype(float) / 127**2), atol=5)

    def rest(at, row):
        """The cost of every way on from a frame at a row."""
        if row == length - 1:
            yield 0
        elif at + 1 < count:
            yield from paths(at + 1, row)

    def paths(at, row):
        cost = costs[at]
        moves = [(row + 1, cost[row + 1])] + [(row, cost[row] - cost[row] // 4)] * (row >= 0)
        moves += [(row + 2, cost[row + 1] + cost[row + 2] + 26)] if row + 2 < length else []
        return (own + more for to, own in moves for more in rest(at, to))

    assert lesson.align(rows, frames)[0] == min(c for at in range(count) for c in paths(at, -1))


@pytest.mark.parametrize("engine", ["host", "microbit", "mps2-an386"])
def test_it_is_bit_exact(engine):
    pcm = talk("abracadabra", "open sesame", "lights off", "bandana", pause=0.7)[0]
    chunks = np.split(pcm, [1, 9000, 27_000])
    expected = Trace.join(open_engine("reference", mixed_model()).stream(chunks))
    got = open_engine(engine, mixed_model()).run(pcm)
    assert [event.word for event in got.events[:3]] == ["Zauberer", "Tür", "lights off"]
    np.testing.assert_array_equal(got.scores, expected.scores)
    assert (got.events, got.reports) == (expected.events, expected.reports)


def test_it_is_bit_exact_with_noise_in_the_takes_and_in_the_stream():
    noisy = {word: replace(own, noise=5) for word, own in mixed_model().recipe.learned.items()}
    model = replace(
        mixed_model(), recipe=mixed_model().recipe.model_copy(update={"learned": noisy})
    )
    sounds = [said(text, 3) for text in ("abracadabra", "banana")]
    pcm = np.concatenate([with_pauses(sounds, 0.5, hiss)[0] for hiss in (0, 300, 1500)])
    heard = model.spotter(sleep=False).process(pcm)
    assert {0, 2, 8} <= set(model.embedding.noises(heard.states[heard.stepped]).tolist())
    expected, got = (open_engine(engine, model).run(pcm) for engine in ("reference", "host"))
    assert len(got.reports) > 3 and got.reports == expected.reports


def test_the_device_makes_the_bytes_that_new_does(run, tmp_path):
    assert run(("T", lesson_audio("open sesame"))) == [f"1 1 1 x{door().hex()}"]
    assert packaging.files(mixed_model())["learned/LUZ.bin"][:4] == b"KWT1"
    packaging.write(untaught_model(), tmp_path, "cortex-m4")
    sources = [HERE / "lesson_main.c", *(tmp_path / "src").iterdir()]
    image = build_program(sources, load_board("mps2-an386"))
    files = {"input.raw": lesson_audio("open sesame").tobytes()}
    assert qemu.run(image, files).files["learned.out"] == door()


@pytest.mark.parametrize("seed", range(3))
def test_a_lesson_of_any_sounds_equals_the_integer_model(run, seed):
    rng, model = np.random.default_rng(seed), untaught_model()
    texts = rng.choice(["banana", "open sesame", "go", "one two three four five six seven"], 9)
    texts = texts if seed else ["banana", "open sesame", "lights off", "good morning", "window"]
    sounds = [said(str(text), int(rng.integers(3))) * rng.uniform(0.05, 4) for text in texts]
    sounds = [each[: rng.choice([1500, 3000, 10**6, 10**6, 10**6])] for each in sounds]
    pcm = with_pauses(sounds, 0.55, (0, 20, 200)[seed])[0]
    heard = model.spotter(sleep=False).process(pcm)
    own = lesson.Lesson(model.recipe.front_end, model.embedding)
    levels = lesson.step_levels(heard.features, heard.stepped).tolist()
    steps = map(own.step, heard.states[heard.stepped], levels)
    verdicts, expected = [f"{verdict:d} " for verdict in steps if verdict], b""
    if template := own.template():
        learned = {"learned": {"name": template, "<i>other": Template()}}
        taught = replace(model, recipe=model.recipe.model_copy(update=learned))
        expected = learning.phrase_bytes(taught, "name")
    assert len(set(verdicts)) > 1
    assert run(("T", pcm)) == [f"{''.join(verdicts)}x{expected.hex()}"]


def test_damaged_and_foreign_bytes_are_refused_and_change_nothing(run):
    good, trial = door(), talk("open sesame", pause=0.5)[0]
    flipped = [good[:at] + bytes([good[at] ^ 16]) + good[at + 1 :] for at in range(len(good))]
    cut = [good[:size] for size in range(1, len(good), 7)]
    ours, rows = good[12:28], good[32:]
    heads = [(0, 9), (6, 9), (MAX_ROWS + 4, 9), (65535, 9), (good[28], 0), (good[28], 65535)]
    heads += [(good[28] + 4, 9), (good[28] - 4, 9), (good[28] + (MAX_NOISE + 1 << 8), 9)]
    forged = [sealed(b"KWT1", ours + struct.pack("<2H", *head) + rows) for head in heads]
    bad = [*flipped, *cut, *forged, b"\xff" * 2048, sealed(b"KWP2", good[12:])]
    foreign = sealed(b"KWT1", b"0" * 16 + good[28:])
    loads = [("L", each) for each in (good + b"\xff" * 99, *bad, foreign)]
    lines = run(("H", trial), *loads, ("H", trial), ("L", b""), ("H", trial))
    assert lines == ["", LOADED, *[DAMAGED] * len(bad), FOR_ANOTHER_MODEL, "2", LOADED, ""]
    assert run(("L", good), offset=2) == [MISALIGNED]


def test_any_rows_with_a_right_checksum_are_safe(run):
    head, noise = door()[12:28] + struct.pack("<2H", MAX_ROWS, 1), np.random.default_rng(0)
    size, trial = MAX_ROWS * DIMENSIONS, audio.to_pcm(noise.normal(0, 9000, 8000))
    for rows in (b"\x80" * size, b"\x7f" * size, noise.bytes(size)):
        assert run(("L", sealed(b"KWT1", head + rows)), ("H", trial))[0] == LOADED


def test_ten_of_the_longest_phrases_keep_their_budget():
    model, rng = gru_kws.new(learn=list("abcdefghij")), np.random.default_rng(0)
    learned = {word: Template(rng.bytes(MAX_ROWS * DIMENSIONS), 999) for word in model.words}
    full = replace(model, recipe=model.recipe.model_copy(update={"learned": learned}))
    bare, trained = model.recipe.model_copy(update={"learned": {}}), model.trained_words
    plain = Model.create(bare, trained[:1], model.floating, model.tflite, trained_words=trained)
    before, after = map(profile.of_model, (plain, full))
    assert 15_000 < after.cycles - before.cycles <= 25_000
    assert after.ram - before.ram <= 2048
    assert len(learning.phrase_bytes(full, "a")) <= 2560
    assert profile.of_model(model).most_cycles >= after.cycles


def test_the_board_learns_at_the_press_of_a_button():
    pcm = np.concatenate([lesson_audio("banana"), talk("banana", pause=0.6)[0]])
    # Renode's pins take input only if the peripheral that senses them is there too.
    sensing = "GPIOPort.NRF52840_GPIOTasksEvents @ sysbus 0x40006000 { port0: gpio0; port1: gpio1 }"
    presses = [(0, f'machine LoadPlatformDescriptionFromString "gpiote: {sensing}"')]
    presses += [(time, f"gpio1 OnGPIO 11 {time != 0.5}") for time in (0, 0.5, 0.6)]
    uart = renode.run(
        build_image(untaught_model(), load_board("nano33ble")), [pcm], commands=presses
    ).uart
    assert "say three times: name" in uart
    assert re.findall(r"take: \w+|learned", uart) == ["take: good"] * 3 + ["learned"]
    log = microphone.read_log(uart)
    assert [label for _, label, _ in log.words] == [2] and not log.losses
