"""`download` against a loopback server, with small archives in the real ones' layout."""

import hashlib
import io
import re
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from gru_kws.data import audio, corpus, download
from gru_kws.errors import KwsError

WAV = audio.to_wav(np.arange(800, dtype=np.int16))


def tar(files, links=(), mode="w:gz"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, target in links:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, WAV if name.endswith(".wav") else b"")
    return buffer.getvalue()


def chapter(speaker, part="dev-clean"):
    stem = f"LibriSpeech/{part}/{speaker}/7/{speaker}-7"
    return {f"{stem}-0.flac": WAV, f"{stem}.trans.txt": f"{speaker}-7-0 SAY YES\n".encode()}


ESC = ["1-1-A-0", "3-2-B-41", "4-3-A-10", "5-4-A-1", "1-5-A-14", "4-6-A-2"]
ARCHIVES = {
    "speech_commands": tar({"./yes/a_nohash_0.wav": WAV, "./_background_noise_/hiss.wav": WAV}),
    "speech_commands_test": tar({"./_silence_/a.wav": WAV, "./LICENSE": b"CC"}),
    "speech": tar({"LibriSpeech/LICENSE.TXT": b"CC"} | chapter(1) | chapter(422) | chapter(5338)),
    "noise": zipped(["ESC/LICENSE", "ESC/audio/", *(f"ESC/audio/{name}.wav" for name in ESC)]),
}
ARCTIC = {"cmu/wav/arctic_a01.wav": WAV, "cmu/etc/txt.done.data": b'( arctic_a01 "Say yes" )\n'}
MORE_SPEECH = {
    "more_speech/train-clean-100": tar(chapter(19, "train-clean-100")),
    "more_speech/dev-other": tar(chapter(116, "dev-other") | chapter(1585, "dev-other")),
    "more_speech/test-clean": tar(chapter(61, "test-clean")),
    **{f"more_speech/train/arctic/{name}": tar(ARCTIC, mode="w:bz2") for name in ("bdl", "slt")},
}
# The hashes are those of `git hash-object`.
LISTED = {
    "train": (b"hello\n", "ce013625030ba8dba906f756967f9e9ca394464a"),
    "validation": (b"hello world\n", "3b18e512dba79e4c8300dd08aeb37f8e728b8dad"),
}


