"""Turns the layers of a Keras file into a chain of GRU and dense layers, or refuses one by name.

Whatever is linear (normalization, a Dense with no activation) folds into the next layer's weights.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from gru_kws.errors import KwsError
from gru_kws.fixed.formats import MAX_TOKENS, MAX_WIDTH, check_shape
from gru_kws.importing.keras_file import Layer, Reals, open_layers
from gru_kws.model.floating import ACTIVATIONS, AnyLayer, DenseWeights, GruWeights
from gru_kws.model.scaling import FinalActivation

_TRAINING_ONLY = {
    *("Dropout", "SpatialDropout1D", "AlphaDropout", "GaussianDropout", "GaussianNoise"),
    *("ActivityRegularization", "Identity", "InputLayer"),
}
_NORMALIZERS = {"Normalization", "BatchNormalization", "Rescaling"}
_ALLOWED = {
    *("Embedding", "Masking", "GRU", "Dense", "Activation", "ReLU", "Softmax", "Flatten"),
    *_NORMALIZERS,
    *_TRAINING_ONLY,
}
_WHOLE_SEQUENCE = (
    "needs the whole sequence, so it cannot stream: train the model with forward GRU layers, "
    "the last of them with return_sequences=False"
)
_REFUSALS = {
    "Bidirectional|Attention|Global.*Pooling|RepeatVector": _WHOLE_SEQUENCE,
    "LSTM|RNN|CuDNN": "is not supported: train the model with keras.layers.GRU in its place",
    "TextVectorization|StringLookup": "works on text: save the layers after it, which take tokens",
    "^(Sequential|Functional|Model)$": "is a model in a model: put its layers in the outer one",
    "": "is not supported: a model is a chain of Embedding, Masking, GRU and Dense layers",
}


@dataclass(frozen=True, eq=False)
class KerasModel:
    """In the model's own units."""

    chain: list[AnyLayer]  # the last is the head, without `activation`
    activation: FinalActivation
    steps: int | None  # of a sequence, if the model fixes them
    every_step: bool  # False if only the output after a sequence's last step counts
    embedding: Reals | None  # [tokens, width]
    masked_tokens: list[int]
    mask_value: float | None  # of a model that takes no tokens
    masked_layers: int  # how many GRU layers the mask reaches

    @property
    def tokens(self) -> int | None:
        return None if self.embedding is None else len(self.embedding)

    @property
    def inputs(self) -> int:
        return 1 if self.tokens else len(self.chain[0].kernel)


@dataclass(frozen=True)
class _Linear:
    """x @ matrix + bias: the layers since the last that was not linear."""

    matrix: Reals
    bias: Reals

    @classmethod
    def identity(cls, width: int) -> "_Linear":
        return cls(np.eye(width), np.zeros(width))

    def then(self, matrix: Reals, bias: Reals) -> "_Linear":
        return _Linear(self.matrix @ matrix, self.bias @ matrix + bias)


def _size(layer: Layer, size: Any, what: str, most: int = MAX_WIDTH) -> int:
    if not isinstance(size, int) or not 1 <= size <= most:
        raise layer.refuse(f"has {size!r:.20} {what}: it must have 1 to {most}")
    return size


def _gru(layer: Layer, before: _Linear) -> GruWeights:
    config = layer.config
    if config["go_backwards"]:
        raise layer.refuse("reads the sequence backwards, so it cannot stream: train it forwards")
    hard_gates = config["recurrent_activation"] == "hard_sigmoid"
    layer.require(time_major=False, zero_output_for_mask=False)
    if (activation := config["activation"]) not in ("tanh", "relu"):
        raise layer.refuse(f"has activation={activation!r:.40}: use tanh or relu")
    if not hard_gates:
        layer.require(recurrent_activation="sigmoid")
    units = _size(layer, config["units"], "units")
    bias_shape = (2, 3 * units) if config.get("reset_after") else (3 * units,)
    shapes = [(len(before.bias), 3 * units), (units, 3 * units), bias_shape]
    stored = layer.arrays(*shapes[: 3 if config["use_bias"] else 2])
    kernel, recurrent, bias = [*stored, np.zeros(bias_shape)][:3]
    np.atleast_2d(bias)[0] += before.bias @ kernel
    # Our hard sigmoid has a slope of 1/4, that of Keras 2 has 1/5, and that of Keras 3 has 1/6.
    slope = (4 / 5 if layer.keras_version < (3,) else 4 / 6) if hard_gates else 1
    factors = np.repeat([slope, slope, 1], units)
    arrays = (before.matrix @ kernel, recurrent, bias)
    kernel32, recurrent32, bias32 = ((array * factors).astype(np.float32) for array in arrays)
    return GruWeights(kernel32, recurrent32, bias32, hard_gates, relu=activation == "relu")


