"""What is counted: transcripts, spoken labels, learned takes, wrong events and kinds of sound."""

from dataclasses import replace

import av
import numpy as np
import pytest

from gru_kws.data import audio, corpus
from gru_kws.data.corpus import Recording
from gru_kws.data.labels import SILENCE, UNKNOWN
from gru_kws.errors import KwsError
from gru_kws.evaluation import learned, sounds
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import count_alarms
from gru_kws.evaluation.measures import evaluate_set, measure
from gru_kws.evaluation.rates import Proportion
from gru_kws.evaluation.streams import run_continuous
from models import random_model, typed_model
from own_voice import repeated_words
from scripted import NO, RATE, YES, Scripted, script


def alarms(recordings):
    found = count_alarms(run_continuous(Scripted(), recordings))
    return found.false_alarms_per_hour.count, found.in_sentence_per_hour.count


def write(path, pcm):
    path.parent.mkdir(parents=True, exist_ok=True)
    audio.write(path, pcm)


@pytest.mark.parametrize(
    ("text", "counts"), [("no", (3, 0)), ("Yes!", (2, 1)), ("yes " * 5, (0, 3))]
)
def test_a_transcript_excuses_no_more_events_than_it_has_words(text, counts):
    pcm = script(*((1 + at, YES, 90) for at in range(3)), seconds=5)
    assert alarms([Recording(pcm, text=text)]) == counts


def test_one_long_file_gives_the_same_as_many_files():
    """The word is said in ten files and heard in three of them. It also fires in five others."""
    fires, says = {0, 20, 40, 5, 15, 25, 35, 45}, range(0, 100, 10)
    many = [
        Recording(
            script(*[(4, YES, 90)] * (at in fires), seconds=8),
            text=f"well then {'yes' if at in says else 'yet'} said he",
        )
        for at in range(100)
    ]
    one = Recording(np.concatenate([r.pcm() for r in many]), text=" ".join(r.text for r in many))
    assert alarms([one]) == alarms(many) == (5, 3)


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("Yes!", "yes"),
        ("No.", "NO"),
        ("volume 20", "volume_twenty"),
        ("volume twenty-one", "volume 21"),
        ("call 911", "call nine one one"),
        ("Hey, Lamp", "hey-lamp"),
    ],
)
def test_labels_match_folders_and_transcripts_as_they_are_spoken(tmp_path, label, name):
    for folder in (name, "volume"):
        write(tmp_path / "alice" / folder / "a.wav", script())
    clips = corpus.clips(tmp_path, [label])
    assert {clip.word for clip in clips} == {label, "volume"}
    labels = SILENCE, UNKNOWN, label
    assert corpus.label_indices([Recording(script(), name)], labels) == [2]
    assert Recording(script(), text=f"AND {name.upper()}, SHE SAID").says(label)


def test_labels_that_differ_only_in_a_sign_stay_apart():
    labels = SILENCE, UNKNOWN, "C", "C#", "volume +", "volume -"
    assert corpus.label_indices([Recording(script(), w) for w in labels], labels) == [*range(6)]


def test_clips_with_transcripts_need_no_folders(tmp_path):
    for name, label in (("a", YES), ("b", NO), ("c", NO)):
        write(tmp_path / f"{name}.wav", script((0.5, label, 90)))
    (tmp_path / "all.trans.txt").write_text("a Yes!\nb YES\nc no way\n")
    found = evaluate_set(Scripted(), EvaluationSet.read(None, ("yes", "no"), clips=[tmp_path]))
    rates = [found.figures[name] for name in ("hit_rate", "wrong_rate", "false_accept_rate")]
    assert rates == [Proportion(1, 2), Proportion(1, 2), Proportion(1, 1)]


def test_a_wrong_word_is_told_from_a_miss_and_a_double_event():
    cues = [[(0.5, YES, 90)], [], [(0.2, YES, 90), (0.8, YES, 90)], [(0.5, NO, 90)]]
    cues.append([(0.2, YES, 90), (0.8, NO, 90)])
    found = measure(Scripted(), EvaluationSet([Recording(script(*c), "yes") for c in cues] * 20))
    figures = found.to_json()
    assert (figures["hit_rate"], figures["wrong_rate"]) == (0.2, 0.4)
    assert figures["wrong_rate_by_word"] == {"yes": 0.4}
    assert figures["wrong_rate_by_condition"].keys() == figures["hit_rate_by_condition"].keys()
    assert {check.name: check.verdict for check in found.checks()}["wrong_rate"] == "fail"


