"""The most cycles that a hop can take on any sound, from traces of hops of speech.

The networks do the same work on any input. The search does not, so its bound takes the place of
what it took in a trace. What other branches can add is small, and is added whole.
"""

from collections.abc import Mapping, Sequence

from gru_kws.codegen import learning, search_cost
from gru_kws.cost.tracing import Count
from gru_kws.fixed import edges, spotter
from gru_kws.model.model import Model

Hop = Mapping[str, Count]
"""By source file."""

_FRONT_END = 400  # and sleep, whose limits and logarithms have branches
_EVENT, _EVENT_PER_SLOT = 400, 60
_PER_EDGE_LEVEL = 16  # of those that are read to find an event's start and end
_PER_WORD = 12  # that reaches its threshold
_PER_OUTPUT = 12  # of the softmax, which skips those that are far behind
_PHRASE = 700  # to move the levels on by a block, and to score a report
_PER_PATH_AFTER_WINDOW = 40  # whether a sentence has begun is asked twice at most
_PER_CLEARED_BYTE, _PER_COPIED_BYTE = 6, 8
_PER_FIRST_FRAME = 30  # of those among which the command network starts
_LISTENER = (
    *("kernel", "gates", "network", "core", "listener", "decoder", "prominence"),
    *("embedding", "matcher"),
)


def _of(hop: Hop, *starts: str) -> int:
    return sum(count.work for source, count in hop.items() if source.startswith(starts))


def _sources(prefix: str) -> list[str]:
    return [prefix + name for name in _LISTENER]


def _listener(model: Model, hops: Sequence[Hop], prefix: str) -> int:
    """One network with its search."""
    search = search_cost.worst_case_cycles(model.recipe)

    def at_worst(hop: Hop) -> int:
        searched = _of(hop, f"{prefix}decoder")
        return _of(hop, *_sources(prefix)) + (max(search - searched, 0) if searched else 0)

    branches = _PER_OUTPUT * (2 + len(model.trained_words)) + _PHRASE * model.recipe.decodes
    return max(map(at_worst, hops)) + branches + learning.cycles_unseen(model.recipe)


def _restart(model: Model) -> int:
    """To clear the command network with its features and scores, and to copy its first state."""
    words = 2 * len(model.words) + model.recipe.decoder.room_for_words
    state = 3 * model.network.state_size
    values = state + model.network.inputs + words + 100 + 18 * (2 + len(model.trained_words))
    return 2 * (_PER_CLEARED_BYTE * values + _PER_COPIED_BYTE * state)


def worst_case_cycles(model: Model, hops: Sequence[Hop]) -> int:
    """`hops` has one of each part of a step. Any part of one network may meet any of the other."""
    if model.kind != "audio":
        return max(_of(hop, "") for hop in hops)
    recipe, listeners = model.recipe, _listener(model, hops, "kws_")
    if model.wake_model:
        # A step of several frames does not begin in the hop of the restart.
        alone = recipe.network.frames_per_step > 1
        listeners = max(listeners, _restart(model)) if alone else listeners + _restart(model)
        listeners += _listener(model.wake_model, hops, "kws_waker_")
    rest = max(_of(hop, "") - _of(hop, *_sources("kws_"), *_sources("kws_waker_")) for hop in hops)
    event = _EVENT + _EVENT_PER_SLOT * recipe.max_slots + _PER_WORD * len(model.words)
    event += _PER_EDGE_LEVEL * (edges.KEPT_HOPS // 2 + 2 * edges.Constants.of(recipe).reach)
    if model.wake_model:
        event += _PER_FIRST_FRAME * (spotter.EARLY_HOPS + spotter.LATE_HOPS)
    if recipe.decodes and model.wake:
        event += _PER_PATH_AFTER_WINDOW * recipe.decoder.paths
    return listeners + rest + _FRONT_END + event
