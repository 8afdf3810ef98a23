"""What the service answers to one client's events. It knows nothing of sockets."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

import av
import numpy as np
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event, Eventable
from wyoming.info import Attribution, Describe, Info, WakeModel, WakeProgram
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect, Detection, NotDetected

from gru_kws.data.audio import SAMPLE_RATE, TAIL, Pcm
from gru_kws.engines.spotter import Spotter
from gru_kws.errors import KwsError
from gru_kws.model.model import Model

_RATES, _WIDTHS, _CHANNELS = range(8_000, 192_001), range(1, 5), range(1, 9)


class Service:
    """A model offers its wake phrase, or each of its words if it has none."""

    def __init__(
        self, models: Sequence[Model], *, sensitivity: int | None = None, sleep: bool = True
    ) -> None:
        self._sensitivity, self._sleep = sensitivity, sleep
        self.models: dict[str, Model] = {}
        for model in models:
            self.spotter(model)  # compiles it now, and not while clients wait
            for name in model.words if model.wake is None else [model.wake]:
                if name in self.models:
                    raise KwsError(f"two of the models have {name!r}, and a client picks by name")
                self.models[name] = model
        by, release = Attribution("gru-kws", ""), version("gru-kws")
        offered = [
            WakeModel(name, by, True, name, model.id, languages=[], phrase=name)
            for name, model in self.models.items()
        ]
        self.info = Info(wake=[WakeProgram("gru-kws", by, True, "gru-kws", release, offered)])

    def spotter(self, model: Model) -> Spotter:
        return Spotter(model, sensitivity=self._sensitivity, sleep=self._sleep)


class _Converter:
    """From a client's format to 16 kHz mono. A frame may be cut between two chunks."""

    def __init__(self, rate: int, width: int, channels: int) -> None:
        self.format = rate, width, channels
        for value, allowed in zip(self.format, (_RATES, _WIDTHS, _CHANNELS), strict=True):
            if type(value) is not int or value not in allowed:
                raise KwsError("audio must have 8 to 192 kHz, 1 to 4 bytes and 1 to 8 channels")
        self._held, self._resampler = b"", av.AudioResampler("s16", "mono", SAMPLE_RATE)

    def convert(self, data: bytes) -> Pcm:
        (rate, width, channels), data = self.format, self._held + data
        whole = len(data) - len(data) % (width * channels)
        self._held, words = data[whole:], np.frombuffer(data, np.uint8, whole).reshape(-1, width)
        if width == 1:  # unsigned, as in a WAV file
            pcm = (words[:, 0].astype(np.int16) - 128) * 256
        else:
            pcm = np.ascontiguousarray(words[:, -2:]).view(np.int16)[:, 0]
        if channels > 1:
            pcm = pcm.reshape(-1, channels).mean(axis=1).astype(np.int16)
        if rate == SAMPLE_RATE or not whole:
            return pcm
        frame = av.AudioFrame.from_ndarray(pcm[None].copy(), format="s16", layout="mono")
        frame.sample_rate = rate
        pieces = [piece.to_ndarray()[0] for piece in self._resampler.resample(frame)]
        return np.concatenate([pcm[:0], *pieces], dtype=np.int16)


class Session:
    def __init__(self, service: Service) -> None:
        self._service, self._request, self._names = service, Detect(), set(service.models)
        self._start()

    def _start(self) -> None:
        self._spotters: dict[Model, Spotter] = {}
        self._converter: _Converter | None = None
        self._samples, self._timestamp, self._detected = 0, 0, False

    def _choose(self, request: Detect) -> None:
        names = set(request.names or self._service.models)
        if not names & self._service.models.keys():
            raise KwsError(f"the wake words here are {', '.join(self._service.models)}")
        self._request, self._names = request, names & self._service.models.keys()

    def _hear(self, pcm: Pcm) -> Iterator[Detection]:
        # Other words stay on, so that they win against a chosen word that they sound like.
        models = dict.fromkeys(m for name, m in self._service.models.items() if name in self._names)
        self._spotters = {m: self._spotters.get(m) or self._service.spotter(m) for m in models}
        for model, spotter in self._spotters.items():
            for event in spotter.process(pcm):
                if event.word in self._names and self._service.models[event.word] is model:
                    self._detected = True
                    yield Detection(event.word, self._timestamp, context=self._request.context)

    def _take(self, chunk: AudioChunk) -> Iterator[Detection]:
        stated = chunk.rate, chunk.width, chunk.channels
        if not self._converter or self._converter.format != stated:
            self._converter = _Converter(*stated)
        own = 1000 * self._samples // SAMPLE_RATE
        self._timestamp = own if chunk.timestamp is None else chunk.timestamp
        self._samples += len(pcm := self._converter.convert(chunk.audio))
        return self._hear(pcm)

    def answer(self, event: Event) -> Iterator[Eventable]:
        """An event of another service is ignored. A wrong one raises."""
        if AudioChunk.is_type(event.type):
            yield from self._take(AudioChunk.from_event(event))
        elif AudioStart.is_type(event.type):
            self._start()
        elif AudioStop.is_type(event.type):
            yield from self._hear(TAIL)
            if not self._detected:
                yield NotDetected(self._request.context)
            self._start()
        elif Detect.is_type(event.type):
            self._choose(Detect.from_event(event))
        elif Describe.is_type(event.type):
            yield self._service.info
        elif Ping.is_type(event.type):
            yield Pong(Ping.from_event(event).text)
