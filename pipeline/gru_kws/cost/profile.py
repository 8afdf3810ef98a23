"""What a hop costs on a core, in instructions, modelled cycles and memory.

A first run in QEMU times every hop with a timer, which counts instructions there. The hops that
matter then run again alone, from their saved states, with every instruction logged.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from gru_kws.codegen import search_cost
from gru_kws.cost import bound, memory, tracing
from gru_kws.cost.tracing import Count
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.errors import KwsError
from gru_kws.model.model import Model
from gru_kws.targets import cache, demo, probe, qemu, symbols
from gru_kws.targets.boards import Board, load_board
from gru_kws.targets.image import Image, build_image

DEFAULT_BOARD = "mps2-an386"
WAIT_STATES = 2
STAGES = {
    "kws_sleep": "sleep",
    "kws_frontend": "front end",
    "kws_kernel": "products",
    "kws_gates": "gates",
    "kws_network": "gates",
    "kws_embedding": "learned phrases",
    "kws_matcher": "learned phrases",
    "kws_decoder": "detector",
    "kws_prominence": "detector",
    "kws_listener": "detector",
    "kws_detector": "detector",
    "kws_edges": "detector",
}
"""By the start of a source file's name. The rest is "other"."""
# Hops of one kind and this close in length take the same cycles per instruction.
_ALIKE = 0.9
_USUAL, _NEVER_WOKEN = probe.Settings(), probe.Settings(sensitivity=0)
_HOPS_PER_RUN = 500
_MAX_TICKS = 16_000_000  # about 10 million instructions, which take 2.5 GB to log


@dataclass(frozen=True)
class Cost:
    """The worst hop of a recording, the mean one, and bytes of memory.

    With two networks, the worst hop is one in the wake window, and the means are those outside it.
    """

    cpu: str
    instructions: int
    cycles: int | None
    cycles_waiting: int | None
    """With WAIT_STATES on each line of data from flash."""
    stages: dict[str, Count]
    functions: dict[str, Count]
    flash: int
    state: int
    """The caller's state. The library has no variables of its own."""
    stack: int
    awake_mean: Count
    per_second: Count | None
    """The mean hop while awake, times the hops per second. An imported model has no hop."""
    most_cycles: int | None = None
    """A bound on any hop of any sound. It is known only for an M4 image as `build` compiles it."""
    until_woken: Count | None = None
    """With two networks, the worst hop while only that of the wake phrase runs."""

    @property
    def total(self) -> Count:
        return Count(self.instructions, self.cycles)

    @property
    def ram(self) -> int:
        return self.state + self.stack

    def to_json(self) -> dict[str, Any]:
        parts = {
            key: {name: count._asdict() for name, count in getattr(self, key).items()}
            for key in ("stages", "functions")
        }
        means = {
            "awake_mean": self.awake_mean._asdict(),
            "per_second": self.per_second and self.per_second._asdict(),
            "until_woken": self.until_woken and self.until_woken._asdict(),
        }
        return asdict(self) | parts | means | {"ram": self.ram}


def workload(model: Model) -> NDArray[np.int16]:
    """Speech, or for an imported model a few frames of seeded noise."""
    if model.kind == "audio":
        return demo.recording()
    return np.random.default_rng(0).integers(-4096, 4096, (16, model.network.inputs), np.int16)


