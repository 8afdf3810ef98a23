"""The shipped model in the rooms, voices and microphones that defeat other keyword spotters.

Everything is played to the generated C with its defaults. The clips are validation clips.
"""

import subprocess

import numpy as np
import pytest
from scipy import fft, signal

from goals import fault
from gru_kws.data import audio, corpus
from gru_kws.data.corpus import Recording
from gru_kws.engines import open_engine
from gru_kws.evaluation.backgrounds import pink_noise
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import score_detections
from gru_kws.evaluation.scenarios import scenarios
from gru_kws.evaluation.streams import run_clips, run_continuous
from speakers import said, with_pauses

pytestmark = pytest.mark.slow

RATE = audio.SAMPLE_RATE
CLIPS_PER_WORD = 49
"""As many as the rarest word has."""
REAL_SOUND_ALIKES = ["loft", "dawn", "mess", "shop", "rice"]
"""No recipe may name these, though training may draw one among its random near misses."""
UNSEEN_SOUND_ALIKES = ["yex", "noke", "ulp", "dowth", "lesk", "ripe", "onk", "oss", "stob", "goke"]
"""No training may say these: the shipped recipe lists them under `never_say`."""
VOICES = [
    f"{accent}+{kind}" for accent in ("en-us", "en-gb") for kind in ("m1", "m3", "m7", "f2", "f4")
]


@pytest.fixture(scope="module")
def engine(shipped):
    return open_engine("host", shipped)


@pytest.fixture(scope="module")
def validation(data, shipped):
    held_out = corpus.only(corpus.clips(data / "speech_commands"), "validation")
    by_word = ([clip for clip in held_out if clip.word == word] for word in shipped.words)
    places = np.arange(CLIPS_PER_WORD) / CLIPS_PER_WORD
    clips = [some[int(place * len(some))] for some in by_word for place in places]
    return EvaluationSet(clips, corpus.speech(data / "speech/validation")).decoded()


@pytest.fixture(scope="module")
def clean(engine, validation):
    return hit_rate(run_clips(engine, validation.clips))


def hit_rate(stream):
    return score_detections(stream).hit_rate.value


def in_scenario(name, engine, validation):
    return hit_rate(scenarios(engine.model, validation, full=True)[name](engine))


@pytest.mark.parametrize(
    ("name", "least"),
    [
        ("talker 15 dB SNR", 0.88),
        ("talker 10 dB SNR", 0.75),
        ("quick commands", 0.82),
        ("same word twice", 0.82),
    ],
)
def test_commands_are_heard_beside_other_speech(engine, validation, name, least):
    assert not fault(name, in_scenario(name, engine, validation), least)


@pytest.mark.parametrize(
    ("name", "loss"),
    [
        ("voice half an octave higher", 0.06),
        ("word twice as long", 0.06),
        ("RT60 0.9 s", 0.08),
        ("automatic gain", 0.06),
    ],
)
def test_other_voices_and_rooms_cost_little(engine, validation, clean, name, loss):
    assert not fault(f"loss in {name}", clean - in_scenario(name, engine, validation), highest=loss)


def whispered(pcm):
    """Noise in the clip's spectral envelope: the formants stay, and the pitch goes."""
    spectra = signal.stft(pcm, nperseg=400)[2]
    cepstra = fft.dct(np.log(np.abs(spectra) + 1e-3), axis=0)
    cepstra[24:] = 0
    noise = signal.stft(np.random.default_rng(0).standard_normal(len(pcm)), nperseg=400)[2]
    breath = signal.istft(np.exp(fft.idct(cepstra, axis=0)) * noise, nperseg=400)[1][: len(pcm)]
    return breath * 0.3 * pcm.std() / breath.std()


def with_clicks(pcm):
    clicked = pcm.copy()
    clicked[np.random.default_rng(len(pcm)).integers(4000) :: 4000] = 20_000
    return clicked


def quantized(bits):
    """Of a converter whose range is twice the clip's peak."""

    def change(pcm):
        step = 4 * np.abs(pcm).max() / 2**bits
        return np.rint(pcm / step) * step

    return change


CHANGES = {
    "8 kHz": lambda pcm: signal.resample_poly(signal.resample_poly(pcm, 1, 2), 2, 1),
    "8 bits": quantized(8),
    "12 bits": quantized(12),
    "clicks": with_clicks,
    "whispered": whispered,
}


