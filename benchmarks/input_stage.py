"""Prints figures for docs/accuracy.md: `hit_rate` when the clips come in a microphone's format."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soxr

from gru_kws.data import corpus
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.engines.base import Trace
from gru_kws.engines.host import HostEngine
from gru_kws.evaluation import trials
from gru_kws.evaluation.events import score_detections
from gru_kws.evaluation.streams import run_clips
from gru_kws.fixed.input_stage import BLOCK, Format, convert
from gru_kws.model.folder import load
from gru_kws.model.model import Model

FORMATS = {
    "16 kHz, 16 bits": Format(),
    "16 kHz, 32 bits, gain 8": Format(16000, 32, gain=8),
    "16 kHz, unsigned 12-bit ADC": Format(16000, 16, right_aligned_bits=12, is_unsigned=True),
    "32 kHz, 24 bits at the bottom of 32": Format(32000, 32, right_aligned_bits=24),
    "44.1 kHz, 24 bits in three bytes": Format(44100, 24),
    "48 kHz, 32 bits, stereo, gain 8": Format(48000, 32, channels=2, channel=1, gain=8),
    "8 kHz, 16 bits": Format(8000),
}


def as_microphone(pcm: Pcm, form: Format) -> bytes:
    """The sound in this format, quieter by the gain that the input stage is to apply."""
    signal = soxr.resample(pcm / 32768, SAMPLE_RATE, form.rate, "VHQ") / form.gain
    most = 2 ** ((form.right_aligned_bits or form.word_bits) - 1)
    frames = np.zeros((len(signal), form.channels), "<i4")
    codes = np.clip(np.rint(signal * most), -most, most - 1)
    frames[:, form.channel] = codes + form.is_unsigned * most
    return frames[..., None].view(np.uint8)[..., : form.word_bits // 8].tobytes()


class BehindInputStage(HostEngine):
    def __init__(self, model: Model, form: Format) -> None:
        super().__init__(model)
        self._form = form

    def stream(self, chunks: Iterable[Pcm]) -> Iterator[Trace]:
        # Chunks end in the silence between clips, so each can be converted alone.
        def converted(pcm: Pcm) -> Pcm:
            words = as_microphone(np.pad(pcm, (0, 2 * BLOCK)), self._form)
            return convert(words, self._form)[: len(pcm)]

        return super().stream(map(converted, chunks))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="a folder with a folder for each word")
    parser.add_argument("--model", default="default")
    parser.add_argument("--count", type=int, default=1000, help="of validation clips to use")
    args = parser.parse_args()
    model = load(args.model)
    found = corpus.only(corpus.clips(args.clips), "validation")
    clips = trials.shuffled([clip for clip in found if clip.word in model.words])[: args.count]
    print("| Format | `hit_rate` |\n|---|--:|")
    for name, form in FORMATS.items():
        hits = score_detections(run_clips(BehindInputStage(model, form), clips)).hit_rate
        print(f"| {name} | {hits} |", flush=True)


if __name__ == "__main__":
    main()
