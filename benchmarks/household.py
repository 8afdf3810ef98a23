"""20 household commands made by `new`: its time, their confusion, and their false alarms.

The commands are synthesized, in a Piper voice that no shipped model was trained on.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

import gru_kws
from gru_kws.creating.new import phrases_of
from gru_kws.engines import open_engine
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import count_alarms
from gru_kws.evaluation.streams import run_continuous
from gru_kws.model.model import Model
from gru_kws.model.training_settings import Synthesis
from gru_kws.training.synthesis import voices

PHRASES = Path(__file__).parents[1] / "tests/phrases/household.txt"
COMMANDS = PHRASES.read_text(encoding="utf-8").splitlines()[:20]


def timed(base: str | None) -> Model:
    """The whole command, from a cold start."""
    program = [sys.executable, "-c", "from gru_kws.cli import main; raise SystemExit(main())"]
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        command = [*program, "new", "--out", out, "--say", *COMMANDS]
        command += ["--from", base] if base else []
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        print(f"`new` with {len(COMMANDS)} phrases: {time.perf_counter() - start:.1f} s")
        return gru_kws.load(out)


def confusion(name: str, model: Model, takes: list[tuple[str, np.ndarray]]) -> None:
    engine = open_engine("host", model)
    heard = [(text, [event.word for event in engine.run(pcm).events]) for text, pcm in takes]
    right, missed = sum(got == [text] for text, got in heard), sum(not got for _, got in heard)
    print(f"{name}: of {len(takes)} synthesized takes, {right} right and {missed} missed")
    wrong = Counter((text, " + ".join(got)) for text, got in heard if got not in ([], [text]))
    for (text, got), count in wrong.items():
        print(f"  {text!r} was heard as {got!r}: {count}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from", dest="base", metavar="MODEL")
    parser.add_argument("--voice", default="en_GB-cori-high")
    parser.add_argument("--takes", type=int, default=5)
    parser.add_argument("--speech", type=Path, action="append", default=[], metavar="DIR")
    args = parser.parse_args()

    model = timed(args.base)
    if args.speech:
        speech = EvaluationSet.read("all", speech=args.speech).speech
        found = count_alarms(run_continuous(open_engine("host", model), speech))
        expected = sum(phrase.false_alarms_per_hour for phrase in phrases_of(model))
        print(
            f"False alarms per hour: expected {expected:.2f}, found {found.false_alarms_per_hour}"
        )

    installed = voices.installed(Synthesis(piper_voices=(args.voice,)))
    piper = [voice for voice in installed if isinstance(voice, voices.Piper)]
    takes = [
        (text, np.pad(voices.speak(text, take, piper), 16_000))
        for text in COMMANDS
        for take in range(args.takes)
    ]
    confusion("Always listening", model, takes)
    woken = gru_kws.new(COMMANDS, wake="hey lamp", base=args.base and gru_kws.load(args.base))
    window_open = replace(woken, recipe=woken.recipe.model_copy(update={"wake": None}))
    confusion("In an open wake window", window_open, takes)


if __name__ == "__main__":
    main()
