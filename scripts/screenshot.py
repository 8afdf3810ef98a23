"""Makes docs/demo.png: the demo page of the shipped model, just after a word of the example.

Usage: scripts/setup test && .venv/bin/python scripts/screenshot.py
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import gru_kws
from gru_kws.demo import write_demo
from gru_kws.targets import demo

# The page's own code takes the example up to one sample, so that the picture is always the same.
PLAY = """async (count) => {
  const samples = await readRecording(new File([fromBase64(data.example)], "example.wav"));
  await start("Listening", (run) => run.take(samples.subarray(0, count)));
}"""

model = gru_kws.load()
last = [event for event in gru_kws.detect(model, demo.PATH) if event.time < 8][-1]
with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    write_demo(model, path := Path(folder, "demo.html"))
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 920, "height": 600})
    page.goto(path.as_uri())
    page.get_by_text("Ready", exact=True).wait_for()
    page.evaluate(PLAY, last.sample + 2000)
    page.screenshot(path=Path(__file__).parents[1] / "docs" / "demo.png", full_page=True)
