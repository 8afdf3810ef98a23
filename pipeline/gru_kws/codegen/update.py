"""A model as the file that kws_load_model takes. kws_update.c describes its bytes."""

import hashlib
import json
import struct
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gru_kws.codegen import audio, kernels, network, vocabulary
from gru_kws.codegen.schedule import Schedule
from gru_kws.codegen.templates import Templates
from gru_kws.errors import KwsError
from gru_kws.fixed.decoder import Constants
from gru_kws.fixed.network import ARGUMENT_BITS, LOGIT_BITS, Matrix
from gru_kws.model.model import Model

FILE_NAME = "model.bin"
_MAGIC = b"KWM1"
_ROUTINES = "kws_multiply", "kws_multiply_sparse"
_SEAL_BYTES = 12
_HEAD, _LAYER, _PIECE = map(struct.Struct, ("<16s16s17s2Bx2I", "<2I4B", "<2I2H"))


def _plan(model: Model, kernel: kernels.Kernel) -> Schedule:
    model.require_audio("--updatable")
    if model.wake_model:
        raise KwsError(
            "a model with two networks cannot load weights at run time: leave out --updatable, "
            "and update its commands with phrases.bin"
        )
    if model.recipe.learned:
        raise KwsError("learned phrases hold for one network's weights: leave out --updatable")
    work = audio.work_per_step(model.recipe, model.trained_words)
    return network.plan(model.network, kernel, model.recipe.network.frames_per_step, work)


def _matrices(model: Model) -> list[Matrix]:
    layers = model.network.layers
    return [*(m for g in layers for m in (g.input, g.gates, g.candidate)), model.network.head]


def _weight_orders(kernel: kernels.Kernel) -> str:
    """Changes if another version of the kernel reads its weights in another order."""
    digest = hashlib.sha256()
    for columns in (1, 7, 40):
        weights = (np.arange(13 * columns) ** 2 % 251 - 125).astype(np.int8).reshape(13, columns)
        weights[4:8, 2:20] = 0
        for routine in filter(None, (kernel.dense, kernel.sparse)):
            digest.update(routine.order(Matrix(weights, np.arange(13, dtype=np.int16))).tobytes())
    return digest.hexdigest()


def firmware_id(model: Model, cpu: str) -> str:
    """Stands for what the code has built in. The file carries everything else."""
    kernel, recipe = kernels.for_cpu(cpu), model.recipe
    pieces = _plan(model, kernel).pieces
    # A routine in assembly is unrolled for the widths that it meets, and for their last rows.
    routines = [[p.packed.routine for p in pieces[m] if p] for m in _matrices(model)]
    constants = replace(Constants.of(recipe), filler_cost=0)  # the phrase table carries that
    built_in = [
        (kernel.name, kernel.row_tile),
        _weight_orders(kernel),
        [matrix.weights.shape for matrix in _matrices(model)],
        [(sorted(set(each)), each[-1]) for each in routines],
        recipe.model_dump(include={"front_end", "sleep"}),
        (recipe.network.reset_after, recipe.network.frames_per_step, recipe.detector.smoothing_ms),
        asdict(constants) if recipe.decodes else (model.words, model.wake),
    ]
    return hashlib.sha256(json.dumps(built_in, sort_keys=True).encode()).hexdigest()[:16]


def sources(model: Model, cpu: str, templates: Templates) -> dict[str, str]:
    pieces = _plan(model, kernels.for_cpu(cpu)).pieces
    used = {p.packed.routine: p.packed.multipliers for each in pieces.values() for p in each if p}
    return templates.files(
        ["library/loading/kws_update.h.j2", "library/loading/kws_update.c"],
        firmware_id=firmware_id(model, cpu),
        layers=len(model.network.layers),
        row_tile=kernels.for_cpu(cpu).row_tile,
        routines=[templates.name(name) if name in used else "NULL" for name in _ROUTINES],
        needs_multipliers=sum(
            (used.get(name) is not None) << i for i, name in enumerate(_ROUTINES)
        ),
    )


def _words(model: Model) -> bytes:
    if model.recipe.decodes:
        return vocabulary.phrase_table(model)
    own = vocabulary.Tables.of(model.recipe, model.trained_words, model.fixed_thresholds)
    return np.array([*own.timing, *np.ravel(own.words)], "<u2").tobytes()


def model_file(model: Model, cpu: str) -> bytes:
    kernel, own = kernels.for_cpu(cpu), model.network
    plan, arrays = _plan(model, kernel), bytearray()
    pieces = [piece for matrix in _matrices(model) for piece in plan.pieces[matrix]]
    start = _SEAL_BYTES + _HEAD.size + len(own.layers) * _LAYER.size + len(pieces) * _PIECE.size

    def place(values: NDArray[Any] | None) -> int:
        if values is None:
            return 0
        found = start + len(arrays)
        arrays.extend(values.tobytes() + bytes(-values.nbytes % 4))
        return found

    def bias(values: NDArray[Any] | None) -> int:
        return place(None if values is None else kernel.padded(values.astype("<i4")))

    records = b""
    for layer in own.layers:
        shifts = layer.sum_bits - ARGUMENT_BITS, layer.output_shift
        parts = plan.reset_parts[layer], plan.output_parts[layer]
        records += _LAYER.pack(bias(layer.bias), bias(layer.candidate_bias), *shifts, *parts)
    for piece in pieces:
        if piece:
            places = place(piece.packed.weights), place(piece.packed.multipliers)
            routine = _ROUTINES.index(piece.packed.routine)
            records += _PIECE.pack(*places, len(piece.matrix.weights), routine)
        else:
            records += bytes(_PIECE.size)
    ids = (each.encode() for each in (firmware_id(model, cpu), model.network_id, model.id))
    shifts = own.input_shift, own.head_bits - LOGIT_BITS
    head = _HEAD.pack(*ids, *shifts, bias(own.head_bias), start + len(arrays))
    return vocabulary.sealed(_MAGIC, head + records + arrays + _words(model))