@pytest.mark.parametrize("name", CHANGES)
def test_poor_microphones_and_whispers_cost_little(engine, validation, clean, name):
    changed = [
        Recording(audio.to_pcm(CHANGES[name](clip.pcm().astype(float))), clip.word)
        for clip in validation.clips
    ]
    assert not fault(f"loss in {name}", clean - hit_rate(run_clips(engine, changed)), highest=0.06)


@pytest.mark.parametrize("words", [REAL_SOUND_ALIKES, UNSEEN_SOUND_ALIKES], ids=["real", "unseen"])
def test_words_that_sound_alike_seldom_fire(engine, tmp_path, words):
    """On synthesized voices."""
    assert not set(words) & set(engine.model.recipe.synthesis.sound_alikes)
    clips, path = [], tmp_path / "word.wav"
    for word in words:
        for voice in VOICES:
            for speed in ("130", "170"):
                subprocess.run(
                    ["espeak-ng", "-v", voice, "-s", speed, "-w", path, word], check=True
                )
                clips.append(Recording(audio.read(path) // 4, word))
    fired = score_detections(run_clips(engine, clips)).false_accept_rate.value
    assert not fault(f"sound-alikes such as {words[0]}", fired, highest=0.1)


def knock(rng):
    """A thump, a tap or a clatter: a burst of noise that rings in a few resonances."""
    time = np.arange(2 * RATE) / RATE
    lowest = rng.choice([60, 300, 1200])
    ringing = sum(
        np.sin(2 * np.pi * hertz * time) * np.exp(-time / rng.uniform(0.01, 0.08))
        for hertz in lowest * rng.uniform(1, 4, 5)
    )
    sound = ringing + 2 * rng.standard_normal(len(time)) * np.exp(-time / rng.uniform(0.002, 0.03))
    strikes = rng.integers(RATE // 3, size=rng.integers(1, 4))
    sound = sum(np.roll(sound, at) for at in strikes)
    return sound * 10 ** rng.uniform(3, 4.4) / np.abs(sound).max()


def test_thumps_and_clatter_raise_at_most_one_alarm_per_minute(engine, data):
    rng = np.random.default_rng(0)
    knocks = np.concatenate([knock(rng) for _ in range(150)]) + 30 * pink_noise(300)
    assert len(engine.run(audio.to_pcm(knocks)).events) <= 5
    stream = run_continuous(engine, corpus.noise(data / "noise/test"))
    assert len(stream.events) <= stream.tracks[-1].end / RATE / 60


def beep(hertz, seconds):
    return 12_000 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


SILENT_EVENTS = {
    "clicks": lambda: with_clicks(np.zeros(30 * RATE)),
    "pop at power-on": lambda: 30_000 * np.exp(-np.arange(3 * RATE) / (0.05 * RATE)),
    "beeps": lambda: np.concatenate(
        [
            np.pad(beep(hertz, seconds), RATE // 2)
            for hertz in (440, 1000, 2000, 2700, 4000)
            for seconds in (0.05, 0.15, 0.5)
        ]
    ),
}


@pytest.mark.parametrize("name", SILENT_EVENTS)
def test_a_devices_own_sounds_raise_nothing(engine, name):
    sound = SILENT_EVENTS[name]()
    assert not engine.run(audio.to_pcm(sound + 30 * pink_noise(len(sound) / RATE))).events


def test_a_command_is_heard_after_the_devices_beep(engine, validation, clean):
    sound = audio.to_pcm(np.pad(beep(2700, 0.1) / 2, (0, RATE // 10)))
    clips = [Recording(np.concatenate([sound, c.pcm()]), c.word) for c in validation.clips]
    assert hit_rate(run_clips(engine, clips)) >= clean - 0.06


def test_synthesized_voices_are_heard_as_people_are(engine):
    """Users try a model with a synthesizer, and training's near misses come in such voices."""
    takes = [(word, take) for word in engine.model.words for take in range(6)]
    clips = [Recording(with_pauses([said(*take)], 0.25)[0], take[0]) for take in takes]
    assert not fault("synthesized voices", hit_rate(run_clips(engine, clips)), 0.88)
