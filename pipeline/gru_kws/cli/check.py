"""Name the faults of a recording of speech from a device's microphone."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from gru_kws.check import diagnosis
from gru_kws.cli import options
from gru_kws.data import audio, decoding, raw
from gru_kws.errors import KwsError

_UNSEEN = (
    "blocks lost in a pause or a hiss",
    "the true sample rate (for both, compare the length with a clock)",
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "recording",
        metavar="RECORDING",
        help="an audio file, or - for raw 16 kHz s16le mono on standard input",
    )
    options.add_json(parser)


def run(args: Namespace) -> None:
    name = args.recording
    if name == "-":
        rate, pieces = audio.SAMPLE_RATE, (chunk[:, None] for chunk in raw.standard_input())
        found = diagnosis.examine(pieces, rate, "standard input")
    else:
        rate = decoding.sample_rate(Path(name))
        found = diagnosis.examine(decoding.decode(Path(name), rate), rate, name)
    unseen = [*_UNSEEN, *["the other channels"] * (found.channels > 1)]
    if args.json:
        print(json.dumps({"file": name, **asdict(found), "not_checked": unseen}))
    else:
        channel = f", channel {found.channel + 1} of {found.channels}" * (found.channels > 1)
        print(f"{found.seconds:.1f} s at {rate} Hz{channel}, loudest at {found.level:.0f} dBFS")
        for fault in found.faults:
            print(f"{fault.name}: {fault.explanation}")
        if not found.faults:
            print("no fault found")
        print(f"not checked: {'; '.join(unseen)}")
    if found.faults:
        raise KwsError(f"{name} failed the check")
