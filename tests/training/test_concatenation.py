"""Phrases that are joined from runs of phonemes, on speech in which each phoneme is one band."""

from random import Random

import numpy as np
import pytest

from gru_kws.model.folder import load
from gru_kws.model.recipe import parse_recipe
from gru_kws.training.augmentation.concatenation import Concatenator
from gru_kws.training.corpus.segments import Segment, Word
from gru_kws.training.job import Folders
from gru_kws.training.planning.one_network import plan

NAMES = ["B", "T", "M", "N", "L", "R"]
FRAMES = 8


class Spectrograms:
    """Random words of these phonemes, each of which lasts as long as the others."""

    def __init__(self):
        rng, self.speech, self._codes = Random(0), [], []
        for key in range(30):
            said = [rng.sample(range(len(NAMES)), 3) for _ in range(10)]
            words = [
                Word("w", 3 * FRAMES * i, 3 * FRAMES * (i + 1), " ".join(NAMES[p] for p in word))
                for i, word in enumerate(said)
            ]
            bands = np.eye(len(NAMES), dtype=np.uint8)[np.repeat(said, FRAMES)]
            self._codes.append(60 + key + 150 * bands)
            self.speech.append(Segment(len(bands), 1.0, 1.0, tuple(words), key))

    def read(self, segment, first, last):
        return self._codes[segment.key][first:last]


@pytest.mark.parametrize("seed", range(20))
def test_the_phonemes_come_in_order_and_each_is_about_as_long_as_it_was_said(seed):
    corpus, rng = Spectrograms(), Random(seed)
    wanted = rng.sample(NAMES, rng.randint(1, len(NAMES)))
    codes, word, _ = Concatenator(corpus.speech, corpus).say("it", " ".join(wanted), rng)
    heard = codes[word.start : word.end - 2].argmax(axis=1)
    starts = np.flatnonzero(np.diff(heard, prepend=-1))
    assert [NAMES[band] for band in heard[starts]] == wanted
    assert all(FRAMES - 2 <= n <= 1.5 * FRAMES + 2 for n in np.diff(starts, append=len(heard)))


def test_a_phoneme_that_the_speech_lacks_cannot_be_said():
    corpus = Spectrograms()
    assert Concatenator(corpus.speech, corpus).can_say("B T")
    assert not Concatenator(corpus.speech, corpus).can_say("B ZH")
    assert not Concatenator([], corpus).can_say("B T")


@pytest.mark.parametrize(
    ("words", "wake", "alone"),
    [([], "hey lamp", True), (["stop"], "hey lamp", False), (["max"], "max", False)],
)
def test_only_a_decoded_wake_phrase_by_itself_leaves_its_base_behind(data, words, wake, alone):
    own = parse_recipe({"training": {"steps": 7}}, "the test")
    folders = Folders(speech=[data / "speech/validation"])
    recipe = plan(own, folders, words=words, wake=wake, base=load("small")).recipe
    assert bool(recipe.sampling.concatenated_keywords) == alone
    assert bool(recipe.training.distillation_weight) != alone
    assert recipe.training.steps == 7
