"""Restating tokenizer.json and the chat template for llama.cpp."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gguf import GGUFWriter, TokenType

from goldcall.dialogues import read_text

from .checkpoint import Unconvertible, settings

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
    tokenizer = settings(folder, "tokenizer.json")
    model = tokenizer.get("model", {})
    if model.get("type") != "BPE":
        raise Unconvertible("it has no tokenizer.json of the BPE kind")
    splitter, space_prefix = _style(tokenizer)
    added = {token["id"]: token for token in tokenizer.get("added_tokens", [])}
    ids = model["vocab"] | {token["content"]: number for number, token in added.items()}
    texts = {number: text for text, number in ids.items()}
    if max(texts) >= size:
        raise Unconvertible("its tokenizer has more tokens than its weights")
    options = settings(folder, "special_tokens_map.json") | settings(folder, "tokenizer_config.json")
    return Vocabulary(
        tokens=[texts.get(number, f"[unused {number}]") for number in range(size)],
        kinds=[_kind(texts.get(number), added.get(number), has_bytes=not splitter) for number in range(size)],
        merges=[tuple(pair.split(" ") if isinstance(pair, str) else pair) for pair in model["merges"]],
        splitter=splitter,
        space_prefix=space_prefix,
        special=_special(folder, options, ids),
        templates=_templates(folder, options),
    )


def _style(tokenizer: dict[str, Any]) -> tuple[str | None, bool]:
    model = tokenizer["model"]
    steps = (*_steps(tokenizer.get("normalizer")), *_steps(tokenizer.get("pre_tokenizer")))
    if model.get("byte_fallback") and steps in _SPACE_PREFIXES:
        return None, _SPACE_PREFIXES[steps]
    if splitter := _SPLITTERS.get((steps, bool(model.get("ignore_merges")))):
        return splitter, False
    raise Unconvertible("its tokenizer splits words in a way that is not known here")


def _steps(stage: dict[str, Any] | None) -> list[str]:
    match stage:
        case None:
            return []
        case {"normalizers": parts} | {"pretokenizers": parts}:
            return [step for part in parts for step in _steps(part)]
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


def _kind(text: str | None, added: dict[str, Any] | None, has_bytes: bool) -> TokenType:
    if text is None:
        return TokenType.UNUSED
    if added:
        return TokenType.CONTROL if added.get("special") else TokenType.USER_DEFINED
    is_byte = has_bytes and len(text) == 6 and text.startswith("<0x") and text.endswith(">")
    return TokenType.BYTE if is_byte else TokenType.NORMAL


def _special(folder: Path, options: dict[str, Any], ids: dict[str, int]) -> dict[str, int]:
    special = {}
    for role, key in {"bos": "bos_token", "eos": "eos_token", "unknown": "unk_token"}.items():
        token = options.get(key)
        if (text := token["content"] if isinstance(token, dict) else token) in ids:
            special[role] = ids[text]
    # A model may end its turn in several ways, and GGUF has three places for them.
    ends = [special["eos"]] if "eos" in special else []
    for name in ("generation_config.json", "config.json"):
        if (listed := settings(folder, name).get("eos_token_id")) is not None:
            ends += listed if isinstance(listed, list) else [listed]
    return special | dict(zip(("eos", "eot", "eom"), dict.fromkeys(ends), strict=False))


def _templates(folder: Path, options: dict[str, Any]) -> list[dict[str, str]]:
    path = folder / "chat_template.jinja"
    template = read_text(path) if path.exists() else options.get("chat_template")
    if not template:
        raise Unconvertible("it has no chat template", "Name its Instruct or Chat version instead.")
    return template if isinstance(template, list) else [{"name": "default", "template": template}]
