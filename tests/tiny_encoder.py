"""A real BERT checkpoint, small enough to write by rule: words that mean the same have the same vector."""

import json

import numpy as np
from safetensors.numpy import save

MEANINGS = [
    "doctor physician surgeon",
    "automobile vehicle",
    "invoice bill",
    "storm tempest",
    "visit",
    "monday",
    "river",
    "garden",
]
NEUTRAL = "the a was on in of and came will with that this there long text about nothing else"
WIDTH = 32


def checkpoint(meanings=MEANINGS):
    """The files of the model, by name."""
    rows = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", ".", *NEUTRAL.split()], 0)
    rows |= {word: number for number, words in enumerate(meanings, 1) for word in words.split()}
    # Directions whose mean is zero pass through layer normalisation, and a row of zeros stays zeros.
    directions = np.eye(WIDTH)[0::2] - np.eye(WIDTH)[1::2]
    table = directions[list(rows.values())] * (np.array(list(rows.values())) > 0)[:, None]
    weights = {"embeddings.word_embeddings.weight": table}
    weights["embeddings.position_embeddings.weight"] = np.zeros((512, WIDTH))
    weights["embeddings.token_type_embeddings.weight"] = np.zeros((2, WIDTH))
    layer = "encoder.layer.0"
    dense = ["attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense"]
    for name in [*dense, "intermediate.dense", "output.dense"]:
        weights |= {f"{layer}.{name}.weight": np.zeros((WIDTH, WIDTH)), f"{layer}.{name}.bias": np.zeros(WIDTH)}
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        weights |= {f"{name}.LayerNorm.weight": np.ones(WIDTH), f"{name}.LayerNorm.bias": np.zeros(WIDTH)}
    config = {"model_type": "bert", "hidden_act": "gelu", "hidden_size": WIDTH, "num_hidden_layers": 1}
    config |= {"num_attention_heads": 2, "max_position_embeddings": 512, "layer_norm_eps": 1e-12}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {word: number for number, word in enumerate(rows)},
        },
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "model.safetensors": save({name: value.astype(np.float32) for name, value in weights.items()}),
    }


def write(folder, meanings=MEANINGS):
    folder.mkdir(exist_ok=True)
    for name, data in checkpoint(meanings).items():
        (folder / name).write_bytes(data)
    return str(folder)
