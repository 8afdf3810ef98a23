"""Cutting live audio into utterances, and saving them in a folder a word."""

import os
import re
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from gru_kws.data import audio, levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.folders import visible
from gru_kws.errors import KwsError
from gru_kws.listen.live import Moment, level

LEAD_IN = int(0.3 * SAMPLE_RATE)
PAUSE = int(0.5 * SAMPLE_RATE)
"""Ends an utterance. It outlasts the detector's delay, so the event falls inside the clip."""
SHORTEST, LONGEST = int(0.1 * SAMPLE_RATE), int(2.4 * SAMPLE_RATE)
_FLOOR_MEMORY = 5 * SAMPLE_RATE
_ABOVE_FLOOR_DB, _QUIETEST_DB = 10, -65
_LOUDEST_ROOM_DB = -35
_LAST_PAUSE = int(0.1 * SAMPLE_RATE)
"""The quiet that shows a word to be whole when the audio ends."""


@dataclass(frozen=True, eq=False)
class Utterance:
    pcm: Pcm
    words: tuple[str, ...]
    """What the model heard in it."""
    fault: str = ""
    """Why it is no use as a clip."""


class Cutter:
    """Finds sounds between pauses, by loudness alone."""

    def __init__(self) -> None:
        self._recent: deque[tuple[Moment, float]] = deque()
        self._done = 0
        """Sounds before this sample have been dealt with."""

    def _threshold(self) -> float:
        """A microphone that starts or is unmuted gives zeros first, which are not the room's level.

        Behind a noise gate there is nothing but zeros and words, and then the zeros do count.
        """
        heard = np.array([decibels for _, decibels in self._recent])
        room = heard[heard > levels.SILENT_DBFS]
        is_room = len(room) and np.percentile(room, 10) < _LOUDEST_ROOM_DB
        floor = np.percentile(room if is_room else heard, 10)
        return max(float(floor) + _ABOVE_FLOOR_DB, _QUIETEST_DB)

    def take(self, moment: Moment) -> Utterance | None:
        """The utterance that this moment completes, if any."""
        before_loss = self.finish() if moment.after_loss else None
        self._recent.append((moment, level(moment.pcm)))
        while self._recent[0][0].end < moment.end - _FLOOR_MEMORY:
            self._recent.popleft()
        return before_loss or self._utterance(PAUSE)

    def finish(self) -> Utterance | None:
        """The utterance that the end of the audio completes or cuts, if any."""
        last = self._utterance(0) if self._recent else None
        self._recent.clear()
        return last

    def _utterance(self, pause: int) -> Utterance | None:
        # The threshold of now is applied to the past too, since the room's level is learned late.
        threshold, first, last = self._threshold(), self._recent[0][0], self._recent[-1][0]
        loud = [past for past, db in self._recent if db > threshold and past.end > self._done]
        if not loud or last.end < loud[-1].end + pause:
            return None
        start, end, self._done = loud[0].end - len(loud[0].pcm), loud[-1].end, last.end
        if end - start < SHORTEST:
            return None
        kept = [past for past, _ in self._recent if past.end > start - LEAD_IN]
        words = tuple(e.word for past in kept for e in past.events if e.sample > start)
        fault = ""
        if end - start > LONGEST:
            fault = f"it went on for over {LONGEST / SAMPLE_RATE:g} s with no pause"
        elif first.end > start - LEAD_IN or last.end < end + _LAST_PAUSE:
            fault = "a part of it may not have been recorded"
        return Utterance(np.concatenate([past.pcm for past in kept]), words, fault)


def folder_name(word: str) -> str:
    """A character that a folder's name cannot hold becomes its full-width twin, as in rclone.

    Words are compared after NFKC, which turns it back.
    """
    forbidden = r'[/\\:*?"<>|]' if os.name == "nt" else "/"
    return re.sub(rf"{forbidden}|^\.(?=\w)", lambda found: chr(ord(found[0]) + 0xFEE0), word)


class ClipFolder:
    """A folder a word, as `train` reads it. Files are only ever added."""

    def __init__(self, folder: Path, words: Iterable[str]) -> None:
        for word in words:
            name = folder_name(word)
            unfit = not name.isprintable() or len(name.encode()) > 255
            if unfit or not name.strip() or not visible(name):
                raise KwsError(f"the word {word!r:.60} cannot be the name of a folder of clips")
            for path in (folder, folder / name):
                if path.exists() and not path.is_dir():
                    raise KwsError(f"{path} is a file: clips need a folder there")
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise KwsError(f"you may not write to {folder}")
        self._folder = folder
        began = time.strftime("%Y%m%d-%H%M%S")
        self._names = (f"{began}-{number:03}.wav" for number in count(1))

    def add(self, word: str, pcm: Pcm) -> Path:
        # Not before its first clip, since `train` refuses a word with none.
        (folder := self._folder / folder_name(word)).mkdir(exist_ok=True)
        while True:
            with suppress(FileExistsError):
                audio.write(path := folder / next(self._names), pcm)
                return path
