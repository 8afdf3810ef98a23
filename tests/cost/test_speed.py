"""Counts are the same on every run, so the speed that we promise is a test."""

from typing import NamedTuple

import numpy as np
import pytest

from gru_kws.cli.bench import quiet_room
from gru_kws.cost import profile
from gru_kws.model.folder import load
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_image

pytestmark = pytest.mark.slow

M4 = load_board("mps2-an386")


class Bounds(NamedTuple):
    """Of the worst hop: modelled cycles on the M4, and instructions by board."""

    cycles: int
    cycles_waiting: int
    flash_kb: int
    ram_kb: int
    instructions: dict[str, int]


BOUNDS = {
    "default": Bounds(100_500, 121_000, 140, 8, {"mps3-an547": 28_000, "virt-rv32": 208_000}),
    # A 48 MHz Cortex-M0+ has 960,000 cycles per hop, which leaves over six per instruction.
    "small": Bounds(
        52_000, 62_000, 60, 5, {"mps3-an547": 17_500, "virt-rv32": 100_000, "microbit": 156_000}
    ),
}


@pytest.mark.parametrize("name", BOUNDS)
def test_cortex_m4(name):
    model, most = load(name), BOUNDS[name]
    got = profile.of_model(model, M4)
    kept = sum(np.count_nonzero(matrix.weights) for matrix in model.network.matrices)
    per_hop = kept / model.recipe.network.frames_per_step
    # No scheme takes less than a cycle per product, so less would be a broken count.
    assert per_hop < got.cycles <= most.cycles
    assert got.cycles + 2 * 0.9 * per_hop / 8 < got.cycles_waiting <= most.cycles_waiting
    assert 0 < got.stages["front end"].cycles + got.stages["sleep"].cycles <= 24_000
    assert got.flash <= most.flash_kb * 1024
    assert got.ram <= most.ram_kb * 1024
    assert got.stack < 1024
    for parts in (got.stages, got.functions):
        assert tuple(np.sum(list(parts.values()), axis=0)) == got.total
    assert got.stages["other"].cycles < 0.01 * got.cycles


@pytest.mark.parametrize("name", BOUNDS)
def test_flash_under_clang(name):
    model = load(name)
    got = profile.measure(build_image(model, M4, compiler="clang"), model)
    assert got.flash <= BOUNDS[name].flash_kb * 1024


@pytest.mark.parametrize(
    ("name", "board"), [(name, board) for name in BOUNDS for board in BOUNDS[name].instructions]
)
def test_other_cores(name, board):
    got = profile.of_model(load(name), board)
    assert got.instructions <= BOUNDS[name].instructions[board]
    assert got.cycles is None
    assert got.stack < 1024


@pytest.mark.parametrize("dbfs", [-60, -40])
def test_a_quiet_room_is_nearly_free(shipped, dbfs):
    assert 0 < profile.mean(build_image(shipped, M4), shipped, quiet_room(dbfs)).cycles <= 25_000
