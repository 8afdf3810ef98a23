"""Forced alignment by PocketSphinx: when each word of a transcript is said, and in which way."""

import functools
import threading

from pocketsphinx import Decoder

from gru_kws.data.audio import Pcm
from gru_kws.errors import KwsError
from gru_kws.language import pronunciation
from gru_kws.training.corpus.segments import Word

_LOCK = threading.Lock()


@functools.cache
def _decoder() -> Decoder:
    # Scoring every second frame, by two Gaussians, takes half the time of the defaults.
    return Decoder(lm=None, loglevel="FATAL", bestpath=False, ds=2, topn=2)


def align(pcm: Pcm, transcript: str) -> list[Word]:
    """The words, or none if the transcript is not English or does not fit the recording."""
    try:
        texts = pronunciation.words(transcript)
    except KwsError:
        return []
    if not texts:
        return []
    with _LOCK:
        decoder = _decoder()
        for text in texts:
            if decoder.lookup_word(text) is None:
                decoder.add_word(text, " ".join(pronunciation.pronunciations(text)[0]), False)
        decoder.set_align_text(" ".join(texts))
        decoder.start_utt()
        decoder.process_raw(pcm.tobytes(), full_utt=True)
        decoder.end_utt()
        # Silence and noise are named in brackets. Its frames are 10 ms long, as ours are.
        found = [each for each in decoder.seg() or () if each.word[0] not in "<["]
        return [
            Word(text, each.start_frame, each.end_frame + 1, decoder.lookup_word(each.word))
            for text, each in zip(texts, found, strict=False)
            if len(found) == len(texts)
        ]
