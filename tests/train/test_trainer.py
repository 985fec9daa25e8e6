"""Real training, mostly of a tiny random model. It needs the `train` extra."""

import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from goldcall.dialogues import UserError
from goldcall.runs.agents import make_format
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.train.examples import IGNORE_INDEX, apply_chat_template, build_training_examples, tokenize_example
from support.tiny_llama import RICH, tiny_llama
from support.training import SHORT, sums

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("peft"), reason="needs the train extra"),
]
CHAT = (
    "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}</s>\n{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
)
TINY = ("--base", "tiny", *SHORT, "--precision", "fp32", "--json")


@pytest.fixture
def tiny(tmp_path):
    return tiny_llama(tmp_path / "tiny", template=CHAT)


def tokenizer_of(template):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(tiny_llama(Path("template"), template=template))


def examples_in(format):
    settings = Settings(suite=sums(1), format=format, examples=0)
    suite = open_suite(settings)
    return build_training_examples(suite, make_format(settings, suite), "teacher")


def weights(folder):
    return Path(folder, "model.safetensors").read_bytes()


@pytest.mark.parametrize("template", [CHAT, CHAT.replace("<s>assistant\n", "<s>assistant\n<think></think>")])
def test_only_the_completion_and_its_end_token_have_labels(template):
    tokenizer = tokenizer_of(template)
    row = tokenize_example(examples_in("bracket")[1], tokenizer)
    start = row["labels"].count(IGNORE_INDEX)
    assert row["labels"][start:] == row["input_ids"][start:]
    assert row["labels"][start:] == tokenizer("It is 7.</s>", add_special_tokens=False)["input_ids"]


def test_native_calls_need_a_template_that_shows_them():
    call = examples_in("native")[0]
    _, completion = apply_chat_template(call, tokenizer_of(RICH))
    assert completion == '<call>{"name": "Calculator", "arguments": {"formula": "0+7"}}</call></s>'
    with pytest.raises(UserError, match=r"leaves .* out. Use a text format"):
        apply_chat_template(call, tokenizer_of(CHAT))


def test_padding_and_skipped_logits_leave_the_loss_as_it_is(tiny):
    import torch
    from transformers import AutoModelForCausalLM

    from goldcall.train.trainer import collate

    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny, dtype=torch.float32), tokenizer_of(CHAT)
    rows = [tokenize_example(example, tokenizer) for example in examples_in("short.jinja")]
    counts = [len(row["labels"]) - row["labels"].count(IGNORE_INDEX) for row in rows]
    alone = [
        model(**collate([row], skip_prompt_logits=False)).loss.item() * n for row, n in zip(rows, counts, strict=True)
    ]
    assert model(**collate(rows, skip_prompt_logits=True)).loss.item() == pytest.approx(
        sum(alone) / sum(counts), abs=1e-4
    )


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_what_is_learnt_scores_as_a_local_model(goldcall, tiny, tuning):
    def accuracy(model):
        ran = goldcall("--batch", "--suite", "sums.yaml", *SHORT, "--model", model, "--max-tokens", 40, "--json")
        return next(score["value"] for score in ran.json["scores"] if score["metric"] == "accuracy")

    recipe = ("--tuning", tuning, "--epochs", 80, "--learning-rate", 0.01, "--held-out", 0, "--save-steps", 99)
    ran = goldcall("train", sums(1), *TINY, *recipe, "--out", "tuned")
    assert (accuracy("local/tiny"), accuracy(ran.json["model"])) == (0, 1)
    assert "loss" in ran.err
    assert Path("tuned/adapter").exists() == (tuning == "lora")
    assert not Path("tuned/checkpoints").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_training_resumes_to_the_same_weights(goldcall, tiny, name):
    stop = signal.Signals[name]
    command = ("train", sums(8), *TINY, "--max-steps", "40", "--batch-size", "2", "--out")
    whole = goldcall(*command, "whole")
    with subprocess.Popen([sys.executable, "-m", "goldcall", *command, "cut"], stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if b" 8/40 steps" in line)
        process.send_signal(stop)
        process.communicate()
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert "--rank was 16" in goldcall(*command, "cut", "--rank", 4).err
    resumed = goldcall(*command, "cut")
    assert "Resuming from" in resumed.err
    assert resumed.json["outcome"]["losses"] == whole.json["outcome"]["losses"]
    assert resumed.json["outcome"]["held_out_losses"][0] == whole.json["outcome"]["held_out_losses"][0]
    assert weights("cut") == weights("whole")
    assert "trained already" in goldcall(*command, "cut").err


def test_a_training_stopped_while_saving_its_model_takes_no_further_step(goldcall, tiny, monkeypatch):
    from goldcall.train import trainer

    def interrupted(*_):
        raise KeyboardInterrupt

    command = ("train", sums(8), *TINY, "--max-steps", 3, "--batch-size", 2, "--out")
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "_save_model", interrupted)
        assert goldcall(*command, "cut").status == 130
    assert goldcall(*command, "cut").json["outcome"] == goldcall(*command, "whole").json["outcome"]
    assert weights("cut") == weights("whole")