def _dense(layer: Layer, width: int) -> tuple[Reals, Reals]:
    units = _size(layer, layer.config["units"], "units")
    stored = layer.arrays(*[(width, units), (units,)][: 2 if layer.config["use_bias"] else 1])
    return stored[0], [*stored, np.zeros(units)][1]


def _embedding(layer: Layer) -> Reals:
    tokens = _size(layer, layer.config["input_dim"], "tokens", MAX_TOKENS)
    return layer.arrays((tokens, _size(layer, layer.config["output_dim"], "values per token")))[0]


def _numbers(value: Any) -> Reals:
    """A number, a list, or an array as Keras writes one into a configuration."""
    return np.squeeze(
        np.asarray(value["config"]["value"] if isinstance(value, dict) else value, float)
    )


def _normalizer(layer: Layer, width: int, rank: int) -> tuple[Reals, Reals]:
    """The factor and the offset: for each feature, or one for all."""
    config = layer.config
    if layer.kind == "Rescaling":
        return _numbers(config["scale"]), _numbers(config["offset"])
    axes = np.ravel([] if config["axis"] is None else config["axis"]).tolist()
    if axes not in ([], [-1], [rank - 1]):
        raise layer.refuse("has statistics for each time step, so it cannot stream")
    shape = (width,) if axes else ()
    if layer.kind == "Normalization":
        layer.require(invert=False)
        if config.get("mean") is None:
            mean, variance, _ = layer.arrays(shape, shape, ())
        else:
            mean, variance = _numbers(config["mean"]), _numbers(config["variance"])
        factor = 1 / np.maximum(np.sqrt(variance), 1e-7)
        return factor, -mean * factor
    *learned, mean, variance = layer.arrays(*[shape] * (2 + config["scale"] + config["center"]))
    factor = (learned[0] if config["scale"] else 1) / np.sqrt(variance + config["epsilon"])
    return factor, (learned[-1] if config["center"] else 0) - mean * factor


def _activation(layer: Layer, rank: int) -> str:
    if layer.kind == "ReLU":
        layer.require(max_value=None, negative_slope=0, threshold=0)
        return "relu"
    if layer.kind == "Softmax":
        if layer.config["axis"] not in (-1, rank - 1):
            raise layer.refuse("works along time, so it cannot stream")
        return "softmax"
    return str(layer.config.get("activation") or "linear")


def _drops_mask(layer: Layer) -> bool:
    """Whether the Keras that wrote it gave the layer `supports_masking = False`."""
    if layer.keras_version < (3,):
        return layer.kind in ("Normalization", "Rescaling", "Identity")
    return layer.keras_version >= (3, 16) and (layer.time_distributed or layer.kind == "GRU")


def _masked_layers(layers: list[Layer]) -> int:
    """How many GRU layers the mask reaches, as it did when the model was trained."""
    masks = [layer.kind == "Masking" or bool(layer.config.get("mask_zero")) for layer in layers]
    reached = 0
    for layer in layers[masks.index(True) :]:
        reached += layer.kind == "GRU"
        if _drops_mask(layer):
            if not reached:
                raise layer.refuse("drops the mask before any GRU sees it: train without it")
            break
    return reached


