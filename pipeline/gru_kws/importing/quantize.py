"""From a Keras GRU that was trained elsewhere to a model that takes features.

The integer network has fixed ranges: 16 for a feature, 1 for a hidden value and 128 for a logit.
So the Keras model is first rescaled, into the same function with values that fill those ranges.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.fixed.network import EMBEDDING_SHIFT, FEATURE_BITS, LOGIT_BITS
from gru_kws.importing import inference
from gru_kws.importing.keras_model import KerasModel
from gru_kws.importing.rounding import round_layer
from gru_kws.importing.sequences import Sequences
from gru_kws.model.floating import (
    MASKED_INPUT,
    AnyLayer,
    DenseWeights,
    FloatNetwork,
    Floats,
    GruWeights,
)
from gru_kws.model.model import Model
from gru_kws.model.recipe import Recipe
from gru_kws.model.scaling import Scaling

MAX_STEPS = 50_000  # that run through the network; the inputs' ranges come from all the data
HEADROOM = 2  # no value saturates nearer than this times its calibrated range
MARGIN = 0.75  # of the tolerance. Nearer to it, other data than the calibration would pass it.
_MIN_OUTPUT_CODES = 256  # over an output's range
_LARGEST_WEIGHT = 64  # beyond it, a sum's last bits are noise, and soon it could overflow
_LARGEST_LOGIT = 32768 >> LOGIT_BITS
_ONE = 1 << FEATURE_BITS

Reals = NDArray[np.float64]


def _room(reach: Reals, reader: Floats) -> Reals:
    """The magnitude at which each of a layer's inputs is to saturate, given how far they reach.

    A row's int8 weights share one scale, so an input with a long tail would leave the others
    hardly a bit. They get more room than they need, which enlarges their weights and coarsens
    their values: the square root splits the loss. A constant input gets as much as any.
    """
    weight = np.abs(reader).max(axis=1).astype(np.float64)
    effect = reach * weight
    with np.errstate(all="ignore"):
        room = np.where(effect > 0, np.sqrt(effect * effect.max()), effect.max()) / weight
    return np.asarray(np.where((weight > 0) & (room > 0), HEADROOM * room, np.maximum(reach, 1)))


def _taking(layer: AnyLayer, factors: Reals, offsets: Reals | None = None) -> AnyLayer:
    """The layer for inputs x, where it took x * factors + offsets."""
    bias = layer.bias.astype(np.float64)
    if offsets is not None:
        np.atleast_2d(bias)[0] += offsets @ layer.kernel
    kernel = layer.kernel * factors[:, None]
    return replace(layer, kernel=kernel.astype(np.float32), bias=bias.astype(np.float32))


def _giving(layer: AnyLayer, scales: Reals | float, offsets: Reals | float = 0.0) -> AnyLayer:
    """The dense layer that gives (y - offsets) / scales, where it gave y."""
    kernel, bias = layer.kernel / scales, (layer.bias - offsets) / scales
    return replace(layer, kernel=kernel.astype(np.float32), bias=bias.astype(np.float32))


def _for_tokens(source: KerasModel, table: Reals) -> FloatNetwork:
    """Each column of the table fills the range of int8."""
    peaks = np.abs(table).max(axis=0)
    factors = peaks / ((127 << EMBEDDING_SHIFT) / _ONE)
    rows = np.pad(table / np.where(peaks > 0, factors, 1), [(0, 1), (0, 0)]).astype(np.float32)
    rows[source.masked_tokens, 0] = MASKED_INPUT
    chain = [_taking(source.chain[0], factors), *source.chain[1:]]
    return FloatNetwork.of_chain(chain, rows, source.masked_layers)


def _for_values(
    source: KerasModel, data: Sequences, scaling: Scaling
) -> tuple[FloatNetwork, Scaling]:
    """Each feature gets its own offset and gain."""
    steps = data if scaling.mask_value is None else data[~scaling.masked(data)][None]
    if not steps.size or (steps.min(axis=(0, 1)) == steps.max(axis=(0, 1))).all():
        raise KwsError("the calibration data never varies: give it real, typical sequences")
    offsets = steps.mean(axis=(0, 1), dtype=np.float64)
    reach = np.maximum(steps.max(axis=(0, 1)) - offsets, offsets - steps.min(axis=(0, 1)))
    gains = (32767 / _room(reach, source.chain[0].kernel)).clip(1e-30, 1e30)
    offsets, gains = np.array([offsets, gains], np.float32).astype(np.float64)  # as C has them
    chain = [_taking(source.chain[0], _ONE / gains, offsets), *source.chain[1:]]
    return (
        FloatNetwork.of_chain(chain, masked_layers=source.masked_layers),
        replace(scaling, offsets=tuple(offsets.tolist()), gains=tuple(gains.tolist())),
    )


def _layer_inputs(network: FloatNetwork, x: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each layer of the chain, at every step that it does not skip: its input and its state."""
    values, masked = network.vectors(x)
    after = network.run(x)[1]
    before = np.concatenate([network.initial_state(len(x), 1), after[:, :-1]], axis=1)
    states, grus = list(zip(network.split(before), network.split(after), strict=True)), 0
    for layer in network.chain:
        taken = ~(masked & (grus < network.masked_layers))
        if isinstance(layer, GruWeights):
            (h, output), grus = states[grus], grus + 1
        else:
            h, output = values[..., :0], layer.apply(values)
        yield values[taken], h[taken]
        values = output


