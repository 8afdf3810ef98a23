"""Prints figures for docs/accuracy.md: "stop" under the device's own music or talk."""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.signal import oaconvolve

import gru_kws
from gru_kws.cost import tracing
from gru_kws.data import audio, corpus, levels
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.evaluation.backgrounds import background, rms
from gru_kws.evaluation.rates import Proportion
from gru_kws.targets import qemu
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_program

WORD, ROOMS, KINDS = "stop", 10, ("nothing", "music", "talk")
LEAD_IN, SLOT = 10 * SAMPLE_RATE, 3 * SAMPLE_RATE
USER_DBFS, LOUDER_DB, HISS_DBFS, PLAYED_DBFS = -36, 10, -75, -20
CLIPPED_SHARE = 0.005
DELAY = SAMPLE_RATE // 250  # from the reference to the direct sound
FRAME = 256  # KWS_ECHO_FRAME
SOURCES = "mdf fftwrap kiss_fft kiss_fftr"
MACROS = {"USE_KISS_FFT": "1", "EXPORT": ""}
# The timing model knows no FPU, so floating point gets a count of instructions.
BUILDS = {
    "FLOATING_POINT": ("mps2-an500", "-mfloat-abi=softfp;-mfpu=fpv4-sp-d16", "instructions"),
    "FIXED_POINT": ("mps2-an386", "-mfloat-abi=soft", "modelled M4 cycles"),
}

Signal = NDArray[np.floating]


@dataclass(frozen=True)
class Scene:
    """A room in which the device plays, and the user says a take in each slot after the lead-in."""

    heard: Pcm
    played: Pcm
    limited: Pcm
    """As the loudspeaker clips it, or as a limiter before the reference would."""

    def count(self, events: Sequence[tuple[float, str]]) -> tuple[list[bool], int]:
        """Whether each take gave exactly its event, and the number of all other events."""
        hits = [
            [word for time, word in events if 0 <= time * SAMPLE_RATE - at <= 1.5 * SAMPLE_RATE]
            == [WORD]
            for at in range(LEAD_IN, len(self.heard), SLOT)
        ]
        return hits, len(events) - sum(hits)


def _through(signal: Signal, room: Pcm) -> Signal:
    response = room[max(int(np.abs(room.astype(int)).argmax()) - DELAY, 0) :].astype(np.float32)
    return np.asarray(oaconvolve(signal, response)[: len(signal)])


def _at(signal: Signal, level: float, dbfs: float) -> Signal:
    return signal * (32768 * levels.amplitude(dbfs) / level)


def scene(takes: Sequence[Pcm], sound: Signal | None, echo_path: Pcm, user_path: Pcm) -> Scene:
    wet = [_through(np.pad(take, (0, SLOT - len(take))), user_path) for take in takes]
    said = [_at(take, levels.loudest_rms(take), USER_DBFS) for take in wet]
    user = np.concatenate([np.zeros(LEAD_IN), *said])
    user += _at(np.random.default_rng(0).normal(size=len(user)), 1, HISS_DBFS)
    if sound is None:
        nothing = np.zeros(len(user), np.int16)
        return Scene(audio.to_pcm(user), nothing, nothing)
    played = audio.to_pcm(_at(sound[: len(user)], rms(sound[: len(user)]), PLAYED_DBFS))
    limit = np.quantile(np.abs(played.astype(int)), 1 - CLIPPED_SHARE)
    echo = _through(limited := played.clip(-limit, limit), echo_path)
    heard = user + _at(echo, rms(echo), USER_DBFS + LOUDER_DB)
    return Scene(audio.to_pcm(heard), played, audio.to_pcm(limited))


