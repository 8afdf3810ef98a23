"""Public data sets: fetched, checked, and laid out as `train` and `evaluate` take them."""

import hashlib
import os
import re
import shutil
import tarfile
import time
import tomllib
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import quote

import requests

from gru_kws.errors import KwsError
from gru_kws.files import atomic, cache_folder, shipped
from gru_kws.progress import progress

RETRY_PAUSES = (1, 2, 4, 8, 16)
"""Seconds between attempts that bring nothing new. A host that never answered gets one."""
_CONNECT_SECONDS, _READ_SECONDS = 5, 60
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
STAMP = ".gru-kws-source"
"""Holds the checksum of the archive that a folder came from."""
OWN_FOLDER = "GRU_KWS_DATASETS"
"""The environment variable that names a folder to use as it is, in place of any download."""
_FILES_AT_ONCE = 8


@dataclass(frozen=True)
class Archive:
    folder: str
    url: str
    sha256: str
    files: dict[str, str]

    def destination(self, member: str) -> PurePosixPath | None:
        """Where a file of the archive goes, within its folder."""
        path = PurePosixPath(member)
        if path.is_absolute() or ".." in path.parts or "\\" in member or ":" in member:
            raise KwsError(f"{self.url} holds {member!r}, which would land outside its folder")
        for pattern, template in self.files.items():
            if match := re.fullmatch(pattern, str(path)):
                return PurePosixPath(match.expand(template))
        return None


@dataclass(frozen=True)
class Listing:
    """Single files of git repositories. In `text`, the address of a commit is followed by a line
    for each of its files: the split, the hash of its git blob, and its path, between tabs."""

    folder: str
    text: str

    @property
    def url(self) -> str:
        return self.text.partition("\n")[0]

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()

    def entries(self) -> Iterator[tuple[str, str, str]]:
        """Each file's address, hash and place in the folder."""
        for line in self.text.splitlines():
            if "\t" not in line:
                commit = line
                continue
            split, blob, path = line.split("\t")
            yield commit + quote(path), blob, f"{split}/{blob[:12]}{PurePosixPath(path).suffix}"


@dataclass(frozen=True)
class DataSet:
    """One without `archives` is only credited: it has no checksum that could be verified."""

    title: str
    published: str
    credit: str
    licence: str
    archives: tuple[Archive | Listing, ...]


def sources() -> dict[str, DataSet]:
    def text(name: str) -> str:
        return (shipped("datasets") / name).read_text(encoding="utf-8")

    tables = tomllib.loads(text("sources.toml"))
    for table in tables.values():
        table["archives"] = tuple(
            Listing(each["folder"], text(each["list"])) if "list" in each else Archive(**each)
            for each in table.get("archives", ())
        )
    return {name: DataSet(**table) for name, table in tables.items()}


