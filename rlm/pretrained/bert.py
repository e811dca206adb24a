"""Builds the ONNX graph of a BERT or RoBERTa model from its weights."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

_RUNTIME = "com.microsoft"
_RUNTIME_OPERATORS = ("MultiHeadAttention", "Gelu", "DynamicQuantizeMatMul")
_LARGEST_WEIGHT = 63
"""Seven bits, as processors without VNNI add pairs of products in sixteen."""


class BertGraph:
    """Its methods add nodes, and return the name of the last one's output."""

    pooler_activation = "Tanh"

    def __init__(self, config: Mapping[str, Any], weights: Any) -> None:
        self._config = config
        self._weights = weights
        stored = weights.keys()
        self._names = {re.sub(r"^(?:bert|roberta|deberta)\.", "", name): name for name in stored}
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def embeddings(self) -> str:
        # RoBERTa numbers its positions from after the padding token's id.
        first = 0 if self._config["model_type"] == "bert" else self._config["pad_token_id"] + 1
        count = self._node("Shape", "input_ids", start=1)
        places = self._constant(self._weight("embeddings.position_embeddings.weight")[first:])
        total = self._node("Slice", places, self._integers(0), count)
        for table, ids in (("word", "input_ids"), ("token_type", "token_type_ids")):
            total = self._node("Add", total, self._looked_up(table, ids))
        return self._normalised(total, "embeddings.LayerNorm")

    def attention(self, hidden: str, name: str) -> str:
        parts = [self._linear(hidden, f"{name}.{part}") for part in ("query", "key", "value")]
        return self._node("MultiHeadAttention", *parts, num_heads=self._config["num_attention_heads"])

    def layer(self, hidden: str, name: str) -> str:
        hidden = self._added(hidden, self.attention(hidden, f"{name}.attention.self"), f"{name}.attention.output")
        wide = self._node("Gelu", self._linear(hidden, f"{name}.intermediate.dense"))
        return self._added(hidden, wide, f"{name}.output")

    def head(self, hidden: str) -> str:
        if "qa_outputs.weight" in self._names:
            return self._exact_linear(hidden, "qa_outputs")
        if "classifier.weight" in self._names:
            first = self._node("Gather", hidden, self._constant(np.array(0, np.int64)), axis=1)
            pooled = self._node(self.pooler_activation, self._exact_linear(first, "pooler.dense"))
            return self._exact_linear(pooled, "classifier")
        return hidden

    def serialised(self) -> bytes:
        hidden = self.embeddings()
        for number in range(self._config["num_hidden_layers"]):
            hidden = self.layer(hidden, f"encoder.layer.{number}")
        output = self.head(hidden)
        names = ("input_ids", "token_type_ids")
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]) for name in names]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return bytes(helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())

    def _looked_up(self, table: str, ids: str) -> str:
        rows = self._constant(self._weight(f"embeddings.{table}_embeddings.weight").astype(np.float16))
        return self._node("Cast", self._node("Gather", rows, ids), to=TensorProto.FLOAT)

    def _added(self, hidden: str, update: str, name: str) -> str:
        return self._normalised(self._node("Add", hidden, self._linear(update, f"{name}.dense")), f"{name}.LayerNorm")

    def _normalised(self, hidden: str, name: str) -> str:
        scale, bias = (self._constant(self._weight(f"{name}.{part}")) for part in ("weight", "bias"))
        return self._node("LayerNormalization", hidden, scale, bias, epsilon=self._config["layer_norm_eps"])

    def _linear(self, hidden: str, name: str) -> str:
        weight = self._weight(f"{name}.weight").T
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-9) / _LARGEST_WEIGHT
        rounded = self._constant(np.rint(weight / scale).astype(np.int8))
        bias = self._constant(self._weight(f"{name}.bias"))
        return self._node("DynamicQuantizeMatMul", hidden, rounded, self._constant(scale), "", bias)

    def _exact_linear(self, hidden: str, name: str) -> str:
        product = self._node("MatMul", hidden, self._constant(self._weight(f"{name}.weight").T))
        return self._node("Add", product, self._constant(self._weight(f"{name}.bias")))

    def _weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._weights.get_tensor(self._names[name]), np.float32)

    def _integers(self, *values: int) -> str:
        return self._constant(np.array(values, np.int64))

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"n{len(self._nodes)}"
        domain = _RUNTIME if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return name
