"""Make a model of typed or spoken phrases and sentences in seconds, with no training."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gru_kws.cli import options
from gru_kws.creating import new, takes
from gru_kws.model import folder
from gru_kws.model.recipe import Recipe, parse_recipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--say",
        action="extend",
        nargs="+",
        default=[],
        metavar="TEXT",
        help="phrases, each in quotes; they may hold (this|that), [optional] and {1..60:slot}",
    )
    options.add_sentences(parser)
    parser.add_argument(
        "--takes",
        type=Path,
        metavar="DIR",
        help="a folder for each phrase, in any language, with two to five recordings of it",
    )
    parser.add_argument(
        "--learn",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="names for phrases that the device will learn from its user",
    )
    parser.add_argument("--wake", metavar="TEXT", help="a phrase that must come before the others")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--from",
        dest="base",
        metavar="MODEL",
        help="the model whose network is used: default, small, large or a folder (default: the "
        "shipped network that hears these phrases best)",
    )
    parser.add_argument(
        "--false-alarms",
        type=float,
        metavar="N",
        help=f"per hour of talk, for all phrases together (default: {new.PER_PHRASE_PER_HOUR:g} "
        f"for each that is always listened for, and at most {new.MAX_PER_HOUR:g})",
    )
    parser.add_argument("--recipe", type=Path, metavar="FILE", help="other settings and budgets")
    options.add_json(parser)


def _recipe(args: Namespace) -> Recipe:
    table = options.recipe(args).model_dump(exclude_unset=True)
    if args.false_alarms is not None:
        table.setdefault("budget", {})["false_alarms_per_hour"] = args.false_alarms
    return parse_recipe(table, "the options")


def run(args: Namespace) -> None:
    folder.check_save(args.out)
    base, wake_model = (
        folder.load(name) if name else None for name in (args.base, args.wake_model)
    )
    spoken = takes.gather(args.takes, args.learn)
    model = new.new_model(
        base, args.say, args.wake, _recipe(args), args.sentences, wake_model, spoken
    )
    folder.save(model, args.out)
    if args.json:
        print(json.dumps(model.metrics))
        return
    rows = new.rows(model)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for text, threshold, rate, said in rows:
        print(f"{text:{widths[0]}}   {threshold:>{widths[1]}}   {rate:>{widths[2]}}   {said}")
    print("", *new.notes(model), f"Wrote {args.out}.", sep="\n")
