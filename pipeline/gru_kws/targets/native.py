"""C compiled for this computer's own vector units, and loaded into this process."""

import ctypes
import os
import platform
import shlex
import tempfile
from collections.abc import Mapping
from pathlib import Path

from gru_kws.errors import KwsError
from gru_kws.targets import cache, tools

_NATIVE = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"


def load(files: Mapping[str, str]) -> ctypes.CDLL:
    """`files` holds the text of each source and header, by its name."""
    compiler = [*shlex.split(os.environ.get("CC") or "cc"), "-std=c99", "-O3", _NATIVE, "-fPIC"]

    def make(out: Path) -> None:
        with tempfile.TemporaryDirectory() as work:
            for name, text in files.items():
                Path(work, name).write_text(text, encoding="utf-8")
            objects = [compiled(name, Path(work)) for name in files if name.endswith(".c")]
            tools.run([*compiler, "-shared", *objects, "-lm", "-o", out / "kws.so"])

    def compiled(name: str, work: Path) -> Path:
        """Most files are the same in every model once they are preprocessed."""
        text = tools.run([*compiler, "-E", "-P", name], cwd=work)
        built = cache.cached(
            (compiler, macros, text),
            [],
            lambda out: tools.run([*compiler, "-c", name, "-o", out / "file.o"], cwd=work),
        )
        return built / "file.o"

    # The macros name the compiler and the vector units, for a cache that computers share.
    try:
        macros = sorted(tools.run([*compiler, "-dM", "-E", "-xc", "-"]).splitlines())
    except KwsError as error:
        if not os.environ.get("CC"):
            raise
        # A firmware SDK's shell often sets it to a cross compiler.
        raise KwsError(f"unset CC, or set it to a compiler for this computer: {error}") from None
    return ctypes.CDLL(str(cache.cached((compiler, macros, files), [], make) / "kws.so"))
