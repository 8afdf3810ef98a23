"""Turns the network's logits into scores, and scores into one event per word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.errors import KwsError
from gru_kws.fixed.decoder import CODES, END, LABEL, START, STREAM, Decoder, Reports
from gru_kws.fixed.frontend import hops
from gru_kws.fixed.grammar import Value
from gru_kws.fixed.prominence import QUIETEST, Levels, Prominence
from gru_kws.fixed.settings import SpotterSettings

Scores = NDArray[np.int16]

ONE = 1 << 15
CERTAIN = ONE - 1
FIRST_WORD = 2
DEFAULT_SENSITIVITY = 50
START_DELAY_MS, END_DELAY_MS = 280, 80
"""How long after a phrase starts and ends the decoder gets its first and its last phoneme."""
WORD_START_MS, WAKE_START_MS, WORD_END_MS = 520, 840, 160
"""How long before its event a trained word typically starts, as a command and as a wake phrase,
and how long before it ends."""
_EXP_STEPS = 64
EXP_COARSE = np.rint(ONE * np.exp(-np.arange(_EXP_STEPS) * _EXP_STEPS / 256)).astype(np.int32)
EXP_FINE = np.rint(ONE * np.exp(-np.arange(_EXP_STEPS) / 256)).astype(np.int32)


@dataclass(frozen=True)
class Event:
    sample: int
    """How many samples had been taken in when it fired."""
    label: int
    word: str
    score: int
    """Q15."""
    start: int = 0
    end: int = 0
    """The samples at which the phrase began and ended."""
    slots: Mapping[str, Value] = field(default_factory=dict, hash=False)

    @property
    def time(self) -> float:
        return self.sample / SAMPLE_RATE

    def later(self, samples: int) -> Self:
        """The same in a stream that began so many samples earlier."""
        start, end = self.start + samples, self.end + samples
        return replace(self, sample=self.sample + samples, start=start, end=end)


Doubt = Literal["close call", "near miss", "more speech", "unclear word"]
DOUBTS: tuple[Doubt | None, ...] = (None, "close call", "near miss", "more speech", "unclear word")


@dataclass(frozen=True)
class Report(Event):
    """What the decoder found, whatever the thresholds and the wake window.

    With a `doubt` it gives no score and no event: another sentence was nearly as good, a near miss
    that is not in the model was better, the speech went on in a way that no sentence does, or one
    of its words lacked evidence of its own.
    """

    doubt: Doubt | None = None


def smoothing_hops(settings: SpotterSettings) -> int:
    return max(hops(settings.detector.smoothing_ms, settings.front_end), 1)


def hold_off_hops(settings: SpotterSettings) -> int:
    return max(hops(settings.detector.hold_off_ms, settings.front_end), 1)


def wake_window_hops(settings: SpotterSettings) -> int:
    return hops(settings.detector.wake_window_ms, settings.front_end)


def longest_window_hops(settings: SpotterSettings) -> int:
    longest = hops(settings.detector.longest_window_ms, settings.front_end)
    return max(longest, wake_window_hops(settings))


def adjust(thresholds: Sequence[int], sensitivity: int) -> tuple[int, ...]:
    """Straight lines from certainty at 0, through the trained value, to a quarter of it at 100."""
    if not 0 <= sensitivity <= 100:
        raise KwsError(f"the sensitivity must be from 0 to 100, not {sensitivity}")
    distance = abs(sensitivity - DEFAULT_SENSITIVITY)
    if sensitivity < DEFAULT_SENSITIVITY:
        return tuple(t + (CERTAIN - t) * distance // DEFAULT_SENSITIVITY for t in thresholds)
    return tuple(t - t * 3 // 4 * distance // DEFAULT_SENSITIVITY for t in thresholds)


def decay(drop: NDArray[np.signedinteger]) -> NDArray[np.int32]:
    """exp(-drop / 256) in Q15."""
    coarse, fine = np.divmod(np.minimum(drop, _EXP_STEPS**2 - 1), _EXP_STEPS)
    return np.asarray(EXP_COARSE[coarse] * EXP_FINE[fine] >> 15)


def softmax(logits: NDArray[np.int16]) -> Scores:
    """Q15 probabilities from Q8 logits [..., labels]."""
    weights = decay(logits.max(axis=-1, keepdims=True).astype(np.int32) - logits)
    return np.asarray(weights * CERTAIN // weights.sum(axis=-1, keepdims=True), np.int16)


def smooth(probabilities: Scores, settings: SpotterSettings) -> Scores:
    """The running mean along the hops of [..., T, labels], with zeros before the start."""
    total, span = probabilities.astype(np.int32), smoothing_hops(settings)
    for age in range(1, span):
        total[..., age:, :] += probabilities[..., :-age, :]
    return (total // span).astype(np.int16)


def certain_silence(*shape: int) -> Scores:
    """The probabilities [..., outputs] while asleep, and before the network's first step."""
    probabilities = np.zeros(shape, np.int16)
    probabilities[..., 0] = CERTAIN
    return probabilities


