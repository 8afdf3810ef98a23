"""A small model of sentences, and a recording of things that are said to it."""

import functools
import tempfile
from pathlib import Path

from gru_kws.cli import main
from gru_kws.model.folder import load
from speakers import said, with_pauses

SENTENCES = """
language: en
intents:
  SetTimer:
    data:
      - sentences: ["set a {dish} timer for {1..60:minutes} minutes"]
  Heat:
    data:
      - sentences: ["turn on the oven"]
lists:
  dish:
    values: [{in: pasta, out: "<b id=x>pâtes"}, chicken]
"""
DISH = "<b id=x>pâtes"
SAID = (
    "set a chicken timer for twelve minutes",  # before the wake phrase
    "hey computer",
    "set a pasta timer for twenty five minutes",
    "turn off the oven",  # a near miss
    "what is the weather like",
)


@functools.cache
def model():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "timer.yaml")).write_text(SENTENCES, encoding="utf-8")
        assert main(["new", f"--sentences={path}", "--wake=hey computer", f"--out={folder}/m"]) == 0
        return load(Path(folder, "m"))


def recording():
    return with_pauses([said(text, take=4) for text in SAID], seconds=1.5)[0]
