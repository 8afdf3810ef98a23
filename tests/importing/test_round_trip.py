"""A spotter's network goes to Keras, and `import` takes it back."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gru_kws
from gru_kws.cost import budget
from gru_kws.data import audio, corpus, public
from gru_kws.engines import open_engine
from gru_kws.evaluation.calibrator import IN_WINDOW_PER_HOUR
from gru_kws.evaluation.streams import run_continuous
from gru_kws.fixed.sleep import look_back_samples
from gru_kws.targets import demo
from models import random_feature_model

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("offline")]


@pytest.fixture
def small(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = gru_kws.load("small")
    np.save("x.npy", gru_kws.features(model, demo.recording()))
    return model


def imported(cli, network, *options):
    network.save("mine.keras")
    return cli("import", "mine.keras", "--calibration", "x.npy", "--out", "mine", *options)


def test_the_features_are_those_of_the_integer_model(small):
    pcm, x = demo.recording()[:16_500], np.load("x.npy")
    late = look_back_samples(small.recipe) // small.recipe.front_end.hop
    frames = open_engine("reference", small, sleep=False).run(demo.recording()).features[late:][:50]
    assert np.array_equal(gru_kws.features(small, pcm) * 2048, frames.reshape(25, -1))
    assert np.array_equal(gru_kws.features(small, pcm), x[:25])
    assert gru_kws.features(small, pcm[:0]).shape == (0, x.shape[1])
    with pytest.raises(gru_kws.KwsError, match="int16"):
        gru_kws.features(small, pcm / 32768)
    with pytest.raises(gru_kws.KwsError, match="takes audio"):
        gru_kws.to_keras(random_feature_model())


def test_without_a_spotter_it_comes_back_as_a_model_of_features(cli, small):
    network, x = gru_kws.to_keras(small), np.load("x.npy")[None]
    expected = small.floating.run(x)[0]
    np.testing.assert_allclose(network(x), expected, atol=1e-3)
    done = imported(cli, network)
    assert done.status == 0, done.err
    found = gru_kws.predict(gru_kws.load(Path("mine")), x, on="reference")
    np.testing.assert_allclose(found, expected, atol=0.02 * np.ptp(expected))


def test_a_change_that_is_made_in_keras_is_heard(cli, small):
    network, head = gru_kws.to_keras(small), small.floating
    order, yes, no = np.arange(head.outputs), *map(small.labels.index, ("yes", "no"))
    order[[yes, no]] = no, yes
    network.layers[-1].set_weights([head.head_kernel[:, order], head.head_bias[order]])
    done = imported(cli, network, "--from", "small")
    assert done.status == 0, done.err
    mine = gru_kws.load(Path("mine"))
    before, after = ([e.word for e in gru_kws.detect(m, demo.recording())] for m in (small, mine))
    assert {"yes", "no"} <= set(before)
    assert after == [{"yes": "no", "no": "yes"}.get(word, word) for word in before]
    assert (mine.background, mine.credits) == (None, small.credits)
    assert not {"accuracy", "hit_rate", "false_alarms_per_hour"} & mine.metrics.keys()
    assert {each.verdict for each in budget.check(mine, None)} == {"not checked"}
    assert "%" not in mine.card.partition("## Credits")[0]


@pytest.mark.parametrize("wake", [None, "hello computer"])
def test_a_network_that_fires_more_gets_higher_thresholds(cli, small, data, wake):
    waker = wake and gru_kws.new(wake=wake, base=small)
    gru_kws.save(base := gru_kws.new(["no", "go"], wake_model=waker, base=small), "base")
    network, head = gru_kws.to_keras(base), base.floating
    eager = head.head_bias + (8 if wake else 4) * (
        np.arange(head.outputs) == small.labels.index("no")
    )
    network.layers[-1].set_weights([head.head_kernel, eager])
    done = imported(cli, network, "--from", "base", "--speech", data / "speech/validation")
    assert done.status == 0, done.err
    mine, talk = gru_kws.load(Path("mine")), corpus.speech(data / "speech/test")[::2]

    def per_hour(model):
        found = run_continuous(open_engine("host", model).with_window_open(), talk)
        return len(found.events) * 3600 * audio.SAMPLE_RATE / found.tracks[-1].end

    limit = IN_WINDOW_PER_HOUR if wake else mine.recipe.budget.false_alarms_per_hour
    assert per_hour(mine) <= 2 * limit < per_hour(replace(mine, thresholds=base.thresholds))


def test_with_no_speech_to_set_thresholds_on_it_stops(cli, small, monkeypatch):
    monkeypatch.setattr(public, "SETS", {"speech": ["librispeech-dev"]})
    done = imported(cli, gru_kws.to_keras(small), "--from", "small")
    assert (done.status, "--speech" in done.err, Path("mine").exists()) == (1, True, False)
    assert "need --from" in imported(cli, gru_kws.to_keras(small), "--speech", ".").err


def test_the_layers_may_change_but_not_their_meaning(cli, small):
    import keras

    from gru_kws.training.fitting.network import build

    keras.utils.set_random_seed(0)
    inputs, outputs = small.floating.inputs, small.floating.outputs
    for network, problem in (
        (build(inputs, [8], outputs - 1), "that of --from has"),
        (build(inputs, [8, 9], outputs), "of one width"),
        (build(inputs, [8], outputs, activation="relu"), "tanh"),
    ):
        done = imported(cli, network, "--from", "small")
        assert (done.status, done.err.count("\n"), problem in done.err) == (1, 1, True)
    network, x = build(inputs, [8], outputs), np.load("x.npy")
    np.save("x.npy", x * 2048)
    assert "calibrate on what" in imported(cli, network, "--from", "small").err
    assert not Path("mine").exists()
    np.save("x.npy", x)
    assert imported(cli, network, "--from", "small").status == 0
    shape = gru_kws.load(Path("mine")).recipe.network
    assert (shape.layers, shape.units, shape.reset_after) == (1, 8, True)


def test_learned_phrases_do_not_move_to_another_network(cli, small):
    gru_kws.save(base := gru_kws.new(learn="name"), "toy")
    done = imported(cli, gru_kws.to_keras(base), "--from", "toy")
    assert (done.status, "give --from a model that has none" in done.err) == (1, True)
