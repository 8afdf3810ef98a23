"""Measure a model's accuracy, hits and false alarms, and check its budgets."""

import json
from argparse import ArgumentParser, Namespace
from collections import Counter
from functools import partial
from pathlib import Path

from gru_kws.cli import evaluate_imported, options
from gru_kws.cli.evaluation_set import add_evaluation_set, read_evaluation_set
from gru_kws.cost import budget
from gru_kws.data.corpus import Recording
from gru_kws.errors import KwsError
from gru_kws.evaluation.comparison import SOUND_ALIKES, Comparison, compare, file_of
from gru_kws.evaluation.measures import evaluate_set
from gru_kws.model.folder import load
from gru_kws.model.model import Model

CHANGES_SHOWN = 12


def add_arguments(parser: ArgumentParser) -> None:
    add_evaluation_set(parser)
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FILE",
        help="for an imported model: sequences as .npy, .npz or CSV",
    )
    parser.add_argument(
        "--full",
        action="store_true",
        help="also the float model, and hit_rate in harder rooms, voices and microphones",
    )
    parser.add_argument(
        "--against",
        metavar="MODEL",
        help="compare with this model on the same recordings, and fail if any measure is worse",
    )
    options.add_model(parser)
    options.add_engine(parser)
    options.add_listening(parser)
    options.add_json(parser)


def sound_alikes(model: Model) -> list[Recording]:
    """They need the synthesizers of training, which may not be installed."""
    try:
        from gru_kws.training.synthesis.sound_alikes import clips
    except ImportError:
        return []
    return clips(model.recipe)


def _print_comparison(compared: Comparison) -> None:
    def shown(name: str, value: float) -> str:
        unit = "{:.1f}" if "per_hour" in name else "{:.2f} s" if "delay" in name else "{:.1%}"
        return unit.format(value)

    print(f"\nAgainst model {compared.other.id}, by paired tests:\n")
    rows: list[tuple[str, ...]] = [("Measure", "This", "That", "Gained", "Lost", "Verdict")]
    for each in compared.differences:
        values = (shown(each.name, value) for value in (each.value, each.against))
        rows.append((each.name, *values, str(each.better), str(each.worse), each.verdict))
    if all(each.name != SOUND_ALIKES for each in compared.differences):
        rows.append((SOUND_ALIKES, *"----", "not checked"))
    options.print_table(rows)
    if words := compared.words_not_compared:
        print(f"\nOnly one of the models has {', '.join(map(repr, words))}.")
    for name, changes in compared.changed.items():
        print(f"\nChanged in {name}:")
        lines = Counter(
            f"{'better' if each.better else 'worse '}  {file_of(each.recording)}"
            + ("" if each.time is None else f" at {each.time:.1f} s")
            for each in sorted(changes, key=lambda each: each.better)
        )
        for line, times in list(lines.items())[:CHANGES_SHOWN]:
            print(f"  {line}" + f", {times} times" * (times > 1))
        if len(lines) > CHANGES_SHOWN:
            print(f"  and {len(lines) - CHANGES_SHOWN:,} more, which --json lists")


def run(args: Namespace) -> None:
    model = load(args.model)
    if model.kind != "audio" or args.data:
        if args.against:
            raise KwsError("--against compares models that take audio, on recordings")
        evaluate_imported.run(args, model)
        return
    data = read_evaluation_set(args, model)
    engine, compared = options.engine(args, model), None
    if args.against:
        other = options.engine(args, load(args.against))
        compared = compare(engine, other, data, args.full, partial(sound_alikes, model))
    evaluation = compared.evaluation if compared else evaluate_set(engine, data, args.full)
    checks = evaluation.checks()
    if args.json:
        print(json.dumps((compared or evaluation).summary(), indent=2))
    else:
        print(f"Model {model.id} on {args.on}. {evaluation.data}. Brackets hold 95% intervals.\n")
        rows = evaluation.rows()
        width = max(len(name) for name, _ in rows)
        for name, text in rows:
            print(f"{name:{width}}   {text}")
        print()
        options.print_table(budget.rows(checks))
        if model.metrics_are_stale:
            print("\nThe metrics in the model's folder are stale: it has changed since then.")
        if compared:
            _print_comparison(compared)
    if compared and compared.worse:
        raise KwsError(f"it is worse than {args.against} in: {'; '.join(compared.worse)}")
    budget.enforce(checks)
