"""Forced alignment: when each word of a transcript is said, and in which way.

PocketSphinx holds Python's lock while it works, which would stop every other thread, so it runs in
processes. Those of multiprocessing would import the whole package, and outlive a killed run.
"""

import atexit
import pickle
import subprocess
import sys
from queue import Empty, SimpleQueue
from threading import Semaphore

from gru_kws.data.audio import Pcm
from gru_kws.errors import KwsError
from gru_kws.language import pronunciation
from gru_kws.training.corpus import aligner
from gru_kws.training.corpus.segments import Word

_IDLE: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
_AT_ONCE = Semaphore(4)
"""Each process has its own dictionary, and decoding the recordings keeps no more of them busy."""


def _aligner() -> subprocess.Popen[bytes]:
    try:
        return _IDLE.get_nowait()
    except Empty:  # in a session of its own, Ctrl-C does not reach it
        command, pipe = [sys.executable, "-P", aligner.__file__], subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)


@atexit.register
def _stop() -> None:
    while not _IDLE.empty():
        _IDLE.get().communicate()


def _ask(request: aligner.Request) -> aligner.Answer:
    with _AT_ONCE:
        process = _aligner()
        assert process.stdin and process.stdout
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            answer: aligner.Answer = pickle.load(process.stdout)
        except (OSError, EOFError):
            raise KwsError(f"PocketSphinx stopped, with exit status {process.wait()}") from None
        _IDLE.put(process)
    return answer


def align(pcm: Pcm, transcript: str) -> list[Word]:
    """The words, or none if the transcript is not English or does not fit the recording."""
    try:
        texts = pronunciation.words(transcript)
        words = [(text, " ".join(pronunciation.pronunciations(text)[0])) for text in texts]
    except KwsError:
        return []
    if not texts:
        return []
    found = _ask((pcm.tobytes(), words))
    if len(found) != len(texts):
        return []
    # Its frames are 10 ms long, as ours are.
    return [Word(text, *each) for text, each in zip(texts, found, strict=True)]