class Hops:
    """A run of an image on a recording, any hop of which can be traced."""

    def __init__(
        self,
        image: Image,
        model: Model,
        values: NDArray[np.int16],
        settings: probe.Settings = _USUAL,
    ) -> None:
        self._image, self._model, self._window_open = image, model, settings.window_open
        self._frames = probe.whole_frames(model, values)
        if not len(self._frames):
            raise KwsError("the recording is shorter than one hop")
        self._traces: dict[int, tracing.Execution] = {}
        self._starts: list[probe.Settings | bytes] = [settings]
        ticks, awake, self.stack = [], [], 0
        for first in range(0, len(self._frames), _HOPS_PER_RUN):
            run = self._replay(first, first + _HOPS_PER_RUN)
            self._starts.append(run.state)
            ticks.append(run.records["ticks"].astype(np.int64))
            awake.append(run.records["awake"] != 0)
            self.stack, self.state_size = max(self.stack, run.stack), len(run.state)
        self.ticks, self.awake = np.concatenate(ticks), np.concatenate(awake)
        # A network step is spread over several hops. Its parts take about as many instructions
        # as each other, but not as many cycles, so each part is a kind of its own. 0 is asleep.
        parts = model.recipe.network.frames_per_step if model.kind == "audio" else 1
        if model.wake_model:
            parts = math.lcm(parts, model.wake_model.recipe.network.frames_per_step)
        self._kinds = self.awake * (1 + np.cumsum(self.awake) % parts)

    def _replay(self, first: int, end: int) -> probe.Replay:
        start = self._starts[first // _HOPS_PER_RUN]
        frames = self._frames[first:end]
        return probe.replay(self._image, self._model, frames, start, self._window_open)

    def trace(self, hop: int) -> tracing.Execution:
        if hop in self._traces:
            return self._traces[hop]
        if self.ticks[hop] > _MAX_TICKS:
            raise KwsError("a hop takes about 10 million instructions or more: too many to count")
        before = self._replay(hop - hop % _HOPS_PER_RUN, hop)
        files = probe.inputs(self._frames[hop : hop + 1], before.state, self._window_open)
        executed = self._traces[hop] = tracing.trace(self._image, "probe_frame", files)
        # An instruction takes 64 ns, and the boards' timers run at 10 to 32 MHz.
        if not 0.6 < self.ticks[hop] / len(executed.addresses) < 3:
            raise KwsError(
                f"QEMU's timer gave {self.ticks[hop]:,} ticks for {len(executed.addresses):,} "
                "logged instructions, so its counts cannot be trusted"
            )
        return executed

    def longest(self) -> list[tracing.Execution]:
        """Of each kind, the hop with the most instructions."""
        kinds = (self._kinds == kind for kind in np.unique(self._kinds))
        return [self.trace(int((self.ticks * kind).argmax())) for kind in kinds]

    def _groups(self, chosen: NDArray[np.bool]) -> Iterator[tuple[int, NDArray[np.bool]]]:
        """The chosen hops in groups that run the same code, each with its longest hop."""
        while chosen.any():
            hop = int(np.where(chosen, self.ticks, -1).argmax())
            alike = (self._kinds == self._kinds[hop]) & (self.ticks >= _ALIKE * self.ticks[hop])
            yield hop, chosen & alike
            chosen = chosen & ~alike

    def mean(self, awake_only: bool = False) -> Count:
        """Every hop was timed, and is scaled by the traced hop of its group."""
        chosen = self.awake if awake_only else np.ones_like(self.awake)
        instructions, cycles = 0.0, 0.0
        for hop, group in self._groups(chosen):
            traced = self.trace(hop).count()
            share = self.ticks[group].sum() / self.ticks[hop] / chosen.sum()
            instructions += share * traced.instructions
            cycles += share * (traced.cycles or 0)
        return Count(round(instructions), round(cycles) or None)


def _split(executed: tracing.Execution, starts: dict[int, str]) -> dict[str, Count]:
    """Give each instruction to the name that starts last before it; to its caller if that is ""."""
    names = ["", *sorted(set(starts.values()) - {""})]
    addresses, numbers = np.array(sorted((at, names.index(name)) for at, name in starts.items())).T
    owners = numbers[np.searchsorted(addresses, executed.addresses, "right") - 1]
    owners = owners[np.maximum.accumulate(np.where(owners, np.arange(len(owners)), 0))]
    return {names[n]: executed.count(owners == n) for n in dict.fromkeys(owners.tolist())}


def _stage(source: str) -> str:
    source = source.replace("kws_waker_", "kws_")
    return next((name for start, name in STAGES.items() if source.startswith(start)), "other")


def _starts(table: symbols.Symbols, name: Callable[[str], str] = str) -> dict[int, str]:
    """A name for the code of each source file. The compiler's routines count for their caller."""
    routines = table.addresses["routines_start"]
    return {at: name(source) if at < routines else "" for at, source in table.sources.items()}


def _cycles_waiting(executed: tracing.Execution) -> int:
    timing = executed.timing
    return int((timing.cycles + WAIT_STATES * timing.flash_lines).sum()) if timing else 0


def _measure(image: Image, model: Model, values: NDArray[np.int16]) -> Cost:
    hops = usual = Hops(image, model, values, _NEVER_WOKEN if model.wake_model else _USUAL)
    until_woken = None
    if model.wake_model:
        hops = Hops(image, model, values, replace(_NEVER_WOKEN, window_open=True))
        until_woken = max((each.count() for each in usual.longest()), key=lambda count: count.work)
    table = symbols.read(image.elf)
    longest, awake_mean = hops.longest(), usual.mean(awake_only=True)
    worst = max(longest, key=lambda executed: executed.count().work)
    stages = _split(worst, _starts(table, _stage))
    by_source = [_split(executed, _starts(table)) for executed in longest]
    hops_per_second = SAMPLE_RATE / model.recipe.front_end.hop
    return Cost(
        image.board.cpu,
        *worst.count(),
        cycles_waiting=max(map(_cycles_waiting, longest)) or None,
        stages={name: stages[name] for name in (*STAGES.values(), "other") if name in stages},
        functions=_split(worst, table.functions),
        flash=memory.library_flash(image),
        state=hops.state_size,
        stack=max(hops.stack, usual.stack),
        awake_mean=awake_mean,
        per_second=awake_mean.times(hops_per_second) if model.kind == "audio" else None,
        most_cycles=bound.worst_case_cycles(model, by_source) if worst.timing else None,
        until_woken=until_woken,
    )


def _cached(image: Image, model: Model, values: NDArray[np.int16]) -> Cost:
    adapter = TypeAdapter(Cost)

    def make(out: Path) -> None:
        (out / "cost.json").write_bytes(adapter.dump_json(_measure(image, model, values)))

    # Counts are the same on every run, so they are kept until the image or the method changes.
    package = Path(__file__).parents[1]
    method = sorted([*package.glob("cost/*.py"), *package.glob("targets/*.py")])
    settings = qemu.version(qemu.program(image.board)), image.board.qemu, values.tobytes()
    entry = cache.cached(settings, [image.elf, *method, Path(search_cost.__file__)], make)
    return adapter.validate_json((entry / "cost.json").read_bytes())


def measure(image: Image, model: Model, values: NDArray[np.int16] | None = None) -> Cost:
    """The cost of any image for a QEMU board, on `values` or else on the usual workload."""
    cost = _cached(image, model, workload(model) if values is None else values)
    return replace(cost, most_cycles=None)


def mean(image: Image, model: Model, values: NDArray[np.int16]) -> Count:
    """The mean hop of a recording, asleep or awake."""
    return Hops(image, model, values).mean()


def of_model(model: Model, board: str | Board = DEFAULT_BOARD) -> Cost:
    """The cost as `build` compiles the model for a QEMU board."""
    image = build_image(model, load_board(board) if isinstance(board, str) else board)
    return _cached(image, model, workload(model))


def of_plain_c(model: Model, board: Board) -> Cost:
    """The products as ordinary loops and the portable front end, left to gcc at -O3."""
    plain = build_image(model, board, optimize="-O3", cpu="plain", defines={"KWS_PLAIN_C": "1"})
    return measure(plain, model)
