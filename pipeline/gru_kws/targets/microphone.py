"""The microphone application: the answer that its self-test needs, and the lines that it prints."""

import re
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

import numpy as np

from gru_kws.codegen.templates import Templates
from gru_kws.errors import KwsError
from gru_kws.model.model import Model

SETTLING_SAMPLES = 1600
"""What main.c throws away while the microphone powers up."""
_FRAMES = 12
_MULTIPLIER = 1664525


def _mix(total: int, value: int) -> int:
    return ((total + value) * _MULTIPLIER + 1) % 2**32


def _known_answer(model: Model) -> int:
    """self_test.c, with the integer model in place of the library."""
    hop = model.recipe.front_end.hop
    noise = np.array([*accumulate([0] * (_FRAMES * hop + 1), _mix)][1:])
    frame = np.arange(_FRAMES).repeat(hop)
    pcm = ((noise >> (16 + frame)) - (32768 >> frame)).astype(np.int16)
    got = model.spotter(sleep=False, window_open=True).process(pcm)
    states = got.states * got.stepped[:, None]
    return reduce(_mix, np.hstack([states, got.scores]).ravel().tolist(), 0)


def generated(model: Model) -> dict[str, str]:
    """The headers that the application includes, by name."""
    model.require_audio("a board with a microphone")
    return Templates().files(
        ["apps/microphone/known_answer.h.j2"],
        frames=_FRAMES,
        multiplier=_MULTIPLIER,
        checksum=_known_answer(model),
    )


@dataclass(frozen=True)
class Log:
    """Times are milliseconds since listening began, lost audio included."""

    words: list[tuple[int, ...]]
    """Time, label and score."""
    spans: list[tuple[int, ...]]
    """The start and the end of each word."""
    slots: list[dict[str, str]]
    """Those of each word, as text."""
    losses: list[tuple[int, ...]]
    """The time at which audio came back, and the blocks lost before it."""


def read_log(text: str) -> Log:
    """What the UART said. A firmware that stopped, or never started, is an error."""
    if stopped := re.search(r"^stopped: [^\r\n]*", text, re.MULTILINE):
        raise KwsError(f"the firmware {stopped[0]}")
    if "\nself-test passed" not in text:
        raise KwsError("the firmware did not get through its self-test")

    def numbers(pattern: str) -> list[tuple[int, ...]]:
        return [tuple(map(int, found)) for found in re.findall(pattern, text, re.MULTILINE)]

    return Log(
        words=numbers(r"^(\d+) ms: label (\d+), score (\d+): "),
        spans=numbers(r"^  said from (\d+) to (\d+) ms"),
        slots=[
            dict(re.findall(r"^  slot (.*?) = (.*?)\r?$", lines, re.MULTILINE))
            for lines in re.split(r"(?m)^  said from ", text)[1:]
        ],
        losses=numbers(r"^(\d+) ms: lost (\d+) blocks"),
    )
