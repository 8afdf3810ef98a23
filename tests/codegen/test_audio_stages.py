"""Each core's front end and sleep equal the integer model, for any shape and at the extremes."""

from pathlib import Path

import numpy as np
import pytest

from gru_kws.codegen import library
from gru_kws.fixed import frontend, sleep
from gru_kws.fixed.settings import FrontEnd, Sleep
from gru_kws.model.recipe import Recipe
from gru_kws.targets import demo, qemu
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_program
from models import random_model
from sounds import extremes, room, tone

pytestmark = pytest.mark.slow

TESTER = Path(__file__).parent / "audio/stages.c"
BOARDS = ["microbit", "mps2-an385", "mps2-an386", "mps3-an547", "virt-rv32"]
SHAPES = {
    "odd halves": FrontEnd(hop=80, bands=29, coefficients=13),
    "wide bands": FrontEnd(hop=512, bands=8, coefficients=7, low_hz=0, high_hz=8000),
}


def check(shape, board_name, folder, cpu=None, **build):
    board, recipe = load_board(board_name), Recipe(front_end=shape, sleep=Sleep(look_back_ms=0))
    model = random_model(units=(4,), recipe=recipe)
    for name, text in library.sources(model, cpu or board.cpu).items():
        (folder / name).write_text(text)
    sources = [*folder.glob("kws_frontend*.[cS]"), folder / "kws_sleep.c", TESTER]
    image = build_program(sorted(sources), board, **build)

    # Loud tones fill one band each, which brings its sum nearest to overflow.
    tones = [tone(hertz, 32767, 0.05) for hertz in range(125, 8000, 375)]
    sounds = [*extremes().values(), *tones, room(-70, 3), demo.recording()[:32_000]]
    pcm = np.concatenate(sounds)
    pcm = pcm[: len(pcm) - len(pcm) % shape.hop]
    record = [("features", "<i2", (shape.coefficients,)), ("rising", "<i4"), ("awake", "<i4")]
    got = np.frombuffer(qemu.run(image, {"in.bin": pcm.tobytes()}).files["out.bin"], record)

    hops = frontend.Framer(shape.hop, shape.hop).frames(pcm)
    np.testing.assert_array_equal(got["features"], frontend.features(pcm, shape))
    np.testing.assert_array_equal(got["rising"], hops[:, -8:] @ np.arange(1, 9))
    np.testing.assert_array_equal(got["awake"], sleep.Gate(recipe).awake(hops))
    assert 0 < got["awake"].mean() < 1


@pytest.mark.parametrize(("compiler", "optimize"), [("gcc", "-Os"), ("clang", "-O2")])
@pytest.mark.parametrize("board", BOARDS)
def test_the_usual_shape(board, compiler, optimize, tmp_path):
    check(FrontEnd(), board, tmp_path, compiler=compiler, optimize=optimize)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("board", ["microbit", "mps2-an386", "mps3-an547"])
def test_other_shapes(board, shape, tmp_path):
    check(SHAPES[shape], board, tmp_path)


@pytest.mark.parametrize("optimize", ["-O0", "-O2"])
def test_the_portable_library_with_the_dsp_extension(optimize, tmp_path):
    check(FrontEnd(), "mps2-an386", tmp_path, "portable", optimize=optimize)
