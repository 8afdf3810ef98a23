"""No sound and no state of the search takes more cycles than `build` checks."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from gru_kws.codegen import audio, search_cost
from gru_kws.codegen.templates import Templates
from gru_kws.cost import profile, tracing
from gru_kws.fixed import graph
from gru_kws.model.folder import save
from gru_kws.model.recipe import Budget
from gru_kws.targets import demo, probe, qemu
from gru_kws.targets.boards import TEMPLATES, load_board
from gru_kws.targets.image import build_image, build_program
from models import ROOT
from typed_models import household, long_phrases, on_base, two_networks

pytestmark = pytest.mark.slow

M4 = load_board(profile.DEFAULT_BOARD)
ROUNDS = 2000
GRAPHS = {
    "one phrase": lambda: on_base(["alexa"]),
    "30 phrases": lambda: on_base(household()),
    "200 phrases": lambda: on_base(long_phrases()),
    "coffee": lambda: on_base(files=[ROOT / "benchmarks/coffee.yaml"]),
}


def first_guesses(own, paths):
    """Arcs to the widest nodes, to those just before an ending, and to those of one chain."""
    leaving, targets = np.diff(own.first_arcs), own.arcs[:, 0]
    sources = np.repeat(np.arange(len(leaving)), leaving)
    ends = np.bincount(sources, own.node_endings[targets] > 0, len(leaving))
    nodes, arcs = np.unique(targets, return_index=True)
    for worth in (
        leaving,
        leaving + 5 * ends,
        -(np.arange(len(leaving)) % search_cost.NODE_CHAINS),
    ):
        yield arcs[np.argsort(-worth[nodes], kind="stable")][:paths]


def worst_step(model, folder):
    recipe = model.recipe
    files = audio.sources(recipe, model.trained_words, model.fixed_thresholds, Templates())
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    sources = [Path(__file__).with_name("search.c"), TEMPLATES / "apps/replay/meters.c"]
    image = build_program([*sources, folder / "kws_decoder.c", folder / "kws_tables.c"], M4)
    own, cycles = graph.of_settings(recipe), []
    for arcs in first_guesses(own, recipe.decoder.paths):
        guess = np.array([ROUNDS, len(own.arcs), len(arcs), *arcs], "<u2").tobytes()
        case = qemu.run(image, {"arcs.in": guess}, timeout=300).files["case.out"]
        cycles.append(tracing.trace(image, "kws_decoder_step", {"case.in": case}).count().cycles)
    return max(cycles)


@pytest.mark.parametrize("name", GRAPHS)
def test_the_dearest_step_that_can_be_found_is_near_the_bound_and_below_it(name, tmp_path):
    model = GRAPHS[name]()
    found, most = worst_step(model, tmp_path), search_cost.worst_case_cycles(model.recipe)
    assert 0.5 * most < found <= most


def harsh_sounds():
    generator, half = np.random.default_rng(0), 8000
    noise = generator.integers(-32768, 32768, half)
    square = np.where(np.arange(half) // 40 % 2, 32767, -32768)
    parts = [noise, np.zeros(half), square, noise // 3000, demo.recording()[::-1][:48000]]
    return np.concatenate(parts).astype(np.int16)


@pytest.mark.parametrize("make", [GRAPHS["30 phrases"], two_networks])
def test_no_hop_of_harsh_sounds_and_events_passes_the_bound(make):
    model = make()
    model = dataclasses.replace(model, thresholds=(0.001,) * len(model.words))
    settings = probe.Settings(sleep=False, window_open=True)
    hops = profile.Hops(build_image(model, M4), model, harsh_sounds(), settings)
    worst = max(trace.count().cycles for trace in hops.longest())
    most = profile.of_model(model).most_cycles
    assert 0.8 * most < worst <= most


def test_build_refuses_a_budget_that_only_the_demo_recording_keeps(cli, tmp_path):
    model = GRAPHS["30 phrases"]()
    cost = profile.of_model(model)
    recipe = model.recipe.model_copy(update={"budget": Budget(cycles=cost.cycles)})
    save(dataclasses.replace(model, recipe=recipe), tmp_path / "model")
    done = cli("build", "--model", tmp_path / "model", "--board", M4.name, "--out", tmp_path / "o")
    assert done.status == 1
    assert f"{cost.most_cycles:,} against a limit of {cost.cycles:,}" in done.err


def test_bench_gives_two_networks_waiting_and_in_the_window(cli, tmp_path):
    save(two_networks(), tmp_path)
    got = json.loads(cli("bench", "--model", tmp_path, "--json").out)
    waiting = got["until_woken"]["cycles"]
    assert got["per_second"]["cycles"] / 50 <= waiting < 0.6 * got["cycles"] < got["most_cycles"]
    printed = cli("bench", "--model", tmp_path).out
    assert f"While it waits for 'alexa', a frame takes up to {waiting:,} cycles" in printed
    assert "per second of audio, awake, waiting" in printed
