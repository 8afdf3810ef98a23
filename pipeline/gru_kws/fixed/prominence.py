"""Charges a phrase that is no louder than what came before it.

Someone who speaks to a device is nearer to it than the television is, whereas a false alarm is as
loud as the talk around it. Levels are compared by the loudest hop of each block of 320 ms.
"""

import numpy as np
from numpy.typing import NDArray

from gru_kws.fixed.decoder import COST, COST_BITS, DEPTH, STREAM, Constants, Reports
from gru_kws.fixed.network import LOGIT_BITS
from gru_kws.fixed.settings import SpotterSettings

Levels = NDArray[np.int16]

LEVEL_SHIFT = 7
"""From the first coefficient to a level, whose steps are 1.03 dB with 40 bands."""
QUIETEST = -32768 >> LEVEL_SHIFT
MIN_PHRASE_BLOCKS, MAX_PHRASE_BLOCKS, BLOCKS_BEFORE = 3, 10, 5
EXCUSED_BLOCKS = 10
"""For so long after a phrase that was heard well, the next need not be louder."""
WELL_HEARD_COST = 24
"""Per phoneme, in Q4 nats."""
_PAST_BLOCKS = MAX_PHRASE_BLOCKS + BLOCKS_BEFORE


def levels_of(features: NDArray[np.int16]) -> Levels:
    return features[..., 0] >> LEVEL_SHIFT


class Prominence:
    def __init__(self, settings: SpotterSettings, streams: int = 1) -> None:
        self._constants = Constants.of(settings)
        block = self._constants.block_hops
        self._past = np.full((streams, _PAST_BLOCKS * block), QUIETEST, np.int16)
        self._last_heard_well = np.full((streams, 1), -EXCUSED_BLOCKS * block - 1)

    def costs(self, reports: Reports, levels: Levels) -> NDArray[np.intp]:
        """The cost per phoneme, in Q8 nats, of each report of the next hops [streams, hops]."""
        constants, paths = self._constants, reports.paths.astype(np.intp)
        streams, hops, depths, costs = (
            paths[:, STREAM],
            reports.hops,
            paths[:, DEPTH],
            paths[:, COST],
        )
        lacking = constants.prominence_levels - self._rise(levels, streams, hops, depths)
        well = np.zeros(levels.shape, np.bool_)
        well[streams, hops] = costs < depths * WELL_HEARD_COST
        lacking = lacking.clip(0, constants.prominence_levels) * ~self._excused(well)[streams, hops]
        costs = costs + constants.prominence_cost * lacking // constants.prominence_levels
        return np.asarray((costs << (LOGIT_BITS - COST_BITS)) // depths)

    def _rise(
        self,
        levels: Levels,
        streams: NDArray[np.intp],
        hops: NDArray[np.intp],
        depths: NDArray[np.intp],
    ) -> NDArray[np.intp]:
        """How far the blocks of each phrase, at 120 ms per phoneme, are over those before."""
        block, joined = self._constants.block_hops, np.hstack([self._past, levels])
        blocks, places = np.divmod(hops + self._past.shape[1], block)
        self._past = joined[:, (joined.shape[1] // block - _PAST_BLOCKS) * block :]
        whole = np.pad(joined, [(0, 0), (0, -joined.shape[1] % block)])
        so_far = np.maximum.accumulate(whole.reshape(len(whole), -1, block), axis=2)
        ages = np.arange(_PAST_BLOCKS + 1)
        peaks = so_far[streams[:, None], blocks[:, None] - ages, -1]
        peaks[:, 0] = so_far[streams, blocks, places]
        span = ((3 * depths + 7) // 8).clip(MIN_PHRASE_BLOCKS, MAX_PHRASE_BLOCKS)[:, None]
        during = peaks.max(axis=1, where=ages <= span, initial=QUIETEST)
        before = peaks.max(
            axis=1, where=(ages > span) & (ages <= span + BLOCKS_BEFORE), initial=QUIETEST
        )
        return np.asarray(during - before, np.intp)

    def _excused(self, well: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """`well` [streams, hops] marks where a phrase was heard well."""
        hops = np.arange(well.shape[1])
        times = np.hstack([self._last_heard_well, np.where(well, hops, self._last_heard_well)])
        last = np.maximum.accumulate(times, axis=1)
        self._last_heard_well = last[:, -1:] - len(hops)
        return np.asarray(hops - last[:, :-1] <= EXCUSED_BLOCKS * self._constants.block_hops)
