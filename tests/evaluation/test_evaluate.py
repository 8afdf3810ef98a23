"""The `evaluate` command and the Python API."""

import doctest
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gru_kws
from gru_kws.data import audio
from gru_kws.evaluation.scenarios import ROBUSTNESS
from gru_kws.model.folder import save
from gru_kws.model.recipe import Budget
from gru_kws.targets import demo, native
from models import random_model


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pieces = np.array_split(demo.recording(), 5)
    names = ["clips/yes/a", "clips/yes/b", "clips/other/c", "speech/d", "noise/e"]
    for name, pcm in zip(names, pieces, strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        audio.write(Path(f"{name}.wav"), pcm)
    save(random_model(), Path("model"))


@pytest.mark.slow
def test_one_command_gives_every_figure(cli, monkeypatch):
    options = "--clips clips --speech speech --speech noise --speech ./speech --noise noise "
    options += "--music noise --rooms noise --full --model model --json"
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    result = cli("evaluate", *options.split())
    figures = json.loads(result.out)
    assert result.status == any(each["verdict"] == "fail" for each in figures["budgets"])
    shares = ["accuracy", "float_accuracy", "stream_accuracy", "hit_rate", "false_accept_rate"]
    assert [figures["details"][name]["total"] for name in shares] == [3, 3, 3, 2, 1]
    for name in [*shares, "false_alarms_per_hour", "in_sentence_per_hour"]:
        low, high = figures["details"][name]["interval"]
        assert low <= figures[name] <= high
    assert list(figures["hit_rate_by_word"]) == ["yes"]
    assert list(figures["hit_rate_by_condition"]) == [
        *("talker 15 dB SNR", "noise 10 dB SNR", "music 10 dB SNR", "measured rooms"),
        *("quick commands", "same word twice", "run-on talk", "talker 10 dB SNR"),
        *("RT60 0.9 s", "automatic gain", *ROBUSTNESS),
    ]
    assert list(figures["false_alarms_per_hour_by_sound"]) == [
        "speech",
        "noise",
        "music",
        "speech over music",
    ]
    assert figures["data"]["speech"]["files"] == 2
    assert figures["budgets"][0]["verdict"] == "not checked"
    model = gru_kws.load("model")
    folders = {"clips": "clips", "speech": ["speech", "noise"], "noise": Path("noise")}
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    assert gru_kws.evaluate(model, **folders, music="noise", rooms="noise", full=True) == figures


@pytest.mark.slow
def test_every_exact_engine_gives_the_same_figures(cli):
    command = "evaluate --model model --clips clips --speech speech --sensitivity 90 --json"
    host, *others = (
        cli(*command.split(), "--on", on).out for on in ("host", "reference", "mps2-an386")
    )
    assert "hit_rate" in host
    assert others == [host, host]


def test_the_accuracy_budget_is_checked_afresh_and_stale_metrics_are_called_so(cli):
    model = random_model().with_metrics({"accuracy": 1.0}, "validation data")
    recipe = model.recipe.model_copy(update={"budget": Budget(accuracy=0.99)})
    save(replace(model, recipe=recipe, thresholds=(1.0, 1.0)), Path("model"))
    Path("clips/other/c.wav").write_bytes(Path("clips/yes/a.wav").read_bytes())
    result = cli("evaluate", "--model", "model", "--clips", "clips")
    assert result.status == 1
    assert "Clips: all 3 files" in result.out
    assert "are stale" in result.out
    assert "against a limit of 99.00%" in result.err
    result = cli("evaluate", "--model", "model", "--speech", "speech")
    assert (result.status, "not checked" in result.out) == (0, True)
    assert "not enough data" in result.out


def test_a_broken_false_alarm_budget_fails_the_command(cli):
    save(replace(random_model(), thresholds=(0.01, 0.01)), Path("model"))
    audio.write(Path("speech/long.wav"), np.pad(demo.recording(), (0, 32_000)))
    result = cli("evaluate", "--model", "model", "--speech", "speech", "--json")
    assert (result.status, json.loads(result.out)["false_alarms_per_hour"] > 100) == (1, True)
    assert "false_alarms_per_hour is" in result.err


@pytest.mark.parametrize("folder", ["_silence_", "other"])
def test_clips_with_no_keyword_among_them_are_refused(cli, folder):
    Path("none").mkdir()
    Path("clips/other").rename(Path("none", folder))
    result = cli("evaluate", "--model", "model", "--clips", "none")
    assert (result.status, result.out) == (1, "")
    assert "none of the clips is of a word of the model" in result.err


@pytest.mark.parametrize("sensitivity", [0.5, "50", -1])
def test_a_sensitivity_that_is_no_whole_number_in_range_is_refused(sensitivity):
    with pytest.raises(gru_kws.KwsError, match="0 to 100"):
        gru_kws.detect(random_model(), demo.recording(), sensitivity=sensitivity)


def test_detect_writes_and_builds_the_c_once_per_model(monkeypatch):
    model = replace(random_model())
    first = gru_kws.detect(model, demo.recording())
    monkeypatch.setattr(native, "load", None)
    assert gru_kws.detect(model, demo.recording()) == first


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("", "give --clips, --speech or both"),
        ("--speech speech --rooms noise", "give --clips too"),
        ("--clips speech", "a folder for each word"),
        ("--clips clips", "broken.wav is not a readable recording"),
        ("--speech speech --sensitivity 101", "0 to 100"),
    ],
)
def test_bad_input_gets_one_line(cli, options, problem):
    Path("clips/yes/broken.wav").write_text("no sound")
    result = cli("evaluate", "--model", "model", *options.split())
    assert (result.status, result.out, result.err.count("\n")) == (1, "", 1)
    assert problem in result.err


@pytest.mark.slow
def test_the_examples_of_the_python_page_run():
    audio.write(Path("recording.wav"), demo.recording())
    page = Path(__file__).parents[2] / "docs" / "python.md"
    failed, tried = doctest.testfile(str(page), False, optionflags=doctest.ELLIPSIS)
    assert (failed, tried > 5) == (0, True)


def test_importing_the_package_imports_no_library():
    code = "import sys, gru_kws.cli; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
