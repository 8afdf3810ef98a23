"""Write a model as a C library for CMake, Arduino, PlatformIO, ESP-IDF, Zephyr and the Pico SDK."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from gru_kws.cli import options
from gru_kws.codegen import kernels, packaging, update, vocabulary
from gru_kws.model.folder import load


def add_arguments(parser: ArgumentParser) -> None:
    options.add_model(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--cpu",
        type=str.lower,
        default="portable",
        help=f"{', '.join(kernels.CPUS)} (default: portable, which is C for any core)",
    )
    parser.add_argument(
        "--prefix",
        default="kws",
        metavar="NAME",
        help="starts every symbol and file (default: kws)",
    )
    parser.add_argument(
        "--updatable",
        action="store_true",
        help="let the library load a retrained model at run time, and write this one as model.bin",
    )


def run(args: Namespace) -> None:
    model = load(args.model)
    packaging.write(model, args.out, args.cpu, args.prefix, args.updatable)
    kernel = kernels.for_cpu(args.cpu)
    print(f"Wrote {args.out}, with the {kernel.name} kernel. Its README.md says how to use it.")
    if model.recipe.decodes:
        print(f"Its phrases.bin has the kws_table_id 0x{vocabulary.table_id(model):08x}.")
    if args.updatable:
        firmware = update.firmware_id(model, args.cpu)
        print(f"Its {update.FILE_NAME} loads into firmware whose KWS_FIRMWARE_ID is {firmware}.")
    if args.cpu == "portable":
        print("Name your core with --cpu to get its kernel, which on most cores is much faster.")
