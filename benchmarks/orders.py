"""How often Picovoice's coffee orders are understood, in the kitchen noise of their benchmark.

    orders.py SENTENCES SPLIT --model DIR [--speech DIR]

SENTENCES has `coffee` (labels.json and kitchen.wav) and `SPLIT/coffee` (the orders). An order is
right if it gives one event with exactly the label's slots, and wrong if it gives any other event.
With --speech, the orders are also played beside a talker. If the model lacks a drink, the orders of
that drink are counted by themselves: they should give no event.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from gru_kws.data import audio, corpus, levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.engines import open_engine
from gru_kws.model.folder import load

KITCHEN_DB = range(6, 25, 3)
TALKER_DB = 15
AFTER = 3 * SAMPLE_RATE // 2
"""The background goes on for so long, since a sentence may be reported only after a pause."""


def _loudest_frame(samples: Pcm) -> float:
    frames = samples[: len(samples) // 2048 * 2048].reshape(-1, 2048)
    return float(frames.astype(np.float32).std(axis=1).max())


def mixed(orders: Sequence[Pcm], sound: Pcm, snr_db: float, talker: bool = False) -> Iterator[Pcm]:
    """The benchmark's SNR compares the loudest frames. A talker's is that of `evaluate`."""
    rng = np.random.default_rng(0)
    for order in orders:
        piece = sound[rng.integers(len(sound) - len(order) - AFTER) :][: len(order) + AFTER]
        if talker:
            ratio = levels.loudest_rms(order) / float(piece.std())
        else:
            ratio = _loudest_frame(order) / _loudest_frame(piece[: len(order)])
        both = np.pad(order, (0, AFTER)) + piece * np.float32(ratio * levels.amplitude(-snr_db))
        yield audio.to_pcm(both * (16_384 / np.abs(both).max()))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sentences", type=Path)
    parser.add_argument("split")
    parser.add_argument("--model", required=True)
    parser.add_argument("--speech", type=Path, metavar="DIR")
    parser.add_argument("--snr", type=int, nargs="+", default=KITCHEN_DB, metavar="DB")
    parser.add_argument("--json", type=Path, metavar="FILE", help="where to write the figures too")
    args = parser.parse_args()

    model, files = load(args.model), audio.recordings(args.sentences / args.split / "coffee")
    labels = json.loads((args.sentences / "coffee/labels.json").read_bytes())
    wanted = [{k: v.strip() for k, v in labels[file.name]["slots"].items()} for file in files]
    drinks = next(slot.values for slot in model.recipe.grammar.slots if slot.name == "coffeeDrink")
    known = np.array([slots["coffeeDrink"] in drinks for slots in wanted])
    orders, kitchen = [*map(audio.read, files)], audio.read(args.sentences / "coffee/kitchen.wav")
    conditions = {f"kitchen {db} dB": mixed(orders, kitchen, db) for db in args.snr}
    if args.speech:
        talk = np.concatenate([each.pcm() for each in corpus.speech(args.speech)[::5]])
        conditions[f"talker {TALKER_DB} dB"] = mixed(orders, talk, TALKER_DB, talker=True)

    print(f"{known.sum()} orders, and {(~known).sum()} of other drinks. Figures are percent.\n")
    print("| Condition | Right | Wrong | Other drinks that give an event |\n|---|--:|--:|--:|")
    rows = {}
    for name, played in conditions.items():
        heard = [[e.slots for e in t.events] for t in open_engine("host", model).run_each(played)]
        right = np.array([found == [slots] for found, slots in zip(heard, wanted, strict=True)])
        fired = np.array([bool(found) for found in heard])
        others = fired[~known].mean() if not known.all() else np.nan
        rows[name] = right[known].mean(), (fired & ~right)[known].mean(), others
    rows["kitchen, mean"] = tuple(np.mean([rows[n] for n in rows if "kitchen" in n], axis=0))
    if args.json:
        shares = {name: {"right": row[0], "wrong": row[1]} for name, row in rows.items()}
        args.json.write_text(json.dumps(shares))
    for name, row in rows.items():
        print(
            f"| {name} | {' | '.join(f'{100 * share:.1f}'.replace('nan', '') for share in row)} |"
        )


if __name__ == "__main__":
    main()
