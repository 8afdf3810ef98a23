"""Follows phrases and sentences through the network's phoneme outputs, by a Viterbi beam search.

A path may start at any step. At each step it pays the log ratio of the best output to its own.
A filler stands for all speech that is not in the model: it pays for a blank, or `filler_cost` if
that is less. A path's evidence is what it has paid less than the filler, so it grows only with
speech that the path explains. Only the best `paths` are kept.

Where two paths meet, the better one remembers its margin over any with another meaning. The best
complete path is the candidate, and it is reported once no unfinished path could soon beat it.

Most false alarms come in the middle of talk, and most commands after a pause. So a path that starts
soon after other phonemes pays a lead-in cost, unless those were a phrase.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gru_kws.fixed import graph
from gru_kws.fixed.frontend import hops, levels_per_db
from gru_kws.fixed.graph import MAX_DEPTH, Table
from gru_kws.fixed.network import LOGIT_BITS
from gru_kws.fixed.settings import SpotterSettings
from gru_kws.language.pronunciation import PHONEMES

PHONEME_OUTPUTS = 1 + len(PHONEMES)
COST_BITS = 4
BEAM, BUCKET_SHIFT = 32 << COST_BITS, 2
"""How far a path may fall behind the best. Paths are ranked in buckets of a quarter of a nat."""
MIN_EVIDENCE = -20 << COST_BITS
MAX_EVIDENCE = 30_000
MAX_COST_PER_PHONEME = 3 << COST_BITS
"""A path that has paid more is no candidate."""
WIDEST_MARGIN = 255
SENTENCE_SLACK = 8 << COST_BITS
SLACK_PER_PHONEME, MAX_SLACK_FOR_LENGTH = 2, 5 << COST_BITS
"""The more words a sentence has, the likelier is one of them to be heard badly by chance."""

_PERCENT_OF_PHONEMES = (
    1.9, 2.8, 9.9, 1.4, 0.6, 1.9, 1.8, 0.6, 4.9, 3.1, 2.9, 2.7, 1.5, 1.8, 0.9, 2.1, 6.2, 3.8, 0.5,
    2.7, 4.0, 2.9, 7.0, 1.1, 1.2, 0.5, 2.0, 4.1, 4.8, 0.8, 6.8, 0.5, 0.5, 1.7, 2.0, 2.3, 0.7, 2.8,
    0.5,
)  # fmt: skip
"""About how often each of PHONEMES comes in English, and at least 0.5. The network favours the
frequent ones, and a grammar has no such leaning."""
_LOG_PRIORS = np.log(np.array(_PERCENT_OF_PHONEMES) / 3.5)

CLOSE_CALL, NEAR_MISS, MORE_SPEECH, UNCLEAR_WORD = 1, 2, 3, 4
"""The doubts of a report."""

Values = NDArray[np.int16]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Constants:
    """The recipe's [decoder] in integers: costs are nats in Q4."""

    paths: int
    penalties: tuple[int, ...]  # of each output
    cost_limit: int
    filler_cost: int
    insertion_bonus: int
    word_cost: int
    word_slack: int
    sentence_cost: int
    least_margin: int
    lead_in_cost: int
    lead_in_fall: int  # per hop
    prominence_cost: int
    prominence_levels: int
    block_hops: int
    pause_hops: int
    word_pause_hops: int
    wait_hops: int
    word_beam: int
    sentence_beam: int
    unfinished_lead: int

    @classmethod
    def of(cls, settings: SpotterSettings) -> Self:
        own, (blank_penalty, prior_weight) = settings.decoder, settings.penalties.values()

        def cost(nats: float) -> int:
            return round(nats * (1 << COST_BITS))

        lead_in_hops = max(hops(own.lead_in_ms, settings.front_end), 1)
        return cls(
            paths=own.paths,
            penalties=(cost(blank_penalty), *map(cost, prior_weight * _LOG_PRIORS)),
            cost_limit=cost(own.cost_limit),
            filler_cost=cost(own.filler_cost),
            insertion_bonus=cost(own.insertion_bonus),
            word_cost=cost(own.word_cost),
            word_slack=cost(own.word_slack),
            sentence_cost=cost(0.7 * own.word_cost),
            least_margin=cost(own.least_margin),
            lead_in_cost=cost(own.lead_in_cost),
            lead_in_fall=max(cost(own.lead_in_cost / lead_in_hops), 1),
            prominence_cost=cost(own.prominence_cost),
            prominence_levels=max(round(own.prominence_db * levels_per_db(settings.front_end)), 1),
            block_hops=hops(320, settings.front_end),
            pause_hops=hops(own.pause_ms, settings.front_end),
            word_pause_hops=hops(min(own.pause_ms, 480), settings.front_end),
            wait_hops=hops(own.wait_ms, settings.front_end),
            word_beam=cost(3),
            sentence_beam=cost(12),
            unfinished_lead=cost(4),
        )


