"""Write one HTML page that shows how a model behaves, and its figures as JSON."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gru_kws.cli import options
from gru_kws.cli.evaluation_set import add_evaluation_set, read_evaluation_set
from gru_kws.model.folder import load
from gru_kws.report import FIGURES, PAGE, write_report
from gru_kws.report.reasons import Peak


def add_arguments(parser: ArgumentParser) -> None:
    add_evaluation_set(parser)
    parser.add_argument(
        "--recording", type=Path, metavar="FILE", help="to explain, peak by peak (default: a demo)"
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("report"),
        metavar="DIR",
        help=f"gets {PAGE} and {FIGURES} (default: %(default)s)",
    )
    options.add_model(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    model = load(args.model)
    figures = write_report(model, read_evaluation_set(args, model), args.out, args.recording)
    if args.json:
        print(json.dumps(figures, indent=2))
        return
    for peak in figures["recording"]["peaks"] if args.recording else ():
        print(Peak(**peak))
    print(f"Wrote {args.out / PAGE}")
