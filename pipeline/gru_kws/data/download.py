"""Public data sets: fetched, checked, and laid out as `train` and `evaluate` take them."""

import hashlib
import os
import re
import shutil
import tarfile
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
from requests.adapters import HTTPAdapter, Retry

from gru_kws.data.splits import SPLITS
from gru_kws.errors import KwsError
from gru_kws.files import atomic, cache_folder, shipped
from gru_kws.progress import progress

RETRY = Retry(
    total=5,
    backoff_factor=1,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    respect_retry_after_header=False,
    raise_on_status=False,
)
_CONNECT_SECONDS, _READ_SECONDS = 5, 60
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
    """Single files of git repositories. In `text`, the address of a folder of a commit is followed
    by a line for each file: its place, the hash of its git blob, and its path, between tabs.

    A place that ends in a slash keeps the file's name, and one that is only a split names the file
    by its hash.
    """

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
                address = line
                continue
            place, blob, path = line.split("\t")
            if place in SPLITS:
                place += f"/{blob[:12]}{PurePosixPath(path).suffix}"
            elif place.endswith("/"):
                place += PurePosixPath(path).name
            yield address + quote(path), blob, place


@dataclass(frozen=True)
class DataSet:
    """One without `archives` is only credited: no model learns from it."""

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


def _transfer(url: str, path: Path) -> bool:
    """Fetch what `path` still lacks of the file. False if the connection broke on the way."""
    headers = {"Accept-Encoding": "identity", "Range": f"bytes={_size(path)}-"}
    # A computer that is offline should not wait long for a host that has never answered.
    retry = RETRY if _size(path) else RETRY.new(connect=1, read=1, other=1)
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            response = session.get(
                url, headers=headers, stream=True, timeout=(_CONNECT_SECONDS, _READ_SECONDS)
            )
        except requests.RequestException:
            raise KwsError(f"cannot download {url}: the connection failed") from None
        if response.status_code == requests.codes.range_not_satisfiable:  # it is whole already
            return True
        if not response.ok:
            raise KwsError(f"cannot download {url}: HTTP {response.status_code}")
        resumed = response.status_code == requests.codes.partial_content
        done, left = _size(path) * resumed, int(response.headers.get("Content-Length", 0))
        shown = {"initial": done, "unit": "B", "unit_scale": True, "disable": 0 < left < 1 << 23}
        with (
            path.open("ab" if resumed else "wb") as file,
            progress(None, "fetching", done + left if left else None, **shown) as bar,
            suppress(requests.RequestException),
        ):
            for block in response.iter_content(1 << 16):
                bar.update(file.write(block))
            return True
    return False


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _git_blob(path: Path) -> str:
    return hashlib.sha1(b"blob %d\0" % _size(path) + path.read_bytes()).hexdigest()


def _retrieve(url: str, path: Path, checksum: str, digest: Callable[[Path], str]) -> None:
    """An interrupted transfer goes on where it stopped, in this run or the next."""
    if _size(path) and digest(path) == checksum:
        return
    most = -1
    while not _transfer(url, path):
        if _size(path) <= most:
            raise KwsError(f"cannot download {url}: the connection failed")
        most = _size(path)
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
    """The files, by their places in the folder. Two places may hold the same file."""
    entries = list(listing.entries())
    urls, pool = {blob: url for url, blob, _ in entries}, ThreadPoolExecutor(_FILES_AT_ONCE)
    try:
        done = pool.map(lambda blob: _retrieve(urls[blob], downloads / blob, blob, _git_blob), urls)
        list(progress(done, "fetching", len(urls), unit=" files"))
    finally:
        pool.shutdown(cancel_futures=True)
    return {place: downloads / blob for _, blob, place in entries}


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
        folder.parent.mkdir(parents=True, exist_ok=True)
        with atomic(folder) as stage:
            stage.mkdir()
            for place, path in fetched.items():
                if isinstance(archive, Archive):
                    _unpack(archive, path, stage)
                else:
                    (stage / place).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, stage / place)
            (stage / STAMP).write_bytes(archive.sha256.encode())
            if folder.exists():  # it is empty, and Windows renames onto no folder
                folder.rmdir()
        for path in set(fetched.values()):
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
