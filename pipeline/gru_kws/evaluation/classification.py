"""One label per clip: `accuracy` and `stream_accuracy`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gru_kws.data import corpus
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.data.corpus import Recording
from gru_kws.engines.base import Engine
from gru_kws.evaluation.rates import Proportion
from gru_kws.evaluation.streams import Indices, run_clips
from gru_kws.evaluation.trials import read_clip
from gru_kws.fixed.detector import FIRST_WORD, ONE
from gru_kws.model.model import Model
from gru_kws.progress import progress

PADDING_SECONDS = 0.3
MIN_PEAK = ONE // 5
_PADDING = round(PADDING_SECONDS * SAMPLE_RATE)


def decide(peaks: NDArray[np.integer[Any]], least: int | Sequence[int] = MIN_PEAK) -> Indices:
    """From each label's highest Q15 score in a clip, [..., labels], to the clip's label.

    A word counts from its `least` peak. The other two labels do not compete with the words: every
    clip has silent frames, and training meets unknown sounds several times as often as any word.
    """
    words = peaks[..., FIRST_WORD:] * (peaks[..., FIRST_WORD:] >= np.asarray(least))
    other = np.where(peaks[..., 1] >= MIN_PEAK, 1, 0)
    return np.where(words.any(axis=-1), FIRST_WORD + words.argmax(axis=-1), other)


@dataclass(frozen=True, eq=False)
class Classification:
    """`truth` is each clip's label, and `peaks` [clips, labels] its highest Q15 scores."""

    model: Model
    clips: Sequence[Recording]
    truth: Indices
    peaks: NDArray[np.int16]

    @property
    def predicted(self) -> Indices:
        # A phrase's score is no probability: only its threshold says what is high for it.
        trained = self.model.recipe.has_output
        pairs = zip(self.model.words, self.model.fixed_thresholds, strict=True)
        return decide(self.peaks, [MIN_PEAK if trained(word) else own for word, own in pairs])

    @property
    def accuracy(self) -> Proportion:
        return Proportion.of(self.predicted == self.truth)

    @property
    def confusion(self) -> Indices:
        """Counts of clips, [true label, predicted label]."""
        size = self.peaks.shape[1]
        counts = np.bincount(self.truth * size + self.predicted, minlength=size**2)
        return counts.reshape(size, size)


def classify_clips(engine: Engine, clips: Sequence[Recording]) -> Classification:
    """Each clip from a fresh state, followed by zeros."""
    padded = (np.pad(read_clip(clip), (0, _PADDING)) for clip in progress(clips, "clips"))
    peaks = [trace.scores.max(axis=0) for trace in engine.run_each(padded)]
    truth = corpus.label_indices(clips, engine.model.labels)
    return Classification(engine.model, clips, np.array(truth), np.array(peaks, np.int16))


def classify_stream(engine: Engine, clips: Sequence[Recording]) -> Classification:
    """The clips as one stream. Each is judged on the frames up to the start of the next."""
    stream = run_clips(engine, clips, gap=PADDING_SECONDS)
    return Classification(engine.model, stream.recordings, stream.truth, stream.peaks)
