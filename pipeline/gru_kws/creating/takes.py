"""From a few takes of each phrase to its template, by the lesson that the device also runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

import numpy as np

from gru_kws.data import audio, levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.corpus import Recording
from gru_kws.data.folders import visible
from gru_kws.data.labels import SILENCE, UNKNOWN, nfc, word_key
from gru_kws.data.takes import clipped
from gru_kws.errors import KwsError
from gru_kws.fixed import lesson
from gru_kws.fixed.embedding import Template
from gru_kws.fixed.lesson import MAX_TAKES, MIN_TAKES, Lesson, Verdict
from gru_kws.model.model import Model

MAX_FILES, MAX_SECONDS = 20, 30
GAP = np.zeros(SAMPLE_RATE * 3 // 5, np.int16)
"""Before and after each recording."""
ALIKE_RATIO = 0.7
"""Of the cost at which one template matches another, to its limit."""
_FAULTS = {
    Verdict.NONE: "has no speech that stands out from its background",
    Verdict.TOO_SHORT: "is too short",
    Verdict.TOO_LONG: "is too long: a phrase takes up to 1.8 s",
    Verdict.TOO_NOISY: "is too noisy, or too quiet",
    Verdict.UNLIKE: "disagrees with the other takes",
}

Takes = Mapping[str, Sequence[Path]]
"""The recordings of each phrase. One that has none is left for the device to learn."""


@dataclass(frozen=True)
class Learned:
    templates: dict[str, Template] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    used: list[Recording] = field(default_factory=list)


def gather(folder: Path | None, later: Sequence[str] = ()) -> Takes:
    """`folder` has a folder for each phrase, and `later` names those that the device will learn."""
    found: list[tuple[str, Sequence[Path]]] = []
    if folder is not None:
        if not folder.is_dir():
            raise KwsError(f"there is no folder {folder} of takes")
        for own in sorted(p for p in folder.iterdir() if p.is_dir() and visible(p.name)):
            if not 1 <= len(files := audio.recordings(own)) <= MAX_FILES:
                raise KwsError(
                    f"{own} has {len(files)} recordings: give {MIN_TAKES} to {MAX_TAKES} takes "
                    "of a phrase, or use `gru-kws train` to learn from many"
                )
            found.append((own.name, files))
        if not found:
            raise KwsError(f"{folder} needs a folder for each phrase, with its takes inside")
    found += [(name, ()) for name in later]
    if unfit := [name for name, _ in found if name.strip() in ("", SILENCE, UNKNOWN)]:
        raise KwsError(f"{unfit[0]!r} cannot name a phrase: use another name, or leave it out")
    keys = [word_key(name) for name, _ in found]
    if twice := [name for name, _ in found if keys.count(word_key(name)) > 1]:
        raise KwsError(f"the phrase {twice[0]!r} is to be learned twice")
    return {nfc(name.strip()): files for name, files in found}


def played(path: Path) -> Pcm:
    too_long = f"{path} is over {MAX_SECONDS} s long, and should hold only takes of one phrase"
    return np.concatenate([GAP, audio.join(audio.read_chunks(path), MAX_SECONDS, too_long), GAP])


def _is_clipped(pcm: Pcm) -> bool:
    return clipped(pcm[slice(*levels.word_span(pcm))])


def _learn_one(base: Model, phrase: str, files: Sequence[Path]) -> Learned:
    """Its notes say why any recording is not used."""
    assert base.embedding
    recordings = [played(path) for path in files]
    own = Lesson(base.recipe.front_end, base.embedding)
    heard = base.spotter(sleep=False).process(np.concatenate(recordings))
    samples = np.flatnonzero(heard.stepped) * base.recipe.front_end.hop
    places = np.cumsum([len(each) for each in recordings]).searchsorted(samples).tolist()
    step_levels = lesson.step_levels(heard.features, heard.stepped).tolist()
    verdicts, kept = [Verdict.NONE] * len(files), []
    for place, state, level in zip(places, heard.states[heard.stepped], step_levels, strict=True):
        if (verdict := own.step(state, level)) in (Verdict.GOOD, Verdict.UNLIKE):
            kept.append(place)
        elif verdict:
            verdicts[place] = verdict
    used = {kept[number] for number in own.used}
    last = max(used) if own.agreeing == MAX_TAKES else len(files) - 1
    faults = [
        f"{files[at].name} {_FAULTS[Verdict.UNLIKE if at in kept else verdicts[at]]}"
        for at in range(last + 1)
        if at not in used
    ]
    if (template := own.template()) is None:
        raise KwsError(
            f"{phrase!r} needs {MIN_TAKES} good takes that agree, and has {own.agreeing}"
            + "".join(f"; {fault}" for fault in faults[:MAX_TAKES])
        )
    notes = [f"Not used for {phrase!r}: {fault}." for fault in faults]
    if loud := [files[at].name for at in sorted(used) if _is_clipped(recordings[at])]:
        notes.append(
            f"Clipped, so {phrase!r} will be missed more often: {', '.join(loud)}. Record again"
            " with less gain."
        )
    if own.agreeing < len(own.used):
        notes.append(
            f"The takes of {phrase!r} disagree, so it will be missed more often. Check that each"
            " holds the phrase and nothing else."
        )
    if last < len(files) - 1:
        notes.append(f"{phrase!r} is learned from its first {MAX_TAKES} good takes.")
    return Learned({phrase: template}, notes, [Recording(files[at]) for at in sorted(used)])


def _alike(templates: Mapping[str, Template]) -> list[str]:
    pairs = {
        frozenset((one, other)): f"{one!r} sounds like {other!r}, or like a part of it: change one."
        for (one, own), (other, its) in permutations(templates.items(), 2)
        if own.data and its.data and lesson.align(own.rows, its.rows)[0] < ALIKE_RATIO * own.limit
    }
    return list(pairs.values())


def learn(base: Model, takes: Takes) -> Learned:
    if takes and not base.embedding:
        raise KwsError("that model's network cannot learn phrases from takes: leave out --from")
    templates, notes, used = dict.fromkeys(takes, Template()), [], []
    for own in (_learn_one(base, phrase, files) for phrase, files in takes.items() if files):
        templates |= own.templates
        notes += own.notes
        used += own.used
    return Learned(templates, notes + _alike(templates), used)
