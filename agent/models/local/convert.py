"""Converting a Hugging Face model folder (Llama, Qwen2 or Qwen3, in safetensors) to a Q8_0 GGUF file."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from math import pi, prod
from pathlib import Path
from typing import Any

import gguf
import msgspec
import numpy as np
from gguf import GGUFWriter, TokenType
from numpy.typing import NDArray

from goldcall.dialogues import Progress, Record, atomic_path, parse_json, read_json, read_text

from ..base import ModelUnusable

CONFIG_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "model.safetensors.index.json",
)
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}

_Q8_0, _F32 = gguf.GGMLQuantizationType.Q8_0, gguf.GGMLQuantizationType.F32
_BLOCK = gguf.GGML_QUANT_SIZES[_Q8_0][0]
_FAMILIES = {"LlamaForCausalLM": "llama", "Qwen2ForCausalLM": "qwen2", "Qwen3ForCausalLM": "qwen3"}

_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
_QWEN_WORDS = _LLAMA_3_WORDS.replace("{1,3}", "")
# llama.cpp has its word splitters built in, by name. A wrong one degrades a model silently, so none is guessed.
# The key is the steps before merging, and whether a word that is itself a token skips the merges.
_SPLITTERS = {
    (("words",), False): "gpt-2",
    (("digits", "words"), False): "smollm",
    ((_LLAMA_3_WORDS, "bytes"), True): "llama-bpe",
    ((_LLAMA_3_WORDS, "bytes"), False): "smaug-bpe",
    (("NFC", _QWEN_WORDS, "bytes"), False): "qwen2",  # llama.cpp does not compose accents
}
_SPACE_PREFIXES = {
    ("prefix", "spaces"): True,
    ("spaces",): False,
    ("spaces always",): True,
    ("spaces never",): False,
    # Only the text's very start gets a prefix, and that of a chat prompt is nearly always a special token.
    ("spaces first",): False,
}


class Unconvertible(ModelUnusable):
    def __init__(self, why: str, advice: str = "Name a GGUF file or repository of it instead.") -> None:
        super().__init__(f"it cannot be converted, because {why}. {advice}")


class Damaged(ModelUnusable):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or cut short. Delete it and download it again.")


def convert(folder: Path, target: Path, progress: Progress) -> None:
    """Write `target` atomically, with one tensor in memory at a time. The caller holds its lock."""
    config = read_config(folder)
    vocabulary = read_vocabulary(folder, config.vocab_size)
    weights = dict(_rename_tensors(_read_tensors(folder), config))
    with atomic_path(target) as temporary, closing(gguf.GGUFWriter(temporary, config.family)) as writer:
        _write_metadata(writer, config)
        vocabulary.write(writer)
        _write_tensors(writer, weights, config, progress)


# Reading the folder


@dataclass(frozen=True)
class Tensor:
    path: Path
    dtype: str
    shape: tuple[int, ...]
    offset: int

    def read(self) -> NDArray[np.float32]:
        stored = np.fromfile(self.path, _STORED_AS[self.dtype], prod(self.shape), offset=self.offset)
        if self.dtype == "BF16":  # numpy lacks the type, which is the upper half of a float32
            return (stored.astype(np.uint32) << 16).view(np.float32).reshape(self.shape)
        return stored.astype(np.float32).reshape(self.shape)


def _read_settings(folder: Path, name: str) -> dict[str, Any]:
    """One of the folder's JSON files; empty if it is absent."""
    value = read_json(folder / name) if (folder / name).exists() else {}
    if not isinstance(value, dict):
        raise Damaged(folder / name)
    return value


def weight_files(folder: Path, exists: Callable[[str], bool]) -> list[str]:
    """List the weight files' names. `exists` may check a repository whose weights are not in the folder yet."""
    shards = sorted(set(_read_settings(folder, "model.safetensors.index.json").get("weight_map", {}).values()))
    names = ["model.safetensors"] if exists("model.safetensors") or not shards else shards
    for name in names:
        if Path(name).name != name or not exists(name):
            raise Unconvertible(f"it has no {name}")
    return names


def _read_tensors(folder: Path) -> dict[str, Tensor]:
    names = weight_files(folder, lambda name: (folder / name).exists())
    return {name: tensor for file in names for name, tensor in _read_tensor_index(folder / file).items()}


def _read_tensor_index(path: Path) -> dict[str, Tensor]:
    # The safetensors package cannot hand bf16 to numpy, and the format is only a length, JSON and raw bytes.
    size = path.stat().st_size
    with path.open("rb") as file:
        start = 8 + int.from_bytes(file.read(8), "little")
        if start > size:
            raise Damaged(path)
        header = file.read(start - 8)
    try:
        entries = parse_json(header)
        entries.pop("__metadata__", None)
        found = {}
        for name, entry in entries.items():
            if entry["dtype"] not in _STORED_AS:
                raise Unconvertible(f"its weights are stored as {entry['dtype']}")
            first, last = entry["data_offsets"]
            length = prod(entry["shape"]) * np.dtype(_STORED_AS[entry["dtype"]]).itemsize
            if last - first != length or start + last > size:
                raise Damaged(path)
            found[name] = Tensor(path, entry["dtype"], tuple(entry["shape"]), start + first)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise Damaged(path) from None
    return found