def _members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Names and contents only, so that no link, device or permission can reach the disk."""
    with path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as content:
                        yield entry.filename, content
    else:
        with tarfile.open(path, "r|*") as tar:
            for member in tar:
                if member.isfile() and (data := tar.extractfile(member)):
                    yield member.name, data


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _transfer(url: str, path: Path) -> None:
    """Fetch what `path` still lacks of the file."""
    headers = {"Accept-Encoding": "identity", "Range": f"bytes={_size(path)}-"}
    timeout = _CONNECT_SECONDS, _READ_SECONDS
    with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
        if response.status_code == requests.codes.range_not_satisfiable:  # it is whole already
            return
        response.raise_for_status()
        resumed = response.status_code == requests.codes.partial_content
        done, left = _size(path) * resumed, int(response.headers.get("Content-Length", 0))
        total = done + left if left else None
        shown = {"initial": done, "unit": "B", "unit_scale": True, "disable": 0 < left < 1 << 23}
        with (
            path.open("ab" if resumed else "wb") as file,
            progress(None, "fetching", total, **shown) as bar,
        ):
            for block in response.iter_content(1 << 16):
                bar.update(file.write(block))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _git_blob(path: Path) -> str:
    return hashlib.sha1(b"blob %d\0" % _size(path) + path.read_bytes()).hexdigest()


def _retrieve(url: str, path: Path, checksum: str, digest: Callable[[Path], str]) -> None:
    """An interrupted transfer goes on where it stopped, in this run or the next."""
    failures, answered, most = 0, False, _size(path)
    if most and digest(path) == checksum:
        return
    while True:
        try:
            _transfer(url, path)
            break
        except requests.RequestException as error:
            status = None if error.response is None else error.response.status_code
            if _size(path) > most:
                failures, answered, most = 0, True, _size(path)
            answered |= status is not None
            lasting = status is not None and status not in _PASSING_STATUSES
            if lasting or failures >= (len(RETRY_PAUSES) if answered else 1):
                cause = f"HTTP {status}" if status else "the connection failed"
                raise KwsError(f"cannot download {url}: {cause}") from None
            time.sleep(RETRY_PAUSES[failures])
            failures += 1
    if digest(path) != checksum:
        path.unlink()
        raise KwsError(f"{url} does not match its checksum, so it was discarded")


def _unpack(archive: Archive, path: Path, stage: Path) -> None:
    for name, content in progress(_members(path), "unpacking", unit=" files"):
        if destination := archive.destination(name):
            (stage / destination).parent.mkdir(parents=True, exist_ok=True)
            with (stage / destination).open("wb") as file:
                shutil.copyfileobj(content, file)


def _gather(listing: Listing, downloads: Path) -> dict[str, Path]:
    """The files, by their places in the folder."""

    def one(entry: tuple[str, str, str]) -> tuple[str, Path]:
        url, blob, place = entry
        _retrieve(url, downloads / blob, blob, _git_blob)
        return place, downloads / blob

    entries, pool = list(listing.entries()), ThreadPoolExecutor(_FILES_AT_ONCE)
    try:
        return dict(progress(pool.map(one, entries), "fetching", len(entries), unit=" files"))
    finally:
        pool.shutdown(cancel_futures=True)


def _is_unpacked(archive: Archive | Listing, out: Path) -> bool:
    stamp = out / archive.folder / STAMP
    return stamp.is_file() and stamp.read_bytes() == archive.sha256.encode()


def missing(data_set: DataSet, out: Path) -> list[Archive | Listing]:
    """The archives that `out` does not have yet. Refuses if other files are in their way."""
    wanted = []
    for archive in data_set.archives:
        folder = out / archive.folder
        if _is_unpacked(archive, out):
            continue
        if folder.is_symlink() or folder.is_file() or (folder.exists() and any(folder.iterdir())):
            raise KwsError(f"{folder} is not this download: move it, or choose another --out")
        wanted.append(archive)
    return wanted


def fetch(archive: Archive | Listing, out: Path) -> None:
    """The archive's folder appears in `out` whole or not at all. What was fetched is kept only
    until then."""
    downloads, folder = out / ".gru-kws-downloads", out / archive.folder
    downloads.mkdir(parents=True, exist_ok=True)
    try:
        if isinstance(archive, Listing):
            fetched = _gather(archive, downloads)
        else:
            fetched = {"": downloads / archive.sha256}
            _retrieve(archive.url, fetched[""], archive.sha256, _sha256)
        folder.parent.mkdir(exist_ok=True)
        with atomic(folder) as stage:
            stage.mkdir()
            for place, path in fetched.items():
                if isinstance(archive, Archive):
                    _unpack(archive, path, stage)
                else:
                    (stage / place).parent.mkdir(exist_ok=True)
                    shutil.copyfile(path, stage / place)
            (stage / STAMP).write_bytes(archive.sha256.encode())
            if folder.exists():  # it is empty, and Windows renames onto no folder
                folder.rmdir()
        for path in fetched.values():
            path.unlink()
    finally:
        with suppress(OSError):  # it holds something for the next try
            downloads.rmdir()


def cached(name: str) -> Path:
    """The folder of a data set in the user's cache, fetched on first use, or else in OWN_FOLDER."""
    archives = sources()[name].archives
    if own := os.environ.get(OWN_FOLDER):
        if not (folder := Path(own, archives[0].folder)).is_dir():
            raise KwsError(f"{OWN_FOLDER} is set, and {folder} is no folder")
        return folder
    out = cache_folder("datasets")
    for archive in archives:
        if not _is_unpacked(archive, out):
            shutil.rmtree(out / archive.folder, ignore_errors=True)
            fetch(archive, out)
    return out / archives[0].folder
