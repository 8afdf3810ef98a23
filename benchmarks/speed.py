"""Prints the tables of docs/speed.md, and with --write puts them there. `make bench` runs it."""

import argparse
import re
from collections.abc import Iterable
from pathlib import Path

import cmsis_mfcc
import host

from gru_kws.cli.bench import quiet_room
from gru_kws.cost import profile
from gru_kws.cost.tracing import TIMED_CPU, Count
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.model.folder import load
from gru_kws.model.model import Model
from gru_kws.targets.boards import Board, board_names, load_board
from gru_kws.targets.image import build_image

STAGES = [*dict.fromkeys(profile.STAGES.values()), "other"]
BUILDS = [("gcc", "-O2"), ("gcc", "-Os"), ("clang", "-O2")]
EVERY_BUILD = "cortex-m0", "cortex-m3", "cortex-m4", "cortex-m55", "rv32imc"
"""One core for each kernel. The others get only the first build."""
PAGE = Path(__file__).parents[1] / "docs/speed.md"
TABLES: dict[str, list[str]] = {}
"""The lines so far, by title."""


def row(cells: Iterable[object]) -> None:
    line = "| " + " | ".join(f"{c:,}" if isinstance(c, int) else str(c) for c in cells) + " |"
    TABLES[next(reversed(TABLES))].append(line)
    print(line, flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    TABLES[title] = []
    row(columns)
    row(["---", *["--:"] * (len(columns) - 1)])


def write_page() -> None:
    """Each table replaces the one after the comment with its title. The peers' rows stay."""
    text = PAGE.read_text(encoding="utf-8")
    for title, lines in TABLES.items():
        found = re.search(rf"<!-- {re.escape(title)} -->\n\n((?:\|.*\n)*)", text)
        if not found:
            print(f"{PAGE} has no <!-- {title} -->, so that table was only printed.")
            continue
        old = found[1].splitlines()[2:]
        peers = [line for line in old if lines[0].startswith("| Spotter") and "gru-kws" not in line]
        text = text[: found.start(1)] + "\n".join([*lines, *peers, ""]) + text[found.end(1) :]
    PAGE.write_text(text, encoding="utf-8")


def core(board: Board) -> str:
    name = board.cpu.removeprefix("cortex-").upper()
    return f"{name} cycles" if board.cpu == TIMED_CPU else name


def headline(models: dict[str, Model]) -> None:
    table("Cycles per second of audio", "Spotter", "Million M4 cycles per second", "Flash", "RAM")
    costs = {name: profile.of_model(model) for name, model in models.items()}
    for name, got in costs.items():
        millions = (got.per_second or got.total).work / 1e6
        memory = f"{got.flash / 1024:.0f} KB", f"{got.ram / 1024:.1f} KB"
        row([f"**gru-kws, `{name}`**", f"**{millions:.1f}**", *memory])

    m4 = load_board(profile.DEFAULT_BOARD)
    table("One hop on the Cortex-M4", "Modelled cycles", *(f"`{name}`" for name in models))
    row(["Worst on speech", *(got.cycles for got in costs.values())])
    waiting = f"The same with {profile.WAIT_STATES} flash wait states"
    row([waiting, *(got.cycles_waiting for got in costs.values())])
    row(["Mean while awake", *(got.awake_mean.cycles for got in costs.values())])
    quiet = (profile.mean(build_image(m, m4), m, quiet_room(-60)) for m in models.values())
    row(["Mean over a minute of pink noise at -60 dBFS", *(mean.cycles for mean in quiet)])


def every_core(models: dict[str, Model], boards: list[Board]) -> None:
    table("Every core", "Core", *(f"`{name}`" for name in models))
    for board in boards:
        row([core(board), *(profile.of_model(m, board).total.work for m in models.values())])


def every_build(name: str, model: Model, boards: list[Board], clock: float) -> None:
    per_hop = clock * 1e6 * model.recipe.front_end.hop / SAMPLE_RATE
    columns = "Core", *STAGES, "Hop", f"Duty at {clock:g} MHz", "Flash", "RAM"
    table(f"Every build, `{name}`", *columns)
    for board in boards:
        for compiler, flag in BUILDS if board.cpu in EVERY_BUILD else BUILDS[:1]:
            image = build_image(model, board, compiler=compiler, optimize=flag)
            got = profile.measure(image, model)
            stages = [got.stages.get(stage, Count(0, None)).work for stage in STAGES]
            total = got.total.work, f"{got.total.work / per_hop:.1%}"
            row([f"{core(board)}, {compiler} {flag}", *stages, *total, got.flash, got.ram])


def baselines(model: Model, boards: list[Board]) -> None:
    peer = f"CMSIS-DSP {cmsis_mfcc.VERSION} q15 MFCC, -O3"
    table("Plain C and CMSIS-DSP", "Core", "Hop", "Plain C, -O3", "Front end", peer)
    for board in boards:
        if board.cpu.startswith("cortex-") and board.cpu in EVERY_BUILD:
            got, plain = profile.of_model(model, board), profile.of_plain_c(model, board)
            mfcc = cmsis_mfcc.cost(model.recipe.front_end, board)
            counts = got.total, plain.total, got.stages["front end"], mfcc
            row([core(board), *(count.work for count in counts)])


def host_engine(name: str, model: Model) -> None:
    table("The host engine", "Measure", "Value")
    row(["Times real time", round(host.times_real_time(model))])
    for minutes in (6, 60):
        row([f"Peak memory for {minutes} minutes", f"{host.peak_megabytes(name, minutes):.1f} MB"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", default=["default"], help="the first gets all tables")
    parser.add_argument("--clock", type=float, metavar="MHZ")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/speed.md")
    args = parser.parse_args()
    models = {name: load(name) for name in args.model}
    for model in models.values():
        model.require_audio("this benchmark")
    boards = [board for board in map(load_board, board_names()) if board.qemu]
    boards.sort(key=lambda board: (board.cpu[0], len(board.cpu), board.cpu))
    headline(models)
    every_core(models, boards)
    for name, model in models.items():
        every_build(name, model, boards, args.clock or model.recipe.budget.clock_mhz)
    baselines(models[args.model[0]], boards)
    host_engine(args.model[0], models[args.model[0]])
    if args.write:
        write_page()


if __name__ == "__main__":
    main()
