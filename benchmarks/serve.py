"""Prints the figures of docs/home-assistant.md: many clients in real time, on Linux."""

import argparse
import asyncio
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from wyoming.audio import AudioChunk, AudioStart
from wyoming.client import AsyncClient
from wyoming.ping import Ping
from wyoming.wake import Detection

import gru_kws
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.targets import demo

CHUNK = 1024  # samples, as wyoming-satellite sends them
Heard = list[tuple[str | None, float]]
"""Each detection's name, and the seconds since its chunk was sent."""


async def client(uri: str, pcm: Pcm) -> Heard:
    sent, heard = list[float](), Heard()
    async with AsyncClient.from_uri(uri) as service:

        async def receive() -> None:
            while (event := await service.read_event()) and Detection.is_type(event.type):
                found = Detection.from_event(event)
                chunk = (found.timestamp or 0) * SAMPLE_RATE // 1000 // CHUNK
                heard.append((found.name, time.monotonic() - sent[chunk]))

        receiving, began = asyncio.create_task(receive()), time.monotonic()
        await service.write_event(AudioStart(SAMPLE_RATE, 2, 1).event())
        for at in range(0, len(pcm), CHUNK):
            await asyncio.sleep(began + at / SAMPLE_RATE - time.monotonic())
            sent.append(time.monotonic())
            chunk = AudioChunk(SAMPLE_RATE, 2, 1, pcm[at : at + CHUNK].tobytes())
            await service.write_event(chunk.event())
        await service.write_event(Ping().event())  # its answer comes after the last detection
        await receiving
    return heard


def usage(pid: int) -> tuple[float, float]:
    """Seconds of processor time, and resident MB."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


async def measure(uri: str, pid: int, streams: list[Pcm], expected: list[list[str]]) -> None:
    seconds, before = len(streams[0]) / SAMPLE_RATE, usage(pid)[0]
    clients, memory = asyncio.gather(*(client(uri, pcm) for pcm in streams)), []
    for _ in range(9):
        await asyncio.sleep(seconds / 10)
        memory.append(usage(pid)[1])
    heard = await clients
    right = sum([n for n, _ in own] == words for own, words in zip(heard, expected, strict=True))
    delays = 1000 * np.array([delay for own in heard for _, delay in own])
    print(f"{right} of {len(streams)} clients got just their events, {len(delays):,} in all")
    print(
        f"from chunk to detection: median {np.median(delays):.0f} ms, worst {delays.max():.0f} ms"
    )
    print(f"the service took {(usage(pid)[0] - before) / seconds:.1%} of one core")
    print(f"resident MB at each tenth: {', '.join(f'{mb:.1f}' for mb in memory)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=120)
    args = parser.parse_args()
    model, length = gru_kws.load(), args.seconds * SAMPLE_RATE
    streams = [np.resize(np.roll(demo.recording(), 4_001 * n), length) for n in range(args.clients)]
    expected = [[event.word for event in gru_kws.Spotter(model).process(pcm)] for pcm in streams]
    command = [str(Path(sys.executable).with_name("gru-kws")), "serve", "--uri=tcp://127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as service:
        try:
            os.sched_setaffinity(service.pid, [max(os.sched_getaffinity(0))])
            assert service.stderr
            uri = service.stderr.readline().split()[2].rstrip(":")
            asyncio.run(measure(uri, service.pid, streams, expected))
        finally:
            service.terminate()


if __name__ == "__main__":
    main()
