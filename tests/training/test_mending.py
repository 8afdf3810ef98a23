"""`train` mends the false alarms and misses that it is given, and changes little else."""

from dataclasses import replace

import numpy as np
import pytest

import gru_kws
from gru_kws.data import audio
from gru_kws.model import background, folder
from gru_kws.model.recipe import Recipe
from gru_kws.training.job import Folders
from gru_kws.training.mistakes import counts
from gru_kws.training.planning.one_network import plan
from gru_kws.training.planning.two_networks import plan_both
from models import typed_model
from speakers import SMALL, needs_voices, said, with_pauses

pytestmark = [needs_voices, pytest.mark.slow, pytest.mark.usefixtures("offline")]


def clips(where, **texts):
    """What is said need not be the folder's word, so the mistakes do not depend on the weights."""
    for word, some in texts.items():
        (own := where / word.replace("__", " ")).mkdir(parents=True, exist_ok=True)
        for text, take in some:
            audio.write(own / f"{text} {take}.wav", with_pauses([said(text, take)], 0.4)[0])
    return Folders(where)


def heard(model, text, take):
    return [event.word for event in gru_kws.detect(model, with_pauses([said(text, take)], 0.4)[0])]


def test_mistakes_alone_are_a_field_fix_and_more_takes_or_new_words_are_not(tmp_path, shipped):
    given = clips(tmp_path, _unknown_=[("stop", n) for n in range(12)], yes=[("window", 0)])
    job = plan(Recipe(), given, base=shipped)
    wrong = sum(bool(heard(shipped, "stop", take)) for take in range(12))
    assert job.only_mends and counts(job.mistakes) == {"false alarms": wrong, "misses": 1}
    assert f"change nothing else: {wrong} false alarms and 1 misses" in job.describe()
    assert job.recipe.budget == shipped.recipe.budget and not job.vocabulary.taught

    job = plan(Recipe(), given, say=["brighter"], base=shipped)
    assert job.mistakes and not job.only_mends
    clips(tmp_path, yes=[("yes", take) for take in range(20)])
    assert not plan(Recipe(), given, base=shipped).only_mends


def test_sentences_need_not_be_given_again_and_each_network_gets_its_own(tmp_path):
    wake = typed_model(wake="computer", base=gru_kws.load("small"))
    base = gru_kws.new(["dim to {1..9:level}", "lights on"], wake_model=wake)
    given = clips(tmp_path, _unknown_=[("computer", 1), ("dim to five", 1)])
    rest = {"words": (), "say": (), "wake": None, "teacher": None, "sentences": ()}
    commands, waker = plan_both(Recipe(), given, base=base, wake_model=None, **rest)
    assert commands.recipe.grammar == base.recipe.grammar
    assert [trial.clip.name for trial in waker.mistakes] == ["_unknown_/computer 1.wav"]
    assert "_unknown_/dim to five 1.wav" in [trial.clip.name for trial in commands.mistakes]


def test_both_kinds_are_mended_and_the_result_is_a_base_for_new(cli, tmp_path):
    base = gru_kws.new(["stop", "lights off"], base=gru_kws.load("small"))
    folder.save(base := replace(base, thresholds=(0.2, 0.12)), tmp_path / "base")
    near = [
        (text, take) for text in ("stomp", "stock", "lights of", "likes off") for take in (0, 1)
    ]
    alarms = [each for each in near if heard(base, *each)]
    clips(tmp_path / "fix", _unknown_=alarms, stop=[("halt", 0)], lights__off=[("my toff", 0)])
    (tmp_path / "recipe.toml").write_text(SMALL.format(steps=120).replace("= 8", "= 16"))
    options = "--from", tmp_path / "base", "--recipe", tmp_path / "recipe.toml"
    done = cli("train", tmp_path / "fix", *options, "--out", tmp_path / "model")
    assert done.status == 0, done.err

    model = gru_kws.load(tmp_path / "model")
    mended = sum(not heard(model, *each) for each in alarms)
    misses = 1 + (heard(base, "my toff", 0) != ["lights off"])
    note = f"Mended: {mended} of {len(alarms)} false alarms and {misses} of {misses} misses."
    assert note in done.err and note in model.card and mended > len(alarms) / 2
    assert heard(model, "halt", 0) + heard(model, "my toff", 0) == ["stop", "lights off"]
    assert heard(model, "stop", 2) + heard(model, "lights off", 2) == ["stop", "lights off"]
    assert model.thresholds == base.thresholds
    assert heard(gru_kws.new(["good morning"], base=model), "good morning", 1) == ["good morning"]


def test_stored_outputs_follow_their_words():
    codes = np.array([[[3, 5, 0, 7, 2]]], np.uint8)
    moved = background.Outputs(codes, np.zeros((1, 1), np.int16), []).moved([0, 1, 1, 3, 4], 5)
    assert moved.codes.tolist() == [[[3, 0, 8, 7, 2]]]
