"""Every test sees only the drives, ports and tools that it makes, never an attached board."""

import json
import os
import shutil
import termios
from types import SimpleNamespace

import pytest

from gru_kws.errors import KwsError
from gru_kws.files import cache_folder
from gru_kws.targets import flash, uf2
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import Image, build_image

XIAO = "Seeed_XIAO_nRF52840_Sense"
BOOTLOADER, SKETCH = 0x005A, 0x805A


@pytest.fixture(autouse=True)
def ports(tmp_path, monkeypatch):
    found = []
    monkeypatch.setattr(flash, "DRIVES", (f"{tmp_path}/media/*",))
    monkeypatch.setattr(flash.list_ports, "comports", lambda: found)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_folder("builds").parents[1]))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}")
    for name in ("bossac", "bossac_arduino2"):
        tool(tmp_path / "bin" / name, "exit 1")
    return found


@pytest.fixture
def terminals():
    opened = []

    def make():
        opened.extend(os.openpty())
        return SimpleNamespace(device=os.ttyname(opened[-1]), fd=opened[-1], vid=0x2341, pid=SKETCH)

    yield make
    for fd in opened:
        os.close(fd)


def tool(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def drive(folder, board_id=XIAO, softdevice="S140 version 7.3.0"):
    folder.mkdir(parents=True)
    info = f"UF2 Bootloader 0.6.1\r\nBoard-ID: {board_id}\r\nSoftDevice: {softdevice}\r\n"
    (folder / "INFO_UF2.TXT").write_text(info)
    return folder


def complaint(done):
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    return done.err


@pytest.mark.parametrize("board", ["nano33ble", "xiao-sense"])
def test_other_devices_are_not_taken_for_the_board(board, cli, ports, tmp_path):
    other = drive(tmp_path / "media/RPI-RP2", "RPI-RP2")
    ports.append(SimpleNamespace(device=str(other), vid=0x2341, pid=0x0043))
    ports.append(SimpleNamespace(device=str(tmp_path / "built in"), vid=None, pid=None))
    assert "Sense found: plug it in" in complaint(cli("flash", "--board", board))
    assert f"{other} is not its" in complaint(cli("flash", "--board", board, "--port", other))
    assert not (other / "kws.uf2").exists()


def test_an_emulators_board_cannot_be_flashed(cli):
    assert "cannot be flashed" in complaint(cli("flash", "--board", "mps2-an386"))


@pytest.mark.slow
def test_of_two_drives_the_named_one_gets_the_uf2(cli, shipped, tmp_path):
    first = drive(tmp_path / "media/XIAO-SENSE")
    second = drive(tmp_path / "media/XIAO-SENSE 1", "nRF52840-SeeedXiaoSense-v1", "S140 7.3.0")
    assert "choose one with --port" in complaint(cli("flash", "--board", "xiao-sense"))

    done = cli("flash", "--board", "xiao-sense", "--port", second)
    assert done.status == 0, done.err
    binary = build_image(shipped, load_board("xiao-sense")).bin.read_bytes()
    assert (second / "kws.uf2").read_bytes() == uf2.encode(binary, 0x27000, 0xADA52840)
    assert not (first / "kws.uf2").exists()


@pytest.mark.parametrize("softdevice", ["S140 version 6.1.1", "not found"])
def test_a_bootloader_that_would_jump_elsewhere_is_refused(softdevice, cli, tmp_path):
    drive(tmp_path / "media/XIAO-SENSE", softdevice=softdevice)
    assert softdevice in complaint(cli("flash", "--board", "xiao-sense"))


@pytest.mark.slow
def test_a_failed_write_counts_only_if_the_drive_is_still_there(tmp_path, monkeypatch):
    place, route = drive(tmp_path / "media/XIAO-SENSE"), flash.route(load_board("xiao-sense"))
    (tmp_path / "kws.bin").write_bytes(b"code")
    image = Image(load_board("xiao-sense"), tmp_path)
    monkeypatch.setattr(flash, "RESTART_SECONDS", 1)

    def fail(_):
        raise OSError("input/output error")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="input/output"):
        route.write(image, str(place))
    monkeypatch.setattr(os, "fsync", lambda fd: (shutil.rmtree(place), fail(fd)))
    route.write(image, str(place))
    with pytest.raises(FileNotFoundError):
        route.write(image, str(place))


