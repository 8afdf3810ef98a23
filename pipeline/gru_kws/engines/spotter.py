"""The C library as a Python object: audio in chunks of any size, events out."""

import ctypes
from numbers import Real

import numpy as np

from gru_kws.data.audio import CHUNK, Pcm
from gru_kws.data.labels import UNKNOWN, word_key
from gru_kws.engines.base import Event, check_sensitivity
from gru_kws.engines.host import HostEngine, State
from gru_kws.engines.lesson import Lesson
from gru_kws.errors import KwsError
from gru_kws.fixed.detector import FIRST_WORD
from gru_kws.model.model import Model

END_OF_SPEECH = 0
DEFAULT_PAUSE = 0.56  # KWS_DEFAULT_PAUSE_MS
_LONGEST_SECONDS = 300


def _milliseconds(seconds: object, name: str) -> int:
    if not (isinstance(seconds, Real) and 0 <= float(seconds) <= _LONGEST_SECONDS):
        raise KwsError(f"{name} is from 0 to {_LONGEST_SECONDS} seconds, so not {seconds!r}")
    return round(1000 * float(seconds))


class Spotter:
    """One stream. Each method is the C function of that name, on a state of its own.

    Different spotters may be used at the same time; calls on one must not interrupt each other.
    """

    def __init__(self, model: Model, *, sensitivity: int | None = None, sleep: bool = True) -> None:
        model.require_audio("a spotter")
        self.model = model
        self._engine = HostEngine(model, sleep=sleep, sensitivity=sensitivity)
        self._c, self._state = self._engine.library, self._engine.new_state()
        self._c.kws_is_window_open.restype = self._c.kws_is_awake.restype = ctypes.c_bool
        self._c.kws_scores.restype = ctypes.POINTER(ctypes.c_int16)
        self._hop = model.recipe.front_end.hop
        self._held = b""  # less than a hop, since the probe takes whole ones
        self._learned: dict[int, State] = {}  # the library does not copy them

    def process(self, chunk: Pcm | bytes | bytearray | memoryview) -> list[Event]:
        """The events in the next 16 kHz mono samples: an int16 array, or s16le cut anywhere."""
        if isinstance(chunk, np.ndarray) and chunk.dtype == np.int16 and chunk.ndim == 1:
            data = self._held + chunk.tobytes()
        elif isinstance(chunk, bytes | bytearray | memoryview):
            data = self._held + bytes(chunk)
        else:
            found = getattr(chunk, "dtype", type(chunk).__name__)
            shape = f" of shape {list(chunk.shape)}" if hasattr(chunk, "shape") else ""
            raise KwsError(f"a spotter takes bytes or a flat int16 array, and not {found}{shape}")
        whole = len(data) - len(data) % (2 * self._hop)
        self._held = data[whole:]
        events: list[Event] = []
        if whole:
            frames = np.frombuffer(data, np.int16, whole // 2).reshape(-1, self._hop)
            most = CHUNK // self._hop  # the probe's records are larger than the audio
            for first in range(0, len(frames), most):
                events += self._engine.events(self._state, frames[first : first + most])
        return events

    def reset(self) -> None:
        """Forget what was heard, as after lost audio. The settings and the sample count stay."""
        count = ctypes.c_size_t(len(self._held) // 2)
        self._c.kws_process(self._state, self._held, count, None, None)
        self._held = b""
        self._c.kws_reset(self._state)

    def _label(self, word: str) -> int:
        for label, own in enumerate(self.model.labels[FIRST_WORD:], FIRST_WORD):
            if word_key(own) == word_key(word):
                return label
        raise KwsError(f"{word!r} is not one of the model's words")

    def set_sensitivity(self, sensitivity: int, word: str | None = None) -> None:
        """From 0 (only certain words) to 100 (many false alarms), for one word or for all."""
        check_sensitivity(sensitivity)
        if word is None:
            self._c.kws_set_sensitivity(self._state, int(sensitivity))
        else:
            self._c.kws_set_word_sensitivity(self._state, self._label(word), int(sensitivity))

    def set_word_enabled(self, word: str, enabled: bool) -> None:
        """`_unknown_` starts off. It is the event for speech in the window that gave no command."""
        label = self.model.labels.index(UNKNOWN) if word == UNKNOWN else self._label(word)
        self._c.kws_set_word_enabled(self._state, label, ctypes.c_bool(enabled))

    def set_window_open(self, is_open: bool) -> None:
        """Open the wake window as the wake phrase does, or close it."""
        self._c.kws_set_window_open(self._state, ctypes.c_bool(is_open))

    def set_window_length(self, seconds: float) -> None:
        """How long the wake window stays open from now on."""
        self._c.kws_set_window_length(self._state, _milliseconds(seconds, "the window's length"))

    def set_speaking(self, speaking: bool) -> None:
        """While the device speaks, its words fire nothing and the wake window waits."""
        self._c.kws_set_speaking(self._state, ctypes.c_bool(speaking))

    def set_word_interrupts(self, word: str, enabled: bool) -> None:
        """Let a word such as "stop" fire while the device speaks."""
        self._c.kws_set_word_interrupts(self._state, self._label(word), ctypes.c_bool(enabled))

    def await_end(self, pause: float = DEFAULT_PAUSE, patience: float = 5.0) -> None:
        """Ask for one event, with the label END_OF_SPEECH, once the user pauses for so long.

        Its start and end are equal if no speech began within `patience`. Both are in seconds.
        """
        times = _milliseconds(pause, "the pause"), _milliseconds(patience, "the patience")
        self._c.kws_await_end(self._state, *times)

    def lesson(self) -> Lesson:
        """Begin to learn a phrase."""
        if not self.model.recipe.learned:
            raise KwsError("the model cannot learn: make one with `gru-kws new --learn NAME`")
        return Lesson(self._c, self._state)

    def load_learned(self, word: str, learned: bytes) -> None:
        """Listen for a lesson's phrase under a name from `new --learn` or `new --takes`."""
        if self.model.labels[label := self._label(word)] not in self.model.recipe.learned:
            raise KwsError(f"{word!r} is not one of the model's learned phrases")
        kept = ctypes.create_string_buffer(learned)
        if self._c.kws_load_learned(self._state, label, kept, ctypes.c_size_t(len(learned))):
            raise KwsError("these bytes are damaged, or were learned by another network")
        self._learned[label] = kept

    def set_sleep(self, enabled: bool) -> None:
        self._c.kws_set_sleep(self._state, ctypes.c_bool(enabled))

    @property
    def is_window_open(self) -> bool:
        return bool(self._c.kws_is_window_open(self._state))

    @property
    def is_awake(self) -> bool:
        return bool(self._c.kws_is_awake(self._state))

    @property
    def scores(self) -> dict[str, int]:
        """Of each label in the last hop, where 32,768 is 1."""
        labels = self.model.labels
        return dict(zip(labels, self._c.kws_scores(self._state)[: len(labels)], strict=True))
