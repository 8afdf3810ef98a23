"""The service on a socket, with limits that keep one client from harming another."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlparse

from wyoming.error import Error
from wyoming.event import async_read_event, async_write_event

from gru_kws.errors import KwsError
from gru_kws.serve.session import Service, Session

LOOPBACK, PORT = "127.0.0.1", 10400
MAX_CLIENTS = 200
MAX_EVENT_BYTES = 1 << 20
PATIENCE_SECONDS = 60
"""For a client to take an answer."""


class _Reader(asyncio.StreamReader):
    """Wyoming reads as many bytes as a client announces."""

    async def readexactly(self, n: int) -> bytes:
        if n > MAX_EVENT_BYTES:
            raise KwsError(f"an event may have {MAX_EVENT_BYTES >> 20} MB: send smaller chunks")
        return await super().readexactly(n)


class _Clients:
    def __init__(self, service: Service) -> None:
        self._service = service
        # From the one that has been silent for longest.
        self._writers: dict[asyncio.StreamWriter, None] = {}

    def protocol(self) -> asyncio.StreamReaderProtocol:
        return asyncio.StreamReaderProtocol(_Reader(), self._attend)

    def close(self) -> None:
        for writer in self._writers:
            writer.transport.abort()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        session = Session(self._service)
        while (event := await async_read_event(reader)) and writer in self._writers:
            self._writers[writer] = self._writers.pop(writer)
            for answer in session.answer(event):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await async_write_event(answer.event(), writer)
            await asyncio.sleep(0)  # or a client that sends fast would keep the others waiting

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # A muted satellite is silent for hours, so a silent client leaves only to make room.
        if len(self._writers) >= MAX_CLIENTS:
            del self._writers[stalest := next(iter(self._writers))]
            stalest.transport.abort()
        self._writers[writer] = None
        try:
            await self._converse(reader, writer)
        except (OSError, asyncio.IncompleteReadError):  # it has left, or takes no answers
            writer.transport.abort()
        except Exception as error:  # Wyoming's parser raises all kinds
            problem = str(error) if isinstance(error, KwsError) else f"a bad event: {error!r:.80}"
            print(f"A client was sent away: {problem}", file=sys.stderr)
            with suppress(OSError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await async_write_event(Error(problem).event(), writer)
        finally:
            if writer.transport.get_write_buffer_size():
                writer.transport.abort()
            writer.close()
            self._writers.pop(writer, None)


def address(uri: str) -> tuple[str, int] | Path:
    """A host and port, or the path of a Unix socket."""
    with suppress(ValueError):
        parts = urlparse(uri)
        if parts.scheme == "tcp" and parts.path in ("", "/"):
            return parts.hostname or LOOPBACK, PORT if parts.port is None else parts.port
        if parts.scheme == "unix" and (path := parts.netloc + parts.path):
            return Path(path)
    raise KwsError(f"--uri is tcp://HOST:PORT or unix://PATH, and not {uri!r}")


def _is_in_use(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as caller:
        return caller.connect_ex(str(path)) == 0


async def _listen(clients: _Clients, place: tuple[str, int] | Path) -> tuple[asyncio.Server, str]:
    loop = asyncio.get_running_loop()
    if isinstance(place, Path):
        if _is_in_use(place):  # asyncio would take it from the other service
            raise KwsError(f"another program listens on {place}")
        return await loop.create_unix_server(clients.protocol, place), f"unix://{place}"
    server = await loop.create_server(clients.protocol, *place)
    host, port = server.sockets[0].getsockname()[:2]
    return server, f"tcp://{f'[{host}]' if ':' in host else host}:{port}"


async def serve(
    service: Service, place: tuple[str, int] | Path, on_ready: Callable[[str], None]
) -> None:
    """Until Ctrl-C or SIGTERM. `on_ready` gets the URI, which has the port if that was 0."""
    clients, stop = _Clients(service), asyncio.Event()
    server, uri = await _listen(clients, place)
    if os.name == "posix":
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    try:
        on_ready(uri)
        await stop.wait()
    finally:
        server.close()
        clients.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        if isinstance(place, Path):
            place.unlink(missing_ok=True)
