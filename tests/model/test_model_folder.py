import hashlib
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.fixed.settings import Sleep
from gru_kws.model.folder import FILES, KNOWN_ANSWER, TFLITE, WEIGHTS, load, save
from gru_kws.model.recipe import Budget
from models import random_feature_model, random_model


@pytest.fixture
def folder(tmp_path):
    save(random_model(), tmp_path / "model")
    return tmp_path / "model"


def edit(path, pattern, new):
    text, count = re.subn(pattern, new, path.read_text(), count=1)
    assert count
    path.write_text(text)


def refusal(folder):
    with pytest.raises(KwsError) as caught:
        load(folder)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("make", [random_model, random_feature_model])
def test_a_saved_model_comes_back_the_same(make, tmp_path):
    model = replace(make().with_metrics({"accuracy": 0.5}, "test data"), card="# 开灯\n")
    # A transposed array has the same values in another order in memory.
    model = replace(
        model, floating=replace(model.floating, head_kernel=model.floating.head_kernel.T.copy().T)
    )
    save(model, tmp_path)
    again = load(tmp_path)
    for name in "id", "kind", "labels", "thresholds", "metrics", "card", "tflite", "scaling":
        assert getattr(again, name) == getattr(model, name)
    np.testing.assert_equal(again.floating.tensors(), model.floating.tensors())


def test_the_id_follows_what_the_c_does_and_nothing_else():
    model = random_model()

    def with_recipe(**changes):
        return replace(model, recipe=model.recipe.model_copy(update=changes))

    budget = Budget(cycles=9, false_alarms_per_hour=0.1)
    same = replace(model, card="new", metrics={"a": 1}), with_recipe(budget=budget)
    assert {other.id for other in same} == {model.id}
    others = with_recipe(words=("no", "yes")), with_recipe(sleep=Sleep(quiet_ms=123))
    others += replace(model, thresholds=(0.5, 0.6)), replace(model, tflite=model.tflite + b"\0")
    assert len({model.id, *(other.id for other in others)}) == 5


def test_sorted_keys_and_words_swap_no_labels(folder):
    pcm = np.random.default_rng(0).integers(-9000, 9000, 8000, np.int16)

    def scores():
        model = load(folder)
        return dict(
            zip(model.labels, open_engine("reference", model).run(pcm).scores.T, strict=True)
        )

    before = scores()
    index = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(index, sort_keys=True))
    edit(folder / "recipe.toml", r'"yes",\s+"no"', '"no", "yes"')
    assert list(scores()) != list(before)
    assert not np.array_equal(before["yes"], before["no"])
    np.testing.assert_equal(scores(), before)


def test_metrics_are_stale_after_an_edit_and_the_card_says_so(tmp_path):
    save(random_model().with_metrics({"accuracy": 0.9}, "validation data"), tmp_path)
    edit(tmp_path / "recipe.toml", "false_alarms_per_hour = 3.0", "false_alarms_per_hour = 1.0")
    assert not load(tmp_path).metrics_are_stale
    assert "stale" not in load(tmp_path).card
    edit(tmp_path / "model.json", '"no": 0.5', '"no": 0.75')
    assert load(tmp_path).metrics_are_stale
    save(load(tmp_path), tmp_path / "again")
    assert load(tmp_path / "again").card.count("stale") == 1


def test_budgets_and_thresholds_may_be_edited_on_any_system(folder):
    edit(folder / "recipe.toml", r"cycles = \d+", "cycles = 7")
    edit(folder / "model.json", r'"no": 0.5', '"no": 0.75')
    for name in "recipe.toml", "model.json", "metrics.json":
        text = (folder / name).read_text()
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    model = load(folder)
    assert (model.recipe.budget.cycles, model.thresholds) == (7, (0.5, 0.75))


