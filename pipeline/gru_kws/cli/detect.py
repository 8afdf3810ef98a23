"""Print the words heard in recordings. Each starts from a fresh state."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from itertools import chain, tee
from pathlib import Path

from gru_kws.cli import options
from gru_kws.data import audio, raw
from gru_kws.data.folders import LeftOut
from gru_kws.data.labels import UNKNOWN
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.listen.clips import ClipFolder
from gru_kws.listen.excerpts import Excerpt, Excerpts
from gru_kws.model.folder import load


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "audio",
        nargs="+",
        metavar="AUDIO",
        help="a recording, a folder of them, or - for raw 16 kHz s16le mono on standard input",
    )
    parser.add_argument(
        "--channel", type=int, metavar="N", help="hear only this one, from 1 (default: their mix)"
    )
    options.add_model(parser)
    options.add_engine(parser)
    options.add_listening(parser)
    options.add_json(parser)
    options.add_saving(parser, "save every event as this word, such as _unknown_ for false alarms")


def _files(name: str) -> list[str]:
    if name == "-":
        return [name]
    path = Path(name)
    path.stat()  # a wrong name fails now, before anything is compiled
    if not path.is_dir():
        return [name]
    if not (found := audio.recordings(path, left_out := LeftOut())):
        raise KwsError(f"{path} holds no recordings")
    for line in left_out.lines():
        print(f"{path}: {line}", file=sys.stderr)
    return list(map(str, found))


def _save(cut: list[Excerpt], folder: ClipFolder, word: str | None) -> None:
    for each in cut:
        note = "" if each.fires else ", which fires only with the audio that came before it"
        print(f"saved {folder.add(word or each.event.word, each.pcm)}{note}", file=sys.stderr)


def _chunks(name: str, channel: int | None) -> Iterator[audio.Pcm]:
    if name != "-":
        return audio.read_chunks(Path(name), channel)
    audio.check_channel(channel, 1, "standard input")
    return raw.standard_input()


def run(args: Namespace) -> None:
    names = [file for name in args.audio for file in _files(name)]
    model = load(args.model)
    model.require_audio("detect")
    folder = options.clip_folder(args, model)
    engine = options.engine(args, model)
    # A clip is tried many times, for which an emulator would be too slow.
    judge = (
        open_engine("host", model, sleep=args.sleep, sensitivity=args.sensitivity)
        if folder
        else engine
    )
    for name in names:
        played, kept = tee(chain(_chunks(name, args.channel), [audio.TAIL]))
        excerpts, heard = Excerpts(judge, may_overlap=args.word == UNKNOWN), False
        for trace, pcm in zip(engine.stream(played), kept, strict=True):
            for event in trace.events:
                options.print_event(event, name if args.json or len(names) > 1 else None, args.json)
                heard = True
            if folder:
                _save(excerpts.take(pcm, trace.events), folder, args.word)
        if folder:
            _save(excerpts.finish(), folder, args.word)
        if not heard:
            print(f"{name}: no word heard", file=sys.stderr)
