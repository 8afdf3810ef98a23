"""Speech synthesizers. espeak-ng, which is under the GPL, and flite run as separate programs."""

import functools
import json
import re
import shutil
import sys
import tempfile
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import onnxruntime
import soxr
from huggingface_hub import hf_hub_download

from gru_kws.data import audio
from gru_kws.data.audio import SAMPLE_RATE, Pcm
from gru_kws.data.folders import visible
from gru_kws.errors import KwsError
from gru_kws.language import espeak
from gru_kws.language.base import primary
from gru_kws.language.foreign import SIGNS
from gru_kws.model.training_settings import Synthesis

PIPER_REPOSITORY = "rhasspy/piper-voices"
_PIPER_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")


def _plain(text: str) -> str:
    """Leave out what a synthesizer would read as markup or as a second sentence."""
    kept = (c if c in f"'{SIGNS}" or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return " ".join("".join(kept).split()) or "oh"


def transcriptions(texts: Sequence[str], language: str) -> list[str]:
    """How each text is said, in IPA without stress marks or spaces."""
    said = espeak.ipa([*map(_plain, texts)], language)
    return [re.sub(r"[\u02c8\u02cc\u02d0\s_]", "", line) for line in said]


def _recorded(program: str, *arguments: object, text: str) -> Pcm:
    """The last argument is the option that names the program's output file."""
    with tempfile.TemporaryDirectory() as folder:
        espeak.run(program, *arguments, Path(folder, "said.wav"), text=f"{text}\n")
        return audio.read(Path(folder, "said.wav"))


class Voice(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def weight(self) -> float:
        """How often it speaks, in proportion to the other voices."""

    def say(self, sentence: str, rng: np.random.Generator) -> Pcm:
        """Each call draws a speaker, a pace and a pitch."""


@dataclass(frozen=True)
class Espeak:
    language: str
    name: str = "espeak-ng"
    weight: float = 1.3

    def say(self, sentence: str, rng: np.random.Generator) -> Pcm:
        accents = ["en-us", "en-us", "en-us", "en", "en-gb-x-rp", "en-us-nyc", "en-029"]
        accent = rng.choice(accents) if self.language == "en-us" else espeak.voice(self.language)
        variant = rng.choice("m1 m2 m3 m4 m5 m6 m7 f1 f2 f3 f4 f5 klatt klatt2 klatt3".split())  # noqa: SIM905
        speed, pitch = rng.integers(120, 200), rng.integers(25, 75)
        options = ("-v", f"{accent}+{variant}", "-s", speed, "-p", pitch, "-a", 70)
        return _recorded("espeak-ng", *options, "-w", text=sentence)


@dataclass(frozen=True)
class Flite:
    name: str = "flite"
    weight: float = 1.7

    def say(self, sentence: str, rng: np.random.Generator) -> Pcm:
        options = (
            *("-voice", rng.choice(["awb", "rms", "slt", "kal16"])),
            *("--setf", f"duration_stretch={rng.uniform(0.8, 1.3):.2f}"),
            *("--setf", f"f0_shift={rng.uniform(0.8, 1.4):.2f}"),
        )
        return _recorded("flite", *options, "-o", text=sentence)


class Piper:
    """A Piper voice is an ONNX network from espeak-ng's phonemes to samples.

    It says those of a `language` that is not its own with an accent.
    """

    def __init__(self, model: Path, language: str = "en-us") -> None:
        self.model, self.name = model, f"Piper {model.stem}"
        description = model.with_name(f"{model.name}.json")
        try:
            table = json.loads(description.read_bytes())
            self._speakers, self._rate = int(table["num_speakers"]), table["audio"]["sample_rate"]
            self._language, self._ids = str(table["espeak"]["voice"]), table["phoneme_id_map"]
        except (ValueError, KeyError, TypeError):
            raise KwsError(f"{description} is not the description of a Piper voice") from None
        if primary(self._language) != primary(language):
            self._language = language
        self.weight = 1 + float(np.log(self._speakers))

    @functools.cached_property
    def _session(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # several takes are synthesized at once
        try:
            return onnxruntime.InferenceSession(self.model, options, ["CPUExecutionProvider"])
        except Exception:  # its exceptions have no common class
            raise KwsError(f"{self.model} is damaged, or is no Piper voice") from None

    def say(self, sentence: str, rng: np.random.Generator) -> Pcm:
        phonemes = espeak.ipa([sentence], self._language)[0].replace("_", "")
        symbols = unicodedata.normalize("NFD", phonemes) + sentence[-1]
        # The voices were trained with a pad after the start mark and after each symbol.
        padded = "_".join(["^", *filter(self._ids.__contains__, symbols), "$"])
        ids = [number for symbol in padded for number in self._ids[symbol]]
        noise, length, rhythm = rng.uniform(0.4, 0.9), rng.uniform(0.95, 1.4), rng.uniform(0.6, 1)
        inputs = {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array([noise, length, rhythm], np.float32),
        }
        if self._speakers > 1:
            inputs["sid"] = rng.integers(self._speakers, size=1, dtype=np.int64)
        sound = soxr.resample(self._session.run(None, inputs)[0].ravel(), self._rate, SAMPLE_RATE)
        return audio.to_pcm(sound * (20_000 / max(np.abs(sound).max(), 1e-3)))


def _piper_models(source: str) -> list[Path]:
    """The voices in a folder, or the one of this name on the model hub."""
    if (folder := Path(source).expanduser()).is_dir():
        if not (models := sorted(filter(lambda path: visible(path.name), folder.glob("*.onnx")))):
            raise KwsError(f"{source} holds no Piper voice (NAME.onnx with NAME.onnx.json)")
        return models
    if not (match := _PIPER_NAME.fullmatch(source)):
        raise KwsError(f"{source} is neither a folder nor a Piper voice such as en_US-john-medium")
    path = f"{match[2]}/{match[1]}/{match[3]}/{match[4]}/{source}.onnx"
    try:
        hf_hub_download(PIPER_REPOSITORY, f"{path}.json")
        return [Path(hf_hub_download(PIPER_REPOSITORY, path))]
    except Exception as error:  # the hub's HTTP client has exceptions of its own
        raise ConnectionError from error


def installed(settings: Synthesis) -> list[Voice]:
    """The voices of the recipe that this machine has. Without espeak-ng there are none."""
    if not shutil.which("espeak-ng"):
        return []
    voices: list[Voice] = [Espeak(settings.language)]
    if settings.english and shutil.which("flite"):
        voices.append(Flite())
    chosen = settings.piper_voices != Synthesis().piper_voices
    for source in settings.piper_voices if settings.english or chosen else ():
        try:
            voices += [Piper(model, settings.language) for model in _piper_models(source)]
        except ConnectionError:
            if chosen:
                raise KwsError(f"the Piper voice {source} could not be downloaded") from None
            print(f"Going on without the Piper voice {source}: no download", file=sys.stderr)
    return voices


def speak(text: str, take: int, voices: Sequence[Voice]) -> Pcm:
    """A text's takes differ in voice and intonation."""
    rng = np.random.default_rng([take, *text.encode()])
    weights = np.array([voice.weight for voice in voices])
    voice = voices[rng.choice(len(voices), p=weights / weights.sum())]
    return voice.say(_plain(text) + rng.choice(list("...!?")), rng)
