"""The library's lesson as a Python object."""

import ctypes

import numpy as np

from gru_kws.data.audio import Pcm
from gru_kws.engines.host import State
from gru_kws.errors import KwsError
from gru_kws.fixed.lesson import MIN_TAKES, Verdict


class Lesson:
    """From `Spotter.lesson`. Each method is the kws_lesson function of that name."""

    def __init__(self, library: ctypes.CDLL, state: State) -> None:
        self._c, self._state = library, state
        self._lesson = self._memory("probe_lesson_size")
        self._c.kws_lesson_begin(self._lesson)

    def _memory(self, size: str) -> State:
        return ctypes.create_string_buffer(ctypes.c_size_t.in_dll(self._c, size).value)

    def process(self, pcm: Pcm) -> Verdict:
        """Takes the spotter's audio in its place, and tells of the last take that ended in it."""
        if not (isinstance(pcm, np.ndarray) and pcm.dtype == np.int16 and pcm.ndim == 1):
            raise KwsError("a lesson takes a flat int16 array")
        count = ctypes.c_size_t(len(pcm))
        return Verdict(self._c.kws_lesson_process(self._lesson, self._state, pcm.tobytes(), count))

    @property
    def takes(self) -> int:
        """How many good takes agree."""
        return int(self._c.kws_lesson_takes(self._lesson))

    def finish(self) -> bytes:
        """The phrase, for `Spotter.load_learned` or kws_load_learned."""
        learned = self._memory("probe_learned_size")
        if not (size := self._c.kws_lesson_finish(self._lesson, learned)):
            raise KwsError(f"a phrase needs {MIN_TAKES} good takes that agree, not {self.takes}")
        return learned.raw[:size]
