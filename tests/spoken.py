"""Real words for tests that compare what two engines hear."""

import dataclasses

import numpy as np

from gru_kws.data import audio
from gru_kws.engines import open_engine

ODD_WORDS = ("turn on", "don't", "开灯", 'a"b', "*/", "kws_init", "??/", "{{ 1 }}", "%s\\n", "```")


def word_clips(data, model, count):
    """Test clips of the model's words in turn."""
    folders = [audio.recordings(data / "speech_commands_test" / word) for word in model.words]
    return [audio.read(folders[i % len(folders)][i]) for i in range(count)]


def in_a_row(clips, gap=0.5):
    silence = np.zeros(int(gap * audio.SAMPLE_RATE), np.int16)
    return np.concatenate([part for clip in clips for part in (clip, silence)])


def heard(model, pcm, **settings):
    return open_engine("host", model, **settings).run(pcm).events


def with_odd_words(model, pcm):
    """The model under other names. The first five go to words that it hears in `pcm`."""
    found = {event.word for event in heard(model, pcm)}
    assert len(found) >= 5
    names = dict(zip(sorted(model.words, key=lambda w: w not in found), ODD_WORDS, strict=True))
    return renamed(model, names)


def renamed(model, names):
    """The model with other names for some of its trained words."""
    words, trained = (
        tuple(names.get(word, word) for word in each) for each in (model.words, model.trained_words)
    )
    recipe = model.recipe.model_copy(update={"words": words})
    return dataclasses.replace(model, recipe=recipe, trained_words=trained)
