"""The one-step .tflite file: reading its weights, and running it on LiteRT.

The converter shuffles tensors and operators, so everything is found through the signature and by
following the graph, never by a tensor's name or place.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tflite as schema
from numpy.typing import NDArray

from gru_kws.errors import KwsError
from gru_kws.fixed import formats
from gru_kws.fixed.network import EMBEDDING_SHIFT, FEATURE_BITS, MASKED, Activation, Network, embed
from gru_kws.model.floating import MASKED_INPUT, Floats

FEATURES, TOKEN, LOGITS = "features", "token", "logits"
HARD_GATES = "hard_gates"  # the name of a metadata entry
_KIND = schema.BuiltinOperator


def state(layer: int) -> str:
    return f"state_{layer}"


def masked(layer: int) -> str:
    """The name of the metadata entry which says that a GRU layer skips masked steps."""
    return f"masked_{layer}"


def relu(layer: int) -> str:
    """The name of the one which says that a GRU layer's candidate has a ReLU."""
    return f"relu_{layer}"


def next_state(layer: int) -> str:
    return f"next_state_{layer}"


@dataclass(frozen=True)
class Operator:
    kind: int
    inputs: list[int]
    output: int
    fused_relu: bool

    @classmethod
    def read(cls, model: Any, operator: Any) -> "Operator":
        kind, fused_relu = model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode(), False
        if kind == _KIND.FULLY_CONNECTED and (table := operator.BuiltinOptions()):
            options = schema.FullyConnectedOptions()
            options.Init(table.Bytes, table.Pos)
            fused_relu = options.FusedActivationFunction() == schema.ActivationFunctionType.RELU
        return cls(kind, operator.InputsAsNumpy().tolist(), operator.Outputs(0), fused_relu)


class Graph:
    """A parsed file. `ports` gives the tensor of each name in the signature."""

    def __init__(self, file: bytes) -> None:
        self._model = model = schema.Model.GetRootAs(file, 0)
        self.subgraph = subgraph = model.Subgraphs(0)
        self.operators = [
            Operator.read(model, subgraph.Operators(i)) for i in range(subgraph.OperatorsLength())
        ]
        signature = model.SignatureDefs(0)
        ports = [signature.Inputs(i) for i in range(signature.InputsLength())]
        self.layers = len(ports) - 1
        ports += [signature.Outputs(i) for i in range(signature.OutputsLength())]
        self.ports: dict[str, int] = {port.Name().decode(): port.TensorIndex() for port in ports}
        self.metadata = {model.Metadata(i).Name().decode() for i in range(model.MetadataLength())}
        self.masked_layers = sum(masked(layer) in self.metadata for layer in range(self.layers))

    def readers(self, tensor: int, kind: int = _KIND.FULLY_CONNECTED) -> list[Operator]:
        return [op for op in self.operators if op.kind == kind and tensor in op.inputs]

    def shape(self, tensor: int) -> list[int]:
        return list(self.subgraph.Tensors(tensor).ShapeAsNumpy())

    def values(self, tensor: int, dtype: str) -> NDArray[Any]:
        data = self._model.Buffers(self.subgraph.Tensors(tensor).Buffer()).DataAsNumpy()
        return np.frombuffer(data.tobytes(), dtype).reshape(self.shape(tensor))

    def scales(self, tensor: int) -> NDArray[np.float64]:
        return np.asarray(self.subgraph.Tensors(tensor).Quantization().ScaleAsNumpy(), np.float64)

    def zero_point(self, tensor: int) -> int:
        return int(self.subgraph.Tensors(tensor).Quantization().ZeroPoint(0))

    def rows(self, operator: Operator) -> formats.Rows:
        x, weights, bias = operator.inputs
        values = self.values(weights, "int8")
        scales = np.broadcast_to(self.scales(weights), len(values))
        if bias < 0:
            return formats.Rows(values, scales, np.zeros(len(values)))
        # The converter has been seen to share one bias between layers, with one layer's scale.
        if not np.allclose(self.scales(bias), self.scales(x) * scales, rtol=1e-4, atol=0):
            raise KwsError("the .tflite file has a bias whose scale does not match its layer")
        return formats.Rows(values, scales, self.values(bias, "<i4") * self.scales(bias))

    def start(self) -> tuple[int, NDArray[np.int8] | None]:
        """The tensor that the first layer takes, and the embedding that it comes from, if any."""
        if TOKEN not in self.ports:
            return self.ports[FEATURES], None
        (gather,) = self.readers(self.ports[TOKEN], _KIND.GATHER)
        return gather.output, self.values(gather.inputs[0], "int8")

    def _activation(self, product: Operator) -> tuple[Activation, int] | None:
        """Of a hidden dense layer: its activation and the tensor after it."""
        if product.fused_relu:
            return "relu", product.output
        kinds: dict[Activation, int] = {"sigmoid": _KIND.LOGISTIC, "tanh": _KIND.TANH}
        for name, kind in kinds.items():
            for operator in self.readers(product.output, kind):
                return name, operator.output
        return None

    def products(self, x: int) -> tuple[tuple[formats.DenseRows, ...], formats.Rows]:
        """From a tensor on: the hidden dense layers, and then a GRU's input product or the head."""
        hidden: list[formats.DenseRows] = []
        (product,) = self.readers(x)
        while found := self._activation(product):
            hidden.append(formats.DenseRows(self.rows(product), found[0]))
            (product,) = self.readers(found[1])
        return tuple(hidden), self.rows(product)