def test_the_held_out_loss_does_not_depend_on_the_micro_batch(goldcall, tiny):
    command = ("train", sums(4), *TINY, "--max-steps", 1, "--held-out", 0.5, "--micro-batch")
    one, four = (goldcall(*command, size, "--out", f"by-{size}").json["outcome"] for size in (1, 4))
    assert one["held_out_losses"][0] == four["held_out_losses"][0]


@pytest.mark.parametrize(("tuning", "precision"), [("lora", "fp32"), ("full", "bf16")])
def test_a_shared_prefix_is_evaluated_once_and_gives_the_same_loss(goldcall, tiny, monkeypatch, tuning, precision):
    from transformers import LlamaModel, Trainer

    from goldcall.train import trainer

    forward, evaluated = LlamaModel.forward, []

    def count_tokens(model, input_ids, **options):
        if not model.training:
            evaluated.extend(input_ids[0])
        return forward(model, input_ids, **options)

    def train(out):
        evaluated.clear()
        recipe = ("--tuning", tuning, "--precision", precision, "--epochs", 2, "--learning-rate", 0.01)
        outcome = goldcall("train", sums(6), *TINY, *recipe, "--held-out", 0.5, "--out", out).json["outcome"]
        return dict(outcome["held_out_losses"]), len(evaluated)

    monkeypatch.setattr(LlamaModel, "forward", count_tokens)
    losses, tokens = train("cached")
    monkeypatch.setattr(trainer, "_PrefixCachingTrainer", Trainer)
    plain_losses, plain_tokens = train("plain")
    assert losses == pytest.approx(plain_losses, abs=2e-4 if precision == "fp32" else 0.02)
    assert tokens < 0.7 * plain_tokens
    assert weights("cached") == weights("plain")


def test_two_processes_share_each_batch(goldcall, tiny):
    command = ("train", sums(4), *TINY, "--max-steps", "3", "--batch-size", "4", "--held-out", "0.5", "--out")
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*launch, "--nproc-per-node=2", "-m", "goldcall", *command, "two"], check=True)
    one, two = (goldcall(*command, out).json["outcome"] for out in ("one", "two"))
    assert (one["processes"], two["processes"]) == (1, 2)
    assert two["losses"] == pytest.approx(one["losses"], abs=0.01)
    assert dict(two["held_out_losses"]) == pytest.approx(dict(one["held_out_losses"]), abs=0.01)


@pytest.mark.filterwarnings("error:.*autograd kernel was not registered")
def test_qlora_gives_a_plain_folder(goldcall, tmp_path):
    pytest.importorskip("bitsandbytes")
    tiny_llama(tmp_path / "tiny", template=CHAT, intermediate_size=128)
    recipe = ("--tuning", "qlora", "--epochs", 5, "--learning-rate", 0.01)
    outcome = goldcall("train", sums(4), *TINY, *recipe, "--out", "tuned").json["outcome"]
    assert outcome["held_out_losses"][-1][1] < outcome["held_out_losses"][0][1] - 1
    assert "quantization" not in Path("tuned/config.json").read_text("utf-8")


def test_long_examples_are_counted_and_left_out(goldcall, tiny):
    tokenizer = tokenizer_of(CHAT)
    call = len(tokenize_example(examples_in("short.jinja")[0], tokenizer)["labels"])
    command = ("train", sums(1), *TINY, "--max-steps", 1, "--out", "tuned", "--max-length")
    assert "No example fits" in goldcall(*command, call - 1).err
    outcome = goldcall(*command, call).json["outcome"]
    assert (outcome["trained_on"], outcome["too_long"]) == (1, 1)


@pytest.mark.parametrize(
    ("changes", "arguments", "words"),
    [
        ({"template": None}, (), "no chat template"),
        ({"model_type": "nonesuch"}, (), "cannot be loaded"),
        ({}, ("--base", "model.gguf"), "cannot be tuned"),
        ({}, ("--micro-batch", 3), "does not divide"),
        ({}, ("--tuning", "full", "--learning-rate", 1e30, "--max-steps", 9), "no longer a number"),
        ({"hidden_act": "gelu"}, ("--max-length", 1), "will not run as --model local/tuned"),
    ],
)
def test_what_cannot_work_is_explained(goldcall, tmp_path, changes, arguments, words):
    tiny_llama(tmp_path / "tiny", **{"template": CHAT} | changes)
    ran = goldcall("train", sums(1), *TINY, "--out", "tuned", *arguments)
    assert (ran.status, Path("tuned/model.safetensors").exists()) == (2, False)
    assert words in ran.err
