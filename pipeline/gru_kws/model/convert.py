"""From float weights to a full-int8 TFLite file that holds one step.

A GRU over a whole sequence crashes the int8 converter or keeps float loops. One step with the
state as input and output converts cleanly, and is what a device runs anyway.
"""

import os
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import NDArray

from gru_kws.errors import KwsError
from gru_kws.fixed.formats import check_shape
from gru_kws.fixed.network import EMBEDDING_SHIFT, FEATURE_BITS
from gru_kws.model import tflite
from gru_kws.model.floating import DenseWeights, FloatNetwork, Floats, GruWeights

MAX_CALIBRATION_STEPS = 20_000
EMBEDDING_SCALE = 2.0 ** (EMBEDDING_SHIFT - FEATURE_BITS)


@contextmanager
def quiet() -> Iterator[None]:
    """TensorFlow logs from C++, past every setting. Its errors still come as exceptions."""
    sys.stderr.flush()
    saved, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)
        os.close(nowhere)


with quiet():
    import tensorflow as tf
    from tensorflow.lite.python import schema_py_generated as schema


def _product(x: Any, kernel: Floats, bias: Floats) -> Any:
    return tf.nn.bias_add(tf.matmul(x, kernel), bias)


def _through(hidden: Sequence[DenseWeights], x: Any) -> Any:
    for dense in hidden:
        x = getattr(tf.nn, str(dense.activation))(_product(x, dense.kernel, dense.bias))
    return x


def _cell(layer: GruWeights, x: Any, h: Any) -> Any:
    """Three products per layer, which become the three matrices of the C."""
    n = layer.units
    bias, candidate_bias = layer.biases()
    sums = _product(_through(layer.before, x), layer.kernel, bias)
    gates = sums[:, : 2 * n] + tf.matmul(h, layer.recurrent[:, : 2 * n])
    gates = tf.nn.relu6(1.5 * gates + 3) * (1 / 6) if layer.hard_gates else tf.sigmoid(gates)
    update, reset = gates[:, :n], gates[:, n:]
    if layer.reset_after:
        recurrent = reset * _product(h, layer.recurrent[:, 2 * n :], candidate_bias)
    else:
        recurrent = tf.matmul(reset * h, layer.recurrent[:, 2 * n :])
    activation = tf.nn.relu if layer.relu else tf.tanh
    return update * h + (1 - update) * activation(sums[:, 2 * n :] + recurrent)


def _save_step(network: FloatNetwork, folder: str) -> None:
    def step(**given: Any) -> dict[str, Any]:
        x, results = given[tflite.FEATURES], {}
        for index, layer in enumerate(network.layers):
            x = results[tflite.next_state(index)] = _cell(layer, x, given[tflite.state(index)])
        logits = _product(_through(network.before_head, x), network.head_kernel, network.head_bias)
        return results | {tflite.LOGITS: logits}

    sizes = {tflite.state(index): layer.units for index, layer in enumerate(network.layers)}
    sizes[tflite.FEATURES] = network.width
    specs = {name: tf.TensorSpec((1, size), tf.float32, name) for name, size in sizes.items()}
    function = tf.function(step, autograph=False).get_concrete_function(**specs)
    tf.saved_model.save(tf.Module(), folder, signatures=function)


