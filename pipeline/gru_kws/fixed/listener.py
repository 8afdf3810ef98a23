"""One network with its outputs: from the features of each hop to scores and reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gru_kws.fixed import detector
from gru_kws.fixed.decoder import Decoder, Reports
from gru_kws.fixed.network import RunNetwork
from gru_kws.fixed.prominence import QUIETEST, Levels, Prominence, levels_of
from gru_kws.fixed.settings import SpotterSettings

Features = NDArray[np.int16]


@dataclass(frozen=True, eq=False)
class Heard:
    """A row for each hop. The samples of the `reports` count from the first of these hops."""

    states: NDArray[np.int32]
    """A row for each step."""
    scores: detector.Scores
    stepped: NDArray[np.bool_]
    """Whether the hop completed a step."""
    reports: list[detector.Report]


class Listener:
    """The network knows nothing of sleep: the hops that are awake are one stream to it."""

    def __init__(
        self, settings: SpotterSettings, network: RunNetwork, trained_words: Sequence[str]
    ) -> None:
        self._settings, self._network = settings, network
        self._outputs = detector.word_outputs(settings, trained_words)
        self.decoder, self._prominence = Decoder(settings), Prominence(settings)
        self._hops_awake, self._level = 0, QUIETEST
        self._waiting = np.zeros((0, settings.front_end.coefficients), np.int16)
        self._latest = detector.certain_silence(detector.FIRST_WORD + len(trained_words))
        self._recent = np.zeros((0, len(self._latest)), np.int16)

    def process(self, features: Features, awake: NDArray[np.bool_]) -> Heard:
        hops_awake = self._hops_awake + np.cumsum(np.insert(awake, 0, False), dtype=np.int64)
        self._hops_awake = int(hops_awake[-1])
        done = detector.steps_done(hops_awake, self._settings)
        stepped, done = np.diff(done) > 0, done[1:] - done[0]
        logits, states = self._run_steps(features[awake], int(stepped.sum()))
        scores, found = self._word_scores(logits, done, awake), []
        if self._settings.decodes:
            reports = self._decode(logits[:, len(self._latest) :], stepped, awake)
            costs = self._prominence.costs(reports, self._levels(features, awake))
            detector.add_phrases(scores[None], reports, costs)
            found = detector.describe(reports, costs, self._settings)
        return Heard(states, scores, stepped, found)

    def _run_steps(
        self, features: Features, steps: int
    ) -> tuple[NDArray[np.int16], NDArray[np.int32]]:
        """The input of a step is its frames joined, oldest first."""
        frames = self._settings.network.frames_per_step
        taken, self._waiting = np.split(np.concatenate([self._waiting, features]), [steps * frames])
        return self._network(taken.reshape(steps, frames * features.shape[1]))

    def _word_scores(
        self, logits: NDArray[np.int16], done: NDArray[np.int64], awake: NDArray[np.bool_]
    ) -> detector.Scores:
        """A step's probabilities hold until the next step."""
        outputs = len(self._latest)
        steps = np.insert(detector.softmax(logits[:, :outputs]), 0, self._latest, axis=0)
        self._latest = steps[-1].copy()
        held = np.where(awake[:, None], steps[done], detector.certain_silence(outputs))
        old, joined = len(self._recent), np.concatenate([self._recent, held])
        self._recent = joined[-detector.smoothing_hops(self._settings) :]
        smoothed = detector.smooth(joined, self._settings)[old:]
        return detector.of_labels(smoothed, self._outputs)

    def _decode(
        self, logits: NDArray[np.int16], stepped: NDArray[np.bool_], awake: NDArray[np.bool_]
    ) -> Reports:
        parts, rows = [self.decoder.no_reports], iter(logits)
        for hop in np.flatnonzero(stepped | ~awake).tolist():
            if stepped[hop] or not self.decoder.is_at_rest:
                found = (
                    self.decoder.step(next(rows)[None]) if stepped[hop] else self.decoder.sleep()
                )
                parts.append(replace(found, hops=found.hops + hop))
        return Reports.join(parts)

    def _levels(self, features: Features, awake: NDArray[np.bool_]) -> Levels:
        """While asleep, the level counts as unchanged."""
        levels = np.insert(levels_of(features[awake]), 0, self._level)
        self._level = int(levels[-1])
        return levels[None, np.cumsum(awake)]
