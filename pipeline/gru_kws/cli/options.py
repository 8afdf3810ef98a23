"""Options and output that several commands share."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.engines import Engine, Event, engine_names, open_engine
from gru_kws.errors import KwsError
from gru_kws.fixed.detector import DEFAULT_SENSITIVITY, ONE
from gru_kws.language.languages import tidy_code
from gru_kws.listen.clips import ClipFolder
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe, parse_recipe, read_recipe
from gru_kws.targets.boards import board_names


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default="default",
        metavar="DIR",
        help="a model folder, or the name of a shipped model (default: %(default)s)",
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print only JSON")


def add_board(parser: ArgumentParser, default: str | None = None) -> None:
    choices = f"{', '.join(board_names())}, or a board's folder"
    parser.add_argument(
        "--board",
        default=default,
        required=default is None,
        metavar="NAME",
        help=f"{choices} (default: {default})" if default else choices,
    )


def add_engine(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--on",
        default="host",
        metavar="ENGINE",
        help=f"{', '.join(engine_names())} (default: host)",
    )


def add_listening(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sensitivity",
        type=int,
        metavar="0..100",
        help=f"higher gives fewer misses and more false alarms (default: {DEFAULT_SENSITIVITY})",
    )
    parser.add_argument(
        "--no-sleep", dest="sleep", action="store_false", help="run the network in silence too"
    )


def add_saving(parser: ArgumentParser, as_help: str) -> None:
    parser.add_argument(
        "--save", type=Path, metavar="DIR", help="add each word heard to DIR/WORD, as a clip"
    )
    parser.add_argument("--as", dest="word", metavar="WORD", help=as_help)


def clip_folder(args: Namespace, model: Model) -> ClipFolder | None:
    """The folder that add_saving's options ask for."""
    if args.word is not None and not args.save:
        raise KwsError("--as needs --save, for the folder to save into")
    words = model.words if args.word is None else [args.word]
    return ClipFolder(args.save, words) if args.save else None


def engine(args: Namespace, model: Model) -> Engine:
    """The engine that add_listening's options, and add_engine's if it was used, ask for."""
    name = getattr(args, "on", "host")
    return open_engine(name, model, sleep=args.sleep, sensitivity=args.sensitivity)


def add_sentences(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sentences",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="intents with slots, in Home Assistant's YAML format",
    )
    parser.add_argument(
        "--language",
        metavar="CODE",
        help="that of the text, such as de or pt-BR (default: the sentence file's, or English)",
    )
    parser.add_argument(
        "--pronounce",
        action="append",
        default=[],
        metavar="TEXT=PHONEMES",
        help='how a phrase or a word is said, such as "kiri=K IH R IY"; repeat it for variants',
    )
    parser.add_argument(
        "--rival",
        action="append",
        default=[],
        metavar="WORD=OTHER",
        help='a command fires nothing if OTHER is said in place of WORD, as in "arm=do not arm"',
    )
    parser.add_argument(
        "--wake-model", metavar="MODEL", help="a wake phrase with its own network and threshold"
    )


def _grouped(pairs: Sequence[str], usage: str) -> dict[str, list[str]]:
    given: dict[str, list[str]] = {}
    for each in pairs:
        key, _, value = each.rpartition("=")
        if not key.strip():
            raise KwsError(f"{usage}, not {each!r}")
        given.setdefault(key, []).append(value)
    return given


def recipe(args: Namespace) -> Recipe:
    """That of --recipe, under what add_sentences' options state."""
    table = (read_recipe(args.recipe) if args.recipe else Recipe()).model_dump(exclude_unset=True)
    said = _grouped(args.pronounce, '--pronounce takes TEXT=PHONEMES, such as "lamp=L AE M P"')
    table["pronunciations"] = table.get("pronunciations", {}) | said
    rivals = table.setdefault("rivals", {})
    for word, others in _grouped(args.rival, '--rival takes WORD=OTHER, as in "arm=test"').items():
        rivals[word] = list(dict.fromkeys([*rivals.get(word, ()), *others]))
    if args.language is not None:
        table.setdefault("synthesis", {})["language"] = tidy_code(args.language)
    return parse_recipe(table, "the options")


def print_event(event: Event, file: str | None, as_json: bool) -> None:
    """At once, for a program that reads the other end of a pipe."""
    score = event.score / ONE
    if as_json:
        fields = {"file": file, "time": event.time, "word": event.word, "score": round(score, 4)}
        span = {"start": event.start / SAMPLE_RATE, "end": event.end / SAMPLE_RATE}
        print(json.dumps(fields | span | {"slots": dict(event.slots)}), flush=True)
    else:
        said = "  ".join([event.word, *(f"{name}={value}" for name, value in event.slots.items())])
        print(f"{file + ' ' if file else ''}{event.time:7.2f} s  {said}  ({score:.2f})", flush=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column is set to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        padded = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        print("   ".join([name.ljust(widths[0]), *padded]).rstrip())
