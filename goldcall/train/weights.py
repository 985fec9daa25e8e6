"""Loading the base model, and saving the result as a plain Hugging Face folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from goldcall.dialogues import UserError, install_command

from .folder import ADAPTER
from .hardware import Hardware
from .recipes import Recipe


def load_settings(base: str) -> tuple[Any, Any]:
    """Its configuration and tokenizer, which can rule it out before its weights are fetched."""
    with _explained(base):
        config = transformers.AutoConfig.from_pretrained(base, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(base, trust_remote_code=False)
    if not tokenizer.chat_template or not tokenizer.eos_token:
        raise UserError(f"{base} has no chat template or no end token. Name its instruction-tuned version.")
    return config, tokenizer


def load_trainable(base: str, recipe: Recipe, hardware: Hardware, process: int) -> Any:
    options = {"dtype": hardware.weights(frozen=recipe.tuning != "full")}
    if recipe.tuning == "qlora":
        if not find_spec("bitsandbytes"):
            raise UserError(f"--tuning qlora needs bitsandbytes: run `{install_command('bitsandbytes')}`.")
        options["device_map"] = {"": process if hardware.device == "cuda" else hardware.device}
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=options["dtype"],
        )
    model = _load(base, **options)
    if recipe.tuning == "full":
        return model
    if recipe.tuning == "qlora":
        model = peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)
        for layer in model.modules():  # or a first evaluation repacks it for a CPU kernel that has no gradient
            if hasattr(layer, "support_avx512bf16_for_cpu"):
                layer.support_avx512bf16_for_cpu = False
    lora = peft.LoraConfig(
        r=recipe.rank, lora_alpha=2 * recipe.rank, target_modules="all-linear", task_type="CAUSAL_LM"
    )
    return peft.get_peft_model(model, lora)


def save_model(model: Any, base: str, recipe: Recipe, folder: Path) -> None:
    """In the base's own number type. An adapter is merged into a fresh copy, as the trained one may be quantised."""
    config, tokenizer = load_settings(base)
    if recipe.tuning == "full":
        model = model.to("cpu", config.dtype or torch.float32)
    else:
        model.save_pretrained(folder / ADAPTER)
        fresh = _load(base, dtype="auto")
        model = peft.PeftModel.from_pretrained(fresh, folder / ADAPTER, torch_device="cpu").merge_and_unload()
    model.config.use_cache = True  # the Trainer turns it off
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    for weights in folder.glob("*.safetensors"):  # written for their owner alone, and a server may be another user
        shutil.copymode(folder / "config.json", weights)


def _load(base: str, **options: Any) -> Any:
    with _explained(base):
        return transformers.AutoModelForCausalLM.from_pretrained(base, trust_remote_code=False, **options)


@contextmanager
def _explained(base: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, the tokenizers and safetensors each raise their own kinds
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{base} cannot be loaded: {cause}\n--base takes a Hugging Face repository as owner/name, or a folder "
            "with config.json and safetensors. A gated or private repository needs HF_TOKEN."
        ) from None