class Rope(Record, frozen=True):
    rope_type: str = "default"
    rope_theta: float = 10_000.0
    factor: float = 1.0
    low_freq_factor: float = 1.0
    high_freq_factor: float = 4.0
    original_max_position_embeddings: int = 8192


class ModelConfig(Record, frozen=True):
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


def read_config(folder: Path) -> ModelConfig:
    """Raises `Unconvertible` for whatever the conversion would get wrong."""
    config = _read_settings(folder, "config.json")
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
        return msgspec.convert(defaults | config | {"rope": rope, "family": family}, ModelConfig)
    except msgspec.ValidationError as error:
        raise Unconvertible(f"its config.json is not as expected ({error})") from None


# Writing the weights


def _rename_tensors(found: dict[str, Tensor], config: ModelConfig) -> Iterator[tuple[str, Tensor]]:
    if "lm_head.weight" not in found and not config.tie_word_embeddings:
        raise Unconvertible("its weights lack lm_head.weight")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[config.family.upper()], config.num_hidden_layers)
    for name, tensor in found.items():
        if name.endswith("rotary_emb.inv_freq"):
            continue
        if not (renamed := names.get_name(name, try_suffixes=(".weight", ".bias"))):
            raise Unconvertible(f"its weights hold {name}, which is not part of its architecture")
        yield renamed, tensor


def _write_metadata(writer: gguf.GGUFWriter, config: ModelConfig) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads or config.num_attention_heads)
    writer.add_key_length(config.head_size)
    writer.add_value_length(config.head_size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_size)
    writer.add_rope_freq_base(config.rope.rope_theta)
    if config.rope.rope_type == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(config.rope.factor)


def _write_tensors(
    writer: gguf.GGUFWriter, weights: dict[str, Tensor], config: ModelConfig, progress: Progress
) -> None:
    computed = {"rope_freqs.weight": _rope_divisors(config)} if config.rope.rope_type == "llama3" else {}
    shapes = {name: array.shape for name, array in computed.items()}
    shapes |= {name: tensor.shape for name, tensor in weights.items()}
    sizes = {name: gguf.quant_shape_to_byte_shape(shape, _storage_type(shape)) for name, shape in shapes.items()}
    for name, size in sizes.items():
        writer.add_tensor_info(name, size, np.dtype(np.uint8), int(np.prod(size)), _storage_type(shapes[name]))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    done, total = 0, sum(int(np.prod(size)) for size in sizes.values())
    for name, shape in shapes.items():
        values = computed[name] if name in computed else weights[name].read()
        if config.family == "llama" and (".attn_q." in name or ".attn_k." in name):
            values = _interleave(values, config.head_size)
        stored = gguf.quantize(values, _storage_type(shape))
        writer.write_tensor_data(stored)
        progress("Converting the model", done := done + stored.nbytes, total)


def _storage_type(shape: tuple[int, ...]) -> gguf.GGMLQuantizationType:
    return _Q8_0 if len(shape) == 2 and shape[1] % _BLOCK == 0 else _F32


def _interleave(values: NDArray[Any], head_size: int) -> NDArray[Any]:
    """transformers rotates row i of a head with row i + half; in a Llama, llama.cpp rotates neighbours."""
    order = np.arange(len(values)).reshape(-1, 2, head_size // 2).transpose(0, 2, 1).ravel()
    return values[order]


def _rope_divisors(config: ModelConfig) -> NDArray[np.float32]:
    """Llama 3.1 slows the long waves by `factor`, leaves the short ones, and blends those between."""
    rope = config.rope
    wavelengths = 2 * pi * rope.rope_theta ** (np.arange(0, config.head_size, 2) / config.head_size)
    turns = rope.original_max_position_embeddings / wavelengths
    kept = np.interp(turns, [rope.low_freq_factor, rope.high_freq_factor], [0.0, 1.0])
    return np.asarray(1 / (kept + (1 - kept) / rope.factor), dtype=np.float32)


# The tokenizer and the chat template


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]
    kinds: list[TokenType]
    merges: list[tuple[str, ...]]
    splitter: str | None
    """None for the SentencePiece style."""
    space_prefix: bool
    special: dict[str, int]
    templates: list[dict[str, str]]

    def write(self, writer: GGUFWriter) -> None:
        writer.add_tokenizer_model("gpt2" if self.splitter else "llama")
        writer.add_tokenizer_pre(self.splitter or "default")
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.kinds)
        if self.splitter:
            writer.add_token_merges([" ".join(pair) for pair in self.merges])
        else:
            writer.add_token_scores(self._scores())
        writer.add_add_space_prefix(self.space_prefix)
        writer.add_add_bos_token(False)  # as in transformers, a chat template writes its own
        for role, number in self.special.items():
            writer.add_uint32(f"tokenizer.ggml.{role}_token_id", number)
        writer.add_chat_template(self.templates)

    def _scores(self) -> list[float]:
        """SentencePiece makes the best-scored token first, so an earlier merge is a higher score."""
        ranks = {left + right: rank for rank, (left, right) in reversed(list(enumerate(self.merges)))}
        return [-float(ranks.get(token, len(self.merges))) for token in self.tokens]


