"""Train a model on a folder for each word, or on text, and write it as a model folder.

It starts from a shipped network, unless the recipe has a [network] or [front_end] of its own.
Run the same command again to resume after an interruption.
"""

import re
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from gru_kws.cli import options
from gru_kws.errors import KwsError
from gru_kws.files import spare_inputs
from gru_kws.model import folder
from gru_kws.training.job import Folders, Job
from gru_kws.training.planning import two_networks
from gru_kws.training.planning.one_network import plan

_FOLDERS = {
    "speech": "talk to ignore, which also sets the thresholds",
    "noise": "background noise",
    "music": "background music",
    "rooms": "impulse responses of rooms",
}


def _words(text: str) -> list[str]:
    return [word for word in re.split("[,\uff0c]", text) if word.strip()]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="?", type=Path, metavar="DATA", help="a folder with a folder for each word")
    add("--out", type=Path, required=True, metavar="DIR", help="the model folder to write")
    add("--from", dest="base", metavar="MODEL", help="a model to start from, whose words are kept")
    add(
        "--words",
        type=_words,
        default=[],
        metavar="A,B",
        help="the keywords (default: those of --from, and every folder)",
    )
    add("--say", action="append", default=[], metavar="TEXT", help="a keyword to synthesize")
    add("--wake", metavar="TEXT", help="a phrase that must come before the other keywords")
    options.add_sentences(parser)
    add("--voices", action="append", metavar="VOICE", help="a Piper voice, or a folder of them")
    for name, summary in _FOLDERS.items():
        add(f"--{name}", action="append", default=[], type=Path, metavar="DIR", help=summary)
    add("--teacher", metavar="MODEL", help="a model to distil (default: the one to start from)")
    add("--recipe", type=Path, metavar="FILE", help="settings, as TOML")


def run(args: Namespace) -> None:
    named = args.base, args.teacher, args.wake_model
    spare_inputs(args.out, args.recipe, *(folder.locate(name) for name in named if name))
    folder.check_save(args.out, retrained=True)
    recipe = options.recipe(args)
    if args.voices:
        synthesis = recipe.synthesis.model_copy(update={"piper_voices": tuple(args.voices)})
        recipe = recipe.model_copy(update={"synthesis": synthesis})
    base, teacher, wake_model = (folder.load(name) if name else None for name in named)
    if base and base.recipe.learned:
        raise KwsError("training would change the network that the base's phrases were learned on")
    folders = Folders(args.data, **{name: getattr(args, name) for name in _FOLDERS})
    given = {name: getattr(args, name) for name in ("words", "say", "sentences")}
    given |= {"wake": args.wake or recipe.wake, "base": base, "teacher": teacher}
    job, wake = (
        two_networks.plan_both(recipe, folders, **given, wake_model=wake_model)
        if two_networks.is_wanted(base, given["wake"], wake_model)
        else (plan(recipe, folders, **given), None)
    )
    for each in (wake, job):
        if isinstance(each, Job):
            print(each.describe(), file=sys.stderr)

    from gru_kws.training.run import train  # its libraries take a second to load

    model = train(job, args.out, wake)
    print(f"Wrote {args.out}, which hears: {', '.join(model.words)}")
