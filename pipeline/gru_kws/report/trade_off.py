"""Every rate at each sensitivity, against its budget."""

from dataclasses import dataclass, replace
from typing import Any

from gru_kws.evaluation.measures import Evaluation
from gru_kws.fixed.detector import DEFAULT_SENSITIVITY, ONE, adjust
from gru_kws.report.charts import Chart, Dot, across, ticks, upward

Json = dict[str, Any]

SENSITIVITIES = range(2, 101, 2)
_TITLES = {
    "hit_rate": "Hit rate",
    "wrong_rate": "Wrong commands",
    "false_accept_rate": "False accepts",
    "false_alarms_per_hour": "Alarms in speech",
    "in_sentence_per_hour": "Words in sentences",
    "noise_alarms_per_hour": "Alarms in noise",
    "music_alarms_per_hour": "Alarms in music",
    "everyday_alarms_per_hour": "Alarms in all everyday sound",
}


def measure(evaluation: Evaluation) -> list[Json]:
    """From the stored scores, so nothing is played again."""
    plain = replace(evaluation, classifications={}, by_condition={})
    points = []
    for sensitivity in SENSITIVITIES:
        levels = adjust(evaluation.model.fixed_thresholds, sensitivity)
        again = plain.at([level / ONE for level in levels])
        rates = {name: rate.to_json() for name, rate in again.figures.items() if name in _TITLES}
        sounds = {kind: each.false_alarms_per_hour.to_json() for kind, each in again.alarms.items()}
        points.append(
            {"sensitivity": sensitivity, "chosen": sensitivity == DEFAULT_SENSITIVITY}
            | rates
            | {"false_alarms_per_hour_by_sound": sounds}
            | {"budgets": [each.to_json() for each in again.checks() if each.measured is not None]}
        )
    return points


@dataclass(frozen=True)
class Rate:
    """It has a value and a verdict for each of the SENSITIVITIES."""

    name: str
    limit: float | None
    values: list[float]
    verdicts: list[str]

    @property
    def title(self) -> str:
        key, _, kind = self.name.partition(", ")
        return f"Alarms in {kind}" if kind else _TITLES[key]

    @property
    def _is_share(self) -> bool:
        return "per_hour" not in self.name

    def show(self, value: float) -> str:
        return f"{value:.1%}" if self._is_share else f"{value:,.1f} per hour"

    def is_over(self, index: int) -> bool:
        """Whether a value is on the wrong side of the budget, however little data it rests on."""
        sign = -1 if self.name == "hit_rate" else 1
        return self.limit is not None and sign * self.values[index] > sign * self.limit

    @property
    def chart(self) -> Chart:
        """It leaves out what is far worse than the default and the budget, where nobody sets it."""
        usual, limit = self.values[SENSITIVITIES.index(DEFAULT_SENSITIVITY)], self.limit
        if self.name == "hit_rate":
            span = ticks(max(min(2 * usual - 1.1, (limit or 1) - 0.05), 0), 1)
        else:
            most = min(3 * max(usual, limit or 0) or max(self.values), max(self.values))
            most = max(most, 1.2 * (limit or 0)) or 1
            span = ticks(0, min(most, 1) if self._is_share else most)
        form = "{:.0%}" if span[1] - span[0] > 0.009 else "{:.1%}"
        y = upward("of clips", span, form) if self._is_share else upward("per hour", span, "{:,g}")
        dots = [
            Dot(at, value, f"sensitivity {at}: {self.show(value)}", verdict=verdict)
            for at, value, verdict in zip(SENSITIVITIES, self.values, self.verdicts, strict=True)
        ]
        return Chart(self.title, across("sensitivity", range(0, 101, 25)), y, dots, limit=limit)


def rates(points: list[Json]) -> list[Rate]:
    """Those that have a budget, and the others that were measured."""
    checks = [{check["name"]: check for check in point["budgets"]} for point in points]
    found = {
        name: Rate(name, None, [point[name]["value"] for point in points], [""] * len(points))
        for name in _TITLES
        if points[0].get(name, {}).get("value") is not None
    }
    for name, first in checks[0].items():
        values, verdicts = ([each[name][key] for each in checks] for key in ("measured", "verdict"))
        found[name] = Rate(name, first["limit"], values, verdicts)
    return sorted(found.values(), key=lambda rate: list(_TITLES).index(rate.name.split(",")[0]))
