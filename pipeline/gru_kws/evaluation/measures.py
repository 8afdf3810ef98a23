"""Every measure of a model in one call, under its public name."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from gru_kws.cost.budget import Check
from gru_kws.engines import open_engine
from gru_kws.engines.base import Engine
from gru_kws.errors import KwsError
from gru_kws.evaluation import budgets, sounds
from gru_kws.evaluation.classification import Classification, classify_clips, classify_stream
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import Detections, FalseAlarms, count_alarms, score_detections
from gru_kws.evaluation.parallel import Workers
from gru_kws.evaluation.rates import Figure, PerHour
from gru_kws.evaluation.scenarios import clips_by_word, scenarios
from gru_kws.evaluation.streams import run_clips, run_continuous
from gru_kws.evaluation.trials import is_intent, shuffled
from gru_kws.model.model import Model

_GROUP_TITLES = {
    "false_alarms_per_hour_by_sound": "false_alarms_per_hour",
    "hit_rate_by_word": "hit_rate",
    "hit_rate_by_condition": "hit_rate",
    "wrong_rate_by_word": "wrong_rate",
    "wrong_rate_by_condition": "wrong_rate",
}


@dataclass(frozen=True)
class Evaluation:
    """What was not measured is None or left out, and has no figures."""

    model: Model
    data: EvaluationSet
    classifications: dict[str, Classification]
    """By the name of their accuracy."""
    detections: Detections | None
    by_condition: dict[str, Detections]
    alarms: dict[str, FalseAlarms]
    """By the kind of sound: see `sounds.kinds`."""

    def at(self, thresholds: Sequence[float]) -> Self:
        """What the model would have given with other thresholds, from the stored scores."""

        def again(detections: Detections) -> Detections:
            return score_detections(detections.stream.at(thresholds))

        model = replace(self.model, thresholds=tuple(thresholds))
        return replace(
            self,
            model=model,
            classifications={
                name: replace(each, model=model) for name, each in self.classifications.items()
            },
            detections=self.detections and again(self.detections),
            by_condition={name: again(each) for name, each in self.by_condition.items()},
            alarms={
                kind: count_alarms(each.stream.at(thresholds)) for kind, each in self.alarms.items()
            },
        )

    @property
    def figures(self) -> dict[str, Figure]:
        figures: dict[str, Figure] = {
            name: each.accuracy for name, each in self.classifications.items()
        }
        if self.detections:
            figures["hit_rate"] = self.detections.hit_rate
            figures["wrong_rate"] = self.detections.wrong_rate
            figures["false_accept_rate"] = self.detections.false_accept_rate
            figures["median_delay"] = self.detections.delay
        if speech := self.alarms.get("speech"):
            figures["false_alarms_per_hour"] = speech.false_alarms_per_hour
            figures["in_sentence_per_hour"] = speech.in_sentence_per_hour
        if everyday := [each for kind, each in self.alarms.items() if kind != sounds.SPEECH]:
            count, hours = sum(len(a.false) for a in everyday), sum(a.hours for a in everyday)
            figures[sounds.EVERYDAY] = PerHour(count, hours)
        return figures

    @property
    def groups(self) -> dict[str, dict[str, Figure]]:
        groups: dict[str, dict[str, Figure]] = {
            "false_alarms_per_hour_by_sound": {
                kind: each.false_alarms_per_hour for kind, each in self.alarms.items()
            },
            "hit_rate_by_word": {**self.detections.by_word} if self.detections else {},
            "hit_rate_by_condition": {
                name: each.hit_rate for name, each in self.by_condition.items()
            },
            "wrong_rate_by_word": {**self.detections.wrong_by_word} if self.detections else {},
            "wrong_rate_by_condition": {
                name: each.wrong_rate for name, each in self.by_condition.items()
            },
        }
        return {name: group for name, group in groups.items() if group}

    def checks(self) -> list[Check]:
        """The recipe's budgets."""
        figures = self.figures
        for kind, each in self.alarms.items():
            name = sounds.budget_key(kind)
            name += "" if kind in (sounds.SPEECH, "noise", "music") else f", {kind}"
            figures[name] = each.false_alarms_per_hour
        every_word = bool(self.detections and len(self.detections.by_word) == len(self.model.words))
        return budgets.check(self.model.recipe.budget, figures, every_word)

    def to_json(self) -> dict[str, Any]:
        """Plain numbers under their names, and again under "details" with counts and intervals.

        "model" and "data" say what they were measured on.
        """
        values: dict[str, Any] = {name: each.value for name, each in self.figures.items()}
        details: dict[str, Any] = {name: each.to_json() for name, each in self.figures.items()}
        for name, group in self.groups.items():
            values[name] = {key: figure.value for key, figure in group.items()}
            details[name] = {key: figure.to_json() for key, figure in group.items()}
        return {"model": self.model.id, "data": self.data.to_json(), **values, "details": details}

    def summary(self) -> dict[str, Any]:
        """The figures, with the budgets that they must keep."""
        return self.to_json() | {
            "budgets": [check.to_json() for check in self.checks()],
            "stored_metrics_are_stale": self.model.metrics_are_stale,
        }

    def rows(self) -> list[tuple[str, str]]:
        rows = [(name, str(figure)) for name, figure in self.figures.items()]
        for name, group in self.groups.items():
            title = _GROUP_TITLES[name]
            rows += [(f"{title}, {key}", str(figure)) for key, figure in group.items()]
        return [row for row in rows if row[0] != "false_alarms_per_hour, speech"]


