"""The time and memory of each command and Python function, on a small and a large input.

Each runs twice, with no cached build and then again. `listen`, `flash` and `download` wait for a
microphone, a board and a network, so they are not timed.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable, Iterator
from contextlib import chdir
from itertools import cycle
from pathlib import Path

import gru_kws
from gru_kws.data import audio, corpus
from gru_kws.targets import demo

_PROGRAM = "import sys; from gru_kws.cli import main; sys.exit(main())"
_KERAS = """import keras, numpy as np
for name, units in (("small", 16), ("large", 256)):
    layers = [keras.Input((50, 20)), keras.layers.GRU(units), keras.layers.Dense(4)]
    keras.Sequential(layers).save(f"{name}.keras")
np.save("inputs.npy", np.random.default_rng(0).normal(size=(64, 50, 20)))
"""
_VERBS = ["open", "close", "start", "stop", "raise", "lower", "check", "clean", "lock", "reset"]
_THINGS = [
    "door",
    "window",
    "garage",
    "oven",
    "kettle",
    "curtain",
    "shower",
    "printer",
    "camera",
    "speaker",
]
_THINGS += [
    "blanket",
    "freezer",
    "ladder",
    "mirror",
    "pantry",
    "radio",
    "sofa",
    "table",
    "wardrobe",
    "engine",
]


def _commands(data: Path) -> Iterator[tuple[str, str, str]]:
    """The name, the input in words, and the arguments. The inputs are in the current folder."""
    folders = {"clips": "speech_commands_test", "speech": "speech/test", "noise": "noise/test"}
    test_sets = shlex.join(f"--{kind}={data / folder}" for kind, folder in folders.items())
    phrases = [f"--say={verb} the {thing}" for verb in _VERBS for thing in _THINGS]
    yield "detect", "a few seconds", "short.wav"
    yield "detect", "an hour", "long.wav"
    yield "check", "a few seconds", "short.wav"
    yield "check", "nine minutes", "medium.wav"
    for name in ("evaluate", "evaluate --on float", "report"):
        yield name, "20 clips", "--clips clips"
        yield name, "the test sets", test_sets
    for count in (1, 20, 200):
        yield "new", f"{count} phrases", shlex.join(["--out", f"new{count}", *phrases[:count]])
    for name in ("generate --out library", "build --board nano33ble --out image", "bench"):
        yield name, "the shipped model", ""
        yield name, "200 phrases", "--model new200"
    yield "demo", "the shipped model", "--out demo.html"
    yield "demo", "200 phrases", "--out demo.html --model new200"
    for size in ("small", "large"):
        yield "import", f"a {size} GRU", f"{size}.keras --calibration inputs.npy --out {size}"
    yield "train", "20 clips", "clips --from default --out trained"


def run(arguments: list[str]) -> tuple[float, float, float]:
    """Seconds by the clock and of the processors, and the peak of memory in MB."""
    start = time.monotonic()
    with tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, "-c", _PROGRAM, *arguments]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        if status and not re.search("budget is broken|failed the check", text := errors.read()):
            sys.exit(f"gru-kws {arguments[0]} failed: {text}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.monotonic() - start, usage.ru_utime + usage.ru_stime, megabytes


def _functions() -> Iterator[tuple[str, str, Callable[[], object]]]:
    model, hour = gru_kws.load(), audio.read(Path("long.wav"))
    second = demo.recording()[: audio.SAMPLE_RATE]
    yield "load", "the shipped model", gru_kws.load
    yield "detect", "one second", lambda: gru_kws.detect(model, second)
    yield "detect", "an hour", lambda: gru_kws.detect(model, hour)
    yield "evaluate", "20 clips", lambda: gru_kws.evaluate(model, clips="clips")
    yield "evaluate", "an hour of speech", lambda: gru_kws.evaluate(model, speech="long.wav")
    if model.background:
        yield "new", "one phrase", lambda: gru_kws.new("hey lamp")
    yield "save", "the shipped model", lambda: gru_kws.save(model, "saved")
    yield "generate", "the shipped model", lambda: gru_kws.generate(model, "python")


def _write_speech(data: Path, name: str, minutes: int) -> None:
    """Piece by piece, since a child's peak of memory starts at this process's."""
    with wave.open(name, "wb") as file:
        file.setparams((1, 2, audio.SAMPLE_RATE, 0, "NONE", ""))
        for recording in cycle(corpus.speech(data / "speech/test")):
            if not (left := minutes * 60 * audio.SAMPLE_RATE - file.getnframes()):
                break
            file.writeframes(recording.pcm()[:left].tobytes())


def _write_inputs(data: Path) -> None:
    shutil.copy(demo.PATH, "short.wav")
    _write_speech(data, "medium.wav", 9)
    _write_speech(data, "long.wav", 60)
    for word in ("yes", "no"):
        Path("clips", word).mkdir(parents=True)
        for number, path in enumerate(
            sorted((data / "speech_commands_test" / word).iterdir())[:10]
        ):
            shutil.copy(path, Path("clips", word, f"{number}.wav"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder laid out as `download` leaves it")
    parser.add_argument("--skip", nargs="+", default=[], metavar="COMMAND")
    args = parser.parse_args()
    data = args.data.resolve()
    with tempfile.TemporaryDirectory() as work, chdir(work):
        os.environ["XDG_CACHE_HOME"] = str(cache := Path(work, "cache"))
        _write_inputs(data)
        if "import" not in args.skip:
            subprocess.run([sys.executable, "-c", _KERAS], check=True, capture_output=True)
        print("| Command | Input | First, CPU s | Again, CPU s | Again, s | Memory, MB |")
        print("|---|---|--:|--:|--:|--:|")
        for name, given, rest in _commands(data):
            arguments = shlex.split(f"{name} {rest}")
            if arguments[0] not in args.skip and not ("new" in args.skip and "new200" in rest):
                shutil.rmtree(cache / "gru-kws/builds", ignore_errors=True)
                (_, first, _), (clock, again, memory) = run(arguments), run(arguments)
                title = name.partition(" --out")[0]
                cells = f"{first:.1f} | {again:.1f} | {clock:.1f} | {memory:.0f}"
                print(f"| `{title}` | {given} | {cells} |", flush=True)
        print("\n| Function | Input | Again, CPU ms |\n|---|---|--:|")
        for name, given, call in _functions():
            call()
            start = time.process_time()
            call()
            print(
                f"| `{name}` | {given} | {1000 * (time.process_time() - start):,.1f} |", flush=True
            )


if __name__ == "__main__":
    main()
