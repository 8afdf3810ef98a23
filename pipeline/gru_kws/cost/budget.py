"""The recipe's budgets and the part's memory, against what was measured."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from gru_kws.cost import memory, profile
from gru_kws.cost.profile import Cost
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.errors import KwsError
from gru_kws.model.model import Model
from gru_kws.targets.boards import emulated
from gru_kws.targets.image import Image, TooSmallError
from gru_kws.targets.tools import MissingToolError

APPLICATION_STACK = 256
"""Bytes that are kept for the application's own calls and its interrupts."""
_DUAL_ISSUE = ("cortex-m7", "cortex-m85")
"""These cores can start two instructions in a cycle."""

Unit = Literal["cycles", "seconds", "bytes", "share", "false share", "per hour"]
Unchecked = Literal["not checked", "not enough data", "stale"]


@dataclass(frozen=True)
class Check:
    """A "share" must reach its limit. Every other unit must stay within it."""

    name: str
    unit: Unit
    measured: float | None
    limit: float | None
    unchecked: Unchecked | None = None
    """Why the figure can neither pass nor fail. It is then the verdict."""

    @property
    def verdict(self) -> Literal["pass", "fail"] | Unchecked:
        if self.unchecked:
            return self.unchecked
        if self.measured is None or self.limit is None:
            return "not checked"
        if self.unit == "share":
            return "pass" if self.measured >= self.limit else "fail"
        # No code is free, so a cost of zero means that the measurement broke.
        broke = self.unit in ("cycles", "seconds", "bytes") and self.measured <= 0
        return "pass" if self.measured <= self.limit and not broke else "fail"

    def show(self, value: float | None) -> str:
        if value is None:
            return "-"
        return {
            "cycles": f"{value:,.0f}",
            "seconds": f"{1000 * value:.2f} ms",
            "bytes": f"{value:,.0f} B",
            "share": f"{value:.2%}",
            "false share": f"{value:.2%}",
            "per hour": f"{value:,.2f} per hour",
        }[self.unit]

    def to_json(self) -> dict[str, Any]:
        fields = {key: getattr(self, key) for key in ("name", "unit", "measured", "limit")}
        return fields | {"verdict": self.verdict}


def _real_time(model: Model, cost: Cost | None, cpu: str | None, mhz: float) -> Check:
    """Whether the worst hop ends before the next one is due."""
    hop, hertz = model.recipe.front_end.hop / SAMPLE_RATE, mhz * 1e6
    if not cost or cost.cycles is not None:
        seconds = cost.most_cycles / hertz if cost and cost.most_cycles is not None else None
        return Check(f"modelled frame at {mhz:g} MHz", "seconds", seconds, hop)
    # With no timing model, the instructions can show that a core is too slow, and never that it
    # is fast enough.
    least = cost.instructions / (2 if (cpu or cost.cpu) in _DUAL_ISSUE else 1) / hertz
    name = f"least time for {cost.instructions:,} instructions at {mhz:g} MHz"
    return Check(name, "seconds", least, hop, "not checked" if 0 < least <= hop else None)


def _stored(model: Model, measure: str, limit: float | None) -> Check:
    """A figure from the model's folder, which holds only for the model that it was measured on."""
    stored, data = model.metrics.get(measure), model.metrics.get("data")
    if not isinstance(stored, int | float):
        return Check(f"stored {measure}", "share", None, limit)
    name = f"stored {measure} on {data}" if data else f"stored {measure}"
    return Check(name, "share", stored, limit, "stale" if model.metrics_are_stale else None)


def check(model: Model, cost: Cost | None, image: Image | None = None) -> list[Check]:
    """The recipe's budgets, and with an image also the limits of its board."""
    budget, board = model.recipe.budget, image.board if image else None
    cycles, flash, ram = (cost.most_cycles, cost.flash, cost.ram) if cost else (None, None, None)
    flash = memory.library_flash(image) if image else flash
    checks = [Check("modelled M4 cycles per frame", "cycles", cycles, budget.cycles)]
    if model.kind == "audio":
        # A recipe may ask for a slower clock than the part's, but cannot make the part faster.
        mhz = min(budget.clock_mhz, (board and board.clock_mhz) or budget.clock_mhz)
        checks.append(_real_time(model, cost, board.cpu if board else None, mhz))
    checks += [
        Check("library flash", "bytes", flash, budget.flash_kb and int(1024 * budget.flash_kb)),
        Check("library RAM with stack", "bytes", ram, budget.ram_kb and int(1024 * budget.ram_kb)),
        _stored(model, "accuracy", budget.accuracy),
    ]
    optional = {"hit_rate": budget.hit_rate, "agreement": budget.agreement}
    checks += [_stored(model, name, least) for name, least in optional.items() if least is not None]
    return checks + (_part_memory(image, cost) if image else [])


def _part_memory(image: Image, cost: Cost | None) -> list[Check]:
    board = image.board
    ram = memory.image_variables(image) + cost.stack + APPLICATION_STACK if cost else None
    return [
        Check(f"{board.name} flash", "bytes", memory.image_flash(image), board.flash.size),
        Check(f"{board.name} RAM with stack", "bytes", ram, board.ram.size),
    ]


def measure_and_enforce(model: Model, image: Image) -> tuple[Cost | None, list[Check]]:
    """Measure the model on the image's core, and raise if it breaks a budget."""
    try:
        cost = profile.of_model(model, emulated(image.board.cpu))
    except (MissingToolError, TooSmallError) as reason:
        print(f"Cycles and RAM are not checked, since {reason}", file=sys.stderr)
        cost = None
    checks = check(model, cost, image)
    enforce(checks)
    return cost, checks


def enforce(checks: Iterable[Check]) -> None:
    broken = [
        f"{c.name} is {c.show(c.measured)} against a limit of {c.show(c.limit)}"
        for c in checks
        if c.verdict == "fail"
    ]
    if broken:
        raise KwsError(f"a budget is broken: {'; '.join(broken)}")


def rows(checks: Sequence[Check]) -> list[tuple[str, ...]]:
    body = [(c.name, c.show(c.measured), c.show(c.limit), c.verdict) for c in checks]
    return [("budget", "measured", "limit", "result"), *body]
