"""`evaluate --against`."""

import json
from dataclasses import replace

import pytest
from scipy.stats import binomtest

from gru_kws.data import audio, corpus
from gru_kws.data.corpus import Recording
from gru_kws.errors import KwsError
from gru_kws.evaluation.comparison import Difference, compare
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.training.synthesis import sound_alikes
from models import random_model
from scripted import NO, YES, Scripted, script


def engine(*thresholds, **options):
    return Scripted(model=replace(random_model(), thresholds=thresholds), **options)


def clips(word, label, percent, count):
    return [Recording(script((0.5, label, percent)), word) for _ in range(count)]


def verdicts(compared):
    return {d.name: d.verdict for d in compared.differences if d.verdict != "no different"}


@pytest.mark.parametrize(("better", "worse"), [(0, 6), (3, 3), (40, 22), (1, 0)])
def test_the_p_value_is_that_of_the_binomial_test(better, worse):
    expected = binomtest(better, better + worse).pvalue
    assert Difference("", 0, 0, better, worse).p_value == pytest.approx(expected)


def test_each_measure_has_its_own_verdict_and_its_changes_are_listed():
    said = clips("yes", YES, 60, 12) + clips("no", NO, 90, 300) + clips("know", NO, 60, 3)
    talk = [Recording(script(*((2 * at + 1, YES, 60) for at in range(10)), seconds=30))]
    near = [Recording(script((0.5, NO, 60)), text="gnome") for _ in range(10)]
    data = EvaluationSet(said, noise=talk)
    compared = compare(engine(0.7, 0.5), engine(0.5, 0.7), data, synthesize=lambda: near)
    found = verdicts(compared)
    assert (
        found["hit_rate"] == found["hit_rate, yes"] == found["sound_alike_rate, gnome"] == "worse"
    )
    assert found["false_alarms_per_hour, noise"] == found["everyday_alarms_per_hour"] == "better"
    assert not {"hit_rate, no", "false_accept_rate", "accuracy", "wrong_rate"} & set(found)
    changed = json.loads(json.dumps(compared.summary()))["against"]["changed"]
    assert [c["file"] for c in changed if c["measure"] == "hit_rate"] == ["yes"] * 12
    assert [round(c["time"]) for c in changed if c["time"]] == list(range(1, 20, 2))


def test_later_hits_are_worse_and_the_same_alarms_are_no_change():
    talk = [Recording(script(*((2 * at + 1, YES, 90) for at in range(10)), seconds=30))]
    data = EvaluationSet(clips("yes", YES, 90, 10), noise=talk)
    assert verdicts(compare(engine(0.5, 0.5, lag=0.2), engine(0.5, 0.5), data)) == {
        "median_delay": "worse"
    }


def test_only_the_words_of_both_models_are_compared():
    model = random_model()

    def having(*words):
        recipe = model.recipe.model_copy(update={"words": words})
        return Scripted(model=replace(model, recipe=recipe, trained_words=words))

    data = EvaluationSet(clips("yes", YES, 90, 10) + clips("no", NO, 90, 10))
    compared = compare(having("Yes!", "go"), Scripted(), data)
    assert (compared.worse, compared.words_not_compared) == ([], ["go", "no"])
    with pytest.raises(KwsError, match="no word in common"):
        compare(having("up", "go"), Scripted(), data)


@pytest.mark.slow
def test_small_is_worse_than_default_and_a_model_is_no_different_from_itself(
    cli, data, shipped, tmp_path, monkeypatch
):
    monkeypatch.setattr(sound_alikes, "TAKES", 1)
    found = corpus.only(corpus.clips(data / "speech_commands"), "validation")
    for at, clip in enumerate([clip for clip in found if clip.word in shipped.words][::2]):
        (tmp_path / clip.word).mkdir(exist_ok=True)
        audio.write(tmp_path / clip.word / f"{at}.wav", clip.pcm())
    worse = cli("evaluate", "--clips", tmp_path, "--model", "small", "--against", "default")
    assert (worse.status, "worse than default in: " in worse.err) == (1, True)
    assert "Changed in hit_rate:\n  worse " in worse.out

    for path in sorted(tmp_path.glob("*/*"))[20:]:
        path.unlink()
    same = cli("evaluate", "--clips", tmp_path, "--against", "default", "--json")
    against = json.loads(same.out)["against"]
    assert (set(against["verdicts"].values()), against["changed"]) == ({"no different"}, [])
    assert "sound_alike_rate" in against["verdicts"]
