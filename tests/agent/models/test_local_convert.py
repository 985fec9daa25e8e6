import json

import httpx
import pytest
import xllamacpp
from tokenizers import Tokenizer

from goldcall.agent.models.base import ModelUnusable
from goldcall.agent.models.local.convert import convert
from goldcall.agent.models.local.find import find_gguf
from goldcall.dialogues.download import no_progress
from support.tiny_llama import RICH, TEXT, tiny_llama

LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
QWEN_2 = {"architectures": ["Qwen2ForCausalLM"], "model_type": "qwen2", "style": "qwen"}
QWEN_3 = {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "style": "qwen", "head_dim": 32}


def served(folder):
    convert(folder, folder / "out.gguf", no_progress)
    parameters = xllamacpp.CommonParams()
    parameters.model.path = str(folder / "out.gguf")
    parameters.verbosity = 1
    parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = 1
    server = xllamacpp.Server(parameters)
    # Deleting a server can hang if its task loop has not started yet. A completion waits for that loop.
    assert "content" in post(server, "completion", prompt=[10], n_predict=1, grammar='root ::= "a"', cache_prompt=False)
    return server


def post(server, path, **body):
    return httpx.post(f"{server.listening_address}/{path}", json=body, trust_env=False, verify=False).json()  # no TLS


# The three likeliest next tokens and their log-probabilities, as transformers 5.27 gave them in float32.
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {247: -2.27, 280: -3.31, 243: -3.37}),
        ({"shards": 3, "tie_word_embeddings": False, "dtype": "F16"}, {164: -2.45, 220: -2.74, 119: -4.03}),
        ({"head_dim": 32, "dtype": "F32"}, {269: -2.31, 101: -2.59, 303: -3.84}),
        ({"rope_scaling": LLAMA_3_ROPE}, {165: -2.47, 254: -3.43, 343: -3.54}),
        ({"rope_scaling": {"type": "linear", "factor": 4.0}}, {165: -2.76, 321: -3.06, 106: -3.37}),
        ({"rope_parameters": {"rope_type": "default", "rope_theta": 500.0}}, {366: -3.3, 362: -3.5, 152: -3.73}),
        (QWEN_2, {1: -3.58, 294: -3.71, 42: -3.77}),
        (QWEN_3, {262: -3.02, 348: -3.5, 158: -3.53}),
    ],
)
def test_a_converted_model_predicts_as_the_original_does(tmp_path, changes, expected):
    server = served(tiny_llama(tmp_path / "tiny", **changes))
    answer = post(server, "completion", prompt=list(range(10, 370, 4)), n_predict=1, n_probs=20, grammar='root ::= "a"')
    given = {token["id"]: token["logprob"] for token in answer["completion_probabilities"][0]["top_logprobs"]}
    assert {token: given.get(token) for token in expected} == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("style", ["smollm", "gpt2", "llama3", "qwen", "sentencepiece", "metaspace"])
def test_text_is_split_into_the_same_tokens(tmp_path, style):
    folder = tiny_llama(tmp_path / "tiny", style=style)
    server, original = served(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    for text in (TEXT, "天气 é 🙂\t 12345 ", "user\nthe weather</s><s> there</s>"):
        tokens = post(server, "tokenize", content=f"<s>{text}", add_special=True)["tokens"]
        assert tokens == original.encode(f"<s>{text}").ids


def test_a_template_file_wins(tmp_path):
    folder = tiny_llama(tmp_path / "tiny", template=RICH)
    (folder / "chat_template.jinja").write_text(
        "{{ bos_token }}Q: {{ messages[-1].content }}{{ eos_token }}", encoding="utf-8"
    )
    assert post(served(folder), "apply-template", messages=[{"role": "user", "content": "hi"}]) == {
        "prompt": "<s>Q: hi</s>"
    }


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"architectures": ["GemmaForCausalLM"]}, "architecture is GemmaForCausalLM.*GGUF"),
        (QWEN_2 | {"use_sliding_window": True}, "sliding window"),
        ({"quantization_config": {"bits": 4}}, "already quantised"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "yarn rope scaling"),
        ({"hidden_act": "gelu"}, "activation is gelu"),
        ({"rms_norm_eps": "small"}, "config.json is not as expected"),
        ({"vocab_size": 10}, "more tokens than its weights"),
        ({"style": "unknown"}, "splits words"),
        ({"template": None}, "no chat template.*Instruct"),
    ],
)
def test_what_would_be_converted_wrongly_is_refused(tmp_path, changes, words):
    with pytest.raises(ModelUnusable, match=words):
        convert(tiny_llama(tmp_path / "tiny", **changes), tmp_path / "out.gguf", no_progress)


@pytest.mark.parametrize("kept", [0, 20, -100])
def test_weights_that_are_cut_short(tmp_path, kept):
    weights = tiny_llama(tmp_path / "tiny") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:kept])
    with pytest.raises(ModelUnusable, match=r"model\.safetensors is damaged"):
        convert(weights.parent, tmp_path / "out.gguf", no_progress)


def test_an_interrupted_conversion_leaves_nothing(tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convert(tiny_llama(tmp_path / "tiny"), tmp_path / "out.gguf", interrupt)
    assert not list(tmp_path.glob("out*")) + list(tmp_path.glob(".*.draft"))


def test_a_folder_is_converted_again_only_when_it_changes(tmp_path):
    def converts():
        reports = []
        path = find_gguf("local/tiny", tmp_path / "cache", lambda *report: reports.append(report))
        return bool(reports), path.read_bytes()

    folder = tiny_llama(tmp_path / "tiny")
    _, first = converts()
    (folder / "notes.txt").write_text("no part of the model", encoding="utf-8")
    assert converts() == (False, first)
    (tiny_llama(tmp_path / "other", seed=1) / "model.safetensors").replace(folder / "model.safetensors")
    assert converts()[1] != first
    [cached] = (tmp_path / "cache").rglob("*.gguf")
    cached.write_bytes(b"cut")
    assert converts()[0]


def test_a_shard_outside_the_folder_is_refused(tmp_path):
    folder = tiny_llama(tmp_path / "tiny")
    (folder / "model.safetensors").replace(tmp_path / "outside.safetensors")
    (folder / "model.safetensors.index.json").write_text(
        json.dumps({"weight_map": {"a": "../outside.safetensors"}}), encoding="utf-8"
    )
    with pytest.raises(ModelUnusable, match="outside"):
        convert(folder, tmp_path / "out.gguf", no_progress)