def read_network(file: bytes) -> Network:
    """The integer network with the file's int8 weights and scales."""
    graph = Graph(file)
    (x, embedding), grus = graph.start(), []
    for layer in range(graph.layers):
        h = graph.ports[state(layer)]
        direct = graph.readers(h)
        gated = [
            operator
            for product in graph.readers(h, _KIND.MUL)
            for operator in graph.readers(product.output)
        ]
        candidate, gates = sorted(map(graph.rows, direct + gated), key=lambda rows: len(rows.bias))
        before, first = graph.products(x)
        hard_gates, has_relu = HARD_GATES in graph.metadata, relu(layer) in graph.metadata
        grus.append(
            formats.GruRows(first, gates, candidate, not gated, hard_gates, before, has_relu)
        )
        x = graph.ports[next_state(layer)]
    before, head = graph.products(x)
    network = formats.choose(grus, head, before)
    return replace(network, embedding=embedding, masked_layers=graph.masked_layers)


class LiteNetwork:
    """The file on LiteRT, with the inputs and state of a FloatNetwork."""

    def __init__(self, file: bytes) -> None:
        from ai_edge_litert import interpreter  # only this class needs the `tflite` extra

        self._interpreter = interpreter.Interpreter(
            model_content=file,
            experimental_op_resolver_type=interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        )
        self._interpreter.allocate_tensors()
        graph = Graph(file)
        self._ports, self._embedding = graph.ports, graph.start()[1]
        self._masked_layers = graph.masked_layers
        self._formats = {
            name: (float(graph.scales(tensor)[0]), graph.zero_point(tensor))
            for name, tensor in graph.ports.items()
            if name != TOKEN
        }
        self._units = [graph.shape(graph.ports[state(i)])[1] for i in range(graph.layers)]
        self._logits = np.zeros(graph.shape(graph.ports[LOGITS])[1], np.float32)

    def _write(self, name: str, real: Floats) -> None:
        scale, zero = self._formats[name]
        values = np.clip(np.rint(real / scale) + zero, -128, 127)
        self._interpreter.set_tensor(self._ports[name], values.astype(np.int8)[None])

    def _read(self, name: str) -> Floats:
        scale, zero = self._formats[name]
        values = self._interpreter.get_tensor(self._ports[name])[0]
        return (np.asarray(values, np.float32) - zero) * scale

    def _write_input(self, x: Floats) -> bool:
        """Returns whether it has the mark of a masked step."""
        if self._embedding is None:
            self._write(FEATURES, x)
            return bool(x[0] == MASKED_INPUT)
        rows = np.arange(len(self._embedding), dtype=np.int32)
        row = embed(rows, np.rint(x * 2**FEATURE_BITS).astype(np.int16))
        self._interpreter.set_tensor(self._ports[TOKEN], np.array([row]))
        return bool(self._embedding[row, 0] == MASKED >> EMBEDDING_SHIFT)

    def initial_state(self) -> Floats:
        return np.zeros(sum(self._units), np.float32)

    def step(self, x: Floats, before: Floats) -> tuple[Floats, Floats]:
        """[inputs] and the state to the logits and the next state.

        The file cannot skip a step, so a masked one repeats the last logits, or gives zeros.
        """
        if self._write_input(x) and self._masked_layers:
            if self._masked_layers < len(self._units):
                raise KwsError("the .tflite file cannot skip a step in only some of its layers")
            return self._logits, before
        for layer, h in enumerate(np.split(before, np.cumsum(self._units[:-1], dtype=int))):
            self._write(state(layer), h)
        self._interpreter.invoke()
        after = [self._read(next_state(layer)) for layer in range(len(self._units))]
        self._logits = self._read(LOGITS)
        return self._logits, np.concatenate(after)
