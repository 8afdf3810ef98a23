"""Virtual microphones, as a pytest plugin."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import resample_poly

from gru_kws.data import audio

LISTEN = [sys.executable, "-c", "from gru_kws.cli import main; raise SystemExit(main())", "listen"]


@pytest.fixture
def listen_to(tmp_path_factory):
    """Runs `listen` through PortAudio on an ALSA device that reads a file.

    That device has no clock, so a stalled machine loses nothing. The queue holds a minute.
    """

    def run(pcm, *arguments, stderr=subprocess.PIPE):
        home, rate = tmp_path_factory.mktemp("alsa"), 44_100  # PortAudio's choice for this device
        samples = resample_poly(np.pad(pcm, (0, rate)).astype(float), rate, audio.SAMPLE_RATE)
        audio.to_pcm(samples).tofile(home / "said.raw")
        (home / "alsa.conf").write_text(
            "pcm.default { type file slave.pcm { type null } format raw "
            f'file "{os.devnull}" infile "{home}/said.raw" }}'
        )
        done = subprocess.run(
            [*LISTEN, f"--seconds={len(pcm) / audio.SAMPLE_RATE}", *map(str, arguments)],
            env=os.environ | {"ALSA_CONFIG_PATH": str(home / "alsa.conf")},
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture
def room(tmp_path_factory):
    """A PulseAudio server of our own, whose one source is all that ALSA's clients can see."""
    if not shutil.which("pulseaudio"):
        pytest.skip("needs pulseaudio, libasound2-plugins and libportaudio2")
    home = tmp_path_factory.mktemp("pulse")
    (home / "alsa.conf").write_text('pcm.default { type pulse device "room.monitor" }\n')
    private = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home), "PATH": os.environ["PATH"]}
    server = subprocess.Popen(
        [
            *("pulseaudio", "-n", "--exit-idle-time=-1", "--realtime=no", "--high-priority=no"),
            *("-L", "module-null-sink sink_name=room rate=48000 channels=1 norewinds=1"),
            *("-L", f"module-native-protocol-unix auth-anonymous=1 socket={home}/socket"),
        ],
        env=private,
        stderr=subprocess.DEVNULL,
    )
    clients = os.environ | {
        "PULSE_SERVER": f"unix:{home}/socket",
        "PULSE_COOKIE": str(home / "cookie"),
        "ALSA_CONFIG_PATH": str(home / "alsa.conf"),
    }

    @contextmanager
    def listen(*arguments):
        command = [*LISTEN, *map(str, arguments)]
        with subprocess.Popen(
            command, env=clients, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    try:
        for _ in range(600):
            if (home / "socket").exists():
                break
            time.sleep(0.1)
        yield SimpleNamespace(listen=listen, server=server)
    finally:
        server.kill()
        server.wait()
