"""How often the opposite or the negation of a typed command fires it, in other languages.

Each line of opposites.txt has a language, a command, its opposite and its negation, all written by
a language model. Only the commands are typed into `new`, behind a wake phrase. Five voices of
espeak-ng then say each text in the open window.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import gru_kws
from gru_kws.data import audio
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.engines import open_engine

VOICES = "m1", "m3", "f2", "f3", "f4"


def said(text: str, code: str, voice: str) -> Pcm:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "said.wav")
        options = ["-v", f"{code}+{voice}", "-s", "150", "-w", str(path)]
        subprocess.run(["espeak-ng", *options, text], check=True)
        return np.pad(audio.read(path), (SAMPLE_RATE // 4, 3 * SAMPLE_RATE // 2))


def counts(code: str, rows: list[list[str]]) -> list[int]:
    model = gru_kws.new([row[0] for row in rows], language=code, wake="alexa")
    engine = open_engine("host", model).with_window_open()
    commands, opposites, negations = (
        [*engine.run_each(said(text, code, voice) for text in texts for voice in VOICES)]
        for texts in zip(*rows, strict=True)
    )
    wanted = [[row[0]] for row in rows for _ in VOICES]
    heard = [[event.word for event in trace.events] for trace in commands]
    fired = (sum(bool(trace.events) for trace in traces) for traces in (opposites, negations))
    return [len(wanted), sum(map(list.__eq__, heard, wanted)), *fired]


def main() -> None:
    rows: dict[str, list[list[str]]] = {}
    for line in Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines():
        code, _, texts = line.partition(": ")
        rows.setdefault(code, []).append(texts.split(" | "))
    found = {code: counts(code, each) for code, each in rows.items()}
    print("| Language | Takes of each | Commands heard | Opposites that fire | Negations |")
    print("|---|--:|--:|--:|--:|")
    for name, row in (found | {"all": np.sum([*found.values()], axis=0)}).items():
        print(f"| {name} | {' | '.join(map(str, row))} |")


if __name__ == "__main__":
    main()
