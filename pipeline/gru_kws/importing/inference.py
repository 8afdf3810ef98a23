"""Runs an imported model in its own units, and compares it with the float network."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gru_kws.cost.budget import Check
from gru_kws.engines import Engine
from gru_kws.errors import KwsError
from gru_kws.fixed.network import LOGIT_BITS
from gru_kws.importing.sequences import Layout, Sequences, read
from gru_kws.model.model import Model
from gru_kws.model.scaling import Scaling

TOLERANCE = 0.02
"""Of an output's range: how near the float network's it must be to agree with it."""
_BATCH_STEPS = 20_000

Outputs = NDArray[np.float64]


def _scaling(model: Model) -> Scaling:
    if model.scaling is None:
        raise KwsError("this model takes audio: only an imported one takes sequences")
    return model.scaling


def _layout(model: Model) -> Layout:
    return Layout(model.network.inputs, _scaling(model).steps, _scaling(model).tokens)


def _batches(sequences: Sequences) -> list[Sequences]:
    size = max(_BATCH_STEPS // sequences.shape[1], 1)
    return [sequences[first : first + size] for first in range(0, len(sequences), size)]


def _outputs(engine: Engine, sequences: Sequences, every_step: bool) -> Outputs:
    scaling, kept = _scaling(engine.model), slice(None if every_step else -1, None)
    features = (row for batch in _batches(sequences) for row in scaling.features(batch))
    return scaling.outputs([trace.scores[kept].copy() for trace in engine.run_each(features)])


def _batch(model: Model, values: ArrayLike) -> Sequences:
    try:
        data = np.asarray(values)
    except ValueError:
        raise KwsError("the sequences differ in length: pad them, or pass one at a time") from None
    layout = _layout(model)
    sequences = layout.checked(data, "the batch")
    if data.ndim == 2 and layout.inputs == 1:
        return data[..., None]  # also where the sequences have one step
    if data.ndim != 3:
        raise KwsError(f"the batch has shape {data.shape}; the model takes {layout}")
    return sequences


def predict(engine: Engine, values: ArrayLike) -> Outputs:
    """What the Keras model's `predict` gives for a batch, but from the engine."""
    sequences = _batch(engine.model, values)
    every_step = _scaling(engine.model).every_step
    outputs = _outputs(engine, sequences, every_step)
    return outputs if every_step else outputs[:, 0]


def compare(engine: Engine, sequences: Sequences) -> dict[str, Any]:
    """The engine against the float network, in the model's units, after its final activation."""
    model, scaling = engine.model, _scaling(engine.model)
    every_step = scaling.every_step or len(sequences) == 1  # one output would have no range
    found = _outputs(engine, sequences, every_step)
    kept = slice(None if every_step else -1, None)
    logits = [
        model.floating.run(scaling.float_inputs(batch))[0][:, kept] * 2**LOGIT_BITS
        for batch in _batches(sequences)
    ]
    expected = scaling.outputs(np.concatenate(logits))
    expected, found = (values.reshape(-1, values.shape[-1]) for values in (expected, found))

    error = np.abs(found - expected)
    # A probability's range is 0 to 1, also where the data holds only one class.
    allowed = np.array(TOLERANCE)
    if scaling.activation not in ("sigmoid", "softmax"):
        allowed = np.maximum(TOLERANCE * np.ptp(expected, axis=0), scaling.per_logit)
    same_class = None
    if expected.shape[1] > 1:
        same_class = float(np.mean(found.argmax(axis=1) == expected.argmax(axis=1)))
    elif scaling.activation == "sigmoid":
        same_class = float(np.mean((found > 0.5) == (expected > 0.5)))
    close = float(np.mean((error <= allowed).all(axis=1)))
    return {
        "activation": scaling.activation,
        "compared_outputs": len(expected),
        "output_std": float(expected.std()),
        "rms_error": float(np.sqrt(np.mean(error**2))),
        "max_error": float(error.max()),
        "max_error_of_range": float(TOLERANCE * (error / allowed).max()),
        "same_top_output": same_class,
        "agreement": same_class
        if "softmax" in scaling.activation and same_class is not None
        else close,
    }


def describe(figures: dict[str, Any]) -> list[str]:
    """The figures of `compare`, a sentence per line."""
    lines = [
        f"Against float, on {figures['compared_outputs']:,} outputs, the error is "
        f"{figures['rms_error']:.3g} RMS and {figures['max_error']:.3g} at worst; "
        f"no output is off by more than {figures['max_error_of_range']:.2%} of its range."
    ]
    if "softmax" in figures["activation"]:
        return [*lines, f"Agreement: {figures['agreement']:.2%} of them have the same class."]
    return [
        *lines,
        f"Agreement: {figures['agreement']:.2%} are within {TOLERANCE:.0%} of the range.",
    ]


def check(model: Model, figures: dict[str, Any]) -> Check:
    return Check("agreement", "share", figures["agreement"], model.recipe.budget.agreement)


def evaluate(engine: Engine, data: str | PathLike[str] | ArrayLike | None) -> dict[str, Any]:
    """The figures of `compare` and the verdict of the budget, for a file or a batch."""
    model, layout = engine.model, _layout(engine.model)
    if data is None:
        raise KwsError("an imported model is evaluated on sequences: give --data FILE")
    figures = compare(
        engine,
        read(Path(data), layout) if isinstance(data, str | PathLike) else _batch(model, data),
    )
    return figures | {"model": model.id, "budgets": [check(model, figures).to_json()]}
