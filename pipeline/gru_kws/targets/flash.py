"""Putting an image on a board, by the route that its board.json names under "upload"."""

import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import serial
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from serial.tools import list_ports

from gru_kws.errors import KwsError
from gru_kws.targets import tools
from gru_kws.targets.boards import DESCRIPTION, Board
from gru_kws.targets.image import UF2, Image

DRIVES = ("/media/*", "/media/*/*", "/run/media/*/*", "/mnt/*", "/Volumes/*")
# The bossac of Linux distributions knows no nRF52. The Arduino IDE and PlatformIO bring one.
BOSSACS = (
    ".arduino15/packages/arduino/tools/bossac/1.9.1-arduino*/bossac",
    "Library/Arduino15/packages/arduino/tools/bossac/1.9.1-arduino*/bossac",
    ".platformio/packages/tool-bossac-nordicnrf52/bossac",
)
RESTART_SECONDS = 10
_DOUBLE_TAP = "plug it in and press its reset button twice, quickly"


def _only(places: Sequence[str], board: Board, advice: str) -> str:
    if not places:
        raise KwsError(f"no {board.description or board.name} found: {advice}")
    if len(places) > 1:
        raise KwsError(f"there is a board at each of {', '.join(places)}: choose one with --port")
    return places[0]


def _while_it_restarts() -> Iterator[None]:
    for _ in range(4 * RESTART_SECONDS):
        time.sleep(0.25)
        yield


def _drive_info(drive: Path) -> dict[str, str]:
    """What a UF2 bootloader says of itself; nothing for any other drive."""
    try:
        text = (drive / "INFO_UF2.TXT").read_text("ascii", "replace")
    except OSError:
        return {}
    return dict(re.findall(r"^([\w-]+): *(.*)$", text, re.MULTILINE))


class Uf2Drive(BaseModel):
    route: Literal["uf2"]
    board_ids: list[str]
    softdevice: str | None = None
    """The major version of Nordic's radio stack, whose end is where the bootloader jumps to."""

    def find(self, board: Board, port: str | None) -> str:
        if board.uf2_family is None:
            raise KwsError(f"{board.folder / DESCRIPTION}: the route uf2 needs a uf2_family")
        mounted = (path for pattern in DRIVES for path in Path("/").glob(pattern.lstrip("/")))
        drives = {
            str(path.resolve()): info
            for path in ([Path(port)] if port else mounted)
            if (info := _drive_info(path)).get("Board-ID") in self.board_ids
        }
        advice = f"{port} is not its drive" if port else f"{_DOUBLE_TAP}, then mount its drive"
        drive = _only(sorted(drives), board, advice)
        installed = drives[drive].get("SoftDevice")
        if self.softdevice and installed and f" {self.softdevice}." not in installed:
            raise KwsError(
                f"the image would not start: it needs SoftDevice {self.softdevice}, and {drive} "
                f"says {installed!r}. Install the bootloader of the board's maker"
            )
        return drive

    def write(self, image: Image, drive: str) -> None:
        content = image.uf2()
        assert content, "find() has checked the family"
        path = Path(drive, UF2)
        path.touch()  # a drive that is gone by now has taken nothing
        try:
            with path.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            # The board restarts on the last block, which takes the drive away under the write.
            if all(_drive_info(Path(drive)) for _ in _while_it_restarts()):
                raise


def _serial_ports() -> dict[str, str]:
    """The USB vendor and product of each serial port."""
    return {p.device: f"{p.vid:04x}:{p.pid:04x}" for p in list_ports.comports() if p.vid}


def _bossac() -> str:
    brought = (str(path) for pattern in BOSSACS for path in Path.home().glob(pattern))
    for program in (*filter(None, map(shutil.which, ("bossac", "bossac_arduino2"))), *brought):
        if b"nRF52840" in Path(program).read_bytes():
            return program
    raise tools.MissingToolError(
        "this needs Arduino's own bossac, since others know no nRF52840: "
        "get it with `arduino-cli core install arduino:mbed_nano`, or with that core in the IDE"
    )


class Bossac(BaseModel):
    route: Literal["bossac"]
    bootloader: str
    sketch: str | list[str]
    """The USB IDs, as vendor:product, of the bootloader and of the programs that it starts."""

    def find(self, board: Board, port: str | None) -> str:
        known = [self.bootloader, *([self.sketch] if isinstance(self.sketch, str) else self.sketch)]
        ports = [
            device
            for device, usb in _serial_ports().items()
            if usb in known and (not port or Path(port).resolve() == Path(device).resolve())
        ]
        device = _only(sorted(ports), board, f"{port} is not its port" if port else _DOUBLE_TAP)
        _bossac()
        return device

    def _restart(self, device: str) -> str:
        """Send a running sketch to the bootloader, whose port may have another name."""
        waiting = {name for name, usb in _serial_ports().items() if usb == self.bootloader}
        if device in waiting:
            return device
        # A sketch takes 1200 baud as the signal, and may vanish before the port is closed.
        with suppress(OSError):
            serial.Serial(device, 1200).close()
        for _ in _while_it_restarts():
            for name, usb in _serial_ports().items():
                if usb == self.bootloader and name not in waiting and os.access(name, os.W_OK):
                    return name
        raise KwsError(f"the board at {device} did not reach its bootloader: {_DOUBLE_TAP}")

    def write(self, image: Image, device: str) -> None:
        if not os.access(device, os.R_OK | os.W_OK):
            raise KwsError(f"you may not use {device}: join its group, which is often dialout")
        options = [f"--port={self._restart(device)}", "-U", "-e", "-w", "-R"]
        tools.run([_bossac(), *options, image.bin], timeout=120)


class _ListedProbe(BaseModel):
    unique_id: str


class _ProbeList(BaseModel):
    boards: list[_ListedProbe]


class Probe(BaseModel):
    route: Literal["pyocd"]
    target: str

    def find(self, board: Board, port: str | None) -> str:
        listing = tools.run(["pyocd", "json", "--probes"], timeout=60, only_stdout=True)
        try:
            probes = [probe.unique_id for probe in _ProbeList.model_validate_json(listing).boards]
        except ValidationError:
            raise KwsError("`pyocd json --probes` gave no list of probes: upgrade pyOCD") from None
        return _only([p for p in probes if port in (None, p)], board, "plug in its debug probe")

    def write(self, image: Image, probe: str) -> None:
        options = ["--no-wait", f"--target={self.target}", f"--uid={probe}", "--erase=sector"]
        # By default pyOCD unlocks a locked chip by erasing all of it, the bootloader too.
        options.append("-Oauto_unlock=false")
        try:
            tools.run(["pyocd", "flash", *options, image.hex], timeout=300)
        except tools.ToolError as error:
            if "not automatically unlocking" not in error.output:
                raise
            raise KwsError(
                "the chip is locked, and unlocking it would erase its bootloader too: "
                "flash it through the bootloader, or erase it yourself with "
                f"`pyocd erase --mass --target {self.target}`"
            ) from None


Route = Uf2Drive | Bossac | Probe
_ROUTE: TypeAdapter[Route] = TypeAdapter(Annotated[Route, Field(discriminator="route")])


def route(board: Board) -> Route:
    """Its `find` gives the place of the attached board, and its `write` sends an image there."""
    if board.upload is None:
        raise KwsError(f'{board.name} cannot be flashed: its {DESCRIPTION} has no "upload"')
    try:
        return _ROUTE.validate_python(board.upload)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, ("upload", *problem["loc"][1:])))
        raise KwsError(f"{board.folder / DESCRIPTION}: {key}: {problem['msg']}") from None
