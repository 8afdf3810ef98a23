"""Mixing spectrograms, against mixing samples; and the targets of the scenes."""

from random import Random

import numpy as np
import pytest
import soxr
from scipy import signal

from gru_kws.fixed.settings import FrontEnd
from gru_kws.language.pronunciation import PHONEMES
from gru_kws.model.training_settings import Augmentation, Sampling
from gru_kws.training.augmentation import acoustics, sampling
from gru_kws.training.augmentation.waveform import synthetic_room
from gru_kws.training.corpus import spectrogram
from gru_kws.training.corpus.cache import open_cache
from speakers import needs_voices, said, with_pauses
from tones import RECIPE, composer

pytestmark = [pytest.mark.slow, needs_voices]
FRONT_END = FrontEnd()
PLAIN = Augmentation(
    **dict.fromkeys(
        [
            "talker",
            "noise",
            "hiss",
            "hum",
            "clicks",
            "reverberation",
            "automatic_gain",
            "band_masks",
        ],
        0.0,
    ),
    level_dbfs=(-20, -20),
)


@pytest.fixture
def cache():
    with open_cache(FRONT_END) as opened:
        yield opened


def powers(samples):
    return spectrogram.band_powers(samples, FRONT_END)


def distance(mixed, samples):
    """The RMS difference in the features, of which speech's own are about 0.7."""
    both = mixed, powers(samples)[::2]
    a, b = (spectrogram.mfcc(spectrogram.log_bands(p[:70] + 100), FRONT_END) for p in both)
    return np.sqrt(np.mean((a - b) ** 2))


def test_added_sped_up_and_reverberated_spectrograms_match_those_of_the_samples(monkeypatch):
    first, second = (
        with_pauses([said(text, take)], 0.2, hiss=0)[0][:26_000].astype(np.float32)
        for take, text in enumerate(["we walked along the river", "until the evening came to us"])
    )
    response = synthetic_room(np.random.default_rng(3))
    monkeypatch.setattr(acoustics, "_SYNTHETIC_ROOMS", 0)
    room = acoustics.Acoustics(FRONT_END, [response])

    def scene(*sounds):
        mixed = np.zeros((70, FRONT_END.bands), np.float32)
        for samples, speed, gain in sounds:
            room.add(mixed, spectrogram.encode(powers(samples)), 0, speed, speed, gain)
        return mixed

    dry = scene((first, 1, 1))
    assert distance(dry, first) < 0.03
    for mixed, samples in [
        (scene((first, 1, 1), (second, 1, 0.5)), first + 0.5 * second),
        (scene((first, 1.12, 1)), soxr.resample(first, 1.12, 1)),
        (room.reverberate(dry, Random(0)), signal.fftconvolve(first, response)),
    ]:
        # The fine structure of echoes is chance, so two rooms with one decay differ nearly as much.
        assert distance(mixed, samples) < 0.8 * distance(dry, samples)


def test_a_word_is_due_around_its_end_and_its_phonemes_soon_after_they_are_said(cache):
    only_words = Sampling(synthesized_words=0, spliced_words=0, noises=0)
    recipe = RECIPE.model_copy(update={"augmentation": PLAIN, "sampling": only_words})
    batch = composer(cache, recipe, speech=False).batch(16, "seed")
    level, targets = batch.features[..., 0].T, batch.targets
    assert len(targets.due) > 30
    assert len(targets.tokens) == 2 * len(targets.due)
    for (scene, first, last, label), token in zip(targets.due, targets.tokens[::2], strict=True):
        assert level[scene, first + 2] > level[scene, last - 4]  # the word ends between them
        # A short word that follows quickly takes over the end of the window.
        following = [due[1] for due in targets.due if due[0] == scene and due[1] > first]
        own_end = min([last, *(start - 3 for start in following)])
        assert (targets.allowed[scene, first : max(own_end, first + 6)] == label).all()
        assert PHONEMES[token[3] - 1] == {2: "L", 3: "HH"}[label]
        assert token[1] < first + 5 < token[2] <= last + 1


def test_a_keyword_inside_a_sentence_is_no_command_and_one_cut_out_may_be(cache):
    mostly_speech = Sampling(keywords=1e-9, sentences=1000, short_phrases=0, sound_alikes=0)
    batch = composer(cache, RECIPE.model_copy(update={"sampling": mostly_speech})).batch(24, "")
    whole = [
        (scene, steps)
        for scene, steps, placed in batch.targets.negatives
        if placed.sound.span[1:3] == (40, 130)
    ]
    assert len(whole) > 10
    assert not any(batch.targets.allowed[scene, steps][8:].any() for scene, steps in whole)


def test_the_same_seed_gives_the_same_scenes(cache):
    first, again, other = (composer(cache).batch(4, seed).features for seed in "aab")
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_phrases_that_share_a_word_are_not_spliced():
    assert sampling._could_pass_for_one("Lights on", "dim lights")
    assert not sampling._could_pass_for_one("Lights on", "fan off")
