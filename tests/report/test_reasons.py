"""The reasons for peaks, on made-up scores and against the detector."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gru_kws.fixed.detector import DOUBTS, ONE, Report, adjust, find_events
from gru_kws.report.reasons import Reasons, wake_windows

HOPS, HOP = 200, 320
SILENCE = np.zeros(HOPS * HOP, np.int16)


def with_settings(model, wake=None):
    detector = model.recipe.detector.model_copy(update={"wake_window_ms": 600})
    recipe = model.recipe.model_copy(update={"wake": wake, "detector": detector})
    return replace(model, recipe=recipe, thresholds=(0.5,) * len(model.words))


def peaks_of(model, bumps, pcm=SILENCE, awake=True, reports=()):
    """Each bump is a label, its first hop and its score, which lasts for five hops."""
    scores = np.zeros((HOPS, len(model.labels)), np.int16)
    for word, first, score in bumps:
        scores[first : first + 5, model.labels.index(word)] = score * ONE
    events = find_events(scores, model.fixed_thresholds, model.recipe, reports)
    windows = wake_windows(model, scores, reports)
    return Reasons(model, scores, np.full(HOPS, awake), events, reports, windows).peaks(pcm), events


def test_the_rival_that_won_is_named(shipped):
    (go, no), _ = peaks_of(with_settings(shipped), [("go", 10, 0.6), ("no", 15, 0.9)])
    assert (go.heard, no.heard, no.score) == (True, False, pytest.approx(0.9, abs=1e-4))
    assert no.reason.startswith("“go” won, with 0.60")


def test_a_low_peak_names_its_rival_and_the_least_sensitivity_that_reaches_it(shipped):
    (no,), _ = peaks_of(with_settings(shipped), [("no", 10, 0.3), ("_unknown_", 10, 0.7)])
    assert no.reason == (
        "Under its threshold of 0.50: a sensitivity of 77 would reach it. "
        "Its rival was other speech, with 0.70."
    )
    assert adjust([ONE // 2], 77)[0] <= 0.3 * ONE < adjust([ONE // 2], 76)[0]


@pytest.mark.parametrize(("awake", "reason"), [(True, "No word came near"), (False, "slept")])
def test_a_sound_with_no_peak_has_a_reason_too(shipped, awake, reason):
    pcm = SILENCE.copy()
    pcm[16_000:24_000] = np.resize([1000, -1000], 8000)
    (sound,), _ = peaks_of(shipped, [], pcm, awake)
    assert (sound.word, sound.time) == (None, 1.25) and reason in sound.reason


@pytest.mark.parametrize("doubt", DOUBTS[1:])
def test_a_doubt_is_named_with_the_slots_that_were_doubted(shipped, doubt):
    report = Report(3200, 2, "yes", 9000, slots={"minutes": 15}, doubt=doubt)
    (peak,), _ = peaks_of(shipped, [], reports=[report])
    assert (peak.time, peak.heard, peak.slots) == (0.2, False, {"minutes": 15})
    assert peak.reason.startswith("Not understood: ")


@pytest.mark.parametrize(("start", "reason"), [(12_000, "Heard."), (16_000, "0.18 s before this")])
def test_a_phrase_has_only_to_begin_in_the_wake_window(shipped, start, reason):
    report = Report(101 * HOP, shipped.labels.index("no"), "no", 30_000, start)
    bumps = [("yes", 10, 0.9), ("no", 100, 0.9)]
    (_, no), _ = peaks_of(with_settings(shipped, "yes"), bumps, reports=[report])
    assert reason in no.reason


bump = st.tuples(
    st.sampled_from(["yes", "no", "go"]), st.integers(0, HOPS - 5), st.sampled_from([0.3, 0.6, 0.9])
)


@given(bumps=st.lists(bump, max_size=12))
def test_the_reasons_agree_with_the_detector(shipped, bumps):
    peaks, events = peaks_of(with_settings(shipped, "yes"), bumps)
    assert [(p.time, p.word) for p in peaks if p.heard] == [(e.time, e.word) for e in events]
    for peak in peaks:
        assert peak.reason.startswith("Under its") == (peak.score < peak.threshold)
        if " won, with " in peak.reason or "too soon" in peak.reason:
            assert any(event.time <= peak.time for event in events)
        if "had not been heard" in peak.reason and peak.score < peak.threshold:
            assert not any(event.time < peak.time for event in events)
