"""What sleep saves in the sounds of a home, and what it costs in hits. It prints the two tables of
docs/front-end.md."""

import argparse
import runpy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gru_kws.cost import profile
from gru_kws.data import audio, corpus
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.levels import FULL_SCALE, amplitude
from gru_kws.engines import open_engine
from gru_kws.evaluation.backgrounds import Signal, background, pink_noise
from gru_kws.evaluation.conditions import Condition
from gru_kws.evaluation.events import score_detections
from gru_kws.evaluation.rates import Proportion
from gru_kws.evaluation.streams import run_clips
from gru_kws.model.folder import load
from gru_kws.model.model import Model
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_image

GAP_SECONDS = 5
HOME_SOUNDS = {"Rain": "rain", "A ticking clock": "clock", "A fire": "fire"}
"""With the start of their files' names in ESC-10."""
HOME_DBFS = -40
PINK = pink_noise()
STEADY_ROOMS = {
    "Pink noise at -60 dBFS": Condition(noise=PINK, noise_dbfs=-60),
    "The same, clips 24 dB quieter": Condition(noise=PINK, noise_dbfs=-60, gain_db=-24),
    "Pink noise at -40 dBFS, 10 dB SNR": Condition(noise=PINK, noise_dbfs=-40, snr_db=10),
}
whispered = runpy.run_path(str(Path(__file__).parents[1] / "scripts/train_voice_activity.py"))[
    "whispered"
]


class Whispers(Condition):
    def clip(self, pcm: Pcm) -> Signal:
        breath = whispered(pcm.astype(np.float32), np.random.default_rng(0))
        return super().clip(audio.to_pcm(breath))


@dataclass(frozen=True)
class Comparison:
    hits_with_sleep: Proportion
    hits_without: Proportion
    asleep_before: Proportion


def joined(folder: Path, start: str) -> Signal:
    """The recordings of one kind, each at an RMS of 1."""
    return background([r for r in corpus.noise(folder) if Path(r.name).name.startswith(start)])


def home_sound(folder: Path, start: str) -> Pcm:
    return audio.to_pcm(joined(folder, start) * FULL_SCALE * amplitude(HOME_DBFS))


def keyword_clips(model: Model, folder: Path) -> list[corpus.Recording]:
    clips = corpus.only(corpus.clips(folder), "validation")
    return [clip for clip in clips if clip.word in model.words]


def compare(
    model: Model, clips: Sequence[corpus.Recording], room: Condition, gap: float = GAP_SECONDS
) -> Comparison:
    on, off = (
        run_clips(open_engine("host", model, sleep=sleep), clips, room, gap)
        for sleep in (True, False)
    )
    asleep = ~on.awake[on.starts // model.recipe.front_end.hop - 1]
    hits = (score_detections(stream).hit_rate for stream in (on, off))
    return Comparison(next(hits), next(hits), Proportion.of(asleep))


def savings(model: Model, folder: Path) -> None:
    image = build_image(model, load_board(profile.DEFAULT_BOARD))
    awake = profile.measure(image, model).awake_mean.work
    print("| Sound at -40 dBFS | Seconds | Awake | Mean modelled M4 cycles | Of awake |")
    print("|---|--:|--:|--:|--:|")
    for name, start in HOME_SOUNDS.items():
        pcm = home_sound(folder, start)
        share = open_engine("host", model).run(pcm).awake.mean()
        cycles, seconds = profile.mean(image, model, pcm).work, len(pcm) / SAMPLE_RATE
        print(f"| {name} | {seconds:.0f} | {share:.0%} | {cycles:,} | {cycles / awake:.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, nargs="?", help="a folder with a folder for each word")
    parser.add_argument("--esc10", type=Path, help="a part of ESC-10, for the sounds of a home")
    parser.add_argument("--gap", type=float, default=GAP_SECONDS, help="seconds between clips")
    parser.add_argument("--model", default="default")
    args = parser.parse_args()
    model = load(args.model)
    if args.esc10:
        savings(model, args.esc10)
    if not args.clips:
        return
    clips = keyword_clips(model, args.clips)
    rooms = STEADY_ROOMS | {"Whispers, 15 dB SNR": Whispers(noise=PINK, noise_dbfs=-55, snr_db=15)}
    for name, start in HOME_SOUNDS.items() if args.esc10 else ():
        sound = joined(args.esc10, start)
        for snr_db in (10, 20):
            room = Condition(noise=sound, noise_dbfs=HOME_DBFS, snr_db=snr_db)
            rooms[f"{name}, {snr_db} dB SNR"] = room
    print("\n| Room | `hit_rate`, sleep on | Sleep off | Asleep before the clip |")
    print("|---|--:|--:|--:|")
    for name, room in rooms.items():
        got = compare(model, clips, room, args.gap)
        shares = got.hits_with_sleep, got.hits_without, got.asleep_before
        print("|", " | ".join([name, *(f"{share.value:.1%}" for share in shares)]), "|", flush=True)


if __name__ == "__main__":
    main()
