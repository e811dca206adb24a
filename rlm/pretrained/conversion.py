"""Rewrites a checkpoint as an 8-bit ONNX graph, for models that are published without one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import safe_open

from rlm.pretrained.bert import BertGraph
from rlm.pretrained.deberta import DebertaGraph

GRAPHS = {"bert": BertGraph, "roberta": BertGraph, "xlm-roberta": BertGraph, "deberta-v2": DebertaGraph}


def can_convert(config: Mapping[str, Any]) -> bool:
    if config.get("model_type") == "deberta-v2" and (config.get("conv_kernel_size") or not config.get("share_att_key")):
        return False  # Version 3 goes by this name too, and only it is built.
    return config.get("model_type") in GRAPHS and config.get("hidden_act") == "gelu"


def to_onnx(config: Mapping[str, Any], checkpoint: Path) -> bytes:
    """The graph takes one text, unpadded. It gives a classifier's or a reader's logits, or else each token's vector."""
    with safe_open(checkpoint, "numpy") as weights:
        return GRAPHS[config["model_type"]](config, weights).serialised()
