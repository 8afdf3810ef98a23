import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammars import random_recipe, sentences_of
from gru_kws.fixed import decoder, detector, frontend, prominence
from gru_kws.fixed.settings import FrontEnd
from gru_kws.language.pronunciation import PHONEMES
from gru_kws.model.recipe import Recipe
from logits import spikes

HOME = {
    "lights": "L AY T S",
    "lights on": "L AY T S | AA/AO N",
    "lights off": "L AY T S | AO F",
    "on": "AA N",
    "turn on the fan": ("T ER N AA N DH AH F AE N", "T ER N AA N F AE N"),
}


def recipe_of(phrases, **decoder_settings):
    decoder_settings.setdefault("prominence_cost", 0)
    return Recipe(words=tuple(phrases), pronunciations=phrases, decoder=decoder_settings)


def events(text, phrases=HOME):
    recipe = recipe_of(phrases)
    scores = detector.scores(spikes(text), recipe, ())
    return detector.find_events(scores, [detector.ONE // 4] * len(phrases), recipe)


@pytest.mark.parametrize(
    ("said", "heard"),
    [
        ("L AY T S", ["lights"]),
        ("L AY T S AO F", ["lights off"]),
        ("L AY T S . . . . . . AO F", ["lights off"]),
        ("L AY T S AA N", ["lights on"]),
        ("L AY T S AO N", ["lights on"]),
        ("T ER N AA N DH AH F AE N", ["turn on the fan"]),
        ("T ER N AA N F AE N", ["turn on the fan"]),
        ("AA N", ["on"]),
        ("P L IY Z L AY T S AO F N AW", ["lights off"]),
        ("L AY T S AO F L AY T S AA N", ["lights off", "lights on"]),
        ("L AY T S AO F L AY T S AO F", ["lights off", "lights off"]),
        ("L AY T S" + " ." * 17 + " AA N", ["lights on"]),
        ("L AY T S" + " ." * 40 + " AA N", ["lights", "on"]),
        ("L AY T S . . T ER N AA N F AE N", ["lights", "turn on the fan"]),
        ("L AY" + " ." * 20 + " T S", []),
        ("HH AH L OW DH EH R", []),
    ],
)
def test_each_phrase_is_one_event_and_the_right_one(said, heard):
    assert [event.word for event in events(said)] == heard


def test_a_phrase_that_nothing_continues_fires_in_the_step_of_its_last_phoneme():
    (event,) = events("L AY T S AO F")
    assert event.sample == (2 * 11 + 1) * 320


def test_a_faint_ending_is_reported_after_the_short_wait():
    logits = spikes("L AY T S AO F")
    logits[[8, 10], 2] = 256 * 15
    recipe = recipe_of({"lights off": HOME["lights off"]})
    (hop,) = np.flatnonzero(detector.scores(logits, recipe, ())[:, 2])
    assert hop <= 2 * 11 + recipe.decoder.wait_ms // 20


def test_a_phrase_scores_lower_straight_after_talk_but_not_after_a_pause_or_a_phrase():
    alone, after_talk, after_a_pause, after_a_phrase = (
        events(f"{before} L AY T S AO F")[-1].score
        for before in ("", "HH AH L OW", "HH AH L OW" + " ." * 32, "T ER N AA N F AE N")
    )
    assert after_talk < 0.7 * alone
    assert alone == after_a_pause == after_a_phrase


@pytest.mark.parametrize(
    ("before", "louder", "cost"),
    [
        ("", 20, 0),
        ("", 9, 0),
        ("", 3, 8 / 3),
        ("", 0, 4),
        ("", -20, 4),
        ("T ER N AA N F AE N", 0, 0),
    ],
)
def test_a_phrase_pays_unless_it_is_louder_than_before_or_follows_a_phrase(before, louder, cost):
    logits = spikes(f"{'. ' * 100} {before} {'. ' * 40} L AY T S AO F")
    levels = np.zeros(len(logits), np.int16)
    levels[-42:-30] = louder
    levels[-80:] += min(louder, 0)
    free, charged = (
        detector.scores(logits, recipe_of(HOME, prominence_cost=most), (), levels)[:, 4].max()
        for most in (0, 4)
    )
    assert 6 * np.log(free / charged) == pytest.approx(cost, abs=0.1)


@pytest.mark.parametrize("bands", [20, 40, 64])
def test_a_level_counts_in_decibels(bands):
    noise, front_end = np.random.default_rng(0).normal(0, 100, 16_000), FrontEnd(bands=bands)
    quiet, loud = (
        prominence.levels_of(frontend.features((gain * noise).astype(np.int16), front_end)).mean()
        for gain in (1, 10)
    )
    recipe = Recipe(front_end=front_end, decoder={"prominence_db": 20})
    assert loud - quiet == pytest.approx(decoder.Constants.of(recipe).prominence_levels, abs=1)


def best_path(costs, gains, sounds, bonus):
    """The textbook recursion over one sentence, with a free start and end: the most evidence.

    A phoneme may be held or followed by blanks, and earns the bonus once.
    """
    best, before = -np.inf, [-np.inf] * len(sounds)
    for step, gain in zip(costs, gains, strict=True):
        own = [min(step[output] for output in outputs) for outputs in sounds]
        before = [
            gain + max(entering + bonus - cost, staying - min(cost, step[0]))
            for entering, staying, cost in zip([0, *before], before, own, strict=False)
        ]
        best = max(best, before[-1])
    return best


@given(st.integers(0, 10**6))
def test_a_wide_beam_finds_the_sentence_that_trying_each_one_does(seed):
    rng = np.random.default_rng(seed)
    recipe = random_recipe(seed, paths=250, lead_in_cost=0.0, wait_ms=5000, pause_ms=5000)
    listed = sentences_of(recipe)
    said = listed[rng.integers(len(listed))].sounds
    logits = spikes(" ".join(PHONEMES[min(each) - 1] for each in said), 7, tail=0)[:, 2:]
    logits += rng.integers(0, 700, logits.shape, np.int16)
    constants = decoder.Constants.of(recipe)
    costs = decoder.step_costs(logits, constants)
    gains = np.minimum(costs[:, 0], constants.filler_cost)
    evidence = [best_path(costs, gains, each.sounds, constants.insertion_bonus) for each in listed]

    search = decoder.Decoder(recipe)
    reports = decoder.Reports.join(
        [search.run(logits[None]), *(search.sleep() for _ in range(260))]
    )
    (found,) = reports.paths
    meaning = recipe.labels[found[decoder.LABEL]], tuple(found[decoder.CODES])
    assert found[decoder.EVIDENCE] == max(evidence)
    assert meaning in [
        s.meaning for s, e in zip(listed, evidence, strict=True) if e == max(evidence)
    ]


def test_the_score_is_the_cost_per_phoneme():
    logits = spikes("L AY T S AO F")
    logits[4, 2 + 1 + PHONEMES.index("K")] = 256 * 15
    recipe = recipe_of({"it": "L AY T S AO F"}, prior_weight=0.0)
    assert detector.scores(logits, recipe, ())[:, 2].max() / 2**15 == pytest.approx(
        np.exp(-3 / 6), 0.01
    )


def doubts(logits, phrases):
    reports = decoder.Decoder(recipe_of(phrases)).run(logits[None, :, 2:])
    return [detector.DOUBTS[doubt] for doubt in reports.doubts]


def test_a_tie_between_two_phrases_fires_neither():
    logits, phrases = spikes("F AE N AA N"), {"on": "F AE N | AA N", "off": "F AE N | AA F"}
    assert doubts(logits, phrases) == [None]
    penalties = decoder.Constants.of(recipe_of(phrases)).penalties
    said, other = (1 + PHONEMES.index(name) for name in "NF")
    logits[8, 2 + other] = logits[8, 2 + said] + 16 * (penalties[other] - penalties[said])
    assert doubts(logits, phrases) == ["close call"]


def test_a_long_phrase_does_not_make_up_for_a_wrong_word():
    around = "T ER N | {} | DH AH | K IH CH AH N | L AY T S"
    logits = spikes(around.format("IY F").replace("|", ""))
    assert doubts(logits, {"on": around.format("AA N")}) == ["unclear word"]


def test_streams_side_by_side_do_not_touch():
    logits = np.random.default_rng(0).integers(0, 900, (5, 200, 42), np.int16)
    recipe = recipe_of(HOME, word_cost=15.0, least_margin=0.0)
    together = detector.scores(logits, recipe, ())
    assert together[..., 2:].any()
    np.testing.assert_equal(together, [detector.scores(x, recipe, ()) for x in logits])
