"""`gru-kws serve` on loopback, with the `wyoming` package's own client."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import resample_poly
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong
from wyoming.wake import Detect

import gru_kws
from gru_kws.data import audio
from gru_kws.serve import server
from gru_kws.serve.session import Service
from gru_kws.targets import demo

SAID, WORDS = demo.recording(), ["yes", "down", "right", "no"]
FORMAT = {"rate": 16_000, "width": 2, "channels": 1}


@pytest.fixture(scope="module")
def service(shipped):
    return Service([shipped])


@asynccontextmanager
async def running(service, place=("127.0.0.1", 0)):
    ready = asyncio.get_running_loop().create_future()
    task = asyncio.create_task(server.serve(service, place, ready.set_result))
    try:
        async with asyncio.timeout(300):
            yield await ready
    finally:
        task.cancel()


async def answers(client):
    """All that the service has to say to what was sent so far."""
    await client.write_event(Ping().event())
    found = []
    while not Pong.is_type((event := await client.read_event()).type):
        found.append(event)
    return found


async def say(client, data=SAID.tobytes(), names=None, size=2_047, **format):  # noqa: B008
    await client.write_event(Detect(names).event())
    await client.write_event(AudioStart(**FORMAT | format).event())
    for at in range(0, len(data), size):
        await client.write_event(AudioChunk(**FORMAT | format, audio=data[at : at + size]).event())
    await client.write_event(AudioStop().event())
    return await answers(client)


async def heard(uri, **options):
    async with AsyncClient.from_uri(uri) as client:
        return [event.data.get("name", event.type) for event in await say(client, **options)]


def test_clients_at_once_each_get_their_own_words(service):
    async def talk():
        async with running(service) as uri:
            chosen = [None, ["down"], ["no", "yes", "of another service"], ["left"]]
            return await asyncio.gather(*(heard(uri, names=names) for names in chosen))

    assert asyncio.run(talk()) == [WORDS, ["down"], ["yes", "no"], ["not-detected"]]


def test_each_stream_starts_afresh_and_is_timed(service, shipped):
    async def talk():
        async with running(service) as uri, AsyncClient.from_uri(uri) as client:
            streams = [await say(client, size=640) for _ in range(2)]
            await client.write_event(
                AudioChunk(**FORMAT, audio=SAID.tobytes(), timestamp=7).event()
            )
            return *streams, await answers(client)

    first, second, stamped = asyncio.run(talk())
    times = [event.sample // 16 - 20 for event in gru_kws.detect(shipped, SAID)]
    assert first == second and [event.data["timestamp"] for event in first] == times
    assert {event.data["timestamp"] for event in stamped} == {7}


@pytest.mark.parametrize(("rate", "width", "channels"), [(48_000, 4, 2), (44_100, 3, 1)])
def test_other_formats_are_converted(service, rate, width, channels):
    samples = audio.to_pcm(resample_poly(SAID.astype(float), rate, 16_000)).repeat(channels)
    data = (samples.astype("<i4") << 16).view(np.uint8).reshape(-1, 4)[:, -width:].tobytes()

    async def talk():
        async with running(service) as uri:
            return await heard(uri, data=data, rate=rate, width=width, channels=channels)

    assert asyncio.run(talk()) == WORDS


def line(**fields):
    return json.dumps(fields).encode() + b"\n"


BAD = [
    b"not JSON\n",
    b"[]\n",
    b"x" * 200_000,
    b"[" * 50_000 + b"\n",
    line(type="audio-chunk"),
    line(type="audio-chunk", payload_length=1 << 40),
    line(type="describe", data_length=1 << 40),
    line(type="audio-chunk", data=FORMAT | {"rate": 1}),
    line(type="audio-chunk", data=FORMAT | {"width": 0}),
    line(type="detect", data={"names": 7}),
    line(type="detect", data={"names": ["no such word"]}),
]


def test_a_bad_client_is_sent_away_and_harms_no_other(service):
    async def send(uri, data):
        reader, writer = await asyncio.open_connection("127.0.0.1", uri.rpartition(":")[2])
        writer.write(data)
        try:
            return await reader.read()
        except ConnectionResetError:
            return b""
        finally:
            writer.close()

    async def talk():
        async with running(service) as uri:
            return await asyncio.gather(heard(uri), *(send(uri, data) for data in BAD))

    good, *replies = asyncio.run(talk())
    assert good == WORDS
    assert b"smaller chunks" in replies[5] and b"the wake words here are" in replies[-1]


def test_stalled_clients_keep_nobody_out(service, monkeypatch, tmp_path):
    monkeypatch.setattr(server, "MAX_CLIENTS", 3)
    monkeypatch.setattr(server, "PATIENCE_SECONDS", 0.05)

    async def talk():
        async with running(service, tmp_path / "s") as uri, AsyncExitStack() as stack:
            idle = [await stack.enter_async_context(AsyncClient.from_uri(uri)) for _ in range(3)]
            await asyncio.gather(*map(answers, idle))
            await answers(idle[0])
            assert await heard(uri) == WORDS
            assert await idle[1].read_event() is None and await answers(idle[0]) == []

            _, halfway = await asyncio.open_unix_connection(tmp_path / "s")
            halfway.write(line(type="audio-chunk", data=FORMAT, payload_length=100) + b"12")
            assert await heard(uri) == WORDS
            with pytest.raises(ConnectionError):  # it asks, and never reads an answer
                while True:
                    await idle[0].write_event(Describe().event())
            halfway.close()
            idle[0]._writer = None  # or leaving would raise the same again

    asyncio.run(talk())


@pytest.mark.slow
def test_the_command_serves_several_models_until_it_is_stopped(tmp_path):
    gru_kws.save(gru_kws.new("yes", wake="down"), tmp_path / "first")
    gru_kws.save(gru_kws.new(["no", "right"]), tmp_path / "second")
    command = [Path(sys.executable).with_name("gru-kws"), "serve", "--uri", "tcp://:0", "--model"]
    command += [tmp_path / "first", tmp_path / "second"]

    async def talk(uri):
        async with AsyncClient.from_uri(uri) as client:
            await client.write_event(Event("transcribe"))
            await client.write_event(Describe().event())
            (program,) = Info.from_event(await client.read_event()).wake
            assert [model.phrase for model in program.models] == ["down", "no", "right"]
            assert await heard(uri) == ["down", "right", "no"]
            process.send_signal(signal.SIGTERM)
            assert await client.read_event() is None

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            uri = process.stderr.readline().split()[2].rstrip(":")
            assert uri.startswith("tcp://127.0.0.1:")
            asyncio.run(talk(uri))
            assert (process.wait(120), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_a_place_that_is_wrong_or_taken_gets_one_line(cli, tmp_path):
    def refused(*arguments):
        done = cli("serve", *arguments)
        assert (done.status, done.err.count("\n")) == (1, 1)
        return done.err

    for uri in "10400", "http://127.0.0.1:1", "tcp://127.0.0.1:99999", "unix://":
        assert "tcp://HOST:PORT" in refused("--uri", uri)
    (tmp_path / "file").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(tmp_path / "s"))
        unix.listen()
        assert "in use" in refused("--uri", f"tcp://127.0.0.1:{tcp.getsockname()[1]}")
        assert "another program" in refused("--uri", f"unix://{tmp_path}/s")
    assert "in use" in refused("--uri", f"unix://{tmp_path}/file")
    assert (tmp_path / "file").read_text() == "mine"
    assert "two of the models" in refused(
        *("--uri", f"unix://{tmp_path}/free", "--model", "default", "default")
    )