@pytest.fixture
def server(monkeypatch):
    """The shipped sources, with each address and checksum pointing at this server's content."""
    state = SimpleNamespace(content=ARCHIVES | MORE_SPEECH, sent={}, requests=[], faults=[])
    state.content["speech_commands_v1"] = ARCHIVES["speech_commands"]
    state.content |= {f"a%20b/{split}.wav": content for split, (content, _) in LISTED.items()}
    monkeypatch.delenv(download.OWN_FOLDER, raising=False)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(name := self.path[1:])
            body = state.sent.get(name, state.content[name])
            fault = state.faults.pop(0) if state.faults else None
            start = int(self.headers["Range"][6:-1]) if fault != "no ranges" else 0
            if fault == "hang up":
                return
            if body is None or fault == "busy" or start >= len(state.content[name]):
                self.send_error(404 if body is None else 503 if fault else 416)
                return
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(state.content[name]) - start)
            self.end_headers()
            self.wfile.write(body[start:][: 70_000 if fault == "cut" else None])

        def log_message(self, *_):
            pass

    def served(archive):
        if isinstance(archive, download.Listing):
            lines = [f"{split}\t{blob}\ta b/{split}.wav" for split, (_, blob) in LISTED.items()]
            return replace(
                archive, text="\n".join([f"http://127.0.0.1:{httpd.server_port}/", *lines])
            )
        url = f"http://127.0.0.1:{httpd.server_port}/{archive.folder}"
        digest = hashlib.sha256(state.content[archive.folder]).hexdigest()
        return replace(archive, url=url, sha256=digest)

    def sources():
        return {n: replace(s, archives=tuple(map(served, s.archives))) for n, s in real.items()}

    real = download.sources()
    monkeypatch.setattr(download, "sources", sources)
    monkeypatch.setattr(download, "RETRY", download.RETRY.new(total=3, backoff_factor=0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield state
        httpd.shutdown()


def test_what_it_brings_is_ready_for_training(server, cli, tmp_path):
    command = ["download", "speech-commands", "librispeech-dev", "esc10", "--out", tmp_path]
    result = cli(*command)
    assert result.status == 0
    assert "CC BY 4.0: Pete Warden" in result.out
    assert {path.name for path in tmp_path.iterdir()} == set(ARCHIVES)
    assert [clip.word for clip in corpus.clips(tmp_path / "speech_commands")] == ["yes"]
    assert len(corpus.background(tmp_path / "speech_commands")) == 1
    assert [clip.word for clip in corpus.clips(tmp_path / "speech_commands_test")] == ["_silence_"]
    speech = corpus.speech(tmp_path / "speech")
    assert {r.split: r.speaker for r in speech} == {
        "train": "1",
        "validation": "422",
        "test": "5338",
    }
    assert all(recording.says("yes") for recording in speech)
    noise = {
        recording.source.stem: recording.split for recording in corpus.noise(tmp_path / "noise")
    }
    assert noise == dict(zip(ESC[:4], ["train", "train", "test", "validation"], strict=True))
    assert (tmp_path / "noise" / "LICENSE").exists()

    assert cli(*command).out == result.out
    assert server.requests == list(ARCHIVES)


@pytest.mark.parametrize(
    ("sent", "problem"),
    [
        (None, "HTTP 404"),
        (bytes(len(ARCHIVES["noise"])), "does not match its checksum"),
    ],
    ids=["missing", "altered"],
)
def test_a_bad_transfer_leaves_nothing_and_can_be_repeated(server, cli, tmp_path, sent, problem):
    server.sent["noise"] = sent
    result = cli("download", "esc10", "--out", tmp_path)
    assert result.status == 1
    assert problem in result.err.splitlines()[-1]
    assert not list(tmp_path.iterdir())
    server.sent.clear()
    assert cli("download", "esc10", "--out", tmp_path).status == 0


def test_a_folder_of_the_users_is_refused_before_anything_is_fetched(server, cli, tmp_path):
    (tmp_path / "noise").mkdir()
    (mine := tmp_path / "noise" / "mine.wav").write_bytes(WAV)
    result = cli("download", "librispeech-dev", "esc10", "--out", tmp_path)
    assert (result.status, server.requests, mine.read_bytes()) == (1, [], WAV)
    assert "noise is not this download" in result.err


@pytest.mark.parametrize("name", ["../../escaped", "{tmp}/escaped"])
def test_an_archive_cannot_write_outside_its_folder(server, cli, tmp_path, name):
    server.content["speech_commands"] = tar({"yes/a.wav": WAV, name.format(tmp=tmp_path): WAV})
    result = cli("download", "speech-commands", "--out", tmp_path / "out")
    assert "outside its folder" in result.err
    kept = [path.parent.name for path in tmp_path.rglob("*") if path.is_file()]
    assert kept == [".gru-kws-downloads"]


def test_links_are_not_unpacked(server, cli, tmp_path):
    server.content["speech_commands"] = tar({"yes/a.wav": WAV}, links=[("yes", str(tmp_path))])
    assert cli("download", "speech-commands", "--out", tmp_path / "out").status == 0
    assert (tmp_path / "out/speech_commands/yes/a.wav").exists()
    assert not (tmp_path / "a.wav").exists()


def test_more_speech_is_laid_out_by_split(server, cli, tmp_path):
    names = ["librispeech-train", "librispeech-dev-other", "librispeech-test", "arctic"]
    assert cli("download", *names, "--out", tmp_path).status == 0
    speech = corpus.speech(tmp_path / "more_speech")
    assert {r.speaker: r.split for r in speech} == {
        **dict.fromkeys(["19", "1585", "arctic_a01.wav"], "train"),
        **{"116": "validation", "61": "test"},
    }
    assert [recording.text.lower() for recording in speech] == ["say yes"] * 6


def test_all_the_sets_fit_in_one_folder(server, cli, tmp_path):
    sets = {name: each for name, each in download.sources().items() if each.archives}
    assert cli("download", *sets, "--out", tmp_path).status == 0
    assert not any(download.missing(each, tmp_path) for each in sets.values())


def test_listed_files_are_checked_one_by_one_and_fetched_once(server, cli, tmp_path):
    server.sent["a%20b/validation.wav"] = b"hello WORLD\n"
    assert "does not match its checksum" in cli("download", "music", "--out", tmp_path).err
    assert not (tmp_path / "everyday").exists()
    server.sent.clear()
    assert cli("download", "music", "--out", tmp_path).status == 0
    found = {p.parent.name: p.read_bytes() for p in tmp_path.rglob("*.wav")}
    assert found == {split: content for split, (content, _) in LISTED.items()}
    assert server.requests.count("a%20b/train.wav") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["everyday"]


def test_a_list_can_name_its_files_and_give_one_twice(server, tmp_path):
    address, blob = download.sources()["music"].archives[0].url, LISTED["train"][1]
    lines = [f"{place}\t{blob}\ttrain.wav" for place in ("./", "x/y/", "other.wav")]
    download.fetch(download.Listing("a/b/c", "\n".join([f"{address}a%20b/", *lines])), tmp_path)
    found = {str(path.relative_to(tmp_path / "a/b/c")) for path in tmp_path.rglob("*.wav")}
    assert found == {"train.wav", "x/y/train.wav", "other.wav"}
    assert len(server.requests) == 1


def test_the_shipped_lists_pin_each_file_and_hold_no_test_part():
    archives = [each for one in download.sources().values() for each in one.archives]
    places = []
    for listing in (each for each in archives if isinstance(each, download.Listing)):
        for url, blob, place in listing.entries():
            assert re.match(r"https://raw\.githubusercontent\.com/[^/]+/[^/]+/[0-9a-f]{40}/", url)
            assert re.fullmatch(r"[0-9a-f]{40}", blob)
            assert not {"", "..", "test"} & set(place.split("/"))
            places.append((listing.folder, place))
    assert len(set(places)) == len(places) > 30_000


@pytest.fixture
def large(server, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    content = np.random.default_rng(0).bytes(500_000)
    server.content["speech"] = tar({"LibriSpeech/large": content})
    return content


@pytest.mark.parametrize(
    "faults", [["busy"] * 3, ["hang up"], ["cut"] * 6, ["cut", "busy", "hang up", "no ranges"]]
)
def test_a_transfer_goes_on_after_passing_faults(server, large, faults):
    server.faults += faults
    assert (download.cached("librispeech-dev") / "large").read_bytes() == large
    assert not server.faults
    count = len(server.requests)
    download.cached("librispeech-dev")
    assert len(server.requests) == count


@pytest.mark.parametrize(
    ("faults", "problem"),
    [
        (["hang up"] * 2, "connection failed"),
        (["busy"] * 4, "HTTP 503"),
        (["cut"] + ["hang up"] * 4, "connection failed"),
    ],
    ids=["offline", "busy", "lost"],
)
def test_a_lasting_fault_ends_it_and_the_next_run_goes_on(server, large, faults, problem):
    server.faults += faults
    with pytest.raises(KwsError, match=problem):
        download.cached("librispeech-dev")
    assert len(server.requests) == len(faults)
    assert (download.cached("librispeech-dev") / "large").read_bytes() == large
