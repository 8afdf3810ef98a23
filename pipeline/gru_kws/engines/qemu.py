"""A board's image, run in QEMU."""

from collections.abc import Iterable, Iterator

import numpy as np

from gru_kws.data.audio import Pcm
from gru_kws.engines.base import Engine, Trace
from gru_kws.model.model import Model
from gru_kws.targets import probe, qemu, tools
from gru_kws.targets.boards import Board
from gru_kws.targets.image import build_image

MAX_FRAMES = 500
"""QEMU starts anew, from the saved state, at least this often. So a hang is noticed soon."""


class QemuEngine(Engine):
    def __init__(
        self, model: Model, board: Board, *, sleep: bool = True, sensitivity: int | None = None
    ) -> None:
        super().__init__(model, sleep=sleep, sensitivity=sensitivity)
        tools.find(qemu.program(board))
        self.image = build_image(model, board)

    def stream(self, chunks: Iterable[Pcm]) -> Iterator[Trace]:
        return self._traces(self._records(chunks))

    def _records(self, chunks: Iterable[Pcm]) -> Iterator[probe.Records]:
        start: probe.Settings | bytes = self.settings
        for frames in self._frames(chunks):
            records = np.zeros(len(frames), probe.record_type(self.model))
            for first in range(0, len(frames), MAX_FRAMES):
                part = slice(first, first + MAX_FRAMES)
                run = probe.replay(
                    self.image, self.model, frames[part], start, self.settings.window_open
                )
                records[part], start = run.records, run.state
            yield records
