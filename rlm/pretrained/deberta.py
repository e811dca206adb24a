"""The graph of DeBERTa v3, which is BERT's but for attention to relative positions."""

import math

import numpy as np
from numpy.typing import NDArray

from rlm.pretrained.bert import BertGraph


class DebertaGraph(BertGraph):
    pooler_activation = "Gelu"

    def embeddings(self) -> str:
        count = self._node("Shape", "input_ids", start=1)
        size, heads = self._node("Concat", count, count, axis=0), self._config["num_attention_heads"]
        buckets = self._constant(self._buckets()[None, None])
        buckets = self._node("Slice", buckets, self._integers(0, 0), size, self._integers(2, 3))
        self._distances = self._node("Expand", buckets, self._integers(1, heads, 1, 1))
        return self._normalised(self._looked_up("word", "input_ids"), "embeddings.LayerNorm")

    def attention(self, hidden: str, name: str) -> str:
        """A score adds three products: of contents, of a query with a distance, and of a distance with a key."""
        query, key, value = (self._linear(hidden, f"{name}.{part}_proj") for part in ("query", "key", "value"))
        heads = self._config["num_attention_heads"]
        scale = 1 / math.sqrt(3 * self._config["hidden_size"] / heads)
        forwards = self._with_distances(query, f"{name}.key_proj", self._distances, scale)
        backwards = self._with_distances(key, f"{name}.query_proj", self._flipped(self._distances), scale)
        bias = self._node("Add", forwards, self._flipped(backwards))
        return self._node("MultiHeadAttention", query, key, value, "", "", bias, num_heads=heads, scale=scale)

    def _buckets(self) -> NDArray[np.int64]:
        """For each pair of positions. Near distances have a bucket each, and far ones share on a log scale."""
        count, longest = self._config["position_buckets"], self._config["max_position_embeddings"]
        distance, near = np.arange(longest)[:, None] - np.arange(longest), count // 2
        far = np.ceil(np.log(np.maximum(abs(distance), 1) / near) / np.log((longest - 1) / near) * (near - 1)) + near
        signed = np.where(abs(distance) <= near, distance, np.sign(distance) * far)
        return np.asarray(np.clip(signed + count, 0, 2 * count - 1), np.int64)

    def _with_distances(self, contents: str, projection: str, distances: str, scale: float) -> str:
        heads, table = self._config["num_attention_heads"], self._weight("encoder.rel_embeddings.weight")
        spread = np.sqrt(table.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        table = (table - table.mean(axis=1, keepdims=True)) / spread
        table = table * self._weight("encoder.LayerNorm.weight") + self._weight("encoder.LayerNorm.bias")
        table = table @ self._weight(f"{projection}.weight").T + self._weight(f"{projection}.bias")
        by_head = (table.reshape(len(table), heads, -1).transpose(1, 2, 0) * scale).astype(np.float32)
        split = self._node("Reshape", contents, self._integers(1, -1, heads, by_head.shape[1]))
        products = self._node("MatMul", self._node("Transpose", split, perm=[0, 2, 1, 3]), self._constant(by_head))
        return self._node("GatherElements", products, distances, axis=3)

    def _flipped(self, scores: str) -> str:
        return self._node("Transpose", scores, perm=[0, 1, 3, 2])
