"""Never write format1/ or format2/ again: what breaks their folders breaks users' models too."""

import hashlib
import json
import shutil
import tomllib
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
import tomli_w

from gru_kws.data import audio
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.fixed import detector
from gru_kws.fixed.settings import Detector
from gru_kws.model import migrations, recipe
from gru_kws.model.folder import load, save
from gru_kws.model.recipe import Recipe, read_recipe
from logits import spikes
from models import random_model

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.fixture
def old(tmp_path):
    return Path(shutil.copytree(FORMAT_1 / "shipped", tmp_path / "old"))


def test_the_chain_ends_at_the_format_of_a_recipe():
    assert migrations.current_format() == Recipe().format


@pytest.mark.parametrize("name", ["audio", "features", "shipped"])
def test_format_1_gives_its_known_answer_and_is_saved_in_the_current_format(name, tmp_path):
    model = load(FORMAT_1 / name)
    save(model, tmp_path)
    assert json.loads((tmp_path / "model.json").read_text())["format"] == Recipe().format
    again = load(tmp_path)
    assert (again.id, again.labels, again.metrics) == (model.id, model.labels, model.metrics)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["reference", "host"])
def test_the_model_that_shipped_in_format_1_gives_the_same_scores_and_events(data, engine):
    expected = json.loads((FORMAT_1 / "shipped_events.json").read_text())
    clips = data / "speech_commands_test"
    pcm = np.concatenate([np.pad(audio.read(clips / c), (0, gap)) for c, gap in expected["clips"]])
    trace = open_engine(engine, load(FORMAT_1 / "shipped")).run(pcm)
    assert [[e.sample, e.word, e.score] for e in trace.events] == expected["events"]
    assert hashlib.sha256(trace.scores.tobytes()).hexdigest() == expected["scores_sha256"]


def test_a_later_format_with_a_new_key_opens_format_1(monkeypatch):
    class LaterDetector(Detector):
        patience_ms: int = 70

    class LaterRecipe(Recipe):
        format: Literal[4] = 4
        detector: LaterDetector = LaterDetector()

    monkeypatch.setattr(recipe, "Recipe", LaterRecipe)
    chain = [*migrations.MIGRATIONS, migrations.Migration()]
    monkeypatch.setattr(migrations, "MIGRATIONS", chain)
    with pytest.raises(KwsError, match=r"lacks detector\.patience_ms"):
        load(FORMAT_1 / "shipped")
    chain[-1] = migrations.Migration(implied={"detector.patience_ms": 0})
    settings = load(FORMAT_1 / "shipped").recipe.detector
    assert (settings.patience_ms, settings.hold_off_ms) == (0, 500)


@pytest.mark.parametrize(
    ("first_line", "frames", "hold_off"), [("format = 1", 1, 500), ("", 2, Detector().hold_off_ms)]
)
def test_an_old_recipe_keeps_its_keys_and_if_it_states_its_format_its_defaults(
    tmp_path, first_line, frames, hold_off
):
    (tmp_path / "recipe.toml").write_text(f"{first_line}\n[detector]\nfalse_alarms_per_hour = 0.5")
    read = read_recipe(tmp_path / "recipe.toml")
    assert read.budget.false_alarms_per_hour == 0.5
    assert (read.network.frames_per_step, read.detector.hold_off_ms) == (frames, hold_off)
    assert "network" not in read.model_fields_set
    table = random_model().settings_under(read)
    assert (table["network"]["frames_per_step"], table["budget"]) == (
        2,
        {"false_alarms_per_hour": 0.5},
    )


def test_old_metrics_are_fresh_only_while_the_settings_are_as_written(old):
    model = load(old)
    assert (model.metrics_are_stale, model.metrics["data"]) == (False, "validation data")
    (old / "model.json").write_text((old / "model.json").read_text().replace("0.4", "0.9"))
    assert load(old).metrics_are_stale


def test_sorting_an_old_folder_swaps_no_words(old):
    words = load(old).trained_words
    index = json.loads((old / "model.json").read_text())
    (old / "model.json").write_text(json.dumps(index, sort_keys=True))
    assert load(old).trained_words == words
    table = tomllib.loads((old / "recipe.toml").read_text())
    (old / "recipe.toml").write_text(tomli_w.dumps(table | {"words": sorted(words)}))
    assert load(old).trained_words == words
    (old / "recipe.toml").write_text(tomli_w.dumps(table | {"words": words[::-1]}))
    with pytest.raises(KwsError, match="in one order"):
        load(old)


FORMAT_2 = FORMAT_1.with_name("format2")


def test_trained_words_of_format_2_keep_their_id_and_their_metrics():
    model = load(FORMAT_2 / "trained")
    assert model.wake and not model.metrics_are_stale
    assert model.id == json.loads((FORMAT_2 / "trained/metrics.json").read_text())["model"]


def test_typed_phrases_of_format_2_open_whole_and_are_saved_in_the_current_format(tmp_path):
    written = tomllib.loads((FORMAT_2 / "typed/recipe.toml").read_text())
    model = load(FORMAT_2 / "typed")
    assert list(model.words) == written["words"]
    assert {k: list(v) for k, v in model.recipe.pronunciations.items()} == written["pronunciations"]
    save(model, tmp_path)
    assert load(tmp_path).id == model.id


@pytest.mark.slow
@pytest.mark.parametrize("phrase", ["computer", "snowboy"])
def test_typed_phrases_of_format_2_are_heard_within_2_points(data, phrase):
    engine = open_engine("host", load(FORMAT_2 / "typed"))
    takes = map(audio.read, audio.recordings(data / "wake_words/validation" / phrase))
    traces = engine.run_each(np.pad(take, (8000, 16_000)) for take in takes)
    hit_rate = np.mean([[event.word for event in trace.events] == [phrase] for trace in traces])
    assert hit_rate >= json.loads((FORMAT_2 / "typed_hit_rates.json").read_text())[phrase] - 0.02


def test_a_recipe_of_format_2_keeps_its_phrases_and_gets_the_checks_of_each_word():
    read = read_recipe(FORMAT_2 / "typed/recipe.toml")
    assert read.pronunciations == load(FORMAT_2 / "typed").recipe.pronunciations
    assert (read.decoder.cost_limit, read.decoder.pause_ms) == (9, 480)
    assert read.decoder.word_cost == Recipe().decoder.word_cost


def test_an_old_phrase_still_waits_in_a_pause_for_a_longer_one(tmp_path):
    old = Path(shutil.copytree(FORMAT_2 / "typed", tmp_path / "old"))
    table = tomllib.loads((old / "recipe.toml").read_text())
    table["pronunciations"]["snowboy"] = ["L AY T S"]
    (old / "recipe.toml").write_text(tomli_w.dumps(table))
    model = load(old)
    scores = detector.scores(spikes("L AY T S . . . . . . AO F"), model.recipe, ())
    events = detector.find_events(scores, model.fixed_thresholds, model.recipe)
    assert [event.word for event in events] == ["lights off"]
