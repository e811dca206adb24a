"""Rewrites a SmolLM2 or SmolLM3 checkpoint as an 8-bit GGUF file, a few rows at a time."""

import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from rlm.errors import RLMError, UsageError
from rlm.pretrained import Progress

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
TEMPLATE = "chat_template.jinja"

# For each architecture, the steps of the one pre-tokenizer that is known to go with it, and llama.cpp's name for them.
_PRE_TOKENIZERS = {"llama": (["Digits", "ByteLevel"], "smollm"), "smollm3": (["Split", "ByteLevel"], "smaug-bpe")}
# At a few tokens a second, thinking would take minutes, and a grammar leaves no room for it.
_NO_THINKING = "{%- set enable_thinking = false -%}"

_Q8 = gguf.GGMLQuantizationType.Q8_0
_Q8_BLOCK = 32
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_VALUES_AT_ONCE = 1 << 18


@dataclass(frozen=True, slots=True)
class Description:
    repo: str
    config: dict[str, Any]
    tokenizer: dict[str, Any]
    chat_template: str


@dataclass(frozen=True, slots=True)
class _Tensor:
    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(_STORED_AS[self.dtype]).itemsize

    @property
    def quantised(self) -> bool:
        return len(self.shape) == 2 and self.shape[1] % _Q8_BLOCK == 0


def unsupported(repo: str, reason: str) -> UsageError:
    return UsageError(
        f"rlm cannot run {repo}: {reason}. It converts only SmolLM3, and llama models with SmolLM2's tokenizer; "
        "for any other, name a GGUF file or a repository of them."
    )


def describe(repo: str, files: Mapping[str, Path]) -> Description:
    """Reads the DESCRIPTIONS and any TEMPLATE, and refuses a model that this module would convert wrongly."""
    config, tokenizer, chat = (_read_json(files[name]) for name in DESCRIPTIONS)
    if config.get("model_type") not in _PRE_TOKENIZERS:
        raise unsupported(repo, f"its architecture is {config.get('model_type', 'not stated')}")
    if config.get("rope_scaling") or config.get("quantization_config"):
        raise unsupported(repo, "it uses rope scaling or quantised weights")
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    if [step["type"] for step in steps] != _PRE_TOKENIZERS[config["model_type"]][0]:
        raise unsupported(repo, "its tokenizer is of another kind")
    template = files[TEMPLATE].read_text("utf-8", "replace") if TEMPLATE in files else chat.get("chat_template")
    if not isinstance(template, str):
        raise unsupported(repo, "it has no chat template")
    return Description(repo, config, tokenizer, _NO_THINKING + template)


def write_gguf(model: Description, files: list[Path], target: Path, progress: Progress) -> None:
    tensors = [tensor for file in files for tensor in _list_tensors(file)]
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config["num_hidden_layers"])
    writer = gguf.GGUFWriter(target, model.config["model_type"])
    _add_shape(writer, model.config)
    _add_tokenizer(writer, model)
    for tensor in tensors:
        if not (name := names.get_name(tensor.name, try_suffixes=(".weight",))):
            raise unsupported(model.repo, f"it has a tensor {tensor.name}")
        kind = _Q8 if tensor.quantised else gguf.GGMLQuantizationType.F32
        block, block_bytes = gguf.GGML_QUANT_SIZES[kind]
        size = math.prod(tensor.shape) // block * block_bytes
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kind)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    finally:
        writer.close()
    # gguf's own writer wants each tensor whole, and loses the errno of a full disk.
    done, total = 0, sum(tensor.size for tensor in tensors)
    with target.open("ab") as out:
        for tensor in tensors:
            out.write(bytes(-out.tell() % writer.data_alignment))
            for rows in _read_rows(tensor, model.config):
                out.write((gguf.quantize(rows, _Q8) if tensor.quantised else rows).tobytes())
            done += tensor.size
            progress(f"Converting {model.repo}", done, total)
        out.write(bytes(-out.tell() % writer.data_alignment))
        out.flush()
        os.fsync(out.fileno())


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads", heads))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_parameters", config).get("rope_theta", 10_000))
    writer.add_rope_dimension_count(config["hidden_size"] // heads)


def _add_tokenizer(writer: gguf.GGUFWriter, model: Description) -> None:
    bpe, added = model.tokenizer["model"], model.tokenizer["added_tokens"]
    known = {number: token for token, number in bpe["vocab"].items()} | {t["id"]: t["content"] for t in added}
    kinds = {t["id"]: gguf.TokenType.CONTROL if t["special"] else gguf.TokenType.USER_DEFINED for t in added}
    numbers = range(model.config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[model.config["model_type"]][1])
    writer.add_token_list([known.get(number, f"[PAD{number}]") for number in numbers])
    writer.add_token_types([kinds.get(number, gguf.TokenType.NORMAL) for number in numbers])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in bpe["merges"]])
    writer.add_bos_token_id(model.config["bos_token_id"])
    ends = model.config["eos_token_id"]
    writer.add_eos_token_id(ends[0] if isinstance(ends, list) else ends)
    writer.add_add_bos_token(False)
    writer.add_chat_template(model.chat_template)


def _list_tensors(file: Path) -> list[_Tensor]:
    size = file.stat().st_size
    try:
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(8), "little")
            header = json.loads(stream.read(length if length < size else 0))
        tensors = [
            _Tensor(name, file, 8 + length + entry["data_offsets"][0], entry["dtype"], tuple(entry["shape"]))
            for name, entry in header.items()
            if name != "__metadata__"
        ]
        if all(tensor.offset + tensor.size <= size for tensor in tensors):
            return tensors
    except (ValueError, KeyError):
        pass
    raise _damaged(file)


def _read_rows(tensor: _Tensor, config: dict[str, Any]) -> Iterator[NDArray[np.float32]]:
    width, head = tensor.shape[-1], config["hidden_size"] // config["num_attention_heads"]
    rotary = re.search(r"\.[qk]_proj\.", tensor.name)
    height, step = math.prod(tensor.shape[:-1]), head if rotary else max(1, _VALUES_AT_ONCE // width)
    with tensor.file.open("rb") as stream:
        stream.seek(tensor.offset)
        for row in range(0, height, step):
            stored = np.fromfile(stream, _STORED_AS[tensor.dtype], min(step, height - row) * width)
            # bfloat16 is the upper half of a float32.
            wide = (stored.astype(np.uint32) << 16).view(np.float32) if tensor.dtype == "BF16" else stored
            if rotary:
                # The checkpoint rotates row i of a head with row i + head/2; llama.cpp rotates neighbours.
                wide = wide.reshape(2, head // 2, width).swapaxes(0, 1)
            yield wide.reshape(-1, width).astype(np.float32, copy=False)


def _read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        raise _damaged(file) from None


def _damaged(file: Path) -> RLMError:
    return RLMError(f"The download {file} is damaged. Delete {file.resolve()}, and the next run will fetch it again.")
