"""The front end against librosa, and its C against its NumPy model."""

import librosa
import numpy as np
import pytest
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from gru_kws.data import audio
from gru_kws.fixed import frontend
from gru_kws.fixed.frontend import FEATURE_ONE, features
from gru_kws.fixed.settings import FrontEnd
from gru_kws.targets.features import compiled_features
from sounds import extremes, room

DEFAULT = FrontEnd()
SHAPES = [
    DEFAULT,
    FrontEnd(hop=160, bands=31, coefficients=13),
    FrontEnd(hop=512, bands=64, coefficients=64, low_hz=0, high_hz=8000),
    FrontEnd(hop=80, bands=8, coefficients=1, low_hz=1000, high_hz=2000),
]


def by_librosa(pcm, shape):
    """The definition in docs/front-end.md."""
    differences = np.diff(pcm.astype(float), prepend=pcm[0]).clip(-32767, 32767)
    padded = np.pad(differences, (512 - shape.hop, 0))
    power = np.abs(librosa.stft(padded, n_fft=512, hop_length=shape.hop, center=False)) ** 2
    bank = librosa.filters.mel(
        sr=16000, n_fft=512, n_mels=shape.bands, fmin=shape.low_hz, fmax=shape.high_hz,
        htk=True, norm=None, dtype=float,
    )  # fmt: skip
    # White noise is an independent unit impulse at each sample.
    impulses = np.diff(np.eye(513)) * librosa.filters.get_window("hann", 512)
    floor = bank @ (np.abs(np.fft.rfft(impulses)) ** 2).sum(axis=0)
    cepstra = scipy.fft.dct(np.log1p((bank @ power).T / floor) - 8, norm="ortho")
    k = np.arange(shape.coefficients)
    return cepstra[:, k] * np.where(k, (k + 3) / 32, 1 / 24)


def error(pcm, shape):
    return np.abs(features(pcm, shape) / FEATURE_ONE - by_librosa(pcm, shape))


@pytest.fixture(scope="module")
def speech(data):
    """Clips that each peak at full scale."""
    clips = map(audio.read, audio.recordings(data / "speech_commands_test")[::100])
    return np.concatenate([clip * (32767 / np.abs(clip.astype(int)).max()) for clip in clips])


@pytest.mark.parametrize(("dbfs", "rms"), [(0, 0.05), (-20, 0.05), (-40, 0.02), (-50, 0.01)])
def test_speech_agrees_with_librosa(speech, dbfs, rms):
    errors = error(audio.to_pcm(speech * 10 ** (dbfs / 20)), DEFAULT)
    measured = np.median(errors), np.sqrt(np.mean(errors**2)), np.quantile(errors, 0.99)
    print(
        f"{dbfs} dBFS: median, RMS, 99th percentile, worst", np.round([*measured, errors.max()], 4)
    )
    assert np.all(np.less(measured, [0.002, rms, 3 * rms]))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dbfs", [-90, -50, -15])
@pytest.mark.slow
def test_every_shape_agrees_with_librosa(shape, dbfs):
    assert np.sqrt(np.mean(error(room(dbfs, 1), shape) ** 2)) < 0.02


@pytest.mark.parametrize("shape", SHAPES)
def test_the_c_is_exact_at_the_extremes(shape):
    """NumPy works in 64 bits, so an overflow of the C's 16 would show."""
    sounds = extremes()
    for name, got in zip(
        sounds, compiled_features(shape)(np.stack([*sounds.values()])), strict=True
    ):
        np.testing.assert_array_equal(got, features(sounds[name], shape), name, strict=True)


@given(
    st.lists(st.integers(-32768, 32767), min_size=1, max_size=64),
    st.integers(0, 15),
    st.integers(0, 2000),
)
def test_the_c_is_exact_on_any_periodic_sound(period, shift, length):
    pcm = np.resize(np.array(period, np.int16) >> shift, length)
    assert np.array_equal(compiled_features(DEFAULT)(pcm[None])[0], features(pcm, DEFAULT))


@pytest.mark.parametrize("shape", SHAPES)
def test_no_input_can_overflow_the_sums(shape):
    tables = frontend.tables(shape)
    assert frontend.HANN.reshape(16, 16, 2).sum(axis=(0, 2)).max() * 32767 < 2**31
    assert 0 < tables.mel.max(axis=1).min() <= tables.mel.max() <= 32767
    # A bin's power is below 2**30, and the loudest frames are shifted by 17.
    loudest = np.log2(tables.mel.sum(axis=1) * 2.0**30) - tables.mel_shifts + 2 * (17 - 8)
    span = loudest.max() * 2**frontend.LOG_BITS - frontend.LOG_CENTRE
    assert span < 2**15
    assert (np.abs(tables.dct).sum(axis=1) * span + 2.0**tables.dct_shifts).max() < 2**31


@pytest.mark.parametrize("offset", [-2000, 2000, 8000])
def test_a_dc_offset_changes_no_bit_from_the_first_frame(offset):
    pcm = room(-30, 0.5)
    assert np.array_equal(features(pcm + offset, DEFAULT), features(pcm, DEFAULT))


def test_bands_too_narrow_for_the_spectrum_are_refused():
    with pytest.raises(ValidationError, match="too narrow"):
        FrontEnd(bands=64, low_hz=0, high_hz=2000)
