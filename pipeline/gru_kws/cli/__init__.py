"""The command line: one module a command, each a thin layer over the library."""

import argparse
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from gru_kws.errors import KwsError

COMMANDS = {
    "detect": "print the words heard in recordings",
    "listen": "print the words heard on this computer's microphone",
    "serve": "be a Wyoming wake-word service for Home Assistant",
    "check": "name the faults of a recording from a device",
    "download": "fetch a public data set",
    "new": "make a model of typed phrases, with no training",
    "train": "train a model on recordings or on text",
    "import": "bring in a Keras GRU that was trained elsewhere",
    "evaluate": "measure accuracy and false alarms",
    "report": "write a page that shows how a model behaves",
    "demo": "write a page that runs a model in a browser",
    "generate": "write a model as a C library",
    "build": "build a firmware image and check its budgets",
    "flash": "put the firmware on a board",
    "bench": "count instructions, modelled cycles and memory",
}
EXTRAS = {
    **dict.fromkeys(["huggingface_hub", "keras", "numba", "onnxruntime", "pocketsphinx"], "train"),
    **dict.fromkeys(["h5py", "scipy", "soxr", "tensorflow", "threadpoolctl"], "train"),
    **dict.fromkeys(["flatbuffers", "rapidfuzz"], "train"),
    "ai_edge_litert": "tflite",
    "sounddevice": "listen",
    "wyoming": "serve",
}


def _one_line(text: str) -> str:
    """A user's names may hold line breaks, or codes that a terminal would obey."""
    return re.sub(r"[\0-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {_one_line(message)}\n")


def _run(arguments: Sequence[str]) -> None:
    parser = _Parser(prog="gru-kws", description="Voice commands for a Cortex-M.")
    parser.add_argument("--version", action="version", version=version("gru-kws"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name in arguments[:1]:  # some commands take seconds to import
            module = importlib.import_module(f"{__name__}.{name.replace('import', 'import_')}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    args = parser.parse_args(arguments or ["--help"])
    args.run(args)
    sys.stdout.flush()


def main(arguments: Sequence[str] | None = None) -> int:
    # As an exception, a kill unwinds the stack, which stops emulators and clears staged output.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # words and file names may not fit its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
    except KwsError as error:
        problem = str(error)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141  # as a shell reports SIGPIPE, which Windows lacks
    except OSError as error:
        cause = error.strerror or str(error)
        problem = f"{error.filename}: {cause}" if error.filename else cause
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        problem = f"this needs {error.name}: install gru-kws with its [{EXTRAS[error.name]}] extra"
    except KeyboardInterrupt:
        print("gru-kws: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    else:
        return 0
    print(f"gru-kws: {_one_line(problem)}", file=sys.stderr)
    return 1