# The columns of a table of paths. Times are hops of the decoder's clock.
(STREAM, NODE, ARC, EVIDENCE, COST, WORD_COST, WORST_WORD, DEPTH, MARGIN, START, END, LABEL) = (
    range(12)
)
CODES = slice(LABEL + 1, None)
_MEANING = slice(LABEL, None)


@dataclass(frozen=True, eq=False)
class Reports:
    """A row for each report, in order of time. The times of its path are hops before its own."""

    hops: Indices
    paths: Table
    doubts: Indices

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        columns = ([getattr(part, name) for part in parts] for name in ("hops", "paths", "doubts"))
        return cls(*map(np.concatenate, columns))


def step_costs(logits: Values, constants: Constants) -> Table:
    """From Q8 logits [..., PHONEME_OUTPUTS] to the cost of each output."""
    coarse = logits.astype(np.int32) >> (LOGIT_BITS - COST_BITS)
    coarse -= np.array(constants.penalties, np.int32)
    return np.asarray(np.minimum(coarse.max(axis=-1, keepdims=True) - coarse, constants.cost_limit))


def _begins_run(keys: NDArray[np.integer]) -> NDArray[np.bool_]:
    return np.concatenate([[True], keys[1:] != keys[:-1]])


def _merge(paths: Table, keys: NDArray[np.integer]) -> Table:
    """The best path of each key, or the first of equals, in the order in which keys first come.

    It writes into `paths`.
    """
    packed = np.sort(keys.astype(np.int64) << 24 | np.arange(len(keys)))
    is_first = _begins_run(packed >> 24)
    if is_first.all():
        return paths
    meets = ~(is_first & np.append(is_first[1:], True))
    rows, is_first = packed[meets] & 0xFFFFFF, is_first[meets]
    met, firsts, group = paths.take(rows, axis=0), np.flatnonzero(is_first), is_first.cumsum() - 1
    ranks = np.arange(len(met)) - (met[:, EVIDENCE].astype(np.int64) << 24)
    best = np.minimum.reduceat(ranks, firsts) & 0xFFFFFF
    winners, beside = met.take(best, axis=0), met.take(best[group], axis=0)
    same = (beside[:, _MEANING] == met[:, _MEANING]).all(axis=1)
    margins = beside[:, EVIDENCE] - met[:, EVIDENCE] + same * met[:, MARGIN]
    winners[:, MARGIN] = np.minimum.reduceat(margins, firsts)
    paths[rows[firsts]] = winners
    stays = np.ones(len(paths), np.bool_)
    stays[rows[~is_first]] = False
    return paths.compress(stays, axis=0)


def _best_of_each(streams: Indices, buckets: Table, count: int) -> NDArray[np.bool_]:
    """In each stream, so many of the lowest buckets. Of equals, the first ones."""
    width = 1 + (BEAM >> BUCKET_SHIFT)
    sizes = np.bincount(streams * width + buckets + 1, minlength=(streams.max() + 1) * width)
    below = sizes.reshape(-1, width).cumsum(axis=1)
    cuts = (below <= count).sum(axis=1) - 1
    spare, cut = count - below[np.arange(len(cuts)), cuts], cuts.take(streams)
    kept, ties = buckets < cut, np.flatnonzero(buckets == cut)
    ties = ties[streams[ties].argsort(kind="stable")]
    tied = streams[ties]
    kept[ties] = np.arange(len(ties)) - tied.searchsorted(tied) < spare[tied]
    return np.asarray(kept)


