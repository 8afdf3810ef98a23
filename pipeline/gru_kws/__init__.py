"""Train a GRU keyword spotter and run it, bit-exact and fast, on a Cortex-M.

Each function imports what it needs, so that importing the package costs nothing.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gru_kws.errors import KwsError

if TYPE_CHECKING:
    import keras
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    from gru_kws.data.audio import Pcm
    from gru_kws.data.corpus import Part
    from gru_kws.engines import Event
    from gru_kws.engines.spotter import Spotter
    from gru_kws.model.model import Model

__all__ = [
    "KwsError",
    "Spotter",
    "detect",
    "evaluate",
    "features",
    "generate",
    "load",
    "new",
    "predict",
    "save",
    "to_keras",
]

Place = str | PathLike[str]
Places = Place | Iterable[Place] | None


def __getattr__(name: str) -> object:
    if name != "Spotter":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from gru_kws.engines.spotter import Spotter

    return Spotter


def load(folder: Place = "default") -> Model:
    """Open a model folder, or the shipped model."""
    from gru_kws.model.folder import load

    return load(folder if isinstance(folder, str) else Path(folder))


def new(
    say: str | Iterable[str] = (),
    *,
    wake: str | None = None,
    base: Model | None = None,
    recipe: Place | None = None,
    sentences: Place | None = None,
    wake_model: Model | None = None,
    language: str | None = None,
    takes: Place | None = None,
    learn: str | Iterable[str] = (),
) -> Model:
    """A model of phrases, as `gru-kws new` makes it. Its metrics["phrases"] describe them."""
    from gru_kws.creating.new import new_model
    from gru_kws.creating.takes import gather
    from gru_kws.creating.typed import with_language
    from gru_kws.model.recipe import Recipe, read_recipe

    own = Recipe() if recipe is None else read_recipe(Path(recipe))
    own = own if language is None else with_language(own, language)
    texts, files = (
        [say] if isinstance(say, str) else list(say),
        [Path(sentences)] if sentences else [],
    )
    later = [learn] if isinstance(learn, str) else list(learn)
    said = gather(None if takes is None else Path(takes), later)
    return new_model(base, texts, wake, own, files, wake_model, said)


def save(model: Model, folder: Place) -> None:
    """Write a model folder. It never replaces another trained model."""
    from gru_kws.model.folder import save

    save(model, Path(folder))


def detect(
    model: Model,
    recording: Place | Pcm,
    *,
    on: str = "host",
    sensitivity: int | None = None,
    sleep: bool = True,
    channel: int | None = None,
) -> list[Event]:
    """The words heard in an audio file, or in an int16 array of 16 kHz mono samples.

    A file's channels are mixed, unless `channel` picks one. They count from 1.
    """
    import numpy as np

    from gru_kws.data import audio
    from gru_kws.data.corpus import Recording
    from gru_kws.engines import open_engine

    model.require_audio("detect")
    if isinstance(recording, np.ndarray):
        audio.check_channel(channel, 1, "the array")
        chunks = Recording(recording).chunks()
    else:
        chunks = audio.read_chunks(Path(recording), channel)
    engine = open_engine(on, model, sleep=sleep, sensitivity=sensitivity)
    traces = engine.stream(chain(chunks, [audio.TAIL]))
    return [event for trace in traces for event in trace.events]


def predict(model: Model, sequences: ArrayLike, *, on: str = "host") -> NDArray[np.float64]:
    """An imported model's outputs for a batch, as its Keras model's `predict` gives them."""
    from gru_kws.engines import open_engine
    from gru_kws.importing import inference

    return inference.predict(open_engine(on, model), sequences)


def to_keras(model: Model) -> keras.Model:
    """A spotter's float network, from a batch of `features` to logits. It needs the `train` extra.

    `gru-kws import --from` takes it back. A wake phrase's own network is `model.wake_model`'s.
    """
    model.require_audio("to_keras")
    from gru_kws.training.fitting.network import to_keras

    return to_keras(model.floating)


def features(model: Model, recording: Place | Pcm) -> NDArray[np.float32]:
    """What a spotter's network takes for a recording: [network steps, inputs]."""
    import numpy as np

    from gru_kws.data import audio
    from gru_kws.fixed.network import FEATURE_BITS
    from gru_kws.targets.features import compiled_features

    model.require_audio("features")
    pcm = recording if isinstance(recording, np.ndarray) else audio.read(Path(recording))
    if pcm.dtype != np.int16 or pcm.ndim != 1:
        raise KwsError(f"samples are int16 in one row, and these are {pcm.dtype} {list(pcm.shape)}")
    values, inputs = compiled_features(model.recipe.front_end)(pcm[None]), model.network.inputs
    steps = values.reshape(-1)[: values.size // inputs * inputs].reshape(-1, inputs)
    return np.asarray(steps / 2**FEATURE_BITS, np.float32)


def _paths(places: Places) -> list[Path]:
    return [Path(places)] if isinstance(places, str | PathLike) else [*map(Path, places or ())]


def evaluate(
    model: Model,
    *,
    clips: Places = None,
    speech: Places = None,
    noise: Places = None,
    music: Places = None,
    rooms: Places = None,
    data: Place | ArrayLike | None = None,
    split: Part | None = None,
    full: bool = False,
    against: Model | None = None,
    on: str = "host",
    sensitivity: int | None = None,
    sleep: bool = True,
) -> dict[str, Any]:
    """The figures of `gru-kws evaluate --json`. A broken budget is reported, not raised."""
    from gru_kws.engines import open_engine
    from gru_kws.evaluation.evaluation_set import EvaluationSet
    from gru_kws.evaluation.measures import evaluate_set
    from gru_kws.importing import inference

    if model.kind != "audio" or data is not None:
        if against:
            raise KwsError("`against` compares models that take audio, on recordings")
        return inference.evaluate(open_engine(on, model), data)
    given = {"clips": clips, "speech": speech, "noise": noise, "music": music, "rooms": rooms}
    recordings = EvaluationSet.read(
        split, model.words, **{kind: _paths(places) for kind, places in given.items()}
    )
    engine = open_engine(on, model, sleep=sleep, sensitivity=sensitivity)
    if against is None:
        return evaluate_set(engine, recordings, full).summary()

    from gru_kws.cli.evaluate import sound_alikes
    from gru_kws.evaluation.comparison import compare

    other = open_engine(on, against, sleep=sleep, sensitivity=sensitivity)
    return compare(engine, other, recordings, full, lambda: sound_alikes(model)).summary()


def generate(
    model: Model, out: Place, *, cpu: str = "portable", prefix: str = "kws", updatable: bool = False
) -> None:
    """Write the model as a C library into the folder `out`, as `gru-kws generate` does."""
    from gru_kws.codegen import packaging

    packaging.write(model, Path(out), cpu, prefix, updatable)
