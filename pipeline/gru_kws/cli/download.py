"""Fetch public data sets, check their checksums, and unpack them for `train` and `evaluate`."""

import argparse
import sys
from pathlib import Path

from gru_kws.data import download


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = [name for name, data_set in download.sources().items() if data_set.archives]
    parser.add_argument("names", nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument(
        "--out", type=Path, default=Path("datasets"), metavar="DIR", help="default: %(default)s"
    )


def run(args: argparse.Namespace) -> None:
    sources = download.sources()
    data_sets = [sources[name] for name in dict.fromkeys(args.names)]
    for archive in [each for one in data_sets for each in download.missing(one, args.out)]:
        print(f"fetching {archive.url}", file=sys.stderr)
        download.fetch(archive, args.out)
    for data_set in data_sets:
        folders = " and ".join(str(args.out / archive.folder) for archive in data_set.archives)
        print(f"{data_set.title} is in {folders}\n  {data_set.licence}: {data_set.credit}")
