"""kws.h against the integer model: under sanitizers here, and on each core in QEMU."""

import functools
import itertools
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gru_kws.codegen import audio, kernels, network
from gru_kws.codegen.templates import Templates
from gru_kws.fixed.listener import Listener
from gru_kws.fixed.settings import Detector, FrontEnd, Network, Sleep
from gru_kws.fixed.spotter import Spotter
from gru_kws.model.recipe import Recipe
from gru_kws.targets import qemu
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_program
from models import random_network
from sounds import extremes, room

PROCESS, PROCESS_UNHEARD, RESET, SENSITIVITY, SLEEP, COUNT, RESET_ON_EVENT = range(7)
WORD_ON, WORD_OFF, WORD_READIEST, WINDOW = range(7, 11)
DRIVER = Path(__file__).with_name("api_script.c")
TRAINED = "b", "left out", "a", "c"
WORDS, THRESHOLDS = ("a", "b", "c"), (9000, 12_000, 10_000)
USUAL = Recipe(words=WORDS, detector=Detector(hold_off_ms=40))
SMALL = Recipe(
    words=WORDS,
    front_end=FrontEnd(hop=80, bands=9, coefficients=7),
    wake="b",
    network=Network(frames_per_step=3),
    detector=Detector(smoothing_ms=35, hold_off_ms=0, wake_window_ms=100),
    sleep=Sleep(look_back_ms=100, quiet_ms=100, wake_db=20),
)
LARGE = Recipe(
    words=WORDS,
    front_end=FrontEnd(hop=512, bands=64, coefficients=64, low_hz=0, high_hz=8000),
    network=Network(frames_per_step=1),
    detector=Detector(smoothing_ms=0, hold_off_ms=60),
    sleep=Sleep(look_back_ms=0, wake_db=1),
)
RECIPES = {"usual": USUAL, "small": SMALL, "large": LARGE}
PCM = np.concatenate([room(-50, 0.3), room(-200, 1.3), *extremes().values(), room(-30, 0.3)])
AWKWARD_SIZES = (0, 1, 7, 160, 511, 4000, 320, 9)


@functools.cache
def small_network(recipe):
    inputs = recipe.front_end.coefficients * recipe.network.frames_per_step
    return random_network(inputs, (8,), len(TRAINED) + 2, seed=3)


def write_library(recipe, folder):
    templates = Templates()
    kernel, parts = kernels.for_cpu("portable"), recipe.network.frames_per_step
    files = network.sources(small_network(recipe), kernel, templates, "test", parts=parts)
    for name, text in (files | audio.sources(recipe, TRAINED, THRESHOLDS, templates)).items():
        (folder / name).write_text(text)
    return [DRIVER, *sorted(folder.glob("*.c"))]


def chunks(pcm, sizes=AWKWARD_SIZES):
    ends = itertools.accumulate(itertools.cycle(sizes))
    return np.split(pcm, list(itertools.takewhile(lambda end: end < len(pcm), ends)))


def encode(calls):
    """A call is (name, argument), or samples to process."""
    script = b""
    for call in calls:
        name, value = call if isinstance(call, tuple) else (PROCESS, call)
        samples = name in (PROCESS, PROCESS_UNHEARD)
        script += struct.pack("<qq", name, len(value) if samples else value)
        script += value.tobytes() if samples else b""
    return script


def decode(files, calls):
    """A row of awake, features and scores after each call, and the events."""
    rows = np.frombuffer(files["states.bin"], np.int16).reshape(len(calls), -1)
    return rows, np.frombuffer(files["events.bin"], np.int64).reshape(-1, 5).tolist()


def modelled(recipe, pieces, thresholds=THRESHOLDS, **settings):
    def listener():
        return Listener(recipe, small_network(recipe).stepper(), TRAINED)

    got = Spotter(recipe, thresholds, listener, **settings).process(np.concatenate(pieces))
    rows = np.column_stack([got.awake, got.features, got.scores])
    rows = np.vstack([np.eye(1, rows.shape[1], dtype=np.int16), rows])
    hops_done = np.cumsum([len(piece) for piece in pieces]) // recipe.front_end.hop
    return rows[hops_done], [[e.sample, e.label, e.score, e.start, e.end] for e in got.events]


def since(first, events):
    """The same events in a stream that begins at a later sample."""
    return [
        [at - first, label, score, max(start - first, 0), max(end - first, 0)]
        for at, label, score, start, end in events
    ]


def assert_same(got, expected):
    np.testing.assert_array_equal(got[0], expected[0])
    assert got[1] == expected[1]


@pytest.fixture(scope="module")
def sanitized(tmp_path_factory):
    @functools.cache
    def program(recipe):
        folder = tmp_path_factory.mktemp("library")
        warnings = ["-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"]
        checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
        sources = write_library(recipe, folder)
        command = ["gcc", "-std=c99", *warnings, *checks, "-I.", *sources, "-o", "program"]
        subprocess.run(command, cwd=folder, check=True)
        return folder / "program"

    def run(*calls, recipe=USUAL):
        with tempfile.TemporaryDirectory() as work:
            Path(work, "script.bin").write_bytes(encode(calls))
            # The library has no heap, and the leak checker cannot run in every container.
            options = {"ASAN_OPTIONS": "detect_leaks=0"}
            subprocess.run([program(recipe)], cwd=work, env=options, check=True)
            return decode({path.name: path.read_bytes() for path in Path(work).iterdir()}, calls)

    return run


