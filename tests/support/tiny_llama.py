"""A random Llama in Hugging Face's layout, small enough to convert and run in a moment."""

import json

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

PLAIN = "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>{% endfor %}<s>assistant\n"
RICH = (
    "{% if tools %}<s>system\n{% for t in tools %}{{ t | tojson }}\n{% endfor %}</s>{% endif %}"
    "{% for m in messages %}<s>{{ m.role }}\n"
    "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content or '' }}"
    '{% for c in m.tool_calls or [] %}<call>{"name": "{{ c.function.name }}", '
    '"arguments": {{ c.function.arguments | tojson }}}</call>{% endfor %}</s>{% endfor %}'
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
TEXT = "The weather's fine on 2023-03-14, isn't it?  Set   an alarm at 0730.\n\n[Get(name='the theatre')] WE'LL see"
_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
_SPECIAL = ["<unk>", "<s>", "</s>"]
_TOKENS = 400


def tiny_llama(folder, *, style="smollm", template=PLAIN, dtype="BF16", shards=1, seed=0, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": _TOKENS,
        "hidden_size": 64,
        "intermediate_size": 80,  # no multiple of Q8_0's block
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 1024,
        "tie_word_embeddings": True,
        "eos_token_id": 2,
    } | changes
    options = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": {"content": "</s>", "__type": "AddedToken"}}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(options | {"chat_template": template}), encoding="utf-8")
    (folder / "tokenizer.json").write_text(json.dumps(_tokenizer(style)), encoding="utf-8")
    weights = list(_weights(config, np.random.RandomState(seed)))
    names = [f"model-{n + 1:05}-of-{shards:05}.safetensors" for n in range(shards)]
    for number, name in enumerate(names if shards > 1 else ["model.safetensors"]):
        _save(folder / name, weights[number::shards], dtype)
    if shards > 1:
        places = {name: names[number % shards] for number, (name, _) in enumerate(weights)}
        (folder / "model.safetensors.index.json").write_text(
            json.dumps({"metadata": {}, "weight_map": places}), encoding="utf-8"
        )
    return folder


def _tokenizer(style):
    pieces = style in ("sentencepiece", "metaspace")
    tokenizer = Tokenizer(models.BPE(byte_fallback=pieces, ignore_merges=style == "llama3"))
    in_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=style not in ("llama3", "qwen"))
    qwen_words = pre_tokenizers.Split(Regex(_LLAMA_3_WORDS.replace("{1,3}", "")), "isolated")
    if style == "qwen":
        tokenizer.normalizer = normalizers.NFC()
    if style == "sentencepiece":
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    else:
        tokenizer.pre_tokenizer = {
            "gpt2": in_bytes,
            "smollm": pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), in_bytes]),
            "llama3": pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(_LLAMA_3_WORDS), "isolated"), in_bytes]),
            "qwen": pre_tokenizers.Sequence([qwen_words, in_bytes]),
            "metaspace": pre_tokenizers.Metaspace(prepend_scheme="first", split=False),
            "unknown": pre_tokenizers.Whitespace(),
        }[style]
    trainer = trainers.BpeTrainer(
        vocab_size=_TOKENS - 10,
        special_tokens=_SPECIAL + [f"<0x{byte:02X}>" for byte in range(256) if pieces],
        initial_alphabet=[] if pieces else in_bytes.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(TEXT.split("\n"), trainer)
    saved = json.loads(tokenizer.to_str())
    return saved | {"added_tokens": saved["added_tokens"][: len(_SPECIAL)]}


def _weights(config, random):
    width, inner = config["hidden_size"], config["intermediate_size"]
    head = config.get("head_dim", width // config["num_attention_heads"])
    queries, keys = head * config["num_attention_heads"], head * config["num_key_value_heads"]
    layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    if config["model_type"] == "qwen3":
        layer |= {"self_attn.q_norm": (head,), "self_attn.k_norm": (head,)}
    shapes = {"model.embed_tokens": (_TOKENS, width), "model.norm": (width,)}
    shapes |= {f"model.layers.{n}.{part}": layer[part] for n in range(config["num_hidden_layers"]) for part in layer}
    shapes |= {} if config["tie_word_embeddings"] else {"lm_head": (_TOKENS, width)}
    for name, shape in shapes.items():
        yield f"{name}.weight", random.normal(len(shape) == 1, 0.17, shape).astype("<f4")
    for n in range(config["num_hidden_layers"] * (config["model_type"] == "qwen2")):
        for part, size in {"q": queries, "k": keys, "v": keys}.items():
            yield f"model.layers.{n}.self_attn.{part}_proj.bias", random.normal(0, 0.5, size).astype("<f4")


def _save(path, weights, dtype):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights:
        stored = {"F32": values, "F16": values.astype("<f2"), "BF16": (values.view("<u4") >> 16).astype("<u2")}[dtype]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [len(data), len(data) + stored.nbytes]}
        data += stored.tobytes()
    encoded = json.dumps(header).encode()
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)
