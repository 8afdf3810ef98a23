"""A model's generated C, compiled to WebAssembly."""

import shutil
import tempfile
from pathlib import Path

from gru_kws.codegen import library
from gru_kws.codegen.templates import Templates
from gru_kws.model.model import Model
from gru_kws.targets import tools

EXPORTS = (
    *("browser_state", "browser_hop", "browser_threshold", "browser_step", "kws_init"),
    *("kws_scores", "kws_set_sensitivity", "kws_is_window_open", "kws_set_window_open"),
    "kws_set_word_enabled",
)
LESSON_EXPORTS = (
    *("browser_lesson", "browser_lesson_step", "browser_finish_lesson", "browser_load_learned"),
    *("kws_lesson_begin", "kws_lesson_takes"),
)
_FLAGS = ("--target=wasm32", "-std=c99", "-O2", "-mbulk-memory", "-nostdlibinc", "-nostdlib", "-I.")


def compile_model(model: Model) -> bytes:
    """A module that imports nothing, so it can reach nothing outside its own memory."""
    if missing := [name for name in ("clang", "wasm-ld") if not shutil.which(name)]:
        raise tools.MissingToolError(
            f"demo needs clang and its WebAssembly linker, and {missing[0]} is not on the PATH "
            "(on Debian or Ubuntu: apt install clang lld; on macOS: brew install llvm lld)"
        )
    files = library.sources(model, cpu="plain")
    files |= Templates().files(["browser/browser.c", "browser/include/string.h"])
    sources = [name for name in files if name.endswith(".c")]
    exports = [*EXPORTS, *LESSON_EXPORTS * bool(model.recipe.learned)]
    linker = ",".join(["-Wl,--no-entry,--strip-all", *(f"--export={name}" for name in exports)])
    with tempfile.TemporaryDirectory() as work:
        for name, text in files.items():
            Path(work, name).write_text(text, encoding="utf-8")
        tools.run(["clang", *_FLAGS, linker, *sources, "-o", "kws.wasm"], cwd=Path(work))
        return Path(work, "kws.wasm").read_bytes()