@pytest.mark.parametrize("name", RECIPES)
def test_every_hop_equals_the_integer_model(sanitized, name):
    recipe = RECIPES[name]
    pieces = chunks(PCM, [recipe.front_end.hop])
    rows, events = expected = modelled(recipe, pieces)
    assert len(events) >= 2
    assert 0 < rows[:, 0].sum() < len(rows)
    assert_same(sanitized(*pieces, recipe=recipe), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("board", "compiler", "optimize", "name"),
    [
        *[
            (board, compiler, optimize, name)
            for board in ("mps2-an386", "mps3-an547")
            for compiler, names in [("gcc", [*RECIPES]), ("clang", [*RECIPES][::-1])]
            for optimize, name in zip(("-O0", "-O2", "-Os"), names, strict=True)
        ],
        ("mps2-an385", "gcc", "-O2", "usual"),
        ("microbit", "gcc", "-Os", "large"),
        ("microbit", "clang", "-O2", "small"),
    ],
)
def test_every_core_equals_the_integer_model(tmp_path, board, compiler, optimize, name):
    sources, pieces = write_library(RECIPES[name], tmp_path), chunks(PCM, AWKWARD_SIZES[:5])
    image = build_program(sources, load_board(board), compiler=compiler, optimize=optimize)
    files = qemu.run(image, {"script.bin": encode(pieces)}).files
    assert_same(decode(files, pieces), modelled(RECIPES[name], pieces))


@given(st.lists(st.sampled_from(AWKWARD_SIZES) | st.integers(0, 4000), max_size=8))
def test_chunks_of_any_size_change_nothing(sanitized, sizes):
    pieces = chunks(PCM[20_000:40_000], [*sizes, 161])
    assert_same(sanitized(*pieces), modelled(USUAL, pieces))


@pytest.mark.parametrize("size", [1, 7, 160, 511, 4000])
def test_each_chunk_size_gives_the_same_events(sanitized, size):
    assert sanitized(*chunks(PCM, [size]))[1] == modelled(USUAL, [PCM])[1]


@pytest.mark.parametrize("limit", [2**31, 2**32])
def test_the_count_of_samples_does_not_wrap(sanitized, limit):
    start = limit - 1001
    _, events = sanitized((COUNT, start), *chunks(PCM))
    assert since(start, events) == modelled(USUAL, [PCM])[1]


@pytest.mark.parametrize("heard", [0, 1, 333, 24_000, 40_001])
def test_a_reset_state_is_a_new_one_with_the_old_settings_and_count(sanitized, heard):
    before = [(SENSITIVITY, 70), (SLEEP, 0), *[(PROCESS_UNHEARD, c) for c in chunks(PCM[:heard])]]
    rows, events = sanitized(*before, (RESET, 0), *chunks(PCM))
    got = rows[len(before) + 1 :], since(heard, events)
    assert_same(got, modelled(USUAL, chunks(PCM), sleep=False, sensitivity=70))


def test_the_callback_may_reset(sanitized):
    first, second, *_ = sanitized((RESET_ON_EVENT, 0), *chunks(PCM))[1]
    assert since(first[0], [second]) == modelled(USUAL, [PCM[first[0] :]])[1][:1]


@pytest.mark.parametrize("sensitivity", [-(2**31), 0, 13, 49, 51, 77, 100, 2**31 - 1])
def test_sensitivity_is_clamped_and_moves_the_thresholds(sanitized, sensitivity):
    _, events = sanitized((SENSITIVITY, sensitivity), *chunks(PCM))
    assert events == modelled(USUAL, [PCM], sensitivity=min(max(sensitivity, 0), 100))[1]


def test_a_word_that_is_switched_off_is_silent_and_keeps_its_own_sensitivity(sanitized):
    usual = modelled(USUAL, [PCM])[1]
    label = usual[0][1]
    never, readiest = list(THRESHOLDS), list(THRESHOLDS)
    never[label - 2], readiest[label - 2] = 32768, -(-THRESHOLDS[label - 2] // 4)
    no_words = [(call, n) for call in (WORD_OFF, WORD_READIEST) for n in (-1, 0, 1, 5, 2**31 - 1)]
    assert sanitized(*no_words, *chunks(PCM))[1] == usual
    calls = (WORD_OFF, label), (SENSITIVITY, 50), (WORD_READIEST, label), (RESET, 0)
    assert sanitized(*calls, *chunks(PCM))[1] == modelled(USUAL, [PCM], never)[1] != usual
    events = sanitized(*calls, (WORD_ON, label), *chunks(PCM))[1]
    assert events == modelled(USUAL, [PCM], readiest)[1] != usual


def test_the_application_opens_and_closes_the_wake_window(sanitized):
    hops, no_wake = chunks(PCM, [80]), (WORD_OFF, 3)
    never = THRESHOLDS[0], 32768, THRESHOLDS[2]
    commands = modelled(SMALL.model_copy(update={"wake": None}), [PCM], never)[1]
    assert commands
    for is_open, expected in (1, commands), (0, []):
        calls = [call for hop in hops for call in ((WINDOW, 1), (WINDOW, is_open), hop)]
        assert sanitized(no_wake, *calls, recipe=SMALL)[1] == expected
    assert not sanitized(no_wake, *hops, recipe=SMALL)[1]


def test_sleep_is_switched_from_one_hop_to_the_next(sanitized):
    noise = chunks(room(-50, 2), [320])
    rows, _ = sanitized(*noise[:-2], (SLEEP, 0), noise[-2], (SLEEP, 1), noise[-1])
    assert rows[-5::2, 0].tolist() == [0, 1, 0]


@pytest.mark.parametrize("offset", [-2000, 2000, 8000])
def test_a_dc_offset_changes_nothing_from_power_on(sanitized, offset):
    assert_same(sanitized(*chunks(PCM // 2 + offset)), sanitized(*chunks(PCM // 2)))
