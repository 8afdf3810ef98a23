"""A model folder: plain data that keeps its meaning. Opening one runs no code from it."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
import tomli_w
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from gru_kws.errors import KwsError
from gru_kws.files import check_output, manifest, output_folder, shipped
from gru_kws.fixed import detector, frontend
from gru_kws.fixed.embedding import Embedding, Template
from gru_kws.fixed.grammar import Grammar
from gru_kws.model import migrations
from gru_kws.model.floating import FloatNetwork
from gru_kws.model.model import AUDIO_SECTIONS, Model
from gru_kws.model.recipe import Recipe, parse_recipe, read_table
from gru_kws.model.scaling import Scaling

__all__ = ["FILES", "Model", "load", "save"]

SHIPPED = "default", "small", "large"
MAX_FILE_BYTES = 128 << 20  # the largest network allowed has 50 MB of float weights

INDEX, RECIPE, METRICS, CARD = "model.json", "recipe.toml", "metrics.json", "README.md"
WEIGHTS, TFLITE, KNOWN_ANSWER = "weights.safetensors", "model.tflite", "known_answer.safetensors"
FILES = INDEX, RECIPE, METRICS, CARD, WEIGHTS, TFLITE, KNOWN_ANSWER
BACKGROUND, GRAMMAR = "background.safetensors.bz2", "grammar.json"
EMBEDDING, LEARNED = "embedding.safetensors", "learned.json"
WAKE = "wake"
"""The folder of the wake network, in a model that has two."""
_KNOWN_STEPS = 12
_STALE = (
    "> The figures in this card are stale: the model's thresholds or settings were changed after\n"
    "> they were measured. `gru-kws evaluate` measures it again.\n\n"
)


class _Index(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: int
    takes: Literal["audio", "features"]
    trained_words: list[str]  # in the order of the network's outputs
    thresholds: dict[str, float]
    scaling: Scaling | None
    sha256: dict[str, str]  # of the binary files and the trained words; the rest may be edited


def _question(model: Model) -> NDArray[Any]:
    """Input for the known answer: noise that swells from a whisper to nearly full scale."""
    width = len(model.scaling.gains) if model.scaling else model.recipe.front_end.hop
    frames = _KNOWN_STEPS * (1 if model.scaling else model.recipe.network.frames_per_step)
    level = np.geomspace(16, 30_000, frames)[:, None]
    noise = np.random.default_rng(0).uniform(-1, 1, (frames, width)) * level
    if model.scaling:
        return (noise / model.scaling.gains + model.scaling.offsets).astype(np.float32)
    return noise.astype(np.int16).ravel()


def _answer(model: Model, question: NDArray[Any]) -> dict[str, NDArray[Any]]:
    if model.scaling:
        features = model.scaling.features(question)
    else:
        features = frontend.features(question, model.recipe.front_end)
    logits, states = model.network.run(features.reshape(-1, model.network.inputs))
    answer = {"input": question, "features": features, "state": states[-1], "logits": logits}
    if not model.scaling:
        # Of the outputs and not of the labels, whose order and pronunciations may be edited.
        answer["logits"] = logits = logits[:, : detector.FIRST_WORD + len(model.trained_words)]
        answer["scores"] = detector.smooth(detector.softmax(logits), model.recipe)
    return answer


def _tensor_file(tensors: dict[str, NDArray[Any]]) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({name: np.ascontiguousarray(t) for name, t in tensors.items()})


def _json_file(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def _card(model: Model) -> str:
    return (_STALE if model.metrics_are_stale else "") + model.card.removeprefix(_STALE)


def _is_trained(takes: object, metrics: dict[str, Any]) -> bool:
    """A typed or an imported model can be made again in seconds, and a trained one cannot."""
    return takes != "features" and "phrases" not in metrics


def check_save(folder: Path, model: Model | None = None, *, retrained: bool = False) -> None:
    """The rule for replacing a model folder. A command asks before its work, with no `model` yet.

    A trained model gives way only to itself with other settings, or to a new training run.
    """
    check_output(folder, "model", FILES)
    if not (folder / INDEX).is_file():
        return
    if retrained and folder.resolve().parent != shipped("models").resolve():
        return
    with suppress(KwsError):  # what cannot be read may well be trained
        if not _is_trained(_read_json(folder / INDEX).get("takes"), _read_json(folder / METRICS)):
            return
        if (
            model
            and _is_trained(model.kind, model.metrics)
            and _read(folder / TFLITE) == model.tflite
        ):
            return
    raise KwsError(f"{folder} holds a trained model: choose another output folder")


def _files(model: Model) -> dict[str, bytes]:
    files = {
        WEIGHTS: _tensor_file(model.floating.tensors()),
        TFLITE: model.tflite,
        KNOWN_ANSWER: _tensor_file(_answer(model, _question(model))),
    }
    if model.background:
        files[BACKGROUND] = model.background
    if model.recipe.grammar != Grammar():
        files[GRAMMAR] = TypeAdapter(Grammar).dump_json(model.recipe.grammar)
    if model.embedding:
        files[EMBEDDING] = _tensor_file(vars(model.embedding))
    if learned := model.recipe.learned.items():
        table = {word: [own.limit, own.data.hex(), own.noise] for word, own in learned}
        files[LEARNED] = _json_file(table)
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    if model.wake_model:
        files |= {f"{WAKE}/{name}": data for name, data in _files(model.wake_model).items()}
        checksums[f"{WAKE}/{TFLITE}"] = hashlib.sha256(model.wake_model.tflite).hexdigest()
    index = _Index(
        format=migrations.current_format(),
        takes=model.kind,
        trained_words=list(model.trained_words),
        thresholds=dict(zip(model.words, model.thresholds, strict=True)),
        scaling=model.scaling,
        sha256=checksums | {"trained_words": migrations.words_digest(model.trained_words)},
    )
    files[INDEX] = _json_file(index.model_dump())
    # Of a recipe, only the budgets apply to an imported model.
    budgets = model.recipe.model_dump(include={"format", "budget"}, exclude_none=True)
    files[RECIPE] = (tomli_w.dumps(budgets) if model.scaling else model.recipe.to_toml()).encode()
    files[METRICS] = _json_file(model.metrics)
    files[CARD] = _card(model).encode()
    return files


def save(model: Model, folder: str | Path, *, retrained: bool = False) -> None:
    check_save(Path(folder), model, retrained=retrained)
    with output_folder(Path(folder), "model") as stage:
        for name, data in _files(model).items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_bytes(data)


def _present(path: Path) -> Path:
    if not path.is_file():
        raise KwsError(f"{path} is missing, so the model folder is incomplete")
    return path


def _read(path: Path) -> bytes:
    if _present(path).stat().st_size > MAX_FILE_BYTES:
        raise KwsError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, so it is no part of a model")
    return path.read_bytes()


def _read_json(path: Path) -> dict[str, Any]:
    try:
        table = json.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise KwsError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(table, dict):
        raise KwsError(f"{path} is damaged: it should hold a JSON object")
    return table


def _edited(folder: Path) -> bool:
    """Whether the files with the settings may differ from those that were written."""
    listing = folder / manifest("model")
    written = _read_json(listing) if listing.is_file() else {}
    return any(
        hashlib.sha256(_read(folder / name).replace(b"\r\n", b"\n")).hexdigest()
        != written.get(name)
        for name in (INDEX, RECIPE)
    )


def _parse_index(table: dict[str, Any], path: Path) -> _Index:
    try:
        index = _Index.model_validate(table)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise KwsError(f"{path} is damaged at {key!r}: {problem['msg'].lower()}") from None
    if (index.takes == "features") != (index.scaling is not None):
        raise KwsError(f"{path} is damaged: a model has a scaling just when it takes features")
    if migrations.words_digest(index.trained_words) != index.sha256.get("trained_words"):
        raise KwsError(f"{path}: undo the edit to trained_words, which name the network's outputs")
    return index


def _check_not_cut(recipe: Recipe, path: Path) -> None:
    """TOML that is cut between lines is still valid, and would get default budgets."""
    if (last := migrations.LAST_BUDGET) not in recipe.budget.model_fields_set:
        raise KwsError(
            f"{path} seems cut short, since it lacks its last line, budget.{last}: restore the "
            f"file, or check the budgets and state {last} = {getattr(recipe.budget, last)}"
        )


def _check_complete(recipe: Recipe, path: Path) -> None:
    """A default may change in a later version, and the model's meaning must not."""
    for name in AUDIO_SECTIONS + ("decoder",) * recipe.decodes:
        section = getattr(recipe, name)
        if missing := sorted(type(section).model_fields.keys() - section.model_fields_set):
            raise KwsError(f"{path} lacks {name}.{missing[0]}: a model states every parameter")