def steps_done(hops_awake: NDArray[np.int64], settings: SpotterSettings) -> NDArray[np.int64]:
    """A step begins in the hop of its last frame, and does one of its parts in each hop."""
    frames = settings.network.frames_per_step
    return np.maximum((hops_awake + 1) // frames - 1, 0)


def word_outputs(settings: SpotterSettings, trained_words: Sequence[str]) -> list[int]:
    """The network's output for each word, or 0 for one that is found in another way."""
    return [
        FIRST_WORD + trained_words.index(word)
        if word in trained_words and settings.has_output(word)
        else 0
        for word in settings.words
    ]


def of_labels(means: Scores, outputs: Sequence[int]) -> Scores:
    """From the scores of the trained outputs to those of the labels. Other words are unknown."""
    result = np.zeros((*means.shape[:-1], FIRST_WORD + len(outputs)), np.int16)
    result[..., :FIRST_WORD] = means[..., :FIRST_WORD]
    for output in range(FIRST_WORD, means.shape[-1]):
        label = FIRST_WORD + outputs.index(output) if output in outputs else 1
        result[..., label] += means[..., output]
    return result


def add_phrases(scores: Scores, reports: Reports, costs: NDArray[np.intp]) -> None:
    """Give each report with no doubt the score exp(-cost) in scores [streams, hops, labels]."""
    places = reports.paths[:, STREAM], reports.hops, reports.paths[:, LABEL]
    found = np.minimum(decay(costs), CERTAIN) * (reports.doubts == 0)
    scores[places] = np.maximum(scores[places], found)


def report_of(
    settings: SpotterSettings,
    sample: int,
    label: int,
    score: int,
    hops_ago: tuple[int, int],
    codes: Sequence[int],
    doubt: int,
) -> Report:
    """`hops_ago` are those of its first and its last phoneme. `codes` are those of its path."""
    if (word := settings.labels[label]) in settings.learned:  # the matcher gives its true ends
        start, end = (sample - ago * settings.front_end.hop for ago in hops_ago)
        return Report(sample, label, word, score, start, end)
    start, end = (
        sample - (ago + hops(delay, settings.front_end)) * settings.front_end.hop
        for ago, delay in zip(hops_ago, (START_DELAY_MS, END_DELAY_MS), strict=True)
    )
    slots = {} if codes[0] else settings.grammar.slots_of(codes[1:])
    return Report(sample, label, settings.labels[label], score, start, end, slots, DOUBTS[doubt])


def describe(reports: Reports, costs: NDArray[np.intp], settings: SpotterSettings) -> list[Report]:
    """Those of one stream."""
    samples = (reports.hops + 1) * settings.front_end.hop
    columns = samples, reports.paths, np.minimum(decay(costs), CERTAIN), reports.doubts
    return [
        report_of(settings, at, path[LABEL], score, (path[START], path[END]), path[CODES], doubt)
        for at, path, score, doubt in zip(*(each.tolist() for each in columns), strict=True)
    ]


def scores(
    logits: NDArray[np.int16],
    settings: SpotterSettings,
    trained_words: Sequence[str] | None = None,
    levels: Levels | None = None,
) -> Scores:
    """From logits [..., steps, outputs] to scores [..., hops, labels], with no sleep.

    The last row is that of the hop which completes the last step. Typed phrases also need a level
    for each step, which stands for those of its hops; with none, no phrase is prominent.
    """
    trained = settings.words if trained_words is None else trained_words
    steps = softmax(logits[..., : FIRST_WORD + len(trained)])
    steps = np.insert(steps, 0, certain_silence(steps.shape[-1]), axis=-2)
    hop_numbers = np.arange(1, steps.shape[-2] * settings.network.frames_per_step)
    done = steps_done(hop_numbers, settings)
    result = of_labels(smooth(steps[..., done, :], settings), word_outputs(settings, trained))
    if settings.decodes:
        rows = logits.reshape(-1, *logits.shape[-2:])[..., FIRST_WORD + len(trained) :]
        reports = Decoder(settings, len(rows)).run(rows)
        per_step = np.asarray(QUIETEST if levels is None else levels, np.int16)
        per_step = np.broadcast_to(per_step, logits.shape[:-1]).reshape(len(rows), -1)
        costs = Prominence(settings, len(rows)).costs(reports, per_step[:, (done - 1).clip(0)])
        add_phrases(result.reshape(-1, *result.shape[-2:]), reports, costs)
    return result


def _onsets(active: NDArray[np.bool_], settings: SpotterSettings) -> NDArray[np.intp]:
    """The active hops that have no other within the hold-off before them."""
    found, hold_off = np.flatnonzero(active), hold_off_hops(settings)
    return found[np.diff(found, prepend=-hold_off - 1) > hold_off]


def _words_heard(
    scores: Scores, thresholds: Sequence[int], settings: SpotterSettings
) -> list[tuple[int, int]]:
    """The hop and the label of each event, were the wake window always open."""
    reached = scores[:, FIRST_WORD:] >= np.asarray(thresholds, np.int32)
    fired = _onsets(np.asarray(reached.any(axis=1)), settings)
    best = np.where(reached[fired], scores[fired, FIRST_WORD:], -1).argmax(axis=1)
    words = dict(zip(fired.tolist(), best.tolist(), strict=True))
    if settings.wake is not None:
        # Commands have readier thresholds, and must not hold off the wake phrase.
        wake = settings.words.index(settings.wake)
        words |= dict.fromkeys(_onsets(reached[:, wake], settings).tolist(), wake)
    return [(hop, FIRST_WORD + word) for hop, word in sorted(words.items())]


class Detector:
    """Finds the events of a stream that comes in pieces, given one Q15 threshold per word.

    A word fires on reaching its threshold, unless any word was at its own within the hold-off.
    With a wake phrase, a command fires only if it began while the wake window was open. The wake
    phrase opens that, and each command keeps it open, up to its longest.
    """

    def __init__(
        self, settings: SpotterSettings, thresholds: Sequence[int], window_open: bool = False
    ) -> None:
        self._settings, self._thresholds, self._hop = settings, thresholds, settings.front_end.hop
        self._held_open = window_open
        self._recent = np.zeros((0, len(settings.labels)), np.int16)
        self._samples, self._closes, self._closes_for_good = 0, -(1 << 62), 0
        self._last: Event | None = None
        self.lag = 0
        """The samples by which the scores of commands are behind the microphone."""

    def is_open(self, hops_ago: int = 0) -> bool:
        """Whether the window is open for the next hop, or was so many hops before it."""
        return self._held_open or self._samples + (1 - hops_ago) * self._hop <= self._closes

    def process(self, scores: Scores, reports: Sequence[Report] = ()) -> list[Event]:
        """The events of the next hops [T, labels]. It hears the last few again, for context.

        The `reports` of those hops give the start, the end and the slots of a typed phrase. Times
        are the network's estimates, which may lie before the stream: see `edges`.
        """
        old, joined = len(self._recent), np.concatenate([self._recent, scores])
        sure = {(each.sample, each.label): each for each in reports if not each.doubt}
        events = []
        for hop, label in _words_heard(joined, self._thresholds, self._settings):
            sample, word = self._samples + (hop - old + 1) * self._hop, self._settings.labels[label]
            report = sure.get((sample, label))
            if hop < old or (report and self._is_repeat(report)):
                continue
            if self._admits(word, report.start if report else sample, sample):
                times = (report.start, report.end) if report else self._guess(word, sample)
                slots = report.slots if report else {}
                events.append(Event(sample, label, word, int(joined[hop, label]), *times, slots))
                self._last = events[-1]
        self._recent = joined[-hold_off_hops(self._settings) :]
        self._samples += len(scores) * self._hop
        return events

    def _is_repeat(self, report: Report) -> bool:
        """The decoder finds "please stop" after the network's output for "stop" may have fired."""
        last, trained = self._last, self._settings.has_output(report.word)
        return bool(trained and last and last.label == report.label and last.sample > report.start)

    def _guess(self, word: str, sample: int) -> tuple[int, int]:
        sample -= self.lag * self._settings.needs_wake(word)
        start_ms = WAKE_START_MS if word == self._settings.wake else WORD_START_MS
        start, end = (hops(ms, self._settings.front_end) for ms in (start_ms, WORD_END_MS))
        return sample - start * self._hop, sample - end * self._hop

    def _admits(self, word: str, began: int, sample: int) -> bool:
        if not self._settings.needs_wake(word):
            self._closes_for_good = sample + longest_window_hops(self._settings) * self._hop
        elif began > self._closes:
            return self._held_open
        length = wake_window_hops(self._settings) * self._hop
        self._closes = min(sample + length, self._closes_for_good)
        return True


def find_events(
    scores: Scores,
    thresholds: Sequence[int],
    settings: SpotterSettings,
    reports: Sequence[Report] = (),
) -> list[Event]:
    """The events of a whole stream."""
    return Detector(settings, thresholds).process(scores, reports)