def read_vocabulary(folder: Path, size: int) -> Vocabulary:
    tokenizer = _read_settings(folder, "tokenizer.json")
    model = tokenizer.get("model", {})
    if model.get("type") != "BPE":
        raise Unconvertible("it has no tokenizer.json of the BPE kind")
    splitter, space_prefix = _tokenizer_style(tokenizer)
    added = {token["id"]: token for token in tokenizer.get("added_tokens", [])}
    ids = model["vocab"] | {token["content"]: number for number, token in added.items()}
    texts = {number: text for text, number in ids.items()}
    if max(texts) >= size:
        raise Unconvertible("its tokenizer has more tokens than its weights")
    options = _read_settings(folder, "special_tokens_map.json") | _read_settings(folder, "tokenizer_config.json")
    return Vocabulary(
        tokens=[texts.get(number, f"[unused {number}]") for number in range(size)],
        kinds=[_token_type(texts.get(number), added.get(number), has_bytes=not splitter) for number in range(size)],
        merges=[tuple(pair.split(" ") if isinstance(pair, str) else pair) for pair in model["merges"]],
        splitter=splitter,
        space_prefix=space_prefix,
        special=_special_tokens(folder, options, ids),
        templates=_chat_templates(folder, options),
    )


def _tokenizer_style(tokenizer: dict[str, Any]) -> tuple[str | None, bool]:
    model = tokenizer["model"]
    steps = (*_tokenizer_steps(tokenizer.get("normalizer")), *_tokenizer_steps(tokenizer.get("pre_tokenizer")))
    if model.get("byte_fallback") and steps in _SPACE_PREFIXES:
        return None, _SPACE_PREFIXES[steps]
    if splitter := _SPLITTERS.get((steps, bool(model.get("ignore_merges")))):
        return splitter, False
    raise Unconvertible("its tokenizer splits words in a way that is not known here")


def _tokenizer_steps(stage: dict[str, Any] | None) -> list[str]:
    match stage:
        case None:
            return []
        case {"normalizers": parts} | {"pretokenizers": parts}:
            return [step for part in parts for step in _tokenizer_steps(part)]
        case {"type": "NFC"}:
            return ["NFC"]
        case {"type": "Digits", "individual_digits": True}:
            return ["digits"]
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return ["words" if stage.get("use_regex", True) else "bytes"]
        case {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": "Isolated"}:
            return [pattern]
        case {"type": "Prepend", "prepend": "▁"}:
            return ["prefix"]
        case {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}:
            return ["spaces"]
        case {"type": "Metaspace", "replacement": "▁", "split": False, "prepend_scheme": scheme}:
            return [f"spaces {scheme}"]
    return ["unknown"]


def _token_type(text: str | None, added: dict[str, Any] | None, has_bytes: bool) -> TokenType:
    if text is None:
        return TokenType.UNUSED
    if added:
        return TokenType.CONTROL if added.get("special") else TokenType.USER_DEFINED
    is_byte = has_bytes and len(text) == 6 and text.startswith("<0x") and text.endswith(">")
    return TokenType.BYTE if is_byte else TokenType.NORMAL


def _special_tokens(folder: Path, options: dict[str, Any], ids: dict[str, int]) -> dict[str, int]:
    special = {}
    for role, key in {"bos": "bos_token", "eos": "eos_token", "unknown": "unk_token"}.items():
        token = options.get(key)
        if (text := token["content"] if isinstance(token, dict) else token) in ids:
            special[role] = ids[text]
    # A model may end its turn in several ways, and GGUF has three places for them.
    ends = [special["eos"]] if "eos" in special else []
    for name in ("generation_config.json", "config.json"):
        if (listed := _read_settings(folder, name).get("eos_token_id")) is not None:
            ends += listed if isinstance(listed, list) else [listed]
    return special | dict(zip(("eos", "eot", "eom"), dict.fromkeys(ends), strict=False))


def _chat_templates(folder: Path, options: dict[str, Any]) -> list[dict[str, str]]:
    path = folder / "chat_template.jinja"
    template = read_text(path) if path.exists() else options.get("chat_template")
    if not template:
        raise Unconvertible("it has no chat template", "Name its Instruct or Chat version instead.")
    return template if isinstance(template, list) else [{"name": "default", "template": template}]
