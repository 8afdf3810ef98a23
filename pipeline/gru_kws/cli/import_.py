"""Bring in a GRU model from a .keras or .h5 file. No code from the file is run."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gru_kws.cli import options
from gru_kws.files import spare_inputs
from gru_kws.importing import keras_model, quantize, sequences, spotter
from gru_kws.model import folder
from gru_kws.model.recipe import Recipe, read_recipe


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="MODEL", help="a .keras or .h5 file")
    parser.add_argument(
        "--calibration",
        type=Path,
        required=True,
        metavar="DATA",
        help="typical inputs, as the model takes them: .npy, .npz or CSV",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--from",
        dest="base",
        metavar="SPOTTER",
        help="a spotter whose network this replaces; DATA then comes from gru_kws.features",
    )
    parser.add_argument("--recipe", type=Path, metavar="FILE", help="takes its [budget]")
    options.add_json(parser)


def run(args: Namespace) -> None:
    spare_inputs(args.out, args.base and folder.locate(args.base))
    folder.check_save(args.out)
    recipe = read_recipe(args.recipe) if args.recipe else Recipe()
    source = keras_model.read(args.file)
    layout = sequences.Layout(source.inputs, source.steps, source.tokens)
    if args.base:
        base = folder.load(args.base)
        network = spotter.network_for(base, source)
        calibration = sequences.read(args.calibration, layout)
        model = spotter.with_network(base, network, calibration, recipe)
        lines = [spotter.UNMEASURED.format(id=base.id)]
    else:
        model = quantize.import_model(source, sequences.read(args.calibration, layout), recipe)
        lines = quantize.describe(model)
    folder.save(model, args.out)
    if args.json:
        print(json.dumps(model.metrics))
    else:
        print(*lines, f"Wrote {args.out}.", sep="\n")
