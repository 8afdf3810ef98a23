"""How well the library tells when something was said, and when the user has finished.

    end_of_speech.py ORDERS --model MODEL --music DIR [--music DIR]
    end_of_speech.py PHRASES --model BASE --times

ORDERS holds recordings of one sentence each. The wait begins up to 0.5 s before each, as after a
wake phrase. With --times, PHRASES has a folder for each phrase, which is typed as a wake phrase.
Speech runs from its first to its last 20 ms within 25 dB of its loudest.
"""

import argparse
from pathlib import Path

import numpy as np

from gru_kws.creating.new import new_model
from gru_kws.data import audio, corpus, levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.engines import open_engine
from gru_kws.engines.spotter import END_OF_SPEECH, Spotter
from gru_kws.evaluation.backgrounds import background, looped, rms
from gru_kws.model.folder import load
from gru_kws.model.model import Model

MUSIC_DB, SOON, NEAR = 15, 0.9, 0.15
AROUND = 2 * SAMPLE_RATE
HALF_SECOND, LONGEST_GAP = SAMPLE_RATE // 2, SAMPLE_RATE * 3 // 10


def delay(model: Model, played: Pcm, start: int, end: int) -> float:
    """From the end of the speech to the signal, in seconds. Negative if it was cut short."""
    spotter = Spotter(model)
    spotter.process(played[: start - HALF_SECOND])
    spotter.await_end()
    ends = [e for e in spotter.process(played[start - HALF_SECOND :]) if e.label == END_OF_SPEECH]
    return (ends[0].sample - end) / SAMPLE_RATE if ends else np.inf


def print_ends(model: Model, orders: list[Pcm], folders: list[Path]) -> None:
    music, rng = background([r for f in folders for r in corpus.noise(f)]), np.random.default_rng(0)
    print(f"{len(orders)} sentences.\n\n| | Within {SOON} s | Cut short | Median | Latest |")
    print("|---|--:|--:|--:|--:|")
    for name, share in {"Clean": 0, f"Music {MUSIC_DB} dB": levels.amplitude(-MUSIC_DB)}.items():
        delays = []
        for order in orders:
            piece = looped(music, int(rng.integers(len(music))), len(order) + 2 * AROUND)
            gain = share * levels.loudest_rms(order) / rms(piece)
            played = audio.to_pcm(np.pad(order, AROUND) + gain * piece)
            delays.append(delay(model, played, *(AROUND + at for at in levels.word_span(order))))
        found = np.array(delays)
        shares = f"{np.mean((found >= 0) & (found <= SOON)):.1%} | {np.mean(found < 0):.1%}"
        print(f"| {name} | {shares} | {np.median(found):.2f} s | {found.max():.2f} s |")


def has_one_sound(clip: Pcm) -> bool:
    """Otherwise a click or a breath beside the phrase counts as its start or its end."""
    power = levels.block_power(clip)
    loud = power >= power.max() * levels.amplitude(-levels.WORD_RANGE_DB) ** 2
    return len(levels.runs(loud, LONGEST_GAP // levels.BLOCK)) == 1


def print_times(base: Model, phrases: Path) -> None:
    print(f"| Phrase | Recordings | Hits | Both within {NEAR} s | Worst |\n|---|---|--:|--:|--:|")
    for folder in sorted(path for path in phrases.iterdir() if path.is_dir()):
        engine, errors = open_engine("host", new_model(base, wake=folder.name)), []
        for clip in map(audio.read, audio.recordings(folder)):
            start, end = (HALF_SECOND + at for at in levels.word_span(clip))
            events = engine.run(np.pad(clip, (HALF_SECOND, SAMPLE_RATE))).events
            if len(events) == 1 and start <= events[0].sample <= end + HALF_SECOND:
                error = max(abs(events[0].start - start), abs(events[0].end - end))
                errors.append((error / SAMPLE_RATE, has_one_sound(clip)))
        every = [error for error, _ in errors]
        for name, some in {"All": every, "One sound": [e for e, one in errors if one]}.items():
            near = f"{np.mean(np.array(some) <= NEAR):.1%}"
            print(f"| {folder.name} | {name} | {len(some)} | {near} | {max(some):.2f} s |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--model", required=True)
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--music", type=Path, action="append", metavar="DIR")
    what.add_argument("--times", action="store_true")
    args = parser.parse_args()
    if args.times:
        print_times(load(args.model), args.recordings)
    else:
        orders = [audio.read(path) for path in audio.recordings(args.recordings)]
        print_ends(load(args.model), orders, args.music)


if __name__ == "__main__":
    main()
