"""Count what a hop costs on a core, beside plain C, or estimate battery life in a recorded room."""

import json
import math
from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gru_kws.cli import options
from gru_kws.cost import power, profile
from gru_kws.cost.profile import Cost
from gru_kws.cost.tracing import Count
from gru_kws.data import audio
from gru_kws.data.levels import FULL_SCALE, amplitude
from gru_kws.errors import KwsError
from gru_kws.evaluation.backgrounds import pink_noise
from gru_kws.model.folder import load
from gru_kws.model.model import Model
from gru_kws.targets.boards import DESCRIPTION, Board, emulated, load_board
from gru_kws.targets.image import COMPILERS, Image, build_image

QUIET_DBFS = -60
BATTERY_BOARD = "xiao-sense"
MAX_MINUTES = 60
_MODELLED = "Cycles are modelled, not measured on silicon."


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "recording", type=Path, nargs="?", metavar="RECORDING", help="the sound of your room"
    )
    parser.add_argument(
        "--board",
        metavar="NAME",
        help=f"a board's name or folder (default: {profile.DEFAULT_BOARD}, "
        f"or {BATTERY_BOARD} for a recording)",
    )
    options.add_model(parser)
    parser.add_argument(
        "--clock",
        type=float,
        metavar="MHZ",
        help="for times and duty cycles (default: the recipe's; for a recording, the board's)",
    )
    parser.add_argument(
        "--battery", type=float, default=1000, metavar="MAH", help="its capacity (default: 1000)"
    )
    parser.add_argument("--compiler", choices=COMPILERS, default="gcc")
    parser.add_argument(
        "-O", dest="level", choices=list("0123s"), default="2", help="as in -Os (default: -O2)"
    )
    parser.add_argument("--functions", action="store_true", help="split the cost by C function")
    options.add_json(parser)


def quiet_room(dbfs: float = QUIET_DBFS) -> audio.Pcm:
    """A minute of pink noise."""
    return audio.to_pcm(pink_noise(60) * FULL_SCALE * amplitude(dbfs))


def _cells(count: Count | None, timed: bool) -> list[str]:
    return [f"{number:,}" if number else "-" for number in (count or (0, 0))[: 1 + timed]]


def _print_costs(ours: Cost, plain: Cost, quiet: Count | None, by_function: bool) -> None:
    timed = ours.cycles is not None
    units = ["instructions", "cycles"][: 1 + timed]
    parts, plain_parts = (
        (ours.functions, plain.functions) if by_function else (ours.stages, plain.stages)
    )
    in_window, outside = (", in the wake window", ", waiting") if ours.until_woken else ("", "")
    counts: Mapping[str, tuple[Count | None, Count | None]] = {
        **{name: (parts.get(name), plain_parts.get(name)) for name in parts | plain_parts},
        f"worst frame{in_window}": (ours.total, plain.total),
    }
    rows = [["", *units, *(f"plain C {unit}" for unit in units)]]
    rows += [[name, *_cells(a, timed), *_cells(b, timed)] for name, (a, b) in counts.items()]
    if timed:
        waiting = ["", f"{ours.cycles_waiting:,}", "", f"{plain.cycles_waiting:,}"]
        rows.append([f"with {profile.WAIT_STATES} flash wait states", *waiting])
    if ours.most_cycles:
        rows.append(["most that any sound can take", "", f"{ours.most_cycles:,}", "", ""])
    if ours.until_woken:
        cells = [*_cells(ours.until_woken, timed), *_cells(plain.until_woken, timed)]
        rows.append([f"worst frame{outside}", *cells])
    if quiet:
        for name, a, b in (
            (f"mean frame, awake{outside}", ours.awake_mean, plain.awake_mean),
            (f"per second of audio, awake{outside}", ours.per_second, plain.per_second),
            ("mean frame in a quiet room", quiet, None),
        ):
            rows.append([name, *_cells(a, timed), *_cells(b, timed)])
    options.print_table(rows)


def _built(image: Image, args: Namespace) -> dict[str, str]:
    return {"board": image.board.name, "compiler": args.compiler, "optimize": f"-O{args.level}"}


def _time_basis(count: Count) -> str:
    # Without a timing model, one cycle per instruction is the usual rough guide.
    return "modelled cycles" if count.cycles else "one cycle per instruction"


