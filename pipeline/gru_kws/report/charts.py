"""The geometry of a line chart with confidence bars. The page's template draws it as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 360, 210
LEFT, RIGHT, TOP, BOTTOM = 56, 342, 10, 168


@dataclass(frozen=True)
class Axis:
    """It spans its ticks, from pixel `start` to `end`. Values beyond them stay at the edge."""

    title: str
    ticks: Sequence[float]
    form: str
    start: int
    end: int

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + min(max(share, 0), 1) * (self.end - self.start), 1)

    def holds(self, value: float) -> bool:
        return self.ticks[0] <= value <= self.ticks[-1]


@dataclass(frozen=True)
class Dot:
    x: float
    y: float
    tip: str
    y_range: Sequence[float] | None = None
    x_range: Sequence[float] | None = None
    verdict: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    dots: Sequence[Dot]
    bars: bool = False
    limit: float | None = None


def ticks(low: float, high: float) -> list[float]:
    """Round values that enclose `low` and `high` in at most about six steps."""
    rough = (high - low or 1) / 5
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / step)
    return [n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def across(title: str, values: Sequence[float], form: str = "{:,g}") -> Axis:
    return Axis(title, values, form, LEFT, RIGHT)


def upward(title: str, values: Sequence[float], form: str = "{:.0%}") -> Axis:
    return Axis(title, values, form, BOTTOM, TOP)
