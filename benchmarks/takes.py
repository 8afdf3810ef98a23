"""How well phrases that were learned from takes are heard, by the generated C.

    takes.py DATA [--split validation] [--only ROW...]

DATA holds own_voice, home_wake_words, speech, more_speech and noise, each by split. Each speaker of
own_voice teaches another ten of the 40 words with takes 1 to 3, and says them seven more times.
Each wake phrase is learned several times, from five takes drawn at random. The models of a row
share out the speech on which false alarms are counted.
"""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import mean

import numpy as np

from gru_kws.cost import profile
from gru_kws.creating.new import new_model
from gru_kws.data import corpus
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.data.corpus import Recording
from gru_kws.engines.base import Engine
from gru_kws.engines.host import HostEngine, State
from gru_kws.engines.spotter import Spotter
from gru_kws.errors import KwsError
from gru_kws.evaluation import scenarios
from gru_kws.evaluation.backgrounds import background
from gru_kws.evaluation.conditions import CLEAN, Condition
from gru_kws.evaluation.events import count_alarms, score_detections
from gru_kws.evaluation.streams import run_clips, run_continuous
from gru_kws.evaluation.trials import shuffled
from gru_kws.fixed.embedding import DIMENSIONS, MAX_ROWS, Template
from gru_kws.fixed.lesson import MIN_TAKES
from gru_kws.model.model import Model

TAKES, WAKE_TAKES, WAKE_DRAWS = 3, 5, 5
Clips = dict[str, list[Recording]]
Figures = dict[str, float]


def from_takes(takes: Clips) -> Engine:
    paths = {word: [Path(str(clip.source)) for clip in clips] for word, clips in takes.items()}
    return HostEngine(new_model(None, said=paths))


@cache
def to_be_taught(words: tuple[str, ...]) -> Model:
    return new_model(None, said=dict.fromkeys(words, ()))


class Taught(HostEngine):
    """One device hears all takes in one stream, a second apart, and loads what it has learned."""

    def __init__(self, takes: Clips) -> None:
        super().__init__(model := to_be_taught(tuple(takes)))
        device, self._learned = Spotter(model), {}
        for word, clips in takes.items():
            lesson = device.lesson()
            for clip in clips:
                lesson.process(np.pad(clip.pcm(), SAMPLE_RATE // 2))
            if lesson.takes >= MIN_TAKES:
                self._learned[model.labels.index(word)] = lesson.finish()
            else:
                print(f"Not learned, and so never heard: {clips[0].name}")

    def new_state(self) -> State:
        state = super().new_state()
        for label, learned in self._learned.items():
            assert not self.library.kws_load_learned(state, label, learned, len(learned))
        return state


class Benchmark:
    def __init__(self, data: Path, split: str) -> None:
        self._data, self._split = data, split
        talk = corpus.speech(data / "speech" / split)
        self._speech = shuffled(talk + corpus.speech(data / "more_speech" / split / "librispeech"))
        noise = corpus.noise(data / "noise" / ("test" if split == "test" else "train"))
        self._conditions = {
            "Clean": CLEAN,
            "Noise": Condition(noise=background(noise), snr_db=scenarios.SNR_DB),
            "Talker": Condition(noise=background(talk), snr_db=scenarios.TALKER_SNR_DB),
        }

    @staticmethod
    def _by_word(folder: Path) -> Clips:
        found: Clips = {}
        for clip in corpus.clips(folder):
            found.setdefault(clip.word, []).append(clip)
        return found

    def _speakers(self) -> list[Clips]:
        return [*map(self._by_word, sorted((self._data / "own_voice" / self._split).iterdir()))]

    def _heard(self, engine: Engine, clips: Sequence[Recording], share: slice) -> Figures:
        found = {
            name: 100 * float(score_detections(run_clips(engine, clips, condition)).hit.mean())
            for name, condition in self._conditions.items()
        }
        alarms = count_alarms(run_continuous(engine, self._speech[share]))
        return found | {"False alarms per hour": len(alarms.false) / alarms.hours}

    def ten_words(self, learn: Callable[[Clips], Engine]) -> Iterator[Figures]:
        for number, own in enumerate(speakers := self._speakers()):
            words = sorted(own)[number % 4 :: 4]
            engine = learn({word: own[word][:TAKES] for word in words})
            clips = [clip for word in words for clip in own[word][TAKES:]]
            others = [clip for word in own if word not in words for clip in own[word][-2:]]
            fired = score_detections(run_clips(engine, others)).fired.mean()
            found = self._heard(engine, clips, slice(number, None, len(speakers)))
            yield found | {"The 30 other words that fire": 100 * float(fired)}

    def forty_words(self) -> Iterator[Figures]:
        for own in self._speakers():
            engine = Taught({word: clips[:TAKES] for word, clips in own.items()})
            clips = [clip for clips in own.values() for clip in clips[TAKES:]]
            found = score_detections(run_clips(engine, clips))
            yield {"Clean": 100 * float(found.hit.mean()), "Wrong": 100 * float(found.wrong.mean())}

    def wake_phrases(self) -> Iterator[Figures]:
        for word, clips in self._by_word(self._data / "home_wake_words" / self._split).items():
            for draw in range(WAKE_DRAWS):
                rest = shuffled(clips)
                takes = [rest.pop(draw * WAKE_TAKES) for _ in range(WAKE_TAKES)]
                try:
                    engine = from_takes({word: takes})
                except KwsError as error:
                    print(f"Counted as all missed: {error}")
                    yield dict.fromkeys([*self._conditions, "False alarms per hour"], 0)
                else:
                    yield self._heard(engine, rest[:120], slice(draw, None, WAKE_DRAWS))


def cost() -> Iterator[Figures]:
    """What ten phrases of the greatest length add to a model of one trained word."""
    words = tuple(f"phrase {number}" for number in range(10))
    model, rng = to_be_taught(words), np.random.default_rng(0)
    learned = {word: Template(rng.bytes(MAX_ROWS * DIMENSIONS), MAX_ROWS) for word in words}
    full = replace(model, recipe=model.recipe.model_copy(update={"learned": learned}))
    bare = model.recipe.model_copy(update={"learned": {}})
    trained = model.trained_words
    plain = Model.create(bare, trained[:1], model.floating, model.tflite, trained_words=trained)
    before, after = map(profile.of_model, (plain, full))
    assert before.cycles and after.cycles
    yield {
        "Modelled cycles per hop": after.cycles - before.cycles,
        "Bytes of RAM": after.ram - before.ram,
        "Bytes of flash": after.flash - before.flash,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    names = "takes", "device", "forty", "wake", "cost"
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="ROW")
    parser.add_argument("--json", type=Path, metavar="FILE", help="where to write the figures too")
    args = parser.parse_args()
    own, results = Benchmark(args.data, args.split), {}
    rows = own.ten_words(from_takes), own.ten_words(Taught), own.forty_words(), own.wake_phrases()
    for name, row in zip(names, (*rows, cost()), strict=True):
        if name in args.only:
            results[name] = each = list(row)
            print(f"{name}: the mean, and the range over {len(each)} models")
            for measure in each[0]:
                values = [figures[measure] for figures in each]
                print(f"  {measure}: {mean(values):.1f} ({min(values):.1f} to {max(values):.1f})")
    if args.json:
        args.json.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