def scenes(data: Path, split: str, kind: str, count: int) -> Iterator[Scene]:
    """The echo and the user come by two different responses, and each room starts afresh."""
    if split == "test":
        clips = [*map(corpus.Recording, audio.recordings(data / "speech_commands_test" / WORD))]
    else:
        found = corpus.only(corpus.clips(data / "speech_commands"), "validation")
        clips = [clip for clip in found if clip.word == WORD]
    folder = data / "speech" / split if kind == "talk" else data / "more_noise" / split / "music"
    generator, length = np.random.default_rng(0), LEAD_IN + -(-count // ROOMS) * SLOT
    sound = background(corpus.noise(folder), ROOMS * length / SAMPLE_RATE)
    rooms = audio.recordings(data / "rooms_wav" / split)
    paths = generator.permutation(len(rooms))[: 2 * ROOMS].reshape(ROOMS, 2)
    for number, chosen in enumerate(
        np.array_split(generator.permutation(len(clips))[:count], ROOMS)
    ):
        echo_path, user_path = (audio.read(rooms[index]) for index in paths[number])
        part = None if kind == "nothing" else np.resize(np.roll(sound, -number * length), length)
        yield scene([clips[index].pcm() for index in chosen], part, echo_path, user_path)


def _speexdsp(source: Path, work: Path) -> tuple[list[Path], list[Path]]:
    """The files and include folders of a checkout, with the header that its configure writes."""
    types = (f"typedef {n}_t spx_{n}_t;" for n in ("int16", "uint16", "int32", "uint32"))
    (work / "speexdsp_config_types.h").write_text("\n".join(["#include <stdint.h>", *types]))
    files = [source / f"libspeexdsp/{name}.c" for name in SOURCES.split()]
    return files, [source / "include", work]


def build(library: Path, source: Path | None) -> Path:
    """The example, with the system's SpeexDSP or with a checkout in fixed point."""
    files = [*library.glob("examples/speexdsp/*.c"), *library.glob("src/*.c")]
    command: list[str | Path] = ["cc", "-O2", f"-I{library}/src", *files]
    if source:
        files, folders = _speexdsp(source, library)
        command += [*files, *(f"-I{folder}" for folder in folders)]
        command += ["-DFIXED_POINT", *(f"-D{name}={value}" for name, value in MACROS.items())]
    linked, program = ("-lm", "fixed point") if source else ("-lspeexdsp", "floating point")
    subprocess.run([*command, linked, "-o", library / program], check=True)
    return library / program


def cancelled(program: Path, heard: Pcm, played: Pcm) -> list[tuple[float, str]]:
    printed = subprocess.check_output([program], input=np.column_stack([heard, played]).tobytes())
    lines = (line.split(" ", 1) for line in printed.decode().splitlines())
    return [(float(time), word) for time, word in lines]


def print_cost(library: Path, source: Path, room: Scene, arithmetic: str) -> None:
    """One frame after the lead-in, when the filter has adapted."""
    files, folders = _speexdsp(source, library)
    board, flags, unit = BUILDS[arithmetic]
    image = build_program(
        [Path(__file__).parent / "echo/main.c", library / "examples/speexdsp/kws_echo.c", *files],
        load_board(board),
        optimize=f"-O2;-w;{flags}",
        defines=MACROS | {arithmetic: "1", "OS_SUPPORT_CUSTOM": "1"},
        includes=[*folders, library / "src"],
    )
    frames = np.stack(
        [pcm[: LEAD_IN + FRAME].reshape(-1, FRAME) for pcm in (room.heard, room.played)], 1
    )
    state = qemu.run(image, {"in.raw": frames[:-1].tobytes()}, 600).files["state.out"]
    last = {"in.raw": frames[-1].tobytes(), "state.in": state}
    work = tracing.trace(image, "kws_echo_process", last).count().work
    print(f"\n{arithmetic}: {work:,} {unit} per frame, {work * SAMPLE_RATE // FRAME:,} per second")
    print(f"{len(state):,} bytes of RAM; an image of {image.bin.stat().st_size:,} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="as scripts/prepare_data.py leaves it")
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--count", type=int, default=100, help="of takes")
    parser.add_argument("--model", default="default")
    parser.add_argument(
        "--speexdsp", type=Path, help="a checkout, to build in fixed point and cost"
    )
    parser.add_argument("--no-cost", action="store_true", help="it does not depend on the model")
    parser.add_argument("--playing", choices=KINDS, action="append", help="default: each")
    args = parser.parse_args()
    model = gru_kws.load(args.model)

    def plain(pcm: Pcm) -> list[tuple[float, str]]:
        louder = audio.to_pcm(2.0 * pcm)  # the example's gain
        return [(event.time, event.word) for event in gru_kws.detect(model, louder)]

    with tempfile.TemporaryDirectory() as work:
        gru_kws.generate(model, library := Path(work), cpu="host")
        programs = [build(library, source) for source in dict.fromkeys([None, args.speexdsp])]
        print("| Playing | Canceller | Hits | Worst room | Other events |\n|---|---|--:|--:|--:|")
        for kind in args.playing or KINDS:
            rooms = list(scenes(args.data, args.split, kind, args.count))
            ways = {"none": [plain(room.heard) for room in rooms]}
            ways |= {p.name: [cancelled(p, r.heard, r.played) for r in rooms] for p in programs}
            ways["floating point, with a limiter"] = [
                cancelled(programs[0], room.heard, room.limited) for room in rooms
            ]
            for name, events in ways.items():
                hits, others = zip(*map(Scene.count, rooms, events), strict=True)
                share, worst = Proportion.of(np.concatenate(hits)), min(map(np.mean, hits))
                print(f"| {kind} | {name} | {share} | {worst:.0%} | {sum(others)} |", flush=True)
        for arithmetic in BUILDS if args.speexdsp and not args.no_cost else ():
            print_cost(library, args.speexdsp, rooms[0], arithmetic)


if __name__ == "__main__":
    main()
