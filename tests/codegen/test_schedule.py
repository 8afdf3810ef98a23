"""How a step is divided. test_kernels.py shows that the parts give the bits of a whole step."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gru_kws.codegen import kernels, schedule
from models import random_network


def work_of_each_part(plan, kernel):
    """Of the products alone."""
    by_part = zip(*plan.pieces.values(), strict=True)
    return np.array([sum(kernel.row_costs(p.matrix).sum() for p in part if p) for part in by_part])


@given(st.lists(st.integers(1, 70), min_size=1, max_size=3), st.integers(1, 4), st.booleans())
def test_every_row_is_multiplied_once_and_in_order(units, parts, reset_after):
    network = random_network(9, units, 14, reset_after)
    plan = schedule.divide(network, kernels.PLAIN, parts, 0, 0)
    order = []
    for matrix in network.matrices:
        pieces = [piece for piece in plan.pieces[matrix] if piece]
        assert np.array_equal(np.vstack([p.matrix.weights for p in pieces]), matrix.weights)
        assert [p.first_row for p in pieces] == [0, *(p.last_row + 1 for p in pieces[:-1])]
        order += [part for part, piece in enumerate(plan.pieces[matrix]) if piece]
    assert order == sorted(order)


def test_the_last_part_leaves_room_for_the_work_after_it():
    network, kernel = random_network(40, (128, 128), 52), kernels.DSP
    even, uneven = (
        work_of_each_part(schedule.divide(network, kernel, 2, after, 0), kernel)
        for after in (0, 20_000)
    )
    tile = kernel.row_costs(network.head)[: kernel.row_tile].sum()
    assert even[0] == pytest.approx(even[1], abs=2 * tile)
    assert uneven[0] - even[0] == pytest.approx(10_000, abs=tile)