@pytest.mark.slow
def test_a_running_sketch_is_restarted_for_arduinos_bossac(
    cli, shipped, terminals, tmp_path, monkeypatch
):
    sketch, bootloader = terminals(), terminals()
    bootloader.pid = BOOTLOADER

    def comports():
        return [bootloader if termios.tcgetattr(sketch.fd)[4] == termios.B1200 else sketch]

    monkeypatch.setattr(flash.list_ports, "comports", comports)
    assert "needs Arduino's own bossac" in complaint(cli("flash"))

    bossac = tmp_path / ".arduino15/packages/arduino/tools/bossac/1.9.1-arduino2/bossac"
    tool(bossac, f'echo "$@" > {tmp_path}/arguments; cp "$6" {tmp_path}/sent # nRF52840-QIAA')
    done = cli("flash")
    assert done.status == 0, done.err
    assert (
        (tmp_path / "arguments").read_text().startswith(f"--port={bootloader.device} -U -e -w -R")
    )
    image = build_image(shipped, load_board("nano33ble"))
    assert (tmp_path / "sent").read_bytes() == image.bin.read_bytes()


@pytest.mark.slow
def test_a_sketch_that_does_not_restart_is_reported(terminals, ports, tmp_path, monkeypatch):
    ports.append(terminals())
    monkeypatch.setattr(flash, "RESTART_SECONDS", 1)
    image = Image(load_board("nano33ble"), tmp_path)
    with pytest.raises(KwsError, match="did not reach its bootloader"):
        flash.route(image.board).write(image, ports[0].device)


@pytest.mark.slow
def test_a_users_own_board_goes_through_pyocd(cli, tmp_path, monkeypatch):
    board = shutil.copytree(load_board("nano33ble").folder, tmp_path / "my board")
    described = json.loads((board / "board.json").read_text())

    def describe(**upload):
        (board / "board.json").write_text(json.dumps(described | {"upload": upload}))

    def pyocd(*probes, then="true"):
        listing = json.dumps({"boards": [{"unique_id": probe} for probe in probes]})
        listed = f"[ $1 = json ] && echo a warning >&2 && echo '{listing}' && exit"
        tool(tmp_path / "bin/pyocd", f'{listed}\necho "$@" > {tmp_path}/arguments\n{then}')

    describe(route="pyocd")
    assert "upload.target" in complaint(cli("flash", "--board", board))
    describe(route="pyocd", target="nrf52840")
    with monkeypatch.context() as without_it:
        without_it.setenv("PATH", str(tmp_path / "bin"))
        assert "pipx install pyocd" in complaint(cli("flash", "--board", board))
    pyocd()
    assert "plug in its debug probe" in complaint(cli("flash", "--board", board))
    pyocd("0240")
    assert cli("flash", "--board", board).status == 0
    sent = (tmp_path / "arguments").read_text()
    assert "--target=nrf52840 --uid=0240 --erase=sector -Oauto_unlock=false" in sent
    assert sent.endswith("kws.hex\n")
    pyocd("0240", then="echo NRF52840 APPROTECT enabled: not automatically unlocking; exit 1")
    done = cli("flash", "--board", board)
    assert done.status == 1 and "the chip is locked" in done.err
    # With no target, pyOCD takes a plain Cortex-M, which it cannot unlock.
    assert "`pyocd erase --mass --target nrf52840`" in done.err


@pytest.mark.parametrize("product", [0x005A, 0x805A, 0x015A, 0x025A])
def test_the_nano_is_known_by_each_usb_id_in_arduinos_boards_txt(product, ports, tmp_path):
    ports.append(SimpleNamespace(device=str(tmp_path / "tty"), vid=0x2341, pid=product))
    tool(tmp_path / "bin/bossac", "# nRF52840-QIAA")
    board = load_board("nano33ble")
    assert flash.route(board).find(board, None) == ports[0].device
