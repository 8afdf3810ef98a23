"""Synthesized speech, from the real synthesizers."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.fixed.settings import Network
from gru_kws.model.recipe import Recipe
from gru_kws.model.training_settings import Synthesis
from gru_kws.training.corpus import phonetics
from gru_kws.training.corpus.cache import open_cache
from gru_kws.training.job import Folders
from gru_kws.training.planning.one_network import plan
from gru_kws.training.synthesis import speech, texts, voices
from speakers import needs_voices

NO_PIPER = Synthesis(piper_voices=(), takes=6, near_misses=40, other_words=8, sentences=4)
PIPER_VOICE = "en_US-john-medium"
pytestmark = [needs_voices, pytest.mark.slow]


def speak(said, speakers):
    return [(text, voices.speak(text, take, speakers)) for take, text in enumerate(said)]


def share_heard(shipped, speakers):
    """The share of takes that are likelier to be their own text than another of the words."""
    spoken = speak(["yes", "stop", "left", "right"] * 4, speakers)
    traces = open_engine("host", shipped).run_each(np.pad(pcm, 8000) for _, pcm in spoken)
    guesses = [shipped.words[trace.scores[:, 2:].max(axis=0).argmax()] for trace in traces]
    return np.mean([guess == text for guess, (text, _) in zip(guesses, spoken, strict=True)])


def test_each_text_comes_back_with_its_own_audio(shipped):
    assert share_heard(shipped, voices.installed(NO_PIPER)) > 0.7


def test_a_piper_voice_comes_from_the_hub_or_from_a_folder(shipped, tmp_path):
    piper = voices.installed(Synthesis(piper_voices=(PIPER_VOICE,)))[-1]
    for suffix in ("", ".json"):
        (tmp_path / f"my voice.onnx{suffix}").symlink_to(f"{piper.model}{suffix}")
    own = voices.installed(Synthesis(piper_voices=(str(tmp_path),)))[-1]
    assert own.name == "Piper my voice"
    assert share_heard(shipped, [own]) > 0.6


@pytest.mark.parametrize(("source", "message"), [("", "holds no Piper voice"), ("x", "neither")])
def test_a_wrong_voice_is_named(tmp_path, source, message):
    with pytest.raises(KwsError, match=message):
        voices.installed(Synthesis(piper_voices=(str(tmp_path / source),)))


def test_a_many_speaker_voice_gives_each_take_a_speaker_of_its_own(tmp_path):
    table = json.loads(voices._piper_models(PIPER_VOICE)[0].with_suffix(".onnx.json").read_text())
    (tmp_path / "crowd.onnx.json").write_text(json.dumps(table | {"num_speakers": 900}))
    crowd, asked = voices.Piper(tmp_path / "crowd.onnx"), []

    class Network:
        def run(self, outputs, inputs):
            asked.append(int(inputs["sid"][0]))
            return [np.ones((1, 1, 800), np.float32)]

    crowd._session = Network()
    speak(["lamp"] * 20, [crowd])
    assert len(set(asked)) >= 18


def test_another_program_called_piper_is_never_run(tmp_path, monkeypatch):
    (tmp_path / "piper").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (tmp_path / "piper").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert speak(["lamp"], voices.installed(Synthesis(piper_voices=(PIPER_VOICE,)))[-1:])
    assert not (tmp_path / "ran").exists()


def test_nothing_that_sounds_like_a_keyword_is_taught_as_another_word(monkeypatch):
    monkeypatch.setattr(texts, "other_words", lambda *_: ["know", "bee", "table"])
    settings = NO_PIPER.model_copy(update={"never_say": ("be",)})
    job = plan(Recipe(network=Network(), synthesis=settings), Folders(), say=["no"])
    with open_cache(job.recipe.front_end) as cache:
        made = speech.synthesize(job, speech.choose_voices(job), cache)
    others = {copies[0].words[0].text for copies in made.other_words}
    assert len(others) > 20
    assert others & {"no", "know", "bee", "table"} == {"table"}
    assert list(made.keywords) == ["no"]


def test_the_sound_alikes_of_a_recipe_are_hard_negatives():
    own = {"sound_alikes": ("lift",), "takes": 1, "near_misses": 0, "other_words": 0}
    settings = NO_PIPER.model_copy(update=own)
    job = plan(Recipe(network=Network(), synthesis=settings), Folders(), say=["left"])
    with open_cache(job.recipe.front_end) as cache:
        made = speech.synthesize(job, speech.choose_voices(job), cache)
    assert [copies[0].words[0].text for copies in made.other_words] == ["lift"] * 100


def test_sound_alikes_come_from_the_dictionary():
    nearest, *further = phonetics.sound_alikes("left", 1)
    assert {"lift", "laughed", "let"} <= set(nearest)
    assert "left" not in nearest
    assert phonetics.sound_alikes("left", 2) == further
    assert {"map", "cap"} <= set(phonetics.sound_alikes("lamp", 2)[0])


def test_near_misses_at_one_distance_are_drawn_evenly():
    drawn = Counter(texts.near_misses("left", 6000, True, np.random.default_rng(0)))
    counts = [drawn[word] for word in phonetics.sound_alikes("left", 1)[0]]
    assert sum(counts) == pytest.approx(3000, rel=0.05)
    assert max(counts) < 1.5 * min(counts)


def test_near_misses_of_a_phrase_include_its_parts():
    near = texts.near_misses("lights off", 100, True, np.random.default_rng(0))
    assert {"lights", "off"} <= set(near)
    assert len(set(near)) > 60


def test_text_is_only_ever_spoken(tmp_path):
    odd = [
        f"-w {tmp_path}/out",
        "one.\ntwo",
        "[[h@'loU]]",
        "$(touch x) <break/>",
        "don't",
        "जलाओ। अभी",
    ] * 2
    assert all(len(pcm) > 3000 for _, pcm in speak(odd, voices.installed(NO_PIPER)))
    assert len(voices.transcriptions(odd, "en-us")) == len(odd)
    assert not list(tmp_path.iterdir())


def test_another_language_is_spoken_by_espeak_alone():
    assert voices.installed(Synthesis(language="fr-fr")) == [voices.Espeak("fr-fr")]
    assert len({len(pcm) for _, pcm in speak(["lumière"] * 4, [voices.Espeak("fr-fr")])}) > 1
    with pytest.raises(KwsError, match="no language 'zz'"):
        speak(["a"], [voices.Espeak("zz")])


def test_a_failed_download_leaves_out_a_default_voice_and_stops_a_chosen_one(monkeypatch):
    def drop(*arguments):
        raise RuntimeError("the connection was closed")

    monkeypatch.setattr(voices, "hf_hub_download", drop)
    assert [voice.name for voice in voices.installed(Synthesis())] == ["espeak-ng", "flite"]
    with pytest.raises(KwsError, match="could not be downloaded"):
        voices.installed(Synthesis(piper_voices=(PIPER_VOICE,)))


@pytest.mark.slow
def test_onnx_runtime_starts_no_telemetry(tmp_path, monkeypatch):
    """With it, a device ID and a queue of events appear in the cache."""
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    subprocess.run([sys.executable, "-c", "import gru_kws.training.synthesis.voices"], check=True)
    assert not list(tmp_path.rglob(".onnxruntime"))
