"""What is said in recordings of speech, from the text files beside them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.data.folders import LeftOut
from gru_kws.data.labels import nfc, readings, spoken
from gru_kws.errors import KwsError

MAX_BYTES = 64 << 20
_LISTING = ".trans.txt"
_SEPARATOR = re.compile(r"""["']?(?:[\s,;:|]|$)""")
_LONGEST_NAME = 260
SHORT_SECONDS, REACH_SHARE = 120, 0.05
"""In a longer recording, a word's places together reach this far, or this share of its length."""


def _lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_BYTES:
        raise KwsError(f"{path} is over {MAX_BYTES >> 20} MB: split it")
    try:
        if "\0" in (text := path.read_text(encoding="utf-8-sig")):
            raise UnicodeError
    except UnicodeError:
        raise KwsError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    # Files that were joined have a byte order mark at each seam.
    return list(filter(None, map(_typed, text.replace("\ufeff", "").splitlines())))


def _typed(text: str) -> str:
    return " ".join(nfc(text).split())


def _entry(line: str, names: dict[str, Path]) -> tuple[Path, str] | None:
    """The recording with the longest name that starts the line, and the rest of the line."""
    line = line.removeprefix("( ").removesuffix('" )').lstrip("\"'")  # Festival's ( NAME "TEXT" )
    for cut in reversed(list(_SEPARATOR.finditer(line, 0, _LONGEST_NAME))):
        name = line[: cut.start()]
        if recording := names.get(name) or names.get(name.casefold()):
            return recording, line[cut.end() :].strip(' \t,;:|"')
    return None


def read(
    files: Sequence[Path], recordings: Sequence[Path], left_out: LeftOut
) -> tuple[dict[Path, str], list[Path]]:
    """The text of each recording that has one, and those of the `files` that are transcripts.

    A transcript has a line for each recording: its name, and what is said. Or else it is named
    like one recording, and holds only what is said.
    """
    names: defaultdict[Path, dict[str, Path]] = defaultdict(dict)
    for path in recordings:
        for name in map(_typed, (path.stem, path.name)):
            names[path.parent][name] = path
            names[path.parent].setdefault(name.casefold(), path)
    texts: defaultdict[Path, list[str]] = defaultdict(list)
    used = []
    for path in files:
        beside, name = names[path.parent], _typed(path.name).casefold()
        namesake = beside.get(name.removesuffix(_LISTING).removesuffix(".txt"))
        if not name.endswith(_LISTING) and not (name.endswith(".txt") and namesake):
            continue
        used.append(path)
        entries = [(line, _entry(line, beside)) for line in _lines(path)]
        if not entries:
            left_out["an empty transcript"].append(path.name)
        if namesake and not (name.endswith(_LISTING) and any(entry for _, entry in entries)):
            texts[namesake] += [line for line, _ in entries]
            continue
        for line, entry in entries:
            if entry:
                texts[entry[0]].append(entry[1])
            else:
                left_out["a transcript's line for no recording"].append(f"{path.name}: {line[:30]}")
    return {path: " ".join(lines) for path, lines in texts.items()}, used


def places(text: str, word: str) -> list[float]:
    """Each place where `text` has the word or phrase, as a share of the text's length."""
    whole = f" {spoken(text)} "
    if not (wanted := [re.escape(each) for each in readings(word) if f" {each} " in whole]):
        return []
    return [found.end() / len(whole) for found in re.finditer(f" ({'|'.join(wanted)})(?= )", whole)]


def excuses(
    text: str, length: int, word: str, samples: ArrayLike, scores: ArrayLike
) -> NDArray[np.bool_]:
    """Which of a word's events the transcript of a recording of `length` samples accounts for.

    Each time that it has the word excuses one event, the strongest first. In a long recording that
    event must lie about where the word does, or an hour of talk would excuse every common word.
    """
    samples, free = np.asarray(samples), [share * length for share in places(text, word)]
    excused = np.zeros(len(samples), np.bool_)
    short = SHORT_SECONDS * SAMPLE_RATE
    reach = length if length <= short else max(short, REACH_SHARE * length) / max(len(free), 1)
    for at in np.argsort(-np.asarray(scores, float), kind="stable") if free else ():
        distances = np.abs(np.array(free) - samples[at])
        if free and distances.min() <= reach:
            excused[at] = True
            del free[distances.argmin()]
    return excused
