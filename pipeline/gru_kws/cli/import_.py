"""Bring in a GRU model from a .keras or .h5 file. No code from the file is run."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gru_kws.cli import options
from gru_kws.errors import KwsError
from gru_kws.files import spare_inputs
from gru_kws.importing import keras_model, quantize, sequences, spotter
from gru_kws.model import folder
from gru_kws.model.recipe import Recipe, read_recipe

_SOUNDS = "speech", "noise", "music"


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
    for kind in _SOUNDS:
        summary = f"with --from, {kind} to set the thresholds on"
        parser.add_argument(
            f"--{kind}", type=Path, action="append", default=[], metavar="DIR", help=summary
        )
    parser.add_argument("--recipe", type=Path, metavar="FILE", help="takes its [budget]")
    options.add_json(parser)


def run(args: Namespace) -> None:
    folders = {kind: getattr(args, kind) for kind in _SOUNDS}
    if any(folders.values()) and not args.base:
        raise KwsError("--speech, --noise and --music set a spotter's thresholds, and need --from")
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
        model, note = spotter.with_thresholds(model, base, spotter.sounds(folders))
        lines = [note]
    else:
        model = quantize.import_model(source, sequences.read(args.calibration, layout), recipe)
        lines = quantize.describe(model)
    folder.save(model, args.out)
    if args.json:
        print(json.dumps(model.metrics))
    else:
        print(*lines, f"Wrote {args.out}.", sep="\n")
