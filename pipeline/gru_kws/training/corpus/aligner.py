"""A program that answers each pickled request with PocketSphinx, until its input is closed."""

import pickle
import sys
from contextlib import suppress

from pocketsphinx import Decoder

Request = tuple[bytes, list[tuple[str, str]]]
"""Samples, and words with the phonemes to use if the dictionary lacks them."""
Answer = list[tuple[int, int, str]]
"""The first frame, the frame after the last and the phonemes of each word that was found."""


def main() -> None:
    # Scoring every second frame, by two Gaussians, takes half the time of the defaults.
    decoder = Decoder(lm=None, loglevel="FATAL", bestpath=False, ds=2, topn=2)
    while True:
        samples, words = pickle.load(sys.stdin.buffer)
        for text, phonemes in words:
            if decoder.lookup_word(text) is None:
                decoder.add_word(text, phonemes, False)
        decoder.set_align_text(" ".join(text for text, _ in words))
        decoder.start_utt()
        decoder.process_raw(samples, full_utt=True)
        decoder.end_utt()
        found: Answer = [
            (each.start_frame, each.end_frame + 1, decoder.lookup_word(each.word))
            for each in decoder.seg() or ()
            if each.word[0] not in "<["  # silence and noise are named in brackets
        ]
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            pickle.dump(found, output)


if __name__ == "__main__":
    with suppress(EOFError, pickle.UnpicklingError, BrokenPipeError):  # its caller has ended
        main()
