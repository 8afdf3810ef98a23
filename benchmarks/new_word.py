"""How well a word is added to a model, from 20 recordings and from its text alone."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gru_kws.data import corpus
from gru_kws.data.labels import SILENCE
from gru_kws.engines import open_engine
from gru_kws.evaluation.events import count_alarms, score_detections
from gru_kws.evaluation.rates import Proportion
from gru_kws.evaluation.streams import run_clips, run_continuous
from gru_kws.model.folder import load
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.training.job import Folders, Job
from gru_kws.training.planning.one_network import plan
from gru_kws.training.run import train

RECORDINGS = 20


def figures(model: Model, base: Model, word: Path, data: Path, split: corpus.Split) -> list[str]:
    """Nothing here was given to the fine-tuning."""
    engine = open_engine("host", model)
    folder = "speech_commands_test" if split == "test" else "speech_commands"
    clips = corpus.only(corpus.clips(data / folder), split)
    others = score_detections(run_clips(engine, [clip for clip in clips if clip.word != SILENCE]))
    own = [corpus.Recording(path, word.name) for path in sorted(word.iterdir())]
    old = [share for name, share in others.by_word.items() if name in base.words]
    alarms = count_alarms(run_continuous(engine, corpus.speech(data / "speech" / split)))
    return [
        str(score_detections(run_clips(engine, own)).hit_rate) if word.name in model.words else "",
        str(alarms.false_alarms_per_hour),
        str(others.false_accept_rate),
        str(Proportion(sum(s.count for s in old), sum(s.total for s in old))) if old else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder laid out as `download` leaves it")
    parser.add_argument("taught", type=Path, help="a folder of the word's clips, named for it")
    parser.add_argument("heard", type=Path, help="the same, by other speakers")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--model", default="default")
    args = parser.parse_args()
    base, word = load(args.model), args.taught.name

    def report(name: str, model: Model, minutes: str) -> None:
        cells = [name, *figures(model, base, args.heard, args.data, args.split), minutes]
        print(f"| {' | '.join(cells)} |", flush=True)

    print("| Model | New word | False alarms | False accepts | Old words | Minutes |")
    print("|---|---|---|---|---|---|")
    report("before", base, "")
    with tempfile.TemporaryDirectory() as temporary:
        takes = Path(temporary, "train")
        (takes / word).mkdir(parents=True)
        paths = sorted(args.taught.iterdir())
        for path in paths[:: max(len(paths) // RECORDINGS, 1)][:RECORDINGS]:
            shutil.copy(path, takes / word)
        heard = Folders(None, [args.data / "speech"], [args.data / "noise"])
        recorded = replace(heard, clips=takes)
        jobs: dict[str, Callable[[], Job]] = {
            "recordings": lambda: plan(Recipe(), recorded, base=base),
            "then another phrase": lambda: plan(
                Recipe(), heard, say=["good night"], base=load(Path(temporary, "recordings"))
            ),
            "text": lambda: plan(Recipe(), heard, say=[word], base=base),
        }
        for name, job in jobs.items():
            start = time.monotonic()
            model = train(job(), Path(temporary, name))
            report(name, model, f"{(time.monotonic() - start) / 60:.1f}")


if __name__ == "__main__":
    main()
