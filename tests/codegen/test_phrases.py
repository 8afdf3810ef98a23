"""The C decoder against the integer model."""

import numpy as np
import pytest

from gru_kws.codegen import library
from gru_kws.codegen.templates import Templates
from gru_kws.codegen.vocabulary import constant_names
from gru_kws.engines import Trace, open_engine
from gru_kws.model.recipe import Recipe
from gru_kws.targets import demo
from gru_kws.targets import probe as probing
from logits import phonemes, scripted_program, spikes
from models import phrase_model, typed_model
from sounds import room

PCM = np.concatenate([demo.recording()[:50_000], room(-200, 1.5), demo.recording()[50_000:]])


@pytest.mark.parametrize(
    ("engine", "phrases", "frames"),
    [
        ("host", 199, 2),
        ("host", 12, 1),
        ("host", 1, 3),
        *(
            pytest.param(board, 30, 2, marks=pytest.mark.slow)
            for board in ("microbit", "mps2-an386", "mps3-an547")
        ),
    ],
)
@pytest.mark.slow
def test_every_engine_decodes_as_the_integer_model(engine, phrases, frames):
    model = phrase_model(phrases, frames=frames)
    expected = Trace.join(open_engine("reference", model).stream(np.split(PCM, [1, 9000, 70_000])))
    assert expected.scores[:, 3:].any() and expected.events and not expected.awake.all()
    got = open_engine(engine, model).run(PCM)
    np.testing.assert_array_equal(got.scores, expected.scores)
    np.testing.assert_array_equal(got.states, expected.states)
    assert (got.events, got.reports) == (expected.events, expected.reports)


def test_a_library_without_phrases_has_no_decoder_and_no_phoneme_rows():
    model = phrase_model(0)
    assert (model.floating.outputs, model.network.outputs) == (44, 4)
    assert "kws_decoder.c" not in library.sources(model)


def test_each_word_has_a_constant_of_its_own():
    names = constant_names(
        Recipe(words=["Hey, lamp!", "don't", "count", "开灯", "a b", "a-b", "?"])
    )
    assert names == ["HEY_LAMP", "DONT", "COUNT", "LABEL_5", "LABEL_6", "LABEL_7", "LABEL_8"]


def test_a_phrase_cannot_take_the_constant_that_another_falls_back_on():
    names = constant_names(Recipe(words=["label 9", *"abcdef", "开灯"]))
    assert (names[0], names[-1]) == ("LABEL_2", "LABEL_9")


@pytest.mark.slow
@pytest.mark.parametrize(("paths", "frames"), [(32, 2), (3, 1)])
def test_the_c_decodes_any_logits_as_the_integer_model(tmp_path, paths, frames):
    say = "set {1..60:minutes} minute[s]", "turn on the (fan|light)", "heat {-9..9}", "go", "go on"
    settings = {"decoder": {"paths": paths}, "detector": {"wake_window_ms": 60_000}}
    model = typed_model(*say, wake="hey chef", base=phrase_model(0, frames), **settings)
    probe = Templates().files(["apps/probe/probe.c", "apps/probe/probe.h"])
    run = scripted_program(model, tmp_path, "probe_main.c", probe)

    rng = np.random.default_rng(paths)
    texts = "hey chef", "set fifty minutes", "turn off the fan", "heat minus four", "go", "go on"
    talk = np.vstack([spikes(phonemes(text), words=2, tail=8) for text in texts])
    shape = 60, talk.shape[1]
    all_but_blanks = np.zeros(shape)
    all_but_blanks[:, 4] = -32768
    logits = np.vstack(
        [
            talk,
            talk // 2 + rng.integers(0, 1500, talk.shape),
            rng.integers(0, 600, shape),  # everything is likely, so the beam is full
            256 * rng.integers(0, 2, shape),  # ties
            all_but_blanks,
            rng.choice([-32768, 32767], shape),
            talk,
        ]
    ).astype(np.int16)
    naps = [part for _ in range(frames * 5) for part in (PCM[:48_000], room(-200, 1))]
    pcm = np.concatenate(naps)

    rows = iter(np.vstack([logits, np.zeros((len(pcm) // 320, shape[1]), np.int16)]))

    def network(features):
        taken = np.array([next(rows) for _ in features], np.int16).reshape(-1, shape[1])
        return taken, np.zeros((len(features), model.network.state_size), np.int32)

    expected = model.spotter(lambda _: network).process(pcm)
    assert len({report.doubt for report in expected.reports}) >= 3
    assert any(event.slots for event in expected.events) and not expected.awake.all()
    assert expected.stepped.sum() > len(logits) - len(talk)
    records = np.frombuffer(run(pcm.tobytes(), logits), probing.record_type(model))
    np.testing.assert_array_equal(records["scores"], expected.scores)
    assert list(probing.reports(model, records, 0)) == expected.reports
    assert list(probing.events(model, records)) == expected.events