def _steps(network: FloatNetwork, calibration: Floats) -> Iterator[dict[str, Floats]]:
    """Every step of whole sequences, with the states that the float network really had."""
    stride = -(-calibration[..., 0].size // MAX_CALIBRATION_STEPS)
    sequences = calibration[::stride, :MAX_CALIBRATION_STEPS]
    for vectors, masked, after in zip(
        *network.vectors(sequences), network.run(sequences)[1], strict=True
    ):
        if masked.all():
            continue
        states = np.concatenate([network.initial_state(1), after[~masked]])
        # The last state counts too: sequences of one step would otherwise show only zeros.
        inputs = np.concatenate([vectors[~masked], vectors[~masked][-1:]])
        for x, state in zip(inputs[:, None], states[:, None], strict=True):
            named = {tflite.state(index): h for index, h in enumerate(network.split(state))}
            yield named | {tflite.FEATURES: x}


class _Editor:
    """Makes the changes to the converter's file that the converter cannot be asked for."""

    def __init__(self, file: bytes) -> None:
        self._graph, self._model = tflite.Graph(file), schema.ModelT.InitFromPackedBuf(file, 0)
        self._tensors = self._model.subgraphs[0].tensors

    def _add_buffer(self, values: NDArray[Any]) -> int:
        buffer = schema.BufferT()
        buffer.data = values.ravel().view(np.uint8)
        self._model.buffers.append(buffer)
        return len(self._model.buffers) - 1

    def _add_tensor(self, name: str, kind: int, shape: Sequence[int]) -> int:
        tensor = schema.TensorT()
        tensor.name, tensor.type, tensor.shape = name, kind, list(shape)
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def _requantize(self, tensor: int, quantization: Any) -> None:
        graph = self._graph
        self._tensors[tensor].quantization = quantization
        for operator in graph.readers(tensor):
            _, weights, bias = operator.inputs
            if bias >= 0:  # its scale must stay the product of the other two
                scales = float(quantization.scale[0]) * graph.scales(weights)
                real = graph.values(bias, "<i4") * graph.scales(bias)
                values = np.rint(real / scales).clip(1 - 2**31, 2**31 - 1).astype("<i4")
                self._tensors[bias].buffer = self._add_buffer(values)
                self._tensors[bias].quantization.scale = scales.astype(np.float32)

    def tie_states(self) -> None:
        """Give each state input its output's scale, so that the caller only copies the bytes."""
        for layer in range(self._graph.layers):
            after = self._tensors[self._graph.ports[tflite.next_state(layer)]]
            self._requantize(self._graph.ports[tflite.state(layer)], after.quantization)

    def add_embedding(self, table: Floats) -> None:
        """Take a token in place of the features, at the scale that the C gives the table."""
        model, subgraph = self._model, self._model.subgraphs[0]
        features = self._graph.ports[tflite.FEATURES]
        quantization = schema.QuantizationParametersT()
        quantization.scale, quantization.zeroPoint = [EMBEDDING_SCALE], [0]
        self._requantize(features, quantization)
        rows = self._add_tensor("embedding", schema.TensorType.INT8, table.shape)
        self._tensors[rows].quantization = quantization
        self._tensors[rows].buffer = self._add_buffer(np.rint(table / EMBEDDING_SCALE).astype("i1"))
        token = self._add_tensor(tflite.TOKEN, schema.TensorType.INT32, [1])

        code, gather = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.GATHER
        code.version = 2  # the first with int8
        gather.opcodeIndex = len(model.operatorCodes)
        gather.inputs, gather.outputs = [rows, token], [features]
        gather.builtinOptionsType = schema.BuiltinOptions.GatherOptions
        gather.builtinOptions = schema.GatherOptionsT()
        model.operatorCodes.append(code)
        subgraph.operators.insert(0, gather)
        subgraph.inputs = [token if tensor == features else tensor for tensor in subgraph.inputs]
        (port,) = (port for port in model.signatureDefs[0].inputs if port.tensorIndex == features)
        port.name, port.tensorIndex = tflite.TOKEN, token

    def add_flag(self, name: str) -> None:
        flag = schema.MetadataT()
        flag.name, flag.buffer = name, self._add_buffer(np.ones(1, np.uint8))
        self._model.metadata.append(flag)

    def file(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self._model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def to_tflite(network: FloatNetwork, calibration: Floats) -> bytes:
    """`calibration` is [N, T, inputs]: typical sequences, each from a fresh state."""
    check_shape(network.width, [layer.units for layer in network.layers], network.outputs)
    if not all(np.isfinite(array).all() for array in (calibration, *network.tensors().values())):
        raise KwsError("the weights or the calibration data hold NaN or infinity")
    with tempfile.TemporaryDirectory() as folder, quiet():
        _save_step(network, folder)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: _steps(network, calibration.astype(np.float32))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        editor = _Editor(converter.convert())
    editor.tie_states()
    if network.embedding is not None:
        editor.add_embedding(network.embedding)
    for layer in range(network.masked_layers):
        editor.add_flag(tflite.masked(layer))
    for layer, gru in enumerate(network.layers):
        if gru.relu:
            editor.add_flag(tflite.relu(layer))
    if network.layers[0].hard_gates:
        editor.add_flag(tflite.HARD_GATES)
    return editor.file()