def _with_states_over(gru: GruWeights, scales: Reals) -> GruWeights:
    """The GRU with a ReLU whose state is h / scales, where it was h."""
    columns = np.concatenate([np.ones(2 * gru.units), scales])
    arrays = gru.kernel, gru.recurrent * scales[:, None], gru.bias
    kernel, recurrent, bias = ((array / columns).astype(np.float32) for array in arrays)
    return replace(gru, kernel=kernel, recurrent=recurrent, bias=bias)


def _with_relus_below_one(network: FloatNetwork, x: Floats) -> FloatNetwork:
    """A ReLU's unit can be scaled at will, if the weights that read it undo that."""
    chain, original = network.chain, network.chain
    for index, (values, h) in enumerate(_layer_inputs(network, x)):
        was, layer = original[index], chain[index]
        if isinstance(was, GruWeights) and was.relu:
            sums = (values @ was.kernel + h @ was.recurrent)[:, -was.units :]
            outputs, own = was.step(values, h).candidate, [was.recurrent]
        elif isinstance(was, DenseWeights) and was.activation == "relu":
            sums, outputs, own = values @ was.kernel, was.apply(values), []
        else:
            continue
        # The deviation leaves room for a unit that has only just opened, or not yet.
        reach = (outputs.max(axis=0) + sums.std(axis=0)).astype(np.float64)
        least = np.abs(layer.kernel[:, -len(reach) :]).max(axis=0) / _LARGEST_WEIGHT
        room = np.maximum(_room(reach, np.hstack([chain[index + 1].kernel, *own])), least)
        chain[index] = (
            _with_states_over(layer, room)
            if isinstance(layer, GruWeights)
            else _giving(layer, room)
        )
        chain[index + 1] = _taking(chain[index + 1], room)
    return FloatNetwork.of_chain(chain, network.embedding, network.masked_layers)


def _with_outputs_in_range(
    network: FloatNetwork, x: Floats, scaling: Scaling
) -> tuple[FloatNetwork, Scaling]:
    """With one scale for all outputs if that is fine enough, else with a scale and offset each."""
    outputs = network.run(x)[0].astype(np.float64)
    counted = outputs if scaling.every_step or len(x) == 1 else outputs[:, -1:]
    spans, peak = np.ptp(counted, axis=(0, 1)), np.abs(outputs).max()
    least = np.abs(network.head_kernel).max(axis=0).astype(np.float64) / _LARGEST_WEIGHT
    # A regression is more often asked to go beyond its calibration than a hidden value is.
    per_reach = 2 * HEADROOM / _LARGEST_LOGIT
    classifies = scaling.activation not in ("linear", "relu")
    common = float(2 ** np.ceil(np.log2(max(peak * per_reach, least.max(), 1e-30))))
    if (
        scaling.activation not in ("linear", "relu", "tanh")
        and 2 <= peak <= _LARGEST_LOGIT / HEADROOM
    ):
        common = 1.0  # so that the logits are those of the Keras model
    codes = spans[spans > 0] / common * 2**LOGIT_BITS
    *chain, head = network.chain
    if classifies or (codes >= _MIN_OUTPUT_CODES).all():
        head, scaling = _giving(head, common), replace(scaling, output=common)
    else:
        offsets = counted.mean(axis=(0, 1)).astype(np.float32).astype(np.float64)
        reach = np.abs(outputs - offsets).max(axis=(0, 1))
        scales = np.maximum(reach * per_reach, least).clip(1e-30).astype(np.float32)
        head = _giving(head, scales.astype(np.float64), offsets)
        scaling = replace(
            scaling, output_scales=tuple(scales.tolist()), output_offsets=tuple(offsets.tolist())
        )
    return FloatNetwork.of_chain([*chain, head], network.embedding, network.masked_layers), scaling


def _rounded(network: FloatNetwork, x: Floats) -> FloatNetwork:
    taken = zip(network.chain, _layer_inputs(network, x), strict=True)
    chain = [round_layer(layer, values, h) for layer, (values, h) in taken]
    return FloatNetwork.of_chain(chain, network.embedding, network.masked_layers)


