"""The audio side of the library: front end, sleep, listeners, detector and public interface."""

from collections.abc import Sequence
from dataclasses import asdict

from gru_kws.codegen import frontend, learning, search_cost, vocabulary
from gru_kws.codegen.sleep import sources as sleep_sources
from gru_kws.codegen.templates import Templates, in_library
from gru_kws.fixed import decoder, detector, edges, graph, prominence, sleep, spotter
from gru_kws.fixed.frontend import hops
from gru_kws.fixed.network import LOGIT_BITS
from gru_kws.model.recipe import Recipe

_CYCLES_PER_WORD_OUTPUT = 45
_SEARCH_ON_SPEECH = 0.7
"""The share of the search's bound that the schedule allows for. Speech takes less than that."""
_LISTENER = in_library(
    "listener", "kws_listener.h kws_listener.c kws_config.h.j2 kws_tables.h kws_tables.c.j2"
)
_DECODER = in_library("decoder", "kws_decoder.h kws_decoder.c kws_prominence.h kws_prominence.c")
_SPOTTER = (
    *in_library(".", "kws.h kws.c"),
    *in_library("detector", "kws_detector.h kws_detector.c"),
    *in_library("events", "kws_labels.c.j2 kws_history.h kws_history.c"),
    *in_library("events", "kws_endpoint.h kws_endpoint.c kws_edges.h kws_edges.c"),
    *in_library("loading", "kws_file.h"),
)
_PHRASES = in_library("events", "kws_slots.c") + in_library("loading", "kws_phrase_table.c")
_CASCADE = in_library("listener", "kws_cascade.h kws_cascade.c")


def _paths_needed(recipe: Recipe) -> int:
    """A small graph cannot fill the beam."""
    return min(recipe.decoder.paths, graph.of_settings(recipe).max_extensions(recipe.decoder.paths))


def work_per_step(recipe: Recipe, trained_words: Sequence[str]) -> int:
    """About how many cycles the hop that completes a step spends on its outputs."""
    cycles = _CYCLES_PER_WORD_OUTPUT * (detector.FIRST_WORD + len(trained_words))
    cycles += learning.work_per_step(recipe)
    return cycles + round(_SEARCH_ON_SPEECH * search_cost.worst_case_cycles(recipe))


def _decoder_macros(recipe: Recipe) -> dict[str, int]:
    constants = asdict(decoder.Constants.of(recipe))
    del constants["penalties"]
    return constants | {
        "phoneme_outputs": decoder.PHONEME_OUTPUTS,
        "node_chains": search_cost.NODE_CHAINS,
        "beam": decoder.BEAM,
        "bucket_shift": decoder.BUCKET_SHIFT,
        "min_evidence": decoder.MIN_EVIDENCE,
        "max_evidence": decoder.MAX_EVIDENCE,
        "max_cost_per_phoneme": decoder.MAX_COST_PER_PHONEME,
        "sentence_slack": decoder.SENTENCE_SLACK,
        "slack_per_phoneme": decoder.SLACK_PER_PHONEME,
        "max_slack_for_length": decoder.MAX_SLACK_FOR_LENGTH,
        "start_delay_hops": hops(detector.START_DELAY_MS, recipe.front_end),
        "end_delay_hops": hops(detector.END_DELAY_MS, recipe.front_end),
        "logit_to_cost_shift": LOGIT_BITS - decoder.COST_BITS,
        "level_shift": prominence.LEVEL_SHIFT,
        "min_phrase_blocks": prominence.MIN_PHRASE_BLOCKS,
        "max_phrase_blocks": prominence.MAX_PHRASE_BLOCKS,
        "blocks_before": prominence.BLOCKS_BEFORE,
        "excused_blocks": prominence.EXCUSED_BLOCKS,
        "well_heard_cost": prominence.WELL_HEARD_COST,
    }


def _context(
    recipe: Recipe, trained_words: Sequence[str], thresholds: Sequence[int], templates: Templates
) -> dict[str, object]:
    return {
        "front_end_header": templates.name("kws_frontend_config.h"),
        "labels": recipe.labels,
        "constants": vocabulary.constant_names(recipe),
        "slot_constants": vocabulary.slot_constants(recipe.grammar.slots),
        "tables": vocabulary.Tables.of(recipe, trained_words, thresholds),
        "decoder": _decoder_macros(recipe) if recipe.decodes else None,
        "penalties": decoder.Constants.of(recipe).penalties,
        "max_words": max(len(recipe.words), recipe.decoder.room_for_words),
        "learned": len(recipe.learned),
        "max_slots": recipe.max_slots,
        "word_outputs": detector.FIRST_WORD + len(trained_words),
        "frames_per_step": recipe.network.frames_per_step,
        "first_word": detector.FIRST_WORD,
        "default_sensitivity": detector.DEFAULT_SENSITIVITY,
        "smoothing_hops": detector.smoothing_hops(recipe),
        "early_hops": spotter.EARLY_HOPS,
        "late_hops": spotter.LATE_HOPS,
        "word_start_hops": hops(detector.WORD_START_MS, recipe.front_end),
        "wake_start_hops": hops(detector.WAKE_START_MS, recipe.front_end),
        "word_end_hops": hops(detector.WORD_END_MS, recipe.front_end),
        "edges": edges.Constants.of(recipe),
        "exp_coarse": detector.EXP_COARSE,
        "exp_fine": detector.EXP_FINE,
        "quiet_hops": sleep.quiet_hops(recipe),
        "wake_ratio": sleep.wake_ratio(recipe),
    }


def sources(
    recipe: Recipe,
    trained_words: Sequence[str],
    thresholds: Sequence[int],
    templates: Templates,
    cpu: str = "portable",
    network_id: str = "",
    *,
    two_networks: bool = False,
) -> dict[str, str]:
    """The text of every file but the network's, by name. There is one Q15 threshold per word."""
    front_end = frontend.sources(recipe.front_end, sleep.look_back_samples(recipe), templates, cpu)
    paths = _SPOTTER + _LISTENER + (_DECODER + _PHRASES) * recipe.decodes + _CASCADE * two_networks
    return (
        front_end
        | sleep_sources(recipe, templates)
        | templates.files(
            paths,
            **_context(recipe, trained_words, thresholds, templates),
            network_id=network_id,
            longest_lag=spotter.longest_lag(recipe) * two_networks,
        )
    )


def wake_sources(
    recipe: Recipe, trained_words: Sequence[str], templates: Templates
) -> dict[str, str]:
    """The listener of a wake network, under its own prefix. It loads no tables, so has no room."""
    fitted = {"paths": max(_paths_needed(recipe), 2), "room_for_words": 0, "room_for_slots": 0}
    recipe = recipe.model_copy(update={"decoder": recipe.decoder.model_copy(update=fitted)})
    return templates.of_wake_network().files(
        _LISTENER + _DECODER * recipe.decodes,
        **_context(recipe, trained_words, [1], templates),
        network_id="",
        longest_lag=0,
    )
