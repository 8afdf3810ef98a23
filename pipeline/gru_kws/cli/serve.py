"""Be a Wyoming wake-word service for Home Assistant and its satellites, until Ctrl-C."""

import asyncio
import sys
from argparse import ArgumentParser, Namespace

from gru_kws.cli import options
from gru_kws.model.folder import load
from gru_kws.serve import server
from gru_kws.serve.session import Service


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--uri",
        default=f"tcp://{server.LOOPBACK}:{server.PORT}",
        help="tcp://HOST:PORT or unix://PATH (default: %(default)s, for this computer alone)",
    )
    parser.add_argument(
        "--model",
        action="extend",
        nargs="+",
        metavar="DIR",
        help="model folders, or names of shipped models (default: default)",
    )
    options.add_listening(parser)


def run(args: Namespace) -> None:
    place = server.address(args.uri)
    models = [load(name) for name in args.model or ["default"]]
    service = Service(models, sensitivity=args.sensitivity, sleep=args.sleep)

    def announce(uri: str) -> None:
        print(f"Serving on {uri}: {', '.join(service.models)}", file=sys.stderr, flush=True)

    asyncio.run(server.serve(service, place, announce))
