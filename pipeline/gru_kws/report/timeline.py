"""One recording frame by frame, from the waveform through the gates to the scores."""

import base64
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gru_kws.data import audio
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.engines.base import Engine, Trace
from gru_kws.fixed.detector import FIRST_WORD, ONE, steps_done
from gru_kws.fixed.frontend import FEATURE_ONE
from gru_kws.model.model import Model
from gru_kws.report.reasons import Peak, Reasons, wake_windows

MAX_SECONDS = 30


def read_recording(path: Path) -> Pcm:
    too_long = f"{path} is over {MAX_SECONDS} s long: cut out the part to look at"
    return audio.join(audio.read_chunks(path), MAX_SECONDS, too_long)


def _lane(title: str, values: NDArray[np.floating], low: float, high: float) -> dict[str, Any]:
    """A picture of values [frames, rows], at one byte each."""
    levels = np.rint(np.clip((values - low) / (high - low), 0, 1) * 255).astype(np.uint8)
    content = base64.b64encode(levels.tobytes()).decode()
    return {"title": title, "rows": values.shape[1], "low": low, "high": high, "bytes": content}


def network_lanes(model: Model, trace: Trace) -> list[dict[str, Any]]:
    """The C keeps no gates, so they come from the float network, fed the C's own features."""
    features = (trace.features / FEATURE_ONE).astype(np.float32)
    reach = round(float(np.quantile(np.abs(features), 0.995)), 1) or 1.0
    lanes = [_lane("MFCCs", features, -reach, reach)]
    # Each frame shows the last step that is complete, and the page greys out those asleep.
    inputs = model.floating.inputs
    awake = features[trace.awake].ravel()
    steps = np.resize(awake, (max(len(awake) // inputs, 1), inputs))
    latest = np.maximum(steps_done(np.cumsum(trace.awake), model.recipe) - 1, 0)
    for number, gates in enumerate(model.floating.gates(steps), 1):
        lanes += [
            _lane(f"Layer {number} reset gate", gates.reset[latest], 0, 1),
            _lane(f"Layer {number} update gate", gates.update[latest], 0, 1),
            _lane(f"Layer {number} candidate", gates.candidate[latest], -1, 1),
            _lane(f"Layer {number} state", gates.state[latest], -1, 1),
        ]
    return lanes


@dataclass(frozen=True, eq=False)
class Timeline:
    """`name` is None for the demo recording. `frames` is what the page's script draws."""

    name: str | None
    pcm: Pcm
    """With the silence after it that `detect` adds."""
    peaks: list[Peak]
    windows: list[list[float]] | None
    """The seconds at which the wake window opened and closed, if the model has one."""
    frames: dict[str, Any]

    def is_of(self, clip: Pcm) -> bool:
        return np.array_equal(self.pcm[: -len(audio.TAIL)], clip)

    def to_json(self) -> dict[str, Any]:
        peaks = [asdict(peak) for peak in self.peaks]
        return {"file": self.name, "peaks": peaks, "wake_windows": self.windows}


def timeline(engine: Engine, name: str | None, recording: Pcm) -> Timeline:
    model, hop = engine.model, engine.model.recipe.front_end.hop
    trace = engine.run(pcm := np.concatenate([recording, audio.TAIL]))
    spans = wake_windows(model, trace.scores, trace.reports)
    peaks = Reasons(model, trace.scores, trace.awake, trace.events, trace.reports, spans).peaks(pcm)
    windows = None if spans is None else [[at / SAMPLE_RATE for at in span] for span in spans]
    quarters = pcm[: len(trace.scores) * hop].reshape(-1, hop // 4)
    frames = {
        "step": hop / SAMPLE_RATE,
        "labels": model.labels,
        "firstWord": FIRST_WORD,
        "wave": [quarters.min(axis=1).tolist(), quarters.max(axis=1).tolist()],
        "awake": trace.awake.astype(int).tolist(),
        "scores": np.round(trace.scores / ONE, 3).tolist(),
        "lanes": network_lanes(model.wake_model or model, trace),
    }
    return Timeline(name, pcm, peaks, windows, frames)
