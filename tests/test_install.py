"""The package works away from its checkout, with no extra installed."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from gru_kws.model import background
from gru_kws.model.folder import save
from gru_kws.targets import demo
from gru_kws.targets.boards import TEMPLATES
from models import phrase_model, random_model

CHECKOUT = TEMPLATES.parent
SYSTEMS = [
    *("x86_64-pc-windows-msvc", "x86_64-apple-darwin", "aarch64-apple-darwin"),
    *("x86_64-manylinux_2_28", "aarch64-manylinux_2_28"),
]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A small model to make typed phrases from."""
    logits = np.random.default_rng(0).integers(-6000, 0, (200, 500, 44), np.int16)
    logits[..., 0], logits[:, ::2, 4] = 3000, 600
    stored = background.pack(
        {"speech": background.Outputs.of_logits(logits, logits[..., 0] * 0, [])}
    )
    model = replace(random_model(recipe=phrase_model(0).recipe), background=stored)
    save(model, folder := tmp_path_factory.mktemp("base"))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_build_and_detect_once_installed(tmp_path, source):
    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    environment = os.environ | {"VIRTUAL_ENV": str(tmp_path / "env"), "PYTHONPATH": ""}
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run("uv", "build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
        (package,) = tmp_path.glob("*.whl")
    run("uv", "venv", "--python", sys.executable, "env")
    # The locked versions, which are in uv's cache already.
    run(
        "uv",
        "export",
        "--project",
        CHECKOUT,
        "--frozen",
        "--no-emit-project",
        "--no-hashes",
        "-o",
        tmp_path / "locked.txt",
    )
    run("uv", "pip", "install", "--constraint", "locked.txt", package)
    installed = run("uv", "pip", "list")
    assert not [name for name in ("h5py", "litert", "scipy", "tensorflow") if name in installed]

    command = tmp_path / "env" / "bin" / "gru-kws"
    heard = run(command, "detect", demo.PATH, "--json").splitlines()
    assert json.loads(heard[0])["word"] == "yes"
    run(command, "new", "--say", "zorblax lamp", "--out", "typed")
    run(command, "build", "--board", "nano33ble", "--out", "out")
    assert (tmp_path / "out" / "kws.hex").read_text().startswith(":")

    train = [command, "train", "--say", "lamp", "--from", "default", "--out", "model"]
    refused = subprocess.run(train, cwd=tmp_path, capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "[train] extra" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize("system", SYSTEMS)
def test_the_locked_base_install_has_wheels_for_each_system(tmp_path, system):
    sync = ["uv", "sync", "--project", CHECKOUT, "--frozen", "--dry-run", "--no-install-project"]
    options = ["--no-dev", "--no-build", "--python-platform", system]
    environment = os.environ | {
        "UV_PROJECT_ENVIRONMENT": str(tmp_path / "env"),
        "MACOSX_DEPLOYMENT_TARGET": "14.0",
    }
    done = subprocess.run([*sync, *options], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "+ numpy==" in done.stderr


@pytest.mark.slow
def test_new_generate_and_detect_need_no_posix_call_extra_or_other_program(tmp_path, base):
    def run(*arguments):
        command = [sys.executable, "-X", "warn_default_encoding", CHECKOUT / "tests/portable.py"]
        environment = os.environ | {"PATH": "", "XDG_CACHE_HOME": str(tmp_path / "cache")}
        done = subprocess.run(
            [*command, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("new", "--say", "café lights on", "--from", base, "--out", "typed")
    run("generate", "--model", "typed", "--cpu", "cortex-m4", "--out", "library")
    assert (tmp_path / "library/src/kws.h").exists()
    assert " yes " in run("detect", demo.PATH, "--on", "reference")
    run("check", demo.PATH)


def set_up(tmp_path, target, present, stubs=()):
    """Run the set-up where only `present` is installed. `stubs` print how they were called."""
    (programs := tmp_path / "bin").mkdir()
    for name in ("grep", "id", "env", *present):
        (programs / name).symlink_to(shutil.which(name))
    for name in ("uv", *stubs):
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@" >&2\n')
        (programs / name).chmod(0o755)
    command, environment = (
        [CHECKOUT / "scripts/setup", target],
        {"PATH": programs, "HOME": tmp_path},
    )
    return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)


def test_set_up_says_what_it_installs_first(tmp_path):
    done = set_up(tmp_path, "firmware", ["cc", "make", "cmake"], ["apt-get", "sudo"])
    said = done.stderr.splitlines()
    packages = "gcc-arm-none-eabi qemu-system-arm libnewlib-arm-none-eabi"
    about_apt = [line for line in said if "apt" in line]
    assert about_apt[0].startswith("setup: installing with apt:")
    assert about_apt[0].endswith(packages) and about_apt[-1].endswith(packages)
    (sync,) = (line for line in said if line.startswith("uv sync"))
    assert "--locked" in sync and "extra" not in sync


def test_set_up_elsewhere_names_what_to_install(tmp_path):
    done = set_up(tmp_path, "firmware", ["cc", "make", "cmake", "arm-none-eabi-gcc"])
    assert done.returncode == 1
    assert "run make again: qemu-system-arm\n" in done.stderr
