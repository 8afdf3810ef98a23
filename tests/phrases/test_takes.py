"""`new --takes` and `--learn`, as a user meets them."""

import hashlib
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import gru_kws
from gru_kws.codegen import library
from gru_kws.creating.new import new_model
from gru_kws.data import audio, corpus
from gru_kws.data.corpus import Recording
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.evaluation.backgrounds import background
from gru_kws.evaluation.conditions import Condition
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import score_detections
from gru_kws.evaluation.streams import run_clips
from gru_kws.listen import clips, live
from gru_kws.listen.capture import Block
from gru_kws.model.recipe import Recipe
from own_voice import repeated_words
from speakers import needs_voices, said, with_pauses
from spoken import heard
from taught import TEACHING, mixed_model, take, talk, untaught_model, write_takes

pytestmark = [needs_voices, pytest.mark.slow]


def words(model, pcm):
    return [event.word for event in open_engine("reference", model).run(pcm).events]


def test_the_base_install_learns_a_phrase_and_hears_only_that(tmp_path):
    folder = write_takes(tmp_path / "takes", {"开门": "open sesame", "luz": "banana"})
    portable, out = Path(__file__).parents[1] / "portable.py", tmp_path / "model"
    command = [sys.executable, portable, "new", "--takes", folder, "--out", out, "--json"]
    assert not json.loads(subprocess.check_output(command))["notes"]
    pcm, spans = talk("open sesame", "good morning", "banana", "lights off")
    events = open_engine("reference", gru_kws.load(out)).run(pcm).events
    assert [event.word for event in events] == ["开门", "luz"]
    for event, (start, end) in zip(events, spans[::2], strict=True):
        assert (event.start, event.end) == pytest.approx((start, end), abs=2400)
        assert 0 < event.sample - end < 7200


def test_a_learned_wake_phrase_opens_the_window_for_every_kind_of_command():
    texts = "banana", "abracadabra", "open sesame", "lights off", "yes", "banana"
    found = [event.word for event in heard(mixed_model(), talk(*texts)[0])]
    assert found == ["Zauberer", "Tür", "lights off", "yes", "luz"]


def test_a_phrase_that_holds_another_is_not_taken_for_it(tmp_path):
    texts = "kitchen", "kitchen window open", "window open"
    model = gru_kws.new(takes=write_takes(tmp_path, {text: text for text in texts}))
    assert words(model, talk(*texts)[0]) == list(texts)


def test_the_model_folder_keeps_the_phrases_and_notices_damage(tmp_path):
    gru_kws.save(mixed_model(), tmp_path)
    again = gru_kws.load(tmp_path)
    assert (again.id, again.recipe.learned) == (mixed_model().id, mixed_model().recipe.learned)
    (tmp_path / "learned.json").write_text("{}")
    with pytest.raises(KwsError, match=r"learned\.json is damaged"):
        gru_kws.load(tmp_path)


def test_a_folder_from_before_the_noise_estimate_opens(tmp_path):
    now, old = mixed_model(), tmp_path / "old"
    gru_kws.save(now, old)
    tensors = {
        name: getattr(now.embedding, name)
        for name in ("weights", "bias", "common", "rule", "steepness")
    }
    table = {word: [own.limit, own.data.hex()] for word, own in now.recipe.learned.items()}
    index = json.loads((old / "model.json").read_text())
    for name, content in (
        ("embedding.safetensors", safetensors.numpy.save(tensors)),
        ("learned.json", json.dumps(table).encode()),
    ):
        (old / name).write_bytes(content)
        index["sha256"][name] = hashlib.sha256(content).hexdigest()
    (old / "model.json").write_text(json.dumps(index))
    model = gru_kws.load(old)
    assert model.embedding_id == now.embedding_id and not model.embedding.noise_weights.any()
    assert [e.word for e in heard(model, talk("abracadabra", "banana")[0])] == ["Zauberer", "luz"]


def test_a_speakers_other_words_seldom_fire_and_the_taught_ones_do(data):
    fired, hits, in_noise = [], [], []
    noise = Condition(noise=background(corpus.noise(data / "noise/train")[:40]), snr_db=10)
    for number, own in enumerate(repeated_words(data / "speech_commands")[:12]):
        taught = {word: own.pop(word) for word in list(own)[number % 2 :: 2]}
        try:
            model = new_model(None, said={word: paths[:3] for word, paths in taught.items()})
        except KwsError:  # this speaker's takes of a word disagree
            continue
        engine = open_engine("host", model)
        others = [Recording(path) for paths in own.values() for path in paths]
        again = [Recording(path, word) for word, paths in taught.items() for path in paths[3:]]
        fired.append(score_detections(run_clips(engine, others)).fired)
        hits.append(score_detections(run_clips(engine, again)).hit)
        in_noise.append(score_detections(run_clips(engine, again, noise)).hit)
    assert len(fired) >= 8
    fired, hits, in_noise = map(np.concatenate, (fired, hits, in_noise))
    assert np.mean(fired) < 0.045 and np.mean(hits) > 0.9 and np.mean(in_noise) > 0.62


def test_evaluate_leaves_out_the_takes_that_were_used(tmp_path):
    folder = write_takes(tmp_path, {"door": [take("open sesame"), *[take("banana")] * 2]})
    data = EvaluationSet.read(clips=[folder]).without_learned(gru_kws.new(takes=folder))
    assert [clip.name for clip in data.clips] == ["door/1.wav"]