def _binary(path: Path, index: _Index) -> bytes:
    data = _read(path)
    if hashlib.sha256(data).hexdigest() != index.sha256.get(path.name):
        raise KwsError(f"{path} is damaged: its checksum is not the one in {INDEX}")
    return data


def _grammar(path: Path, index: _Index) -> Grammar:
    try:
        return TypeAdapter(Grammar).validate_json(_binary(path, index))
    except ValidationError:
        raise KwsError(f"{path} is no grammar that gru-kws wrote") from None


def _embedding(data: bytes) -> Embedding:
    return Embedding(**migrations.upgrade_embedding(safetensors.numpy.load(data)))


def _learned(path: Path, index: _Index) -> dict[str, Template]:
    try:
        kind = dict[str, tuple[int, str, int] | tuple[int, str]]  # older ones have no noise
        table = TypeAdapter(kind).validate_json(_binary(path, index))
        return {
            word: Template(bytes.fromhex(rows), limit, *noise)
            for word, (limit, rows, *noise) in table.items()
        }
    except ValueError:
        raise KwsError(f"{path} holds no phrases that gru-kws learned") from None


def _wake_model(folder: Path, index: _Index) -> Model | None:
    if (checksum := index.sha256.get(f"{WAKE}/{TFLITE}")) is None:
        return None
    if hashlib.sha256(_read(folder / TFLITE)).hexdigest() != checksum or folder.is_symlink():
        raise KwsError(f"{folder} is not this model's wake network: use `gru-kws new --wake-model`")
    return load(folder)


