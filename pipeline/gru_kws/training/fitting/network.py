"""The network as a Keras model, and the way between that and a model folder's weights."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from gru_kws.model.floating import FloatNetwork, GruWeights


def build(
    inputs: int,
    units: Sequence[int],
    outputs: int,
    recurrent: Callable[..., Any] = keras.layers.GRU,
    batch: int | None = None,
    dropout: float = 0,
    **options: Any,
) -> keras.Model:
    """From features [batch, network steps, inputs] to logits [batch, network steps, outputs].

    With a `batch` size the model carries its state from call to call, as a device does. `options`
    go to the recurrent layers.
    """
    x = features = keras.Input((None, inputs), batch, name="features")
    for width in units:
        x = recurrent(width, return_sequences=True, stateful=bool(batch), **options)(x)
        if dropout:
            x = keras.layers.SpatialDropout1D(dropout)(x)
    return keras.Model(features, keras.layers.Dense(outputs, name="head")(x))


def to_keras(network: FloatNetwork, **options: Any) -> keras.Model:
    """A spotter's network with its weights. `options` go to `build`."""
    units, reset_after = [layer.units for layer in network.layers], network.layers[0].reset_after
    model = build(network.inputs, units, network.outputs, reset_after=reset_after, **options)
    for variable, array in zip(model.trainable_weights, network.tensors().values(), strict=True):
        variable.assign(array)
    return model


def from_variables(variables: Sequence[Any]) -> FloatNetwork:
    """A copy of a model's trainable weights, or of anything that is laid out like them."""
    *recurrent, head_kernel, head_bias = (np.array(variable.numpy()) for variable in variables)
    layers = zip(recurrent[::3], recurrent[1::3], recurrent[2::3], strict=True)
    return FloatNetwork(tuple(GruWeights(*layer) for layer in layers), head_kernel, head_bias)