def _check_kinds(layers: list[Layer]) -> None:
    for layer in layers:
        if layer.kind not in _ALLOWED or not layer.built_in:
            raise layer.refuse(next(v for k, v in _REFUSALS.items() if re.search(k, layer.kind)))
    grus = [layer for layer in layers if layer.kind == "GRU"]
    if not grus:
        raise KwsError("the model must have at least one GRU layer")
    for gru in grus:
        gru.require(recurrent_activation=grus[0].config["recurrent_activation"])


def _chain(layers: list[Layer], width: int) -> tuple[list[AnyLayer], FinalActivation, bool]:
    """Also returns the final activation, and whether the model gives an output at every step."""
    chain: list[AnyLayer] = []
    linear, rank = _Linear.identity(width), 3
    activation, activated = "linear", layers[0]

    def closed() -> DenseWeights:
        return DenseWeights(linear.matrix.astype(np.float32), linear.bias.astype(np.float32))

    for layer in layers:
        if layer.kind in ("Embedding", "Masking"):
            raise layer.refuse("must be the first layer; only Masking may follow an Embedding")
        if layer.kind == "Flatten" and rank == 3:
            raise layer.refuse(_WHOLE_SEQUENCE)
        if layer.kind == "Flatten" or (layer.kind, _activation(layer, rank)) == (
            "Activation",
            "linear",
        ):
            continue
        if activation != "linear":
            if activation not in ACTIVATIONS:
                raise activated.refuse(
                    f"applies {activation!r:.40} before the end: use relu, sigmoid or tanh there"
                )
            chain.append(replace(closed(), activation=activation))
            linear, activation = _Linear.identity(len(linear.bias)), "linear"
        width = len(linear.bias)
        if layer.kind == "GRU":
            chain.append(gru := _gru(layer, linear))
            linear, rank = _Linear.identity(gru.units), 3 if layer.config["return_sequences"] else 2
            continue
        if layer.kind in _NORMALIZERS:
            factor, offset = _normalizer(layer, width, rank)
            linear = linear.then(np.diag(np.broadcast_to(factor, width)), offset)
        elif layer.kind == "Dense":
            linear = linear.then(*_dense(layer, width))
        activation, activated = _activation(layer, rank), layer
    if activation not in get_args(FinalActivation):
        raise activated.refuse(
            f"ends in {activation!r:.40}: use relu, sigmoid, tanh, softmax or no activation"
        )
    return [*chain, closed()], cast(FinalActivation, activation), rank == 3


def _assemble(every_layer: list[Layer]) -> KerasModel:
    first = every_layer[0]
    shape: Any = first.config.get("batch_shape") or first.config.get("batch_input_shape") or ()
    layers = [layer for layer in every_layer if layer.kind not in _TRAINING_ONLY]
    embedding, masked_tokens, mask_value = None, [], None
    if layers[0].kind == "Embedding":
        embedding, masked_tokens = _embedding(layers[0]), [0] * layers[0].config["mask_zero"]
        shape, layers = (*shape, embedding.shape[1]), layers[1:]
    if len(shape) != 3:
        raise KwsError("the model must be built, for inputs of (steps, features) or for tokens")
    _, steps, features = shape
    if layers[0].kind == "Masking":
        value = np.float32(_numbers(layers.pop(0).config["mask_value"]))
        if embedding is not None:
            masked_tokens = np.flatnonzero((embedding == value).all(axis=1)).tolist()
        elif np.isfinite(value):
            mask_value = float(value)
    chain, activation, every_step = _chain(layers, _size(first, features, "features"))
    units = [layer.units for layer in chain if isinstance(layer, GruWeights)]
    check_shape(features, units, len(chain[-1].bias))
    arrays = [embedding, *(value for layer in chain for value in vars(layer).values())]
    if not all(np.isfinite(array).all() for array in arrays if isinstance(array, np.ndarray)):
        raise KwsError("its weights hold NaN or infinity")
    masked_layers = _masked_layers(every_layer) if masked_tokens or mask_value is not None else 0
    return KerasModel(
        chain, activation, steps, every_step, embedding, masked_tokens, mask_value, masked_layers
    )


def read(path: Path) -> KerasModel:
    with open_layers(path) as (layers, check_wiring):
        _check_kinds(layers)
        check_wiring()
        return _assemble(layers)