def locate(path: str | Path) -> Path:
    """A string of SHIPPED names that shipped model."""
    return shipped("models") / path if path in SHIPPED else Path(path)


def phoneme_base() -> Path:
    """The shipped model that knows phonemes best, on which typed phrases are made."""
    return shipped("models") / "phonemes"


def load(path: str | Path = "default") -> Model:
    folder = locate(path)
    if not (folder / INDEX).is_file():
        cure = "bring it in with `gru-kws import`" if folder.suffix == ".keras" else None
        raise KwsError(f"{folder} is not a model folder: {cure or f'it has no {INDEX}'}")
    tables = (
        _read_json(folder / INDEX),
        read_table(_present(folder / RECIPE)),
        _read_json(folder / METRICS),
    )
    texts = migrations.upgrade_folder(
        migrations.Texts(*tables, _edited(folder)), str(folder / INDEX), str(folder / RECIPE)
    )
    index = _parse_index(texts.index, folder / INDEX)
    recipe = parse_recipe(texts.recipe, str(folder / RECIPE))
    _check_not_cut(recipe, folder / RECIPE)
    if GRAMMAR in index.sha256:
        recipe = recipe.model_copy(update={"grammar": _grammar(folder / GRAMMAR, index)})
    if LEARNED in index.sha256:
        recipe = recipe.model_copy(update={"learned": _learned(folder / LEARNED, index)})
    if index.takes == "audio":
        _check_complete(recipe, folder / RECIPE)
    if odd := sorted(index.thresholds.keys() ^ set(recipe.words)):
        raise KwsError(f"{folder}: {odd[0]!r} must be in both {RECIPE} and {INDEX}, or in neither")
    weights, tflite, known = (_binary(folder / n, index) for n in (WEIGHTS, TFLITE, KNOWN_ANSWER))
    embedding = _binary(folder / EMBEDDING, index) if EMBEDDING in index.sha256 else None
    wake_model = _wake_model(folder / WAKE, index)
    card = _read(folder / CARD).decode("utf-8-sig", errors="replace")
    try:
        model = Model.create(
            recipe,
            recipe.words,
            FloatNetwork.from_tensors(safetensors.numpy.load(weights)),
            tflite,
            thresholds=[index.thresholds[word] for word in recipe.words],
            metrics=texts.metrics,
            card=card,
            scaling=index.scaling,
            trained_words=index.trained_words,
            wake_model=wake_model,
            embedding=_embedding(embedding) if embedding else None,
        )
        expected = safetensors.numpy.load(known)
        answer = _answer(model, expected["input"])
        wrong = [name for name in answer if not np.array_equal(answer[name], expected[name])]
    except KwsError as error:
        raise KwsError(f"{folder}: {error}") from None
    except Exception as error:  # the parsers of the binary files raise all kinds
        raise KwsError(f"{folder} holds files that gru-kws did not write: {error!r:.80}") from None
    if wrong:
        raise KwsError(
            f"{folder} no longer gives its known {wrong[0]}: undo any edit to its front end, "
            "detector or scaling, or make the model again"
        )
    if model.metrics.get("model") == migrations.THIS_MODEL:
        model = replace(model, metrics=model.metrics | {"model": model.id})
    background = _binary(folder / BACKGROUND, index) if BACKGROUND in index.sha256 else None
    return replace(model, card=_card(model), background=background)
