"""How well phrases that were typed as text are heard in real recordings of them.

    wake_words.py PHRASES... --speech DIR --noise DIR --models DIR -- new [OPTION...]

After `--` comes the command that makes each model, `new` or `train`, with any options of its own.
Each phrase is alone in its model. A model that is already in --models is measured as it is. With
--commands, the phrase's network also wakes the ten words of `large`.
"""

import argparse
import json
import shlex
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from statistics import mean

from gru_kws import cli
from gru_kws.creating.new import new_model
from gru_kws.data import corpus
from gru_kws.engines import open_engine
from gru_kws.evaluation.evaluation_set import EvaluationSet
from gru_kws.evaluation.events import score_detections
from gru_kws.evaluation.measures import measure
from gru_kws.evaluation.scenarios import clips_by_word, scenarios
from gru_kws.evaluation.sounds import SPEECH
from gru_kws.evaluation.thresholds import OVER_MUSIC_FILES
from gru_kws.evaluation.trials import shuffled
from gru_kws.model.folder import load
from gru_kws.model.model import Model

CONDITIONS = ("noise 10 dB SNR", "talker 15 dB SNR", "run-on talk")


def made(folder: Path, command: list[str]) -> Model:
    with redirect_stdout(sys.stderr):
        if not folder.exists() and cli.main([*command, "--out", str(folder)]):
            sys.exit(f"gru-kws {shlex.join(command)} failed")
    return load(folder)


def alone(model: Model, data: EvaluationSet) -> dict[str, float]:
    found = measure(open_engine("host", model), data, only=CONDITIONS).to_json()
    rates = {
        "Clean": found["hit_rate"],
        **{c: found["hit_rate_by_condition"][c] for c in CONDITIONS},
    }
    return {name: 100 * rate for name, rate in rates.items()} | {
        "False alarms per hour": found["false_alarms_per_hour"]
    }


def everyday(model: Model, data: EvaluationSet) -> dict[str, float]:
    found = measure(open_engine("host", model), data, only=())
    kinds = [each for kind, each in found.alarms.items() if kind != SPEECH]
    events, hours = sum(len(each.false) for each in kinds), sum(each.hours for each in kinds)
    return {"In everyday sounds": events / hours}


def with_commands(wake: Model, data: EvaluationSet) -> dict[str, float]:
    large = load("large")
    model = new_model(large, large.words, wake_model=wake)
    stream = scenarios(model, data)["wake, then command"](open_engine("host", model))
    rate = score_detections(stream).hit_rate
    return {"Wake, then command": 100 * rate.count / rate.total}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("phrases", type=Path, nargs="+", help="a folder of recordings for each phrase")
    add("--speech", type=Path, action="append", required=True, metavar="DIR")
    add("--noise", type=Path, action="append", required=True, metavar="DIR", help="to mix in")
    add(
        "--sounds", type=Path, action="append", default=[], metavar="DIR", help="to count alarms in"
    )
    add("--music", type=Path, action="append", default=[], metavar="DIR", help="the same")
    add("--commands", type=Path, metavar="DIR", help="clips of the ten words")
    add("--models", type=Path, required=True, metavar="DIR", help="where the models are kept")
    add("--json", type=Path, metavar="FILE", help="where to write the figures too")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args, maker = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :] or ["new"]

    mixed = EvaluationSet.read("all", speech=args.speech, noise=args.noise)
    sounds = EvaluationSet.read("all", noise=args.sounds, music=args.music)
    recorded = [clip for folder in args.phrases for clip in corpus.clips(folder)]
    commands = {}
    if args.commands:
        commands = clips_by_word(load(), EvaluationSet.read(clips=[args.commands]).clips)
    rows = {}
    for phrase in sorted({clip.word for clip in recorded}):
        clips = [clip for clip in recorded if clip.word == phrase]
        model = made(args.models / phrase, [*maker, "--wake", phrase])
        rows[phrase] = alone(model, replace(mixed, clips=clips))
        if args.sounds:
            talk = shuffled(mixed.speech)[:OVER_MUSIC_FILES]
            rows[phrase] |= everyday(model, replace(sounds, speech=talk))
        if commands:
            both = EvaluationSet([*clips, *(clip for some in commands.values() for clip in some)])
            rows[phrase] |= with_commands(model, both)

    columns = list(next(iter(rows.values())))
    if args.json:
        args.json.write_text(json.dumps(rows))
    rows["Mean"] = {name: mean(row[name] for row in rows.values()) for name in columns}
    print(f"Hit rates are in percent.\n\n| Phrase | {' | '.join(columns)} |")
    print(f"|---|{'--:|' * len(columns)}")
    for phrase, row in rows.items():
        print(f"| {phrase} | {' | '.join(f'{row[name]:.1f}' for name in columns)} |")


if __name__ == "__main__":
    main()
