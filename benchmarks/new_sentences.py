"""The processor time and peak memory of `gru-kws new`, on grammars of many sentences.

The targets are 10 s and 1 GB for each.
"""

import tempfile
from pathlib import Path

from commands import run

_VERBS = "open|close|start|stop|raise|lower|check|clean|lock|reset"
_ROOMS = "kitchen|bedroom|garage|office|garden|cellar|attic|hallway|bathroom|studio"
_THINGS = "door|window|heater|oven|kettle|curtain|shower|printer|camera|speaker"
MILLION = f"({_VERBS}) the ({_ROOMS}) ({_THINGS}) in {{1..1000:minutes}} minutes"


def main() -> None:
    grammars = {
        "the coffee maker": ["--sentences", str(Path(__file__).with_name("coffee.yaml"))],
        "a million sentences": ["--say", MILLION],
    }
    print("| Grammar | CPU s | Memory, MB |\n|---|--:|--:|")
    for name, arguments in grammars.items():
        with tempfile.TemporaryDirectory() as work:
            _, seconds, megabytes = run(["new", "--out", f"{work}/model", *arguments])
        print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
