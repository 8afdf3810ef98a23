"""Spectrograms in an SQLite file, so that each is computed once and none stays in memory.

Several runs may share the file. A run holds the keys of its rows until it ends, so rows are deleted
only when no run has the file open.
"""

import hashlib
import json
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gru_kws.errors import KwsError
from gru_kws.files import cache_folder
from gru_kws.fixed.settings import FrontEnd
from gru_kws.progress import progress
from gru_kws.training.corpus.segments import Analysed, Segment, Word
from gru_kws.training.corpus.spectrogram import Codes

_VERSION = 1
"""Raise it when the way that segments are found, aligned or synthesized changes."""
_PREPARE = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 16384; PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS sources (name TEXT PRIMARY KEY, version TEXT, contents TEXT);
    CREATE TABLE IF NOT EXISTS spectrograms (codes BLOB);
    DELETE FROM spectrograms WHERE rowid NOT IN (
        SELECT json_extract(segment.value, '$[4]')
        FROM sources, json_each(sources.contents, '$[0]') AS segment
    );
"""
"""`$[4]` is a segment's key. Replaced and unfinished sources leave rows that no segment names."""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:24]


@dataclass(frozen=True)
class Source:
    """A recording or a synthesized take. A new `version` of a `name` replaces the old one.

    `analyse` yields its segments, and a string for each remark that the user should see.
    """

    name: object
    version: object
    analyse: Callable[[], Iterable[Analysed | str]]


@dataclass(frozen=True)
class Contents:
    segments: list[Segment]
    remarks: list[str]


def _parse(text: str) -> Contents:
    rows, remarks = json.loads(text)
    return Contents(
        [Segment(n, peak, rms, tuple(map(Word._make, w)), key) for n, peak, rms, w, key in rows],
        remarks,
    )


class Cache:
    def __init__(self, database: sqlite3.Connection, front_end: FrontEnd) -> None:
        self._database, self._lock, self.front_end = database, threading.Lock(), front_end

    def _execute(self, statement: str, *values: object) -> tuple[list[tuple[str]], int]:
        with self._lock:
            cursor = self._database.execute(statement, values)
            return cursor.fetchall(), cursor.lastrowid or 0

    def _stored(self, name: str, version: str) -> Contents | None:
        query = "SELECT contents FROM sources WHERE name = ? AND version = ?"
        rows, _ = self._execute(query, name, version)
        return _parse(rows[0][0]) if rows else None

    def _contents(self, source: Source) -> Contents:
        name, version = digest(source.name, self.front_end), digest(source.version, _VERSION)
        if stored := self._stored(name, version):
            return stored
        contents = Contents([], [])
        for result in source.analyse():
            if isinstance(result, str):
                contents.remarks.append(result)
            else:
                _, key = self._execute("INSERT INTO spectrograms VALUES (?)", result[1].tobytes())
                contents.segments.append(result[0]._replace(key=key))
        # If another run was quicker, its keys stand, because its checkpoint depends on them.
        self._execute(
            "INSERT INTO sources VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE"
            " SET version = excluded.version, contents = excluded.contents"
            " WHERE version != excluded.version",
            name,
            version,
            json.dumps([contents.segments, contents.remarks]),
        )
        return self._stored(name, version) or contents

    def contents(self, sources: Sequence[Source], title: str) -> list[Contents]:
        """What each source holds. Those that are new are analysed on all cores."""
        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            results = pool.map(self._contents, sources)
            return list(progress(results, title, len(sources)))
        finally:
            pool.shutdown(cancel_futures=True)

    def read(self, segment: Segment, first: int, last: int) -> Codes:
        """The frames from `first` up to `last`."""
        bands = self.front_end.bands
        with self._database.blobopen("spectrograms", "codes", segment.key, readonly=True) as blob:
            blob.seek(first * bands)
            return np.frombuffer(blob.read((last - first) * bands), np.uint8).reshape(-1, bands)


def _connect(path: Path, timeout: float = 600) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)


def _damaged(path: Path) -> bool:
    try:
        with closing(_connect(path)) as database:
            return bool(database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
    except sqlite3.OperationalError:  # the disk's fault, and not the file's
        raise
    except sqlite3.DatabaseError:
        return True


def _prepare(path: Path) -> None:
    """Makes the tables and deletes the unused rows, unless another run has the file open.

    In WAL mode, an open connection keeps a shared lock, which denies the exclusive one.
    """
    try:
        with closing(_connect(path, timeout=0)) as database:
            database.executescript(_PREPARE)
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise


@contextmanager
def _one_at_a_time(path: Path) -> Iterator[None]:
    """An empty database serves as a lock on every system, and a killed run frees it."""
    with closing(_connect(path)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def open_cache(front_end: FrontEnd) -> Iterator[Cache]:
    """A damaged cache is started anew."""
    path = cache_folder("corpus") / "spectrograms.sqlite"
    try:
        with _one_at_a_time(path.with_name("opening.lock")):
            if _damaged(path):
                for part in path.parent.glob(f"{path.name}*"):
                    part.unlink()
            _prepare(path)
        with closing(_connect(path)) as database:
            database.execute("PRAGMA synchronous = NORMAL")
            yield Cache(database, front_end)
    except sqlite3.Error as error:
        raise KwsError(f"{path}: {error}") from None
