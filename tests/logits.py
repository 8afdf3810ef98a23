"""Logits that say what a test wants, and a library that takes them in place of its network's."""

import re
import subprocess
from pathlib import Path

import numpy as np

from gru_kws.codegen import library
from gru_kws.fixed.decoder import PHONEME_OUTPUTS
from gru_kws.language.pronunciation import PHONEMES
from gru_kws.phrases import lexicon

PROGRAMS = Path(__file__).with_name("codegen")


def phonemes(text):
    """The usual way to say it."""
    return " ".join(re.findall(r"(?<![A-Z/])[A-Z]+", lexicon.pronunciations(text)[0]))


def spikes(text, height=12, words=0, tail=30):
    """Logits as CTC gives them: each phoneme is one step, and a blank follows. "." is a blank."""
    names = [name for each in text.split() for name in ((each,) if each == "." else (each, "."))]
    logits = np.zeros((len(names) + tail, 2 + words + PHONEME_OUTPUTS), np.int16)
    outputs = [(".", *PHONEMES).index(name) for name in names] + [0] * tail
    logits[np.arange(len(logits)), 2 + words + np.array(outputs)] = 256 * height
    return logits


def scripted_program(model, folder, main, more_files=()):
    """Builds a program of tests/codegen under sanitizers. Gives a function that runs it."""
    script = (PROGRAMS / "scripted_network.c").read_text()
    for name, text in (
        library.sources(model) | {"kws_network.c": script} | dict(more_files)
    ).items():
        (folder / name).write_text(text, encoding="utf-8")
    warnings = "-Wall", "-Wextra", "-Wconversion", "-Wpedantic", "-Werror"
    checks = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    sources = PROGRAMS / main, *folder.glob("*.c")
    subprocess.run(["gcc", "-std=c99", *warnings, *checks, "-I.", *sources], cwd=folder, check=True)

    def run(given, logits):
        logits.tofile(folder / "logits.bin")
        # The library has no heap, and the leak checker cannot run in every container.
        options = {"ASAN_OPTIONS": "detect_leaks=0"}
        return subprocess.check_output([folder / "a.out"], input=given, cwd=folder, env=options)

    return run