def measure(
    engine: Engine,
    data: EvaluationSet,
    *,
    full: bool = False,
    only: Collection[str] | None = None,
    over_music_files: int | None = None,
) -> Evaluation:
    """`full` adds the float model's accuracy and more conditions.

    `only` names the accuracies and conditions to measure, and `over_music_files` limits the
    speech that is played over music, where time is short.
    """
    model, data = engine.model, data.decoded().parsed(engine.model.recipe)
    model.require_audio("evaluate")
    full = full or only is not None
    classifiers = {"accuracy": (classify_clips, engine)}
    if full:
        floating = open_engine("float", model, sleep=engine.settings.sleep)
        classifiers["float_accuracy"] = classify_clips, floating
    classifiers["stream_accuracy"] = classify_stream, engine

    kinds = sounds.kinds(data)
    if over_music_files and sounds.OVER_MUSIC in kinds:
        kinds[sounds.OVER_MUSIC] = shuffled(kinds[sounds.OVER_MUSIC])[:over_music_files]

    with Workers() as workers:
        played = {
            kind: workers.submit(run_continuous, engine, some) for kind, some in kinds.items()
        }
        clean = workers.submit(run_clips, engine, data.clips) if data.clips else None
        conditions = {
            name: workers.submit(scenario, engine)
            for name, scenario in scenarios(model, data, full).items()
            if only is None or name in only
        }
        # A board that prints only events has no scores to classify a clip with.
        # Nor is a sentence over in the time that a clip is given.
        scored = clean and len(clean.result().scores)
        scored = scored and not any(
            is_intent(model.recipe, w) for w in clips_by_word(model, data.clips)
        )
        classified = {
            name: workers.submit(classify, classifier, data.clips)
            for name, (classify, classifier) in classifiers.items()
            if scored and (only is None or name in only)
        }
    return Evaluation(
        model,
        data,
        {name: each.result() for name, each in classified.items()},
        score_detections(clean.result()) if clean else None,
        {name: score_detections(each.result()) for name, each in conditions.items()},
        {kind: count_alarms(each.result()) for kind, each in played.items()},
    )


def evaluate_set(engine: Engine, data: EvaluationSet, full: bool = False) -> Evaluation:
    """`measure`, for a user who needs to hear that the recordings tell nothing."""
    if not (data.clips or data.speech or data.noise or data.music):
        raise KwsError("there is nothing to measure on: give --clips, --speech or both")
    engine.model.require_audio("evaluate")
    data = data.without_learned(engine.model).parsed(engine.model.recipe)
    if data.clips and not clips_by_word(engine.model, data.clips):
        raise KwsError(
            f"none of the clips is of a word of the model, such as {engine.model.words[0]!r}: "
            "each word needs new takes, in a folder of its name or with a transcript"
        )
    return measure(engine, data, full=full)
