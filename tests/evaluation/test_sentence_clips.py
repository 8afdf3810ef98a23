"""Clips of sentences: their transcripts are parsed, and a hit needs exactly the slots."""

from dataclasses import replace

import numpy as np
import pytest

import gru_kws
from gru_kws.data import audio
from gru_kws.data.corpus import Recording
from gru_kws.engines import Trace, open_engine
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.measures import evaluate_set
from gru_kws.evaluation.rates import Proportion
from gru_kws.fixed.detector import Report, find_events
from gru_kws.model.recipe import Recipe
from gru_kws.phrases import sentences
from models import random_model
from scripted import HOP, RATE, YES, Scripted, script
from speakers import said

VOLUME = "volume {1..99:level}"


class Reporting(Scripted):
    """The percent of a cue is also the level that was heard."""

    def stream(self, chunks):
        for trace in super().stream(chunks):
            reports = tuple(
                Report((hop + 1) * HOP, YES, VOLUME, score, slots={"level": int(score / 327.68)})
                for hop, score in enumerate(trace.scores[:, YES].tolist())
                if score
            )
            events = find_events(
                trace.scores, self.model.fixed_thresholds, self.model.recipe, reports
            )
            yield Trace(trace.features, trace.states, trace.scores, trace.awake, events, reports)


@pytest.mark.parametrize("wake", [None, "no"])
def test_a_hit_has_exactly_the_slots_and_may_come_after_a_pause(wake):
    model = random_model(recipe=Recipe(network={"phonemes": True}))
    grammar = sentences.grammar(sentences.of_templates([VOLUME]))
    changes = {"words": (VOLUME, "no"), "wake": wake, "pronunciations": {}, "grammar": grammar}
    model = replace(model, recipe=model.recipe.model_copy(update=changes), thresholds=(0.5, 0.5))
    heard = {"volume sixty": 60, "Volume 70, please.": 70, "volume eighty": 81, "volume loud": 90}
    clips = [Recording(script((0.9, YES, level)), text=text) for text, level in heard.items()]
    found = evaluate_set(Reporting(1.3, model), EvaluationSet(clips))
    names = "hit_rate", "wrong_rate", "false_accept_rate"
    assert [found.figures[name].count for name in names] == [2, 1, 1]
    assert [found.at([0.65, 0.5]).figures[name].count for name in names] == [1, 1, 1]
    assert "accuracy" not in found.figures


@pytest.mark.slow
def test_spoken_sentences_are_scored_from_their_transcripts(tmp_path):
    model = gru_kws.new(["set a timer for {1..9:minutes} minutes"], wake="hey chef")
    for name in "ab":
        pcm = said("set a timer for seven minutes")
        audio.write(tmp_path / f"{name}.wav", np.pad(pcm, RATE // 4))
    lines = "a Set a timer for 7 minutes.\nb set a timer for two minutes\n"
    (tmp_path / "timers.trans.txt").write_text(lines)
    found = evaluate_set(open_engine("host", model), EvaluationSet.read(clips=[tmp_path]))
    assert found.figures["hit_rate"] == found.figures["wrong_rate"] == Proportion(1, 2)
