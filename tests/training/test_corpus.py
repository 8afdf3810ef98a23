"""From the user's recordings to spectrograms."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gru_kws.data import audio
from gru_kws.data.labels import UNKNOWN
from gru_kws.errors import KwsError
from gru_kws.fixed import frontend
from gru_kws.fixed.settings import FrontEnd, Network
from gru_kws.model.recipe import Recipe
from gru_kws.model.training_settings import Synthesis, Training
from gru_kws.training.corpus import alignment, recordings, spectrogram
from gru_kws.training.corpus.alignment import align
from gru_kws.training.corpus.cache import open_cache
from gru_kws.training.job import Folders
from gru_kws.training.planning.one_network import plan
from sounds import room
from speakers import needs_voices, said, with_pauses

pytestmark = needs_voices


def write(path, pcm):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(audio.to_wav(pcm))


def job_of(clips, speech=(), **settings):
    return plan(Recipe(network=Network(), **settings), Folders(clips, speech))


def read(*folders, **settings):
    with open_cache(FrontEnd()) as cache:
        return recordings.read_training(job_of(*folders, **settings), cache)


@pytest.fixture
def lamp(tmp_path):
    write(tmp_path / "train/lamp/a.wav", with_pauses([said("lamp")] * 2)[0])
    return tmp_path / "train"


@pytest.mark.parametrize("front_end", [FrontEnd(), FrontEnd(hop=160, bands=25, coefficients=13)])
def test_stored_spectrograms_give_the_features_of_the_device(front_end):
    pcm, _ = with_pauses([said("we walked along the river")], 0.3)
    expected = frontend.features(pcm, front_end) / frontend.FEATURE_ONE
    # The device's frames end where a hop does, and the stored ones are centred.
    centred = np.pad(pcm, (frontend.WINDOW // 2, 0), "edge")
    powers = spectrogram.decode(spectrogram.encode(spectrogram.band_powers(centred, front_end)))
    got = spectrogram.mfcc(spectrogram.log_bands(powers), front_end)[:: front_end.hop // 160]
    assert np.abs(got[1 : len(expected) + 1] - expected).mean() < 0.03 < expected.std() / 10


def test_alignment_finds_each_word_and_refuses_what_does_not_fit():
    pcm, spans = with_pauses([said("lamp"), said("twenty"), said("zorblat")], 0.4)
    words = align(pcm, "Lamp, 20: Zorblat!")
    assert [word.text for word in words] == ["lamp", "twenty", "zorblat"]
    assert words[0].phonemes == "L AE M P"
    # The closure of a stop is silent, so a pause before one may count as part of the word.
    np.testing.assert_allclose([word.end for word in words], np.array(spans)[:, 1] / 160, atol=12)
    assert words[0].start == pytest.approx(spans[0][0] / 160, abs=5)
    assert not align(pcm[:4000], "far more words than a quarter of a second holds")
    assert not align(pcm, "开灯")


@pytest.mark.slow
def test_threads_get_their_own_alignments_and_a_lost_aligner_is_replaced():
    spoken = {text: with_pauses([said(text)])[0] for text in ("lamp", "banana", "river")}
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda text: align(spoken[text], text)[0].phonemes[0], [*spoken] * 4)
        assert "".join(found) == "LBR" * 4
    while not alignment._IDLE.empty():
        (process := alignment._IDLE.get()).kill()
    alignment._IDLE.put(process)
    with pytest.raises(KwsError, match="PocketSphinx stopped"):
        align(spoken["lamp"], "lamp")
    assert align(spoken["lamp"], "lamp")


def test_the_takes_of_a_recording_stay_on_one_side_of_the_split(tmp_path):
    for number in range(30):
        write(tmp_path / f"lamp/{number}.wav", with_pauses([said("lamp")] * 3, 0.5)[0])
    word, held_out = read(tmp_path).words["lamp"], recordings.read_validation(job_of(tmp_path))
    assert len(word.takes) == 3 * word.files
    assert 0 < len(held_out.clips) == 90 - len(word.takes)


def test_faulty_files_are_named_and_strays_are_skipped(tmp_path):
    word = with_pauses([said("cafe")])[0]
    folder = tmp_path / "train/cafe\u0301"  # as macOS spells it
    write(folder / "take 1.wav", word)
    write(folder / "loud.wav", audio.to_pcm(30.0 * word))
    write(folder / "nothing.wav", 0 * word)
    write(folder / "talk.wav", with_pauses([np.tile(said("banana"), 8)])[0])
    write(folder.with_name(UNKNOWN) / "tv.wav", with_pauses([np.tile(said("banana"), 8)])[0])
    for stray in (".DS_Store", "._take 1.wav"):
        (folder / stray).write_bytes(b"\0\5\x16\7")
    found = read(folder.parent)
    assert set(found.words) == {"café", UNKNOWN}
    assert found.words["café"].describe().splitlines() == [
        "2 takes in 4 files to train on",
        "    clipped, but used: loud.wav",
        "    silent, left out: nothing.wav",
        "    over 2.4 s with no pause, left out: talk.wav",
    ]
    assert len(found.speech) == 1


def test_a_recording_is_decoded_once_and_again_when_it_changes(lamp, monkeypatch):
    def count():
        return len(read(lamp).words["lamp"].takes)

    reads, decode = [], audio.read
    monkeypatch.setattr(audio, "read", lambda path: reads.append(path) or decode(path))
    assert (count(), count(), len(reads)) == (2, 2, 1)
    write(lamp / "lamp/a.wav", with_pauses([said("lamp")] * 3)[0])
    assert count() == 3


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b"x" * len(b), bytes])
def test_a_damaged_cache_is_made_again(lamp, own_cache, damage):
    before = read(lamp).words["lamp"].takes
    (path,) = own_cache.glob("*.sqlite")
    path.write_bytes(damage(path.read_bytes()))
    assert read(lamp).words["lamp"].takes == before


def test_speech_with_a_keyword_is_used_only_where_the_keyword_can_be_found(lamp, tmp_path):
    texts = {"a": "the lamp is lit", "b": "the cat is out", "c": "we went home"}
    talk = tmp_path / "talk/train"
    for name, text in texts.items():
        write(talk / f"{name}.wav", with_pauses([said(text)], 0.3)[0])
    write(talk.with_name("validation") / "d.wav", said("later"))
    (talk / "a.trans.txt").write_text("".join(f"{name} {t}\n" for name, t in texts.items()))

    def heard(**settings):
        found = read(lamp, [talk.parent], synthesis=Synthesis(never_say=("cat",)), **settings)
        return sorted(" ".join(word.text for word in each.words) for each in found.speech)

    assert heard() == ["the lamp is lit", "we went home"]
    assert heard(training=Training(aligned_words=0)) == [""]
    (line,) = read(lamp, [talk.parent], training=Training(aligned_words=0)).left_out.lines()
    assert line.endswith("train/a.wav")


@pytest.mark.slow
def test_memory_does_not_grow_with_the_length_of_the_speech(lamp, tmp_path):
    peaks = []
    for minutes in (2, 16):
        write(path := tmp_path / f"{minutes}/talk.wav", np.tile(room(-30, 60), minutes))
        job = job_of(lamp, [path.parent])
        with open_cache(FrontEnd()) as cache:
            tracemalloc.start()
            speech = recordings.read_training(job, cache).speech
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        assert sum(each.frames for each in speech) == pytest.approx(0.8 * 6000 * minutes, rel=0.01)
    assert peaks[1] < 1.1 * peaks[0]