def _bench_core(model: Model, image: Image, args: Namespace) -> None:
    clock = args.clock or model.recipe.budget.clock_mhz
    as_built = (args.compiler, args.level) == ("gcc", "2")
    ours = profile.of_model(model, image.board) if as_built else profile.measure(image, model)
    plain = profile.of_plain_c(model, image.board)
    quiet = profile.mean(image, model, quiet_room()) if model.kind == "audio" else None

    seconds = ours.total.work / (clock * 1e6)
    timing: dict[str, Any] = {"clock_mhz": clock, "seconds": seconds}
    if quiet:
        hop = model.recipe.front_end.hop / audio.SAMPLE_RATE
        timing["duty_cycle"] = seconds / hop
        timing["quiet_duty_cycle"] = quiet.work / (clock * 1e6) / hop
    timing["time_basis"] = _time_basis(ours.total)

    if args.json:
        beside = {"quiet_mean": quiet and quiet._asdict(), "plain_c": plain.to_json()}
        print(json.dumps(_built(image, args) | ours.to_json() | timing | beside))
        return
    note = f" {_MODELLED}" if ours.cycles else ""
    print(f"{ours.cpu} in QEMU, {args.compiler} -O{args.level}, beside plain C at gcc -O3.{note}\n")
    if ours.until_woken:
        unit = "cycles" if ours.cycles else "instructions"
        print(
            f"While it waits for {model.wake!r}, a frame takes up to {ours.until_woken.work:,} "
            f"{unit}. The stages below are of the wake window, where both networks run.\n"
        )
    _print_costs(ours, plain, quiet, args.functions)
    print(f"\nFlash {ours.flash:,} B. RAM {ours.ram:,} B, of which {ours.stack:,} B is stack.")
    print(f"At {clock:g} MHz, by {timing['time_basis']}: {1000 * seconds:.2f} ms per frame.")
    if quiet:
        print(
            f"Duty cycle: {timing['duty_cycle']:.1%} in the worst frame, "
            f"{timing['quiet_duty_cycle']:.1%} in a quiet room."
        )


def _print_estimate(board: Board, estimate: power.Estimate) -> None:
    print(
        f"\nAn estimate for {board.name} at {board.clock_mhz:g} MHz, from data sheets. With flash "
        f"wait states, the processor runs {estimate.duty_cycle:.1%} of the time.\n"
    )
    rows = [[it.part, f"{it.ma:.3f}", f"{estimate.mean_ma(it):.3f}"] for it in estimate.loads]
    total = ["in all", "", f"{estimate.current_ma:.2f}"]
    options.print_table([["part", "data sheet, mA", "mean, mA"], *rows, total])
    days = estimate.battery_hours / 24
    print(f"\nA battery of {estimate.battery_mah:g} mAh would last about {days:.1f} days.\n")
    for part in estimate.loads:
        print(f"{part.part}: {part.source}")


def _bench_room(model: Model, board: Board, image: Image, pcm: audio.Pcm, args: Namespace) -> None:
    hops = profile.Hops(image, model, pcm)
    awake, mean = float(hops.awake.mean()), hops.mean()
    per_second = mean.times(audio.SAMPLE_RATE / model.recipe.front_end.hop)
    clock = args.clock or board.clock_mhz or model.recipe.budget.clock_mhz
    duty_cycle = per_second.work / (clock * 1e6)
    # Real flash has wait states, which are taken to slow every hop as much as the worst one.
    worst = profile.measure(image, model)
    slowdown = (worst.cycles_waiting or worst.instructions) / worst.total.work
    estimate = power.estimate(board, per_second.work * slowdown, args.battery)

    if args.json:
        figures = {
            "board": board.name,
            "seconds": len(pcm) / audio.SAMPLE_RATE,
            "awake_share": awake,
            "mean": mean._asdict(),
            "per_second": per_second._asdict(),
            "clock_mhz": clock,
            "duty_cycle": duty_cycle,
            "time_basis": _time_basis(mean),
            "estimate": estimate and estimate.to_json(),
        }
        print(json.dumps(_built(image, args) | figures))
        return
    unit = "cycles" if mean.cycles else "instructions"
    print(f"{args.recording} on a {image.board.cpu} in QEMU. {_MODELLED * bool(mean.cycles)}\n")
    options.print_table(
        [
            ["share of the time awake", f"{awake:.1%}"],
            [f"mean {unit} per frame", f"{mean.work:,}"],
            [f"{unit} per second of audio", f"{per_second.work:,}"],
            [f"duty cycle at {clock:g} MHz", f"{duty_cycle:.1%}"],
        ]
    )
    if estimate:
        _print_estimate(board, estimate)
    else:
        needs = '"currents" and "clock_mhz"'
        print(f"\nFor an estimate of battery life, the board's {DESCRIPTION} needs {needs}.")


def run(args: Namespace) -> None:
    for option, value, unit in (
        ("clock", args.clock, "megahertz"),
        ("battery", args.battery, "mAh"),
    ):
        if value is not None and not 0 < value < math.inf:
            raise KwsError(f"--{option} takes {unit} above 0, so it cannot be {value:g}")
    board = load_board(args.board or (BATTERY_BOARD if args.recording else profile.DEFAULT_BOARD))
    model, pcm = load(args.model), None
    if args.recording:
        model.require_audio("bench with a recording")
        too_long = f"bench takes at most {MAX_MINUTES} minutes of audio: cut {args.recording}"
        pcm = audio.join(audio.read_chunks(args.recording), 60 * MAX_MINUTES, too_long)
    optimize = f"-O{args.level}"
    image = build_image(model, emulated(board.cpu), compiler=args.compiler, optimize=optimize)
    if pcm is None:
        _bench_core(model, image, args)
    else:
        _bench_room(model, board, image, pcm, args)
