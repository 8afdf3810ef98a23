"""Keeps measured figures in a model's metrics, where a test holds the README to them.

Usage: store_figures.py MODEL NAME FILE

FILE is the JSON of `gru-kws evaluate` or of a benchmark. NAME says what was measured.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from gru_kws.model import folder

if __name__ == "__main__":
    place, name, file = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
    model = folder.load(place)
    measured = model.metrics.get("measured", {}) | {name: json.loads(file.read_bytes())}
    folder.save(replace(model, metrics=model.metrics | {"measured": measured}), place)
