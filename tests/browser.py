"""Real browsers, for the pages that the commands write."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 180
"""Seconds to wait for what a page will do. Only a failing test, or a stalled machine, needs it."""
PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 900}
on_both_screens = pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])

expect.set_options(timeout=1000 * PATIENCE)


def _program(package, *other_names):
    if not (program := next(filter(None, map(shutil.which, (package, *other_names))), None)):
        pytest.skip(f"needs a browser: install it, for instance with apt install {package}")
    return program


@contextmanager
def chromium(*arguments):
    program = _program("chromium", "chromium-browser", "google-chrome")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=arguments)) as browser,
    ):
        yield browser


@contextmanager
def tabs(browser):
    """A function that opens a file. Any script error, or attempt to load something, fails."""
    problems, contexts = [], []

    def open_tab(path, viewport=PHONE, **options):
        contexts.append(browser.new_context(offline=True, viewport=viewport, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(path.as_uri())
        own = ("data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent))
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert problems == []


_FIREFOX_SETTINGS = {
    "marionette.port": 0,  # any free one, which it then writes into the profile
    # It is to call none of its maker's services.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "nimbus.rollouts.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "media.autoplay.default": 0,
}


@contextmanager
def firefox(profile):
    """A function that sends a WebDriver command. Playwright cannot drive a stock Firefox."""
    profile.mkdir()
    lines = [f'user_pref("{name}", {json.dumps(to)});\n' for name, to in _FIREFOX_SETTINGS.items()]
    (profile / "user.js").write_text("".join(lines))
    command = [_program("firefox-esr", "firefox"), "--headless", "--marionette", "--offline"]
    with subprocess.Popen([*command, "--profile", profile]) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + PATIENCE
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE) as link:
                yield _marionette(link.makefile("rwb"))
        finally:
            process.terminate()


def _marionette(stream):
    """Each message is its length, a colon and JSON."""

    def receive():
        length = b""
        while (byte := stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(stream.read(int(length)))

    def send(command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        stream.write(b"%d:%s" % (len(message), message))
        stream.flush()
        _, _, error, result = receive()
        assert not error, error
        return result.get("value")

    receive()
    send("NewSession", timeouts={"script": 1000 * PATIENCE})
    return send