def take(seed):
    noise = np.random.default_rng(seed).normal(0, 3000, RATE // 2) * np.hanning(RATE // 2)
    return np.pad(noise.astype(np.int16), RATE // 4)


def test_takes_that_a_model_learned_from_are_not_scored(capsys):
    first = random_model()
    first = replace(first, metrics=learned.metrics(None, [Recording(take(0))]))
    session = Recording(np.concatenate([take(1), take(2)]))
    model = replace(first, metrics=learned.metrics(first, [session, Recording(script())]))
    old = [Recording(pcm, "yes") for pcm in (np.pad(take(0), 99), take(1)[50:], take(2))]
    new = [Recording(take(3), "yes"), Recording(script(), "yes")]
    engine = Scripted(model=model)
    assert evaluate_set(engine, EvaluationSet(old + new)).detections.hit_rate.total == 2
    assert "Left out 3 clips" in capsys.readouterr().err
    assert (
        evaluate_set(engine, EvaluationSet(old, with_learned=True)).detections.hit_rate.total == 3
    )
    with pytest.raises(KwsError, match="learned from all"):
        evaluate_set(engine, EvaluationSet(old))


def saved_again(pcm, path, codec, rate, bits_per_second, gain):
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=rate, layout="mono", bit_rate=bits_per_second)
        frame = av.AudioFrame.from_ndarray(audio.to_pcm(gain * pcm[None, 37:]), "s16", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        file.mux(stream.encode(frame) + stream.encode(None))
    return Recording(path, "yes")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("quiet.wav", ("pcm_s16le", 44_100, 0, 0.1)),
        ("phone.wav", ("pcm_mulaw", 8000, 0, 1.0)),
        ("a.mp3", ("libmp3lame", 44_100, 64_000, 0.7)),
        ("a.m4a", ("aac", 16_000, 32_000, 1.0)),
        ("a.ogg", ("libopus", 48_000, 24_000, 1.0)),
    ],
)
def test_nor_when_they_were_saved_again(data, tmp_path, name, settings):
    """The same speaker's other takes of the same word still count."""
    words = repeated_words(data / "speech_commands")[0].values()
    takes = [Recording(path) for paths in words for path in paths][:50]
    session = Recording(np.concatenate([each.pcm() for each in takes[::10]]))
    model = replace(random_model(), metrics=learned.metrics(None, [session, *takes[1::10]]))
    again = [
        saved_again(each.pcm(), tmp_path / f"{at}{name}", *settings)
        for at, each in enumerate(takes)
    ]
    left = {clip.source for clip in EvaluationSet(again).without_learned(model).clips}
    fresh = {clip.source for at, clip in enumerate(again) if at % 10 > 1}
    assert fresh <= left
    assert len(left - fresh) <= (settings[0] == "aac")  # one of its ten copies is not known


def test_an_older_model_knows_its_takes_by_their_samples():
    pcm = (np.arange(RATE) * 7919 % 9973).astype(np.int16)
    older = replace(random_model(), metrics={"learned_takes": "QdVRtwY="})
    known = learned.Takes(replace(older, metrics=learned.metrics(older, [Recording(take(0))])))
    assert pcm in known and take(0) in known and take(1) not in known


def test_nor_are_those_that_its_wake_network_learned_from():
    wake = typed_model(wake="computer")
    wake = replace(wake, metrics=learned.metrics(None, [Recording(take(0))]))
    clips = [Recording(take(number), "computer") for number in range(2)]
    left = EvaluationSet(clips).without_learned(typed_model("lights on", wake_model=wake)).clips
    assert len(left) == 1 and left[0].source is clips[1].source


def test_each_folder_of_noise_is_a_kind_with_a_verdict_of_its_own(tmp_path):
    write(tmp_path / "test/laughs/a.wav", script(*((at, NO, 90) for at in range(1, 9)), seconds=36))
    write(tmp_path / "kitchen/test/a.wav", script(seconds=36))
    found = measure(Scripted(), EvaluationSet.read(noise=[tmp_path]))
    figures = found.to_json()
    assert figures["false_alarms_per_hour_by_sound"] == {"noise: kitchen": 0, "noise: laughs": 800}
    assert figures["everyday_alarms_per_hour"] == 400
    verdicts = {check.name: check.verdict for check in found.checks()}
    assert verdicts["noise_alarms_per_hour, noise: laughs"] == "fail"
    assert verdicts["noise_alarms_per_hour, noise: kitchen"] == "not enough data"


def test_the_music_is_10_db_under_the_speech():
    time = np.arange(2 * RATE) / RATE
    speech, music = (
        Recording(audio.to_pcm(a * np.sin(f * time))) for a, f in ((8e3, 3e3), (9, 5e3))
    )
    (mixed,) = sounds.over_music([speech], [music])
    added = mixed.pcm().astype(float) - speech.pcm()
    assert added.std() == pytest.approx(speech.pcm().std() * 10**-0.5, rel=0.02)
