"""Rewrites a BERT or RoBERTa checkpoint as an 8-bit ONNX graph, for models that are published without one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors import safe_open

ARCHITECTURES = ("bert", "roberta", "xlm-roberta")

_RUNTIME = "com.microsoft"
_LARGEST_WEIGHT = 63
"""Seven bits, as processors without VNNI add pairs of products in sixteen."""


def can_convert(config: Mapping[str, Any]) -> bool:
    return config.get("model_type") in ARCHITECTURES and config.get("hidden_act") == "gelu"


def to_onnx(config: Mapping[str, Any], checkpoint: Path) -> bytes:
    """The graph takes one text, unpadded. It gives a classifier's or a reader's logits, or else each token's vector."""
    with safe_open(checkpoint, "numpy") as weights:
        graph = _Graph(config, weights)
        hidden = graph.embeddings()
        for number in range(config["num_hidden_layers"]):
            hidden = graph.layer(hidden, f"encoder.layer.{number}")
        return graph.serialised(graph.head(hidden))


class _Graph:
    def __init__(self, config: Mapping[str, Any], weights: Any) -> None:
        self._config = config
        self._weights = weights
        stored = weights.keys()
        self._names = {name.removeprefix("bert.").removeprefix("roberta."): name for name in stored}
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def embeddings(self) -> str:
        # RoBERTa numbers its positions from after the padding token's id.
        first = 0 if self._config["model_type"] == "bert" else self._config["pad_token_id"] + 1
        count = self._node("Shape", "input_ids", start=1)
        places = self._constant(self._weight("embeddings.position_embeddings.weight")[first:])
        total = self._node("Slice", places, self._constant(np.array([0], np.int64)), count)
        for table, ids in (("word", "input_ids"), ("token_type", "token_type_ids")):
            rows = self._constant(self._weight(f"embeddings.{table}_embeddings.weight").astype(np.float16))
            total = self._node("Add", total, self._node("Cast", self._node("Gather", rows, ids), to=TensorProto.FLOAT))
        return self._normalised(total, "embeddings.LayerNorm")

    def layer(self, hidden: str, name: str) -> str:
        parts = [self._linear(hidden, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        heads = self._config["num_attention_heads"]
        attended = self._node("MultiHeadAttention", *parts, domain=_RUNTIME, num_heads=heads)
        hidden = self._added(hidden, attended, f"{name}.attention.output")
        wide = self._node("Gelu", self._linear(hidden, f"{name}.intermediate.dense"), domain=_RUNTIME)
        return self._added(hidden, wide, f"{name}.output")

    def head(self, hidden: str) -> str:
        if "qa_outputs.weight" in self._names:
            return self._exact_linear(hidden, "qa_outputs")
        if "classifier.weight" in self._names:
            first = self._node("Gather", hidden, self._constant(np.array(0, np.int64)), axis=1)
            return self._exact_linear(self._node("Tanh", self._exact_linear(first, "pooler.dense")), "classifier")
        return hidden

    def serialised(self, output: str) -> bytes:
        names = ("input_ids", "token_type_ids")
        inputs = [helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"]) for name in names]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self._nodes, "bert", inputs, outputs, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)]
        return bytes(helper.make_model(graph, opset_imports=operators, ir_version=8).SerializeToString())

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
        return self._node("DynamicQuantizeMatMul", hidden, rounded, self._constant(scale), "", bias, domain=_RUNTIME)

    def _exact_linear(self, hidden: str, name: str) -> str:
        product = self._node("MatMul", hidden, self._constant(self._weight(f"{name}.weight").T))
        return self._node("Add", product, self._constant(self._weight(f"{name}.bias")))

    def _weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._weights.get_tensor(self._names[name]), np.float32)

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name
