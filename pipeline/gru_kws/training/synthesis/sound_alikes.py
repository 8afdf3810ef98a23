"""Synthesized near misses of a model's phrases, on which two models are compared."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gru_kws.data.corpus import Recording
from gru_kws.data.labels import spoken
from gru_kws.evaluation.trials import is_intent
from gru_kws.model.recipe import Recipe
from gru_kws.progress import progress
from gru_kws.training.synthesis import texts, voices

TEXTS, TAKES = 40, 12
_SEED = 1000
"""Training draws other near misses and other takes, though some of the same may come up."""


def clips(recipe: Recipe) -> list[Recording]:
    """Of the wake phrase above all. There are none without espeak-ng, and no voice is fetched."""
    settings, rng = recipe.synthesis, np.random.default_rng(_SEED)
    speakers = voices.installed(settings.model_copy(update={"piper_voices": ()}))
    phrases = [w for w in recipe.words if not is_intent(recipe, w) and any(map(str.isalpha, w))]
    phrases = [each for each in phrases if each.isascii() or not settings.english]
    if not (speakers and phrases):
        return []
    others = [phrase for phrase in phrases if phrase != recipe.wake]
    drawn = [others[at] for at in rng.permutation(len(others))]
    if recipe.wake in phrases:
        drawn = [each for other in drawn or [recipe.wake] for each in (recipe.wake, other)]
    turns = [spoken(drawn[at % len(drawn)]) for at in range(TEXTS)]
    near = {
        text
        for phrase in dict.fromkeys(turns)
        for text in texts.near_misses(phrase, turns.count(phrase), settings.english, rng)
    }
    said = [*map(spoken, phrases), *sorted(near)]
    sounds = dict(zip(said, voices.transcriptions(said, settings.language), strict=True))
    keywords = [sounds[spoken(phrase)] for phrase in phrases]
    # What sounds like a keyword, or holds one as a word, may rightly fire.
    unlike = [
        text
        for text in sorted(near)
        if sounds[text] not in keywords
        and not any(f" {spoken(phrase)} " in f" {text} " for phrase in phrases)
    ]

    def speak(at: int) -> Recording:
        text = unlike[at // TAKES]
        return Recording(voices.speak(text, _SEED + at % TAKES, speakers) // 2, text=text)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        count = len(unlike) * TAKES
        return list(progress(pool.map(speak, range(count)), "sound-alikes", count))
