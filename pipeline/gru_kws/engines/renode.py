"""The image of a microphone board, in Renode. Only its events can be seen."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

from gru_kws.codegen.vocabulary import value_text
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.engines.base import Engine, Event, Trace
from gru_kws.errors import KwsError
from gru_kws.fixed.grammar import Slot, Value
from gru_kws.model.model import Model
from gru_kws.targets import microphone, renode
from gru_kws.targets.boards import DESCRIPTION, Board
from gru_kws.targets.image import build_image

_SAMPLES_PER_MS = SAMPLE_RATE // 1000


def _value(slot: Slot, text: str) -> Value:
    if slot.values:
        return next(value for value in slot.values if value_text(value) == text)
    return slot.value(round(float(text) * slot.scale) - slot.lowest + 1)


class RenodeEngine(Engine):
    def __init__(
        self, model: Model, board: Board, *, sleep: bool = True, sensitivity: int | None = None
    ) -> None:
        super().__init__(model, sleep=sleep, sensitivity=sensitivity)
        if not board.renode:
            raise KwsError(f'{board.folder / DESCRIPTION} names no emulator, "qemu" or "renode"')
        if "apps/microphone" not in board.sources:
            raise KwsError(f"{board.name} is no engine: its sources must include apps/microphone")
        renode.find()
        # With neither setting, this is the very image that is flashed.
        defines = {} if sleep else {"SLEEP": "0"}
        if sensitivity is not None:
            defines["SENSITIVITY"] = str(sensitivity)
        self.image = build_image(model, board, defines=defines)

    def stream(self, chunks: Iterable[Pcm]) -> Iterator[Trace]:
        """The traces come only after the last chunk, since Renode plays from a file."""
        ends = [0]

        def hops() -> Iterator[Pcm]:
            for frames in self._frames(chunks):
                ends.append(ends[-1] + frames.size)
                yield frames

        run = renode.run(self.image, hops())
        log = microphone.read_log(run.uart)
        name = self.image.board.name
        if log.losses:
            raise KwsError(
                f"{name} lost audio after {log.losses[0][0] / 1000:.2f} s: "
                "the model is too slow for it, so use a smaller one or a longer hop"
            )
        if run.listened_ms * _SAMPLES_PER_MS < ends[-1]:
            raise KwsError(f"{name} stopped listening after {run.listened_ms / 1000:.2f} s")

        events = defaultdict(list)
        for (ms, label, score), span, texts in zip(log.words, log.spans, log.slots, strict=False):
            sample, start, end = (each * _SAMPLES_PER_MS for each in (ms, *span))
            slots = {
                slot.name: _value(slot, texts[slot.name])
                for slot in self.model.recipe.grammar.slots
                if slot.name in texts
            }
            event = Event(sample, label, self.model.labels[label], score, start, end, slots)
            events[bisect_left(ends, event.sample)].append(event)
        for chunk in range(1, len(ends)):
            yield Trace.of_events(events[chunk])