class Decoder:
    """Decodes several streams side by side. Their paths are the rows of one table."""

    def __init__(self, settings: SpotterSettings, streams: int = 1) -> None:
        self._constants, self._graph = Constants.of(settings), graph.of_settings(settings)
        self._frames = settings.network.frames_per_step
        self._leaving = np.diff(self._graph.first_arcs)
        self._ends_word = self._graph.arcs[:, 3] > 0
        self._patience = np.where(
            self._ends_word & (self._leaving[self._graph.arcs[:, 0]] > 0),
            self._constants.pause_hops,
            self._constants.word_pause_hops,
        )
        """How long a path waits for its next phoneme after each arc."""
        self._sounds, sound_of = np.unique(self._graph.arcs[:, 1:3], axis=0, return_inverse=True)
        self._sound_of = np.append(sound_of, 0)  # the root has no arc, and a graph may have none
        self._paths = np.zeros((0, LABEL + 1 + self._graph.codes), np.int32)
        self._roots = np.zeros((streams, self._paths.shape[1]), np.int32)
        self._roots[:, STREAM], self._roots[:, MARGIN] = range(streams), WIDEST_MARGIN
        self._candidates = np.zeros_like(self._roots)  # a label of 0 means none
        self._unfinished = np.zeros(streams, np.int32)
        """The most evidence that a longer path has had since the candidate was complete."""
        self._clock = 0
        self.no_reports = Reports(np.zeros(0, np.intp), self._paths, np.zeros(0, np.intp))

    def step(self, logits: Values) -> Reports:
        """Takes Q8 logits [streams, PHONEME_OUTPUTS]."""
        constants, costs = self._constants, step_costs(logits, self._constants)
        self._tick(self._frames)
        self._advance(costs)
        self._change_lead_in(costs[:, 0] - self._frames * constants.lead_in_fall)
        self._nominate()
        return self._report()

    def run(self, logits: Values) -> Reports:
        """Takes [streams, steps, PHONEME_OUTPUTS], with no sleep. A step ends in the hop before
        the next one's frames are complete."""
        parts = [self.no_reports]
        for step in range(logits.shape[1]):
            found = self.step(logits[:, step])
            parts.append(replace(found, hops=found.hops + (step + 2) * self._frames - 2))
        return Reports.join(parts)

    def sleep(self) -> Reports:
        """Takes a hop that is asleep, which is a pause."""
        self._tick(1)
        self._change_lead_in(-self._constants.lead_in_fall)
        return self._report()

    @property
    def is_at_rest(self) -> bool:
        """Whether more sleep would change nothing but the clock."""
        return not (
            len(self._paths) or self._candidates[:, LABEL].any() or self._roots[:, COST].any()
        )

    def begun(self) -> int:
        """How many hops ago the oldest of the first stream's promising paths began, or 0."""
        paths = np.vstack([self._paths, self._candidates[:1]])
        promising = paths[:, EVIDENCE] > self._constants.unfinished_lead
        return int((self._clock - paths[promising, START]).max(initial=0))

    def _change_lead_in(self, change: Table | int) -> None:
        cost = np.clip(self._roots[:, COST] + change, 0, self._constants.lead_in_cost)
        self._roots[:, COST], self._roots[:, EVIDENCE] = cost, -cost

    def _tick(self, hop_count: int) -> None:
        """A path ends once it has waited too long for its next phoneme."""
        paths = self._paths
        self._clock += hop_count
        goes_on = self._clock - paths[:, END] <= self._patience.take(paths[:, ARC])
        self._paths = paths.compress(goes_on, axis=0)

    def _advance(self, costs: Table) -> None:
        """Each path stays where it is or takes an arc, and a new one may leave the root."""
        constants, staying = self._constants, len(self._paths)
        self._roots[:, START] = self._clock
        sources = np.concatenate([self._paths, self._roots])
        streams, nodes, arcs, evidence = sources[:, : EVIDENCE + 1].T.astype(np.intp, order="C")
        best = self._roots[:, EVIDENCE].astype(np.intp)
        np.maximum.at(best, streams, evidence)
        max_gain = np.minimum(costs[:, 0], constants.filler_cost) + constants.insertion_bonus
        limit = np.minimum(best + max_gain - MIN_EVIDENCE, BEAM)

        # What a stream loses by an arc of each sound, and then by staying after such an arc.
        taking = np.minimum(costs[:, self._sounds[:, 0]], costs[:, self._sounds[:, 1]])
        losses = np.hstack([taking, np.minimum(taking, costs[:, :1]) + constants.insertion_bonus])
        counts = self._leaving.take(nodes) + (nodes > 0)
        source, ends = np.repeat(np.arange(len(sources)), counts), counts.cumsum()
        arc = (self._graph.first_arcs.take(nodes + 1) - ends).take(source) + np.arange(len(source))
        column, stays = self._sound_of.take(arc), (ends - counts)[:staying]
        column[stays], arc[stays] = self._sound_of.take(arcs[:staying]) + taking.shape[1], -1
        stream = streams.take(source)
        loss = losses.take(stream * losses.shape[1] + column)
        behind = (best.take(streams) - evidence).take(source) + loss
        kept = np.flatnonzero(behind < limit.take(stream))
        if len(kept) > constants.paths:
            buckets = behind.take(kept) >> BUCKET_SHIFT
            kept = kept.compress(_best_of_each(stream.take(kept), buckets, constants.paths))

        source, stream, arc, loss = (each.take(kept) for each in (source, stream, arc, loss))
        paths, cost = sources.take(source, axis=0), loss - (arc < 0) * constants.insertion_bonus
        gain = max_gain.take(stream) - loss
        for total, change in ((EVIDENCE, gain), (COST, cost), (WORD_COST, cost)):
            paths[:, total] = np.minimum(paths[:, total] + change, MAX_EVIDENCE)
        moving = np.flatnonzero(arc >= 0)
        self._move(paths, moving, arc.take(moving))
        self._paths = _merge(paths, stream << 16 | paths[:, NODE]) if len(paths) else paths

    def _move(self, paths: Table, rows: Indices, arc: Indices) -> None:
        """At the end of a word, its excess cost is noted, and its slot gets its addend."""
        node, last, end, depth = (paths[:, column] for column in (NODE, ARC, END, DEPTH))
        node[rows], last[rows], end[rows] = self._graph.arcs[:, 0][arc], arc, self._clock
        depth[rows] = np.minimum(depth[rows] + 1, MAX_DEPTH)
        ends_word = self._ends_word.take(arc)
        rows, ends = rows.compress(ends_word), self._graph.arcs[:, 3][arc.compress(ends_word)]
        length, code, addend = self._graph.word_ends.take(ends, axis=0).T
        word_cost, worst = paths[:, WORD_COST], paths[:, WORST_WORD]
        worst[rows] = np.maximum(worst[rows], word_cost[rows] - length * self._constants.word_cost)
        word_cost[rows] = 0
        paths[rows, CODES.start + code] += addend

    def _nominate(self) -> None:
        """A path that began after the candidate ended is the next phrase, and waits its turn."""
        paths, candidates = self._paths, self._candidates
        ending = self._graph.node_endings.take(paths[:, NODE])
        if not len(rows := np.flatnonzero(ending)):
            return
        paths, ending = paths.take(rows, axis=0), ending.take(rows)
        complete = paths[:, COST] < MAX_COST_PER_PHONEME * paths[:, DEPTH]
        complete &= self._overlaps(paths) | (candidates[paths[:, STREAM], LABEL] == 0)
        if complete.any():
            paths = paths[complete]
            paths[:, _MEANING] += self._graph.endings[ending[complete]]
            paths = np.vstack([candidates[candidates[:, LABEL] > 0], paths])
            best = _merge(paths, paths[:, STREAM])
            old = candidates[best[:, STREAM]]
            replaced = (old[:, LABEL] == 0) | (best[:, EVIDENCE] > old[:, EVIDENCE])
            self._unfinished[best[replaced, STREAM]] = MIN_EVIDENCE
            candidates[best[:, STREAM]] = best

    def _overlaps(self, paths: Table) -> NDArray[np.bool_]:
        ends = np.where(self._candidates[:, LABEL] > 0, self._candidates[:, END], -1)
        return np.asarray(paths[:, START] <= ends.take(paths[:, STREAM]))

    def _report(self) -> Reports:
        """The candidates that no path may still beat. The speech that they explain is used up."""
        constants, candidates = self._constants, self._candidates
        if not candidates[:, LABEL].any():
            return self.no_reports
        overlaps = self._overlaps(self._paths)
        rivals = self._paths.compress(overlaps, axis=0)
        rivals = rivals.compress(self._leaving.take(rivals[:, NODE]) > 0, axis=0)
        stream = rivals[:, STREAM]
        lead = rivals[:, EVIDENCE] - candidates[stream, EVIDENCE]
        longer = rivals[:, DEPTH] >= candidates[stream, DEPTH]
        np.maximum.at(self._unfinished, stream[longer], rivals[longer, EVIDENCE])
        recent = self._clock - rivals[:, END] <= constants.wait_hops
        may_win = np.where(recent, lead > -constants.word_beam, lead > constants.unfinished_lead)
        may_win |= (
            longer
            & (lead > -constants.sentence_beam)
            & (self._ends_word.take(rivals[:, ARC]) | recent)
            & ((self._leaving[candidates[stream, NODE]] > 0) | (lead > -constants.word_beam))
        )
        due = candidates[:, LABEL] > 0
        due[stream[may_win]] = False
        if not due.any():
            return self.no_reports

        paths = candidates[due]
        slack_for_length = np.minimum(paths[:, DEPTH] * SLACK_PER_PHONEME, MAX_SLACK_FOR_LENGTH)
        doubts = np.select(
            [
                paths[:, CODES.start] > 0,
                self._unfinished[due] - paths[:, EVIDENCE] > constants.unfinished_lead,
                (paths[:, WORST_WORD] > constants.word_slack + slack_for_length)
                | (paths[:, COST] > paths[:, DEPTH] * constants.sentence_cost + SENTENCE_SLACK),
                paths[:, MARGIN] < constants.least_margin,
            ],
            [NEAR_MISS, MORE_SPEECH, UNCLEAR_WORD, CLOSE_CALL],
        )
        self._paths = self._paths.compress(~(overlaps & due.take(self._paths[:, STREAM])), axis=0)
        candidates[due] = 0
        self._roots[due, COST] = self._roots[due, EVIDENCE] = 0
        paths[:, START : END + 1] = self._clock - paths[:, START : END + 1]
        return Reports(np.zeros(len(paths), np.intp), paths, doubts)
