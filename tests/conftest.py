import os
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

from gru_kws.cli import main
from gru_kws.data import public
from gru_kws.targets.boards import board_names

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
# Hypothesis also draws the constants of those of our modules that are imported so far, which would
# make a test's examples depend on the tests that its worker ran before.
providers.is_local_module_file = lambda path: False
# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test is slow if it reads real audio, or if its engine is a board."""
    boards = board_names()
    for item in items:
        engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
        if "data" in item.fixturenames or engine in boards:
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"nothing may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("KWS_DATA"):
        pytest.skip("needs real audio: set KWS_DATA, as docs/data.md describes")
    return Path(os.environ["KWS_DATA"])


@pytest.fixture(scope="session")
def shipped():
    from gru_kws.model.folder import load

    return load("default")


@pytest.fixture
def cli(capfd):
    def run(*arguments):
        capfd.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def offline(monkeypatch, tmp_path_factory):
    """No public set is wanted, so a test's model has only the recordings that it is given."""
    monkeypatch.setattr(public, "SETS", {})
    monkeypatch.setenv("GRU_KWS_DATASETS", str(tmp_path_factory.mktemp("no datasets")))
