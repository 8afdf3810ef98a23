"""The voice-activity network learns in Keras, and its integers give what Keras does."""

import numpy as np
import pytest

from gru_kws.fixed import voice_activity as va


@pytest.mark.slow
def test_it_learns_where_the_levels_rise_and_the_integers_follow(monkeypatch):
    from gru_kws.training.fitting import voice_activity

    rng = np.random.default_rng(0)
    speech = (rng.random((8, 64)) < 0.3).repeat(5, axis=0)  # [hops, scenes]
    speech[0] = False
    levels = rng.integers(2000, 2200, (*speech.shape, 2, va.BANDS)) + 600 * speech[..., None, None]
    floor = va.NoiseFloor(levels[0])
    inputs = np.stack([floor.inputs(hop) for hop in levels], axis=1).astype(np.float32) / 256
    costs = np.stack([speech.T, ~speech.T], axis=2).astype(np.float32)
    model = voice_activity.fit(inputs, costs, 200, rng)
    expected = np.asarray(model(inputs))[..., 0]
    assert np.mean((expected > 0) == speech.T) > 0.95

    weights = voice_activity.quantized(model)
    monkeypatch.setattr(va, "weights", lambda: weights)
    monkeypatch.setattr(va, "MIN_RISE", -np.inf)
    found = [va.VoiceActivity().scores(scene) / 256 for scene in levels.swapaxes(0, 1)]
    np.testing.assert_allclose(found, expected, atol=0.1)