@pytest.mark.parametrize(
    ("name", "pattern", "new", "message"),
    [
        ("model.json", '"format": 3', '"format": 4', "has format 4 and this gru-kws reads 3"),
        ("model.json", '"format": 3,', "", "damaged at 'format'"),
        ("model.json", '"audio"', '"features"', "damaged"),
        ("model.json", '"no": 0.5', '"no": 50', "threshold must be above 0 and at most 1"),
        ("model.json", '"no": 0.5', '"no": NaN', "damaged at 'thresholds.no'"),
        ("model.json", "(?s).*", "[]", "JSON object"),
        ("recipe.toml", r"low_hz = \d+", "low_hz = 300", "no longer gives its known features"),
        ("recipe.toml", r"smoothing_ms = \d+", "smoothing_ms = 300", "its known scores"),
        ("recipe.toml", r"coefficients = \d+", "coefficients = 5", "has 5 coefficients"),
        ("recipe.toml", r"hold_off_ms = \d+", "", "lacks detector.hold_off_ms"),
        ("recipe.toml", '"yes"', '"aye"', "'aye' must be in both"),
        ("model.json", r'"yes",\s+"no"', '"no", "yes"', "undo the edit to trained_words"),
        ("recipe.toml", "units = 16", "units = 32", "units = 32, but the weights have 16"),
        ("recipe.toml", "layers = 1", "layers = 2", "layers = 2, but the weights have 1"),
        ("recipe.toml", "reset_after = false", "reset_after = true", "reset_after = true"),
        ("recipe.toml", "phonemes = false", "phonemes = true", "phonemes = true"),
        ("recipe.toml", "frames_per_step = 2", "frames_per_step = 1", "frames_per_step = 1"),
        ("recipe.toml", "^", 'wake = "hello"\n', "'hello' is not one of the model's words"),
    ],
)
def test_an_edit_that_changes_the_meaning_is_refused(folder, name, pattern, new, message):
    edit(folder / name, pattern, new)
    assert message in refusal(folder)


@pytest.mark.parametrize("name", FILES)
def test_a_missing_or_truncated_file_is_named(folder, name):
    if data := (folder / name).read_bytes():
        (folder / name).write_bytes(data[: len(data) // 8])
        assert name in refusal(folder)
    (folder / name).unlink()
    assert name in refusal(folder)


@pytest.mark.parametrize("make", [random_model, random_feature_model])
def test_a_recipe_that_is_cut_after_any_line_is_refused(make, tmp_path):
    save(make(), tmp_path)
    lines = (path := tmp_path / "recipe.toml").read_text().splitlines(keepends=True)
    for count in range(len(lines)):
        path.write_text("".join(lines[:count]))
        assert "recipe.toml" in refusal(tmp_path)
    assert "seems cut short" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["format1/audio", "format1/features", "format2/typed"])
def test_an_older_recipe_that_has_lost_its_budgets_is_refused(name, tmp_path):
    shutil.copytree(Path(__file__).parent / name, tmp_path, dirs_exist_ok=True)
    load(tmp_path)
    edit(tmp_path / "recipe.toml", "(?ms)^cycles = .*", "")
    assert "seems cut short" in refusal(tmp_path)


@pytest.mark.parametrize("name", [WEIGHTS, TFLITE, KNOWN_ANSWER])
def test_a_flipped_bit_or_a_foreign_file_is_noticed(folder, name):
    data = bytearray((folder / name).read_bytes())
    data[len(data) // 2] ^= 1
    (folder / name).write_bytes(data)
    assert f"{name} is damaged" in refusal(folder)

    (folder / name).write_bytes(b"something else")
    index = json.loads((folder / "model.json").read_text())
    index["sha256"][name] = hashlib.sha256(b"something else").hexdigest()
    (folder / "model.json").write_text(json.dumps(index))
    assert "files that gru-kws did not write" in refusal(folder)


def test_what_is_no_model_folder(tmp_path):
    assert "has no model.json" in refusal(tmp_path)
    assert "gru-kws import" in refusal(tmp_path / "mine.keras")


def test_saving_never_replaces_a_users_file(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(KwsError, match="README"):
        save(random_model(), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_words_must_be_distinct():
    with pytest.raises(KwsError, match="must differ"):
        random_model(words=("yes", "_unknown_"))
