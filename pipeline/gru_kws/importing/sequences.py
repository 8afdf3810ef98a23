"""Reads the user's sequences from .npy, .npz or CSV, as an array [sequences, steps, inputs]."""

import csv
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gru_kws.errors import KwsError

MAX_BYTES = {".npy": 8 << 30, ".npz": 2 << 30, ".csv": 256 << 20}  # only the first is mapped
_MIN_WINDOWS = 1000

Sequences = NDArray[Any]


@dataclass(frozen=True)
class Layout:
    """What a model takes."""

    inputs: int
    steps: int | None = None
    tokens: int | None = None

    def __str__(self) -> str:
        return "(sequences, steps)" if self.tokens else f"(sequences, steps, {self.inputs})"

    def fit(self, data: NDArray[Any]) -> Sequences | None:
        """With the axes of one that it may leave out, or None if it has another shape."""
        if self.inputs == 1 and data.ndim in (1, 2) and (data.ndim == 1 or data.shape[-1] != 1):
            data = data[..., None]
        if data.ndim not in (2, 3) or data.shape[-1] != self.inputs or not data.size:
            return None
        return data if data.ndim == 3 else data[None]

    def checked(self, data: NDArray[Any], source: object) -> Sequences:
        if data.dtype.kind not in "biuf":
            raise KwsError(f"{source} holds {data.dtype}, and must hold real numbers")
        if (sequences := self.fit(data)) is None:
            raise KwsError(f"{source} has shape {data.shape}; the model takes {self}")
        if not np.abs([float(data.min()), float(data.max())]).max() < np.finfo(np.float32).max:
            raise KwsError(f"{source} holds NaN or infinity")
        if self.tokens and data.dtype.kind == "f" and (data != np.rint(data)).any():
            raise KwsError(f"{source} holds fractions, and the model takes tokens")
        return sequences


def _check_size(path: Path, size: int, kind: str) -> None:
    if size > MAX_BYTES[kind]:
        raise KwsError(f"{path} is over {MAX_BYTES[kind] >> 20} MB: a few thousand sequences do")


def _npz(path: Path, name: str | None, layout: Layout) -> NDArray[Any]:
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()), ".npz")
    with np.load(path) as arrays:
        names = list(arrays)
        if name is None and len(names) > 1:
            # Labels can pass for one long sequence, so only several sequences count.
            shaped = {key: layout.fit(arrays[key]) for key in names}
            fitting = [key for key, array in shaped.items() if array is not None and len(array) > 1]
            names = fitting or names
        chosen = [key for key in names if name in (None, key)]
        if len(chosen) != 1:
            listed = ", ".join(f"{key!r:.40}" for key in names[:10])
            raise KwsError(f"{path} holds the arrays {listed}: name one, as in {path.name}:NAME")
        return np.asarray(arrays[chosen[0]])


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _csv_table(path: Path) -> NDArray[np.float64]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise KwsError(f"{path} is not .npy, .npz or CSV in UTF-8") from None
    lines = [line for line in lines if line.strip(" \t;,")]
    if not lines:
        raise KwsError(f"{path} is empty")
    delimiter = next((mark for mark in "\t;," if mark in lines[-1]), None)
    if delimiter and all(line.endswith(delimiter) for line in lines[1:] or lines):
        lines = [line.removesuffix(delimiter) for line in lines]
    first = next(csv.reader(lines, delimiter=delimiter)) if delimiter else [lines[0].split()[0]]
    # pandas numbers the columns that have no names, and gives its index no heading.
    indexed = len(first) > 1 and not first[0]
    numbered = len(first) > 1 and first[indexed:] == list(map(str, range(len(first) - indexed)))
    header = numbered or not any(map(_is_number, first))
    if header and len(lines) == 1:
        raise KwsError(f"{path} holds no numbers")
    try:
        table = np.loadtxt(
            lines[header:], comments=None, delimiter=delimiter, quotechar='"', ndmin=2
        )
    except ValueError as error:
        reason = re.sub(r" to float64|; use `usecols`.*| at row \d+,?", "", str(error))
        raise KwsError(f"{path} must be a table of numbers with decimal points: {reason}") from None
    return table[:, 1:] if indexed else table


def _csv(path: Path, layout: Layout) -> NDArray[Any]:
    table = _csv_table(path)
    columns, inputs, steps = table.shape[1], layout.inputs, layout.steps
    if columns == inputs:
        return table
    if layout.tokens or (columns == steps * inputs if steps else inputs == 1):
        return table.reshape(len(table), -1, inputs)
    whole = f", or {steps * inputs} for a sequence" if steps and steps > 1 else ""
    raise KwsError(f"{path} has {columns} columns; the model takes {inputs} for a step{whole}")


def _windows(sequences: Sequences, steps: int | None) -> Sequences:
    """One long recording, in pieces of the length that the model was trained on."""
    if len(sequences) > 1 or not steps or sequences.shape[1] <= steps:
        return sequences
    stride = min(max(sequences.shape[1] // _MIN_WINDOWS, 1), steps)
    return sliding_window_view(sequences[0], steps, axis=0)[::stride].swapaxes(1, 2)


def read(path: Path, layout: Layout) -> Sequences:
    """A path that ends in `.npz:NAME` names one array of the file."""
    name = None
    if named := re.fullmatch(r"(.*\.npz):(.+)", str(path), re.IGNORECASE):
        path, name = Path(named[1]), named[2]
    kind = suffix if (suffix := path.suffix.lower()) in MAX_BYTES else ".csv"
    _check_size(path, path.stat().st_size, kind)
    if kind == ".csv":
        data = _csv(path, layout)
    else:
        try:
            open_memmap = np.lib.format.open_memmap
            data = _npz(path, name, layout) if kind == ".npz" else open_memmap(path, "r")
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            raise KwsError(
                f"{path} is no whole array of numbers: pad the sequences to one length, "
                "and write them with numpy.save"
            ) from None
    return _windows(layout.checked(data, path), layout.steps)