def rescale(source: KerasModel, calibration: Sequences) -> tuple[FloatNetwork, Scaling, Sequences]:
    """The Keras model for the integer network's ranges, and the sequences that it was run on."""
    stride = -(-calibration[..., 0].size // MAX_STEPS)
    sample = np.asarray(calibration[::stride, -MAX_STEPS:])
    scaling = Scaling(
        offsets=(0.0,),
        gains=(1.0,),
        output=1.0,
        activation=source.activation,
        tokens=source.tokens,
        mask_value=source.mask_value,
        steps=source.steps,
        every_step=source.every_step,
    )
    if source.embedding is None:
        network, scaling = _for_values(source, calibration, scaling)
    else:
        if not 0 <= calibration.min() <= calibration.max() < len(source.embedding):
            raise KwsError(
                f"the calibration data has tokens from {calibration.min():.0f} to "
                f"{calibration.max():.0f}, and the model's are 0 to {len(source.embedding) - 1}"
            )
        network = _for_tokens(source, source.embedding)
    x = scaling.float_inputs(sample)
    if network.vectors(x)[1].all():
        raise KwsError("the calibration data is all padding: give it real, typical sequences")
    return *_with_outputs_in_range(_with_relus_below_one(network, x), x, scaling), sample


def describe(model: Model) -> list[str]:
    """What was imported and how close it stayed on the calibration data, a sentence per line."""
    floating, metrics = model.floating, model.metrics
    layers = [
        f"GRU({layer.units})"
        if isinstance(layer, GruWeights)
        else f"Dense({', '.join(map(str, filter(None, (len(layer.bias), layer.activation))))})"
        for layer in floating.chain
    ]
    table = floating.embedding
    start = (
        f"{floating.inputs} inputs"
        if table is None
        else f"Embedding({len(table) - 1}, {floating.width})"
    )
    lines = [f"{', '.join([start, *layers])}: {floating.parameters:,} parameters."]
    lines += inference.describe(metrics)
    unbounded = any(isinstance(layer, GruWeights) and layer.relu for layer in floating.chain)
    lines.append(
        "That is on the calibration data. Values beyond twice its range saturate"
        + ", as a ReLU GRU's state may on longer sequences" * unbounded
        + ": check other data with `gru-kws evaluate --data`."
    )
    if floating.wide:
        lines.append(
            "To stay that close it has wide weights, at twice the flash and about three times the "
            "cycles. An `agreement` under [budget] in a --recipe can settle for less."
        )
    if metrics["activation"] != "linear":
        lines.append(f"The C gives the values before the model's final {metrics['activation']}.")
    return lines


def _measured(
    floating: FloatNetwork, file: bytes, scaling: Scaling, recipe: Recipe, sample: Sequences
) -> Model:
    model = Model.create(Recipe(budget=recipe.budget), (), floating, file, scaling=scaling)
    figures = inference.compare(open_engine("reference", model), sample)
    return model.with_metrics(figures, data="calibration data")


def _shortfall(model: Model, margin: float = 1) -> str | None:
    """What keeps the model from its budget of agreement, or without one from the tolerance."""
    least, figures = model.recipe.budget.agreement, model.metrics
    if least is None and figures["max_error_of_range"] > margin * inference.TOLERANCE:
        return (
            f"an output is off by {figures['max_error_of_range']:.2%} of its range, "
            f"and the limit is {inference.TOLERANCE:.0%}"
        )
    if least is not None and figures["agreement"] < least:
        return f"the agreement is {figures['agreement']:.2%}, and the budget is {least:.2%}"
    return None


def import_model(source: KerasModel, calibration: Sequences, recipe: Recipe) -> Model:
    """`calibration` is in the Keras model's units. `recipe` gives the budgets."""
    floating, scaling, sample = rescale(source, calibration)
    x = scaling.float_inputs(sample)

    from gru_kws.model.convert import to_tflite  # TensorFlow is slow to start: refuse first

    file = to_tflite(_rounded(floating, x), x)
    model = _measured(floating, file, scaling, recipe, sample)
    if _shortfall(model, MARGIN):
        with suppress(KwsError):  # its weights are too large for the wide form
            wide = _measured(replace(floating, wide=True), file, scaling, recipe, sample)
            model = model if _shortfall(wide) and not _shortfall(model) else wide
    if problem := _shortfall(model):
        raise KwsError(
            f"in integers, {problem}: check that the calibration data is scaled as the model takes "
            "it, or state the `agreement` that you accept under [budget] in a --recipe"
        )
    return replace(model, card="\n".join(["# An imported GRU", "", *describe(model), ""]))
