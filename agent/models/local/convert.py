"""Converting safetensors of the Llama architecture, and of its Qwen variants, to a Q8_0 GGUF file."""

from collections.abc import Iterator
from contextlib import closing
from math import pi
from pathlib import Path
from typing import Any

import gguf
import msgspec
import numpy as np
from numpy.typing import NDArray

from goldcall.dialogues import Progress, Record, atomic_path

from .checkpoint import Tensor, Unconvertible, settings, tensors
from .vocabulary import read_vocabulary

_Q8_0, _F32 = gguf.GGMLQuantizationType.Q8_0, gguf.GGMLQuantizationType.F32
_BLOCK = gguf.GGML_QUANT_SIZES[_Q8_0][0]
_FAMILIES = {"LlamaForCausalLM": "llama", "Qwen2ForCausalLM": "qwen2", "Qwen3ForCausalLM": "qwen3"}


class Rope(Record, frozen=True):
    rope_type: str = "default"
    rope_theta: float = 10_000.0
    factor: float = 1.0
    low_freq_factor: float = 1.0
    high_freq_factor: float = 4.0
    original_max_position_embeddings: int = 8192


class Llama(Record, frozen=True):
    """What matters in config.json, with the defaults of transformers."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int | None = None
    head_dim: int | None = None
    max_position_embeddings: int = 2048
    rms_norm_eps: float = 1e-6
    tie_word_embeddings: bool = False
    rope: Rope = Rope()
    family: str = "llama"

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads


def read_config(folder: Path) -> Llama:
    """Raises `Unconvertible` for whatever the conversion would get wrong."""
    config = settings(folder, "config.json")
    architecture = (config.get("architectures") or [config.get("model_type", "not stated")])[0]
    family = _FAMILIES.get(architecture, architecture)
    if family not in _FAMILIES.values():
        raise Unconvertible(f"its architecture is {architecture}, not Llama, Qwen2 or Qwen3")
    if config.get("use_sliding_window"):
        raise Unconvertible("its attention has a sliding window")
    if config.get("quantization_config"):
        raise Unconvertible("its weights are already quantised")
    if config.get("hidden_act", "silu") != "silu":
        raise Unconvertible(f"its activation is {config['hidden_act']}")
    # transformers 5 gathers in `rope_parameters` what earlier versions kept apart.
    rope = config | (config.get("rope_scaling") or {}) | (config.get("rope_parameters") or {})
    rope.setdefault("rope_type", rope.get("type", "default"))
    if rope["rope_type"] not in (("default", "linear", "llama3") if family == "llama" else ("default",)):
        raise Unconvertible(f"it uses {rope['rope_type']} rope scaling")
    defaults = {"head_dim": 128} if family == "qwen3" else {}
    try:
        return msgspec.convert(defaults | config | {"rope": rope, "family": family}, Llama)
    except msgspec.ValidationError as error:
        raise Unconvertible(f"its config.json is not as expected ({error})") from None


def convert(folder: Path, target: Path, progress: Progress) -> None:
    """Write `target` whole or not at all, one tensor in memory at a time. The caller holds its lock."""
    llama = read_config(folder)
    vocabulary = read_vocabulary(folder, llama.vocab_size)
    weights = dict(_renamed(tensors(folder), llama))
    with atomic_path(target) as draft, closing(gguf.GGUFWriter(draft, llama.family)) as writer:
        _describe(writer, llama)
        vocabulary.write(writer)
        _write_tensors(writer, weights, llama, progress)


def _renamed(found: dict[str, Tensor], llama: Llama) -> Iterator[tuple[str, Tensor]]:
    if "lm_head.weight" not in found and not llama.tie_word_embeddings:
        raise Unconvertible("its weights lack lm_head.weight")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[llama.family.upper()], llama.num_hidden_layers)
    for name, tensor in found.items():
        if name.endswith("rotary_emb.inv_freq"):
            continue
        if not (renamed := names.get_name(name, try_suffixes=(".weight", ".bias"))):
            raise Unconvertible(f"its weights hold {name}, which is no part of its architecture")
        yield renamed, tensor


def _describe(writer: gguf.GGUFWriter, llama: Llama) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(llama.vocab_size)
    writer.add_context_length(llama.max_position_embeddings)
    writer.add_embedding_length(llama.hidden_size)
    writer.add_feed_forward_length(llama.intermediate_size)
    writer.add_block_count(llama.num_hidden_layers)
    writer.add_head_count(llama.num_attention_heads)
    writer.add_head_count_kv(llama.num_key_value_heads or llama.num_attention_heads)
    writer.add_key_length(llama.head_size)
    writer.add_value_length(llama.head_size)
    writer.add_layer_norm_rms_eps(llama.rms_norm_eps)
    writer.add_rope_dimension_count(llama.head_size)
    writer.add_rope_freq_base(llama.rope.rope_theta)
    if llama.rope.rope_type == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(llama.rope.factor)


def _write_tensors(writer: gguf.GGUFWriter, weights: dict[str, Tensor], llama: Llama, progress: Progress) -> None:
    computed = {"rope_freqs.weight": _rope_divisors(llama)} if llama.rope.rope_type == "llama3" else {}
    shapes = {name: each.shape for name, each in computed.items()} | {name: t.shape for name, t in weights.items()}
    sizes = {name: gguf.quant_shape_to_byte_shape(shape, _storage(shape)) for name, shape in shapes.items()}
    for name, size in sizes.items():
        writer.add_tensor_info(name, size, np.dtype(np.uint8), int(np.prod(size)), _storage(shapes[name]))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done, total = 0, sum(int(np.prod(size)) for size in sizes.values())
    for name, shape in shapes.items():
        values = computed[name] if name in computed else weights[name].read()
        if llama.family == "llama" and (".attn_q." in name or ".attn_k." in name):
            values = _interleaved(values, llama.head_size)
        stored = gguf.quantize(values, _storage(shape))
        writer.write_tensor_data(stored)
        progress("Converting the model", done := done + stored.nbytes, total)


def _storage(shape: tuple[int, ...]) -> gguf.GGMLQuantizationType:
    return _Q8_0 if len(shape) == 2 and shape[1] % _BLOCK == 0 else _F32


def _interleaved(values: NDArray[Any], head_size: int) -> NDArray[Any]:
    """transformers rotates row i of a head with row i + half; in a Llama, llama.cpp rotates neighbours."""
    order = np.arange(len(values)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1).ravel()
    return values[order]


def _rope_divisors(llama: Llama) -> NDArray[np.float32]:
    """Llama 3.1 slows the long waves by `factor`, leaves the short ones, and blends those between."""
    rope = llama.rope
    wavelengths = 2 * pi * rope.rope_theta ** (np.arange(0, llama.head_size, 2) / llama.head_size)
    turns = rope.original_max_position_embeddings / wavelengths
    kept = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [0.0, 1.0])
    return np.asarray(1 / (kept + (1 - kept) / rope.factor), dtype=np.float32)
