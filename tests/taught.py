"""Models of phrases that a synthesized speaker has taught."""

import functools
import tempfile
from pathlib import Path

import numpy as np

import gru_kws
from gru_kws.creating import takes
from gru_kws.data import audio
from speakers import said, with_pauses

TEACHING, TRYING = (0, 6, 9), 3
"""Takes by one voice."""


def take(text, number=TRYING, hiss=20):
    return with_pauses([said(text, number)], 0.4, hiss)[0]


def write_takes(folder, phrases):
    """`phrases` has a text to say three times, or recordings, for each name."""
    for name, own in phrases.items():
        (folder / name).mkdir(parents=True)
        recordings = [take(own, n) for n in TEACHING] if isinstance(own, str) else own
        for number, pcm in enumerate(recordings, 1):
            audio.write(folder / name / f"{number}.wav", pcm)
    return folder


def lesson_audio(text):
    """What `new` hears of those three takes."""
    return np.concatenate([np.pad(take(text, n), len(takes.GAP)) for n in TEACHING])


def talk(*texts, pause=1.0):
    return with_pauses([said(text, TRYING) for text in texts], pause)


@functools.cache
def mixed_model():
    """A learned wake phrase, and learned, typed and trained commands."""
    phrases = {"Zauberer": "abracadabra", "Tür": "open sesame", "luz": "banana"}
    with tempfile.TemporaryDirectory() as work:
        folder = write_takes(Path(work), phrases)
        return gru_kws.new(["lights off", "yes"], wake="zauberer", takes=folder, learn="later")


@functools.cache
def untaught_model():
    return gru_kws.new(learn=["name", "<i>other"])
