"""Turns the safetensors of a Llama-style model into one GGUF file, with numpy alone."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from codeguard._core.errors import ModelError
from codeguard._models.local.quantise import BLOCK, q4_k

_WIDTHS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_Q4, _Q8 = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q8_0
# These are small, or lose the most at four bits.
_DELICATE = ("embed_tokens", "lm_head", "k_proj", "v_proj")
# Those whose tensors are Llama's. Hugging Face and llama.cpp give them the same names.
_ARCHITECTURES = ("llama", "smollm3", "granite")
_LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# How llama.cpp names the ways of splitting text that are reproduced exactly here.
_SPLITTERS = {
    ("ByteLevel",): "gpt-2",
    ("Digits", "ByteLevel"): "smollm",
    (_LLAMA3_WORDS, "ByteLevel"): "llama-bpe",
}


def convert(folder: Path, target: Path) -> None:
    """Write `folder`'s model to `target` at four bits for most weights, whole or not at all."""
    draft = target.with_suffix(".converting")
    try:
        _write(folder, draft)
        draft.replace(target)
    except (KeyError, ValueError, TypeError, AttributeError, OverflowError, OSError) as error:
        raise ModelError(f"could not convert the model in {folder} to GGUF: {error!r}") from error
    finally:
        draft.unlink(missing_ok=True)


def check_supported(folder: Path) -> None:
    """Refuse a model that would be converted wrongly. Needs only its small files."""
    try:
        config, tokenizer = _read(folder / "config.json"), _read(folder / "tokenizer.json")
        supported = (
            config.get("model_type") in _ARCHITECTURES
            and config.get("no_rope_layer_interval", 4) == 4
            and not config.get("rope_scaling")
            and tokenizer["model"]["type"] == "BPE"
            and _splitter(tokenizer) in _SPLITTERS
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{folder} has no usable config.json and tokenizer.json: {error!r}") from error
    if not supported:
        raise ModelError(
            f"{folder}: only models built like SmolLM or Granite 3 are converted from safetensors. "
            "Name a GGUF file or repository instead."
        )


def _read(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def _splitter(tokenizer: dict[str, Any]) -> tuple[str, ...]:
    splitter = tokenizer.get("pre_tokenizer") or {}
    steps = splitter.get("pretokenizers", [splitter])
    return tuple(step.get("pattern", {}).get("Regex") or step.get("type") for step in steps)


def _write(folder: Path, path: Path) -> None:
    check_supported(folder)
    config = _read(folder / "config.json")
    writer = gguf.GGUFWriter(path, config["model_type"])
    _describe(writer, config)
    _add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": _key_heads(config)}
    stored = [entry for file in sorted(folder.glob("*.safetensors")) for entry in _tensors(file)]
    if not stored:
        raise ValueError("there is no .safetensors file")
    for name, raw in tqdm(stored, desc="converting", unit="tensor", leave=False, disable=None):
        renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if renamed is None:
            raise ValueError(f"unknown tensor {name}")
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs, where transformers rotates the two halves of a head.
            raw = raw.reshape(count, 2, -1, *raw.shape[1:]).swapaxes(1, 2).reshape(raw.shape)
        if raw.ndim == 2:
            kind = _Q8 if name.split(".")[-2] in _DELICATE or raw.shape[1] % BLOCK else _Q4
            writer.add_tensor(renamed, _quantise(raw, kind), raw_dtype=kind)
        else:
            writer.add_tensor(renamed, _floats(raw))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _tensors(path: Path) -> Iterator[tuple[str, NDArray[Any]]]:
    data = np.memmap(path, dtype=np.uint8, mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if name != "__metadata__":
            first, last = entry["data_offsets"]
            values = np.asarray(data[start + first : start + last]).view(_WIDTHS[entry["dtype"]])
            yield name, values.reshape(entry["shape"])


def _floats(raw: NDArray[Any]) -> NDArray[np.float32]:
    if raw.dtype == np.uint16:  # bfloat16 is the upper half of a float32
        return (raw.astype(np.uint32) << 16).view(np.float32)
    return raw.astype(np.float32)


def _quantise(raw: NDArray[Any], kind: gguf.GGMLQuantizationType) -> NDArray[Any]:
    # Slices that fit the processor's cache convert several times faster than whole tensors.
    slices = np.array_split(raw, min(len(raw), math.ceil(raw.size / 65536)))
    return np.concatenate([q4_k(r) if kind == _Q4 else gguf.quantize(r, kind) for r in map(_floats, slices)])


def _key_heads(config: dict[str, Any]) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(_key_heads(config))
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config.get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    if config["model_type"] == "granite":
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    tokenizer = _read(folder / "tokenizer.json")
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    kinds = [gguf.TokenType.UNUSED] * len(tokens)
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens", []):
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_SPLITTERS[_splitter(tokenizer)])
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    settings = _read(folder / "tokenizer_config.json")
    writer.add_add_bos_token(bool(settings.get("add_bos_token")))
    apart = folder / "chat_template.jinja"
    if template := apart.read_text(encoding="utf-8") if apart.exists() else settings.get("chat_template"):
        writer.add_chat_template(template)