def test_it_names_each_take_that_it_does_not_use(tmp_path):
    good = [take("open sesame", number) for number in TEACHING[:2]]
    bad = {
        "disagrees": take("banana"),
        "is too short": with_pauses([said("go")[:2400] * np.geomspace(1, 0.1, 2400)])[0],
        "is too long": take("this sentence goes on for much longer than any phrase would"),
        "is too noisy": take("open sesame", hiss=700),
        "has no speech": np.zeros(8000, np.int16),
    }
    phrases = {"door": [*bad.values(), *good], "twin": good}
    *faults, alike = gru_kws.new(takes=write_takes(tmp_path, phrases)).metrics["notes"]
    for number, (fault, note) in enumerate(zip(bad, faults, strict=True), 1):
        assert f"'door': {number}.wav {fault}" in note
    assert "'twin' sounds like 'door'" in alike


def test_it_names_the_takes_that_are_clipped(tmp_path):
    gains = zip(TEACHING, (1, 8, 8), strict=True)
    own = [audio.to_pcm(float(gain) * take("open sesame", number)) for number, gain in gains]
    (note,) = gru_kws.new(takes=write_takes(tmp_path, {"door": own})).metrics["notes"]
    assert "Clipped, so 'door' will be missed more often: 2.wav, 3.wav." in note


def test_takes_with_no_majority_are_all_used_with_a_warning(tmp_path):
    mixed = [take(text) for text in ("open sesame", "banana", "good morning", "lights off")]
    (note,) = gru_kws.new(takes=write_takes(tmp_path, {"door": mixed})).metrics["notes"]
    assert "The takes of 'door' disagree" in note


def test_listen_records_takes_that_serve(tmp_path, shipped):
    pcm = with_pauses([said("open sesame", number) for number in TEACHING])[0]
    blocks = (Block(part, 0) for part in np.array_split(pcm, len(pcm) // 320))
    cutter, folder = clips.Cutter(), clips.ClipFolder(tmp_path, ["Tür"])
    for moment in live.follow(open_engine("host", shipped), blocks):
        if utterance := cutter.take(moment):
            folder.add("Tür", utterance.pcm)
    assert len(audio.recordings(tmp_path)) == 3
    assert words(gru_kws.new(takes=tmp_path), talk("open sesame")[0]) == ["Tür"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--takes", "{}/none"], "there is no folder"),
        (["--takes", "{}/one"], "needs a folder for each phrase"),
        (["--takes", "{}"], "'one' needs 2 good takes that agree, and has 1"),
        (["--takes", "{}", "--learn", "ONE"], "learned twice"),
        (["--learn", "go", "--say", "Go"], "both typed and learned"),
        (["--learn", "_unknown_"], "cannot name a phrase"),
        (["--learn", " "], "cannot name a phrase"),
        (["--learn", "go", "--from", "small"], "cannot learn phrases"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, options, message):
    folder = write_takes(tmp_path / "takes", {"one": [take("banana")]})
    result = cli("new", *(each.format(folder) for each in options), "--out", tmp_path / "out")
    assert result.status and message in result.err and result.err.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_a_smaller_budget_raises_the_threshold(cli, tmp_path):
    def phrase(budget):
        options = "--learn", "name", "--false-alarms", budget, "--out", tmp_path / "out", "--json"
        return json.loads(cli("new", *options).out)["phrases"][0]

    usual, strict = phrase(0.5), phrase(0.02)
    assert usual["threshold"] < strict["threshold"]
    assert 0.01 < strict["false_alarms_per_hour"] <= 0.02


def test_the_more_phrases_are_listened_for_the_higher_their_thresholds():
    """The device's lessons share these thresholds. A large budget does not lower them."""
    loose = Recipe(budget={"false_alarms_per_hour": 1000})
    few, many = (
        new_model(None, recipe=loose, said=dict.fromkeys(names, ())).thresholds[0]
        for names in ("abc", "abcdefghij")
    )
    assert few < many == gru_kws.new(learn=list("abcdefghij")).thresholds[0]


def test_a_spotter_learns_while_it_runs():
    spotter, trial = gru_kws.Spotter(untaught_model()), talk("banana", "open sesame")[0]
    assert not spotter.process(trial)
    lesson = spotter.lesson()
    for number in TEACHING:
        assert lesson.process(with_pauses([said("open sesame", number)])[0]).name == "GOOD"
    spotter.load_learned("name", lesson.finish())
    spotter.reset()
    assert [event.word for event in spotter.process(trial)] == ["name"]


def test_train_does_not_start_from_learned_phrases(cli, tmp_path):
    gru_kws.save(untaught_model(), tmp_path / "base")
    result = cli("train", "--from", tmp_path / "base", "--say", "go on", "--out", tmp_path / "out")
    assert result.status and "were learned on" in result.err


def test_other_models_carry_none_of_it(shipped):
    typed = gru_kws.new("lights off")
    assert not typed.embedding
    assert not [name for name in library.sources(typed) if "match" in name or "embed" in name]
    with pytest.raises(KwsError, match="lacks its network's embedding"):
        replace(untaught_model(), embedding=None)
    with pytest.raises(KwsError, match="leave out --updatable"):
        library.sources(untaught_model(), updatable=True)
    with pytest.raises(KwsError, match="cannot learn"):
        gru_kws.Spotter(shipped).lesson()
