"""How often real takes of typed commands in another language are understood in an open window.

    languages.py TAKES LANGUAGE -- new
    languages.py TAKES LANGUAGE -- train --speech DIR --noise DIR

TAKES has recordings with a `.trans.txt`, and each different transcript becomes an intent. A take is
right if its only event is its own intent, and wrong if it gives any other. Then every second intent
is left out of the model: those takes should give no event.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from commands import run

from gru_kws.creating import typed
from gru_kws.data import corpus
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.engines import open_engine
from gru_kws.evaluation.calibrator import IN_WINDOW_PER_HOUR
from gru_kws.model.folder import load
from gru_kws.model.model import Model
from gru_kws.phrases import sentences

BEFORE, AFTER = SAMPLE_RATE // 4, 3 * SAMPLE_RATE // 2
"""A sentence may be reported only after a pause."""
IN_WINDOW = "[budget]\n" + "".join(
    f"{sound}_alarms_per_hour = {IN_WINDOW_PER_HOUR}\n" for sound in ("false", "noise", "music")
)
"""The budgets of commands behind a wake model."""


def is_whole(take: Pcm) -> bool:
    """Whether it ends in quiet, as a recording does that was not cut off in mid-sentence."""
    levels = take[len(take) % 1600 :].reshape(-1, 1600).std(axis=1)
    return bool(levels[-1] < levels.max() / 30)


def write_intents(texts: Sequence[str], language: str, file: Path) -> Path:
    intents = {text: {"data": [{"sentences": [text]}]} for text in texts}
    file.write_text(json.dumps({"language": language, "intents": intents}), encoding="utf-8")
    return file


def with_only(model: Model, file: Path) -> Model:
    """The same network and thresholds, with the sentences of the file."""
    intents = sentences.read(file)
    table = model.recipe.model_dump() | {"words": intents.labels}
    return replace(
        model,
        recipe=typed.compile_recipe(table, [], intents, {}).recipe,
        thresholds=tuple(model.thresholds[model.words.index(each)] for each in intents.labels),
    )


def heard(model: Model, takes: Sequence[Pcm]) -> list[list[str]]:
    traces = open_engine("host", model).run_each(np.pad(take, (BEFORE, AFTER)) for take in takes)
    return [[event.word for event in trace.events] for trace in traces]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("takes", type=Path)
    parser.add_argument("language")
    parser.add_argument("command", nargs="+")
    parser.add_argument("--words", type=int, metavar="N", help="type only the first N of each")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="where to leave the model")
    args = parser.parse_args()

    recordings = corpus.speech(args.takes)
    texts = [" ".join(each.text.split()[: args.words]) for each in recordings]
    takes, every = [each.pcm() for each in recordings], sorted(set(texts))
    with tempfile.TemporaryDirectory() as temporary:
        (work := args.keep or Path(temporary)).mkdir(exist_ok=True)
        (recipe := work / "recipe.toml").write_text(IN_WINDOW, encoding="utf-8")
        file, out = write_intents(every, args.language, work / "all.yaml"), work / "model"
        given = [f"--sentences={file}", f"--recipe={recipe}", f"--out={out}"]
        _, seconds, _ = run([args.command[0], *given, *args.command[1:]])
        model = load(out)
        half = with_only(model, write_intents(every[::2], args.language, work / "half.yaml"))

    others = [take for take, text in zip(takes, texts, strict=True) if text in every[1::2]]
    found, fired = heard(model, takes), np.mean([*map(bool, heard(half, others))])
    right = np.array([events == [text] for events, text in zip(found, texts, strict=True)])
    wrong = np.array([bool(set(events) - {t}) for events, t in zip(found, texts, strict=True)])
    print(f"{len(every)} intents, made in {seconds:.0f} s of processor time.\n")
    print("| Takes | Count | Right, % | Wrong, % |\n|---|--:|--:|--:|")
    whole = np.array([*map(is_whole, takes)])
    for name, some in (("all", np.ones_like(whole)), ("that end in quiet", whole)):
        shares = (f"{100 * each[some].mean():.1f}" for each in (right, wrong))
        print(f"| {name} | {some.sum()} | {' | '.join(shares)} |")
    print(f"\nOf {len(others)} takes of intents that were left out, {fired:.1%} gave an event.")


if __name__ == "__main__":
    main()
