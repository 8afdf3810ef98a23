"""The most that a step of kws_decoder.c can cost, whatever its state and its logits are.

Every loop of the search runs over outputs, buckets, paths or their arcs, and no two paths are at
one node. So each node has a price as the place that a path leaves, and as the place where it
arrives, and a step costs no more than the dearest nodes of each kind together.

The prices are the modelled Cortex-M4 cycles of the longest way through each loop, as gcc compiles
it at -O2. A test searches for inputs that would cost more.
"""

import numpy as np
from numpy.typing import NDArray

from gru_kws.fixed import graph
from gru_kws.fixed.settings import SpotterSettings

NODE_CHAINS = 256
"""The search finds the path at a node among those whose numbers leave the same remainder."""

# Each step prices the outputs, makes the root, and may choose a candidate and report it.
_STEP, _STEP_PER_CODE = 1850, 30
# A path that leaves a node. It is ranked only if there are more ways to go on than paths.
_SOURCE, _SOURCE_IN_PAUSE, _ARC = 87, 18, 23
_RANKING, _RANKED_SOURCE, _RANKED_ARC = 760, 52, 21
# A way that is kept. It merges with a path at its node, or is a new path there.
_WAY, _WAY_PER_CODE, _WORD_END, _OTHER_IN_CHAIN = 112, 3, 32, 14
_MERGE, _MERGE_PER_CODE = 40, 11
_NEW_PATH, _RIVAL, _COMPLETE, _COMPLETE_PER_CODE = 50, 32, 56, 18


def _dearest(prices: NDArray[np.integer], count: int) -> int:
    return int(np.sort(prices)[::-1][:count].sum())


def worst_case_cycles(settings: SpotterSettings) -> int:
    """For the model's own graph. A table that is loaded later has the bound of its own model."""
    if not settings.decodes:
        return 0
    own, paths, codes = graph.of_settings(settings), settings.decoder.paths, 1 + settings.max_slots
    leaving, targets, ways = np.diff(own.first_arcs), own.arcs[:, 0], own.max_extensions(paths)
    nodes, ranks = np.arange(len(leaving)), ways > paths
    after_word = np.isin(nodes, targets[own.arcs[:, 3] > 0])

    sources = _SOURCE + _ARC * leaving + _SOURCE_IN_PAUSE * (after_word & (leaving > 0))
    sources += ranks * (_RANKED_SOURCE + _RANKED_ARC * leaving)

    arriving = _WAY + _WAY_PER_CODE * codes + _WORD_END * after_word
    firsts = arriving + _NEW_PATH + _RIVAL * (leaving > 0)
    firsts += (_COMPLETE + _COMPLETE_PER_CODE * codes) * (own.node_endings > 0)
    # One path may stay at a node, and each arc may bring another.
    merges = (arriving + _MERGE + _MERGE_PER_CODE * codes)[targets]
    arrivals = _dearest(np.concatenate([firsts[1:], merges]), min(ways, paths))
    passed = np.minimum(np.arange(min(ways, paths)), (len(nodes) - 1) // NODE_CHAINS)
    arrivals += _OTHER_IN_CHAIN * int(passed.sum())

    fixed = _STEP + _STEP_PER_CODE * codes + ranks * _RANKING + int(sources[0])
    return fixed + _dearest(sources[1:], paths) + arrivals
