"""Fine-tuning with transformers' Trainer: choosing the hardware, loading the base model, training and saving."""

import inspect
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import takewhile
from operator import eq, itemgetter
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from msgspec.structs import replace

from goldcall.agent import LocalModel
from goldcall.dialogues import FileError, Progress, UserError, install_command

from .examples import IGNORE_INDEX, TrainingExample, split_examples, tokenize_example
from .job import (
    CHECKPOINTS,
    TrainingOutcome,
    TrainingRecord,
    find_finished_outcome,
    find_last_checkpoint,
    is_main_process,
    lock_training_folder,
    process_count,
    write_training_record,
)
from .recipe import Recipe, TrainerOptions

_TokenRow = dict[str, list[int]]

_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
_GPU_MICRO_BATCH = 4


@dataclass(frozen=True, kw_only=True)
class TrainingHooks:
    progress: Progress
    log: Callable[[str], None]
    should_stop: Callable[[], bool]
    """Called after each step. If it returns true, a checkpoint is saved and the training ends there."""


def fine_tune(
    record: TrainingRecord,
    examples: Sequence[TrainingExample],
    folder: Path,
    options: TrainerOptions,
    hooks: TrainingHooks,
) -> TrainingOutcome | None:
    """Train in `folder`, from its last checkpoint if it has one. Return None if the training was stopped."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with lock_training_folder(folder) if is_main_process() else nullcontext():
            return find_finished_outcome(folder, record.job) or _train(record, examples, folder, options, hooks)
    except torch.OutOfMemoryError:
        raise UserError(
            "The device ran out of memory. Try --micro-batch 1, a lower --max-length, or --tuning qlora."
        ) from None
    except OSError as error:
        raise FileError(error.filename or folder, error.strerror or str(error)) from None


def _train(
    record: TrainingRecord,
    examples: Sequence[TrainingExample],
    folder: Path,
    options: TrainerOptions,
    hooks: TrainingHooks,
) -> TrainingOutcome | None:
    base, recipe = record.job.base, record.job.recipe
    hardware = _detect_hardware(options.precision, hooks.log)
    hooks.progress(f"Loading {base}", 0, 0)
    config, tokenizer = _load_config_and_tokenizer(base)
    if problem := _check_runs_locally(config, tokenizer):
        hooks.log(f"Warning: the result will not run as --model local/{folder}: {problem}")

    limit = min(recipe.max_length, getattr(config, "max_position_embeddings", None) or recipe.max_length)
    splits = split_examples(examples, recipe.held_out, recipe.seed)
    train, held_out = (_tokenize_within_limit(split, tokenizer, limit) for split in splits)
    if not train:
        raise UserError(f"No example fits in {limit:,} tokens, the lower of --max-length and the model's context.")
    if too_long := len(examples) - len(train) - len(held_out):
        hooks.log(f"Warning: left out {too_long:,} of {len(examples):,} examples, as longer than {limit:,} tokens.")

    steps = recipe.max_steps or math.ceil(recipe.epochs * math.ceil(len(train) / recipe.batch_size))
    arguments = _build_arguments(recipe, steps, hardware, folder, options, evaluates=bool(held_out))
    transformers.set_seed(recipe.seed)
    model = _load_trainable_model(base, recipe, hardware, arguments.local_process_index)
    checkpoint = find_last_checkpoint(folder)
    if is_main_process():
        write_training_record(folder, record)
    hooks.log(
        f"Training on {len(train):,} examples ({sum(len(row['labels']) for row in train):,} tokens), with "
        f"{len(held_out):,} held out: {steps:,} steps of {recipe.tuning} on {hardware.device} in {hardware.precision}."
    )
    if checkpoint:
        hooks.log(f"Resuming from {checkpoint}.")
    # The architectures that run locally all have full attention, whose cache can be cut back to any prefix.
    trainer_class = _Trainer if problem else _PrefixCachingTrainer
    trainer = _build_trainer(trainer_class, model, arguments, train, held_out, hooks)
    arguments.eval_on_start = bool(held_out) and not checkpoint
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    if trainer.state.global_step < steps:
        return None
    if held_out and steps not in _logged_values(trainer.state, "eval_loss"):
        trainer.evaluate()

    outcome = TrainingOutcome(
        steps=steps,
        trained_on=len(train),
        held_out=len(held_out),
        too_long=too_long,
        losses=list(_logged_values(trainer.state, "loss").values()),
        held_out_losses=list(_logged_values(trainer.state, "eval_loss").items()),
        device=hardware.device,
        precision=hardware.precision,
        processes=process_count(),
    )
    trainer.accelerator.wait_for_everyone()
    if is_main_process():
        hooks.progress("Saving the model", 0, 0)
        _save_model(model, base, recipe, folder)
        write_training_record(folder, replace(record, outcome=outcome))
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    trainer.accelerator.end_training()
    return outcome


def _tokenize_within_limit(examples: Sequence[TrainingExample], tokenizer: Any, limit: int) -> list[_TokenRow]:
    """A longer example is left out, because truncating it would lose its reply or its tools."""
    rows = (tokenize_example(example, tokenizer) for example in examples)
    return [row for row in rows if len(row["labels"]) <= limit]


# Hardware


@dataclass(frozen=True)
class _Hardware:
    device: str
    precision: str


def _detect_hardware(precision: str | None, log: Callable[[str], None]) -> _Hardware:
    gpus = torch.cuda.device_count()
    if gpus > 1 and process_count() == 1:  # the Trainer would use DataParallel, which fails on quantised weights
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        log(f"Using one GPU of {gpus}. For all, run `accelerate launch -m goldcall train ...`.")
    if torch.cuda.is_available():
        has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        if precision == "bf16" and not has_bf16:
            raise UserError("This GPU has no bf16. Leave --precision out.")
        return _Hardware("cuda", precision or ("bf16" if has_bf16 else "fp16"))
    if torch.backends.mps.is_available():
        return _Hardware("mps", precision or "fp32")
    if precision == "fp16":
        raise UserError("--precision fp16 needs a GPU. On a CPU, leave it out.")
    torch.set_num_threads(LocalModel.threads())
    return _Hardware("cpu", precision or ("bf16" if _cpu_has_bf16() else "fp32"))


def _cpu_has_bf16() -> bool:
    """Without these instructions bf16 is emulated, and many times slower than fp32."""
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def _divide_batch(batch_size: int, micro_batch: int | None, device: str) -> tuple[int, int]:
    """Return the batch size of one forward pass in one process, and the number of gradient accumulation steps."""
    per_process, remainder = divmod(batch_size, process_count())
    if remainder:
        raise UserError(f"--batch-size {batch_size} cannot be shared evenly by {process_count()} processes.")
    if micro_batch and per_process % micro_batch:
        raise UserError(f"--micro-batch {micro_batch} does not divide the {per_process} examples that a process gets.")
    largest = micro_batch or (_GPU_MICRO_BATCH if device == "cuda" else 1)  # on a CPU, batching only adds padding
    size = max(size for size in range(1, largest + 1) if per_process % size == 0)
    return size, per_process // size


# The Trainer


def _build_arguments(
    recipe: Recipe, steps: int, hardware: _Hardware, folder: Path, options: TrainerOptions, evaluates: bool
) -> Any:
    micro_batch, accumulation_steps = _divide_batch(recipe.batch_size, options.micro_batch, hardware.device)
    return transformers.TrainingArguments(
        output_dir=str(folder / CHECKPOINTS),
        max_steps=steps,
        per_device_train_batch_size=micro_batch,
        per_device_eval_batch_size=1,  # the Trainer averages over batches, so their size would change the loss
        gradient_accumulation_steps=accumulation_steps,
        learning_rate=recipe.rate,
        lr_scheduler_type="linear",
        warmup_steps=steps // 20,
        seed=recipe.seed,
        use_cpu=hardware.device == "cpu",
        bf16=hardware.precision == "bf16",
        fp16=hardware.precision == "fp16",
        activation_checkpointing=hardware.device == "cuda",
        ddp_find_unused_parameters=False,
        dataloader_pin_memory=hardware.device == "cuda",
        eval_strategy="epoch" if evaluates else "no",
        prediction_loss_only=True,
        label_names=["labels"],
        save_steps=options.save_steps or math.ceil(steps / 10),
        save_total_limit=2,
        logging_steps=1,
        logging_nan_inf_filter=False,
        disable_tqdm=True,
        report_to="none",
    )


class _Trainer(transformers.Trainer):  # type: ignore[misc]
    """Gives each held-out example the same weight. Several processes would otherwise weight theirs by length."""

    def evaluation_loop(self, *args: Any, **kwargs: Any) -> Any:
        averages, self.args.average_tokens_across_devices = self.args.average_tokens_across_devices, False
        try:
            return super().evaluation_loop(*args, **kwargs)
        finally:
            self.args.average_tokens_across_devices = averages


class _PrefixCachingTrainer(_Trainer):
    """Evaluates each example from where it parts from the one before, whose keys and values are kept.

    Most of a prompt is the instructions and the dialogue's earlier turns. Evaluation batches must hold one example.
    """

    def evaluation_loop(self, *args: Any, **kwargs: Any) -> Any:
        self._cache, self._cached_tokens = transformers.DynamicCache(), list[int]()
        try:
            return super().evaluation_loop(*args, **kwargs)
        finally:
            del self._cache  # the weights are about to change, and training needs the memory

    def prediction_step(self, model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        [tokens] = inputs["input_ids"].tolist()
        reusable = tokens[: -len(inputs["logits_to_keep"])]  # the cache holds no logits
        shared = sum(takewhile(bool, map(eq, reusable, self._cached_tokens)))
        self._cache.crop(shared - len(self._cached_tokens))
        self._cached_tokens = tokens
        rest = {"input_ids": inputs["input_ids"][:, shared:], "cache": self._cache, "use_cache": True}
        return super().prediction_step(model, {**inputs, **rest}, *args, **kwargs)


def _build_trainer(
    trainer_class: Any,
    model: Any,
    arguments: Any,
    train: list[_TokenRow],
    held_out: list[_TokenRow],
    hooks: TrainingHooks,
) -> Any:
    base_model = model.get_base_model() if hasattr(model, "get_base_model") else model
    can_skip_logits = "logits_to_keep" in inspect.signature(base_model.forward).parameters
    trainer = trainer_class(
        model,
        arguments,
        data_collator=partial(collate, skip_prompt_logits=can_skip_logits),
        train_dataset=train,
        eval_dataset=sorted(held_out, key=itemgetter("input_ids")) or None,  # neighbours then share the most
        callbacks=[_HooksCallback(hooks)],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def collate(rows: Sequence[_TokenRow], skip_prompt_logits: bool) -> dict[str, Any]:
    """Pad a batch on the right. With `skip_prompt_logits`, no logits are computed before its earliest completion."""

    def pad(sequences: list[list[int]], value: int) -> Any:
        return torch.nn.utils.rnn.pad_sequence(
            list(map(torch.tensor, sequences)), batch_first=True, padding_value=value
        )

    batch = {
        "input_ids": pad([row["input_ids"] for row in rows], 0),
        "attention_mask": pad([[1] * len(row["input_ids"]) for row in rows], 0),
        "labels": pad([row["labels"] for row in rows], IGNORE_INDEX),
    }
    if not skip_prompt_logits:
        return batch
    labels = batch["labels"][:, min(row["labels"].count(IGNORE_INDEX) for row in rows) - 1 :]
    # Given a count, the model takes a strided view, for which a CPU's bf16 output layer is over ten times slower.
    # The positions count from the end, so they still hold once a cached prefix is cut off.
    return batch | {"labels": labels, "logits_to_keep": torch.arange(-labels.shape[1], 0)}


def _logged_values(state: Any, key: str) -> dict[int, float]:
    """Return a logged metric by step.

    If it is resumed at its last step in mid-epoch, the Trainer takes one more at a rate of 0, which is left out.
    """
    values: dict[int, float] = {}
    for entry in state.log_history:
        if key in entry:
            values.setdefault(min(entry["step"], state.max_steps), round(entry[key], 4))
    return values


class _HooksCallback(transformers.TrainerCallback):  # type: ignore[misc]
    """Reports progress, stops on request, and fails if the loss diverges."""

    def __init__(self, hooks: TrainingHooks) -> None:
        self._hooks = hooks
        self._latest: dict[str, float] = {}

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.save_steps = args.save_steps  # override the value that was restored from a checkpoint
        for entry in state.log_history:
            self._latest |= entry

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._hooks.should_stop():
            control.should_save = control.should_training_stop = True

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._hooks.should_stop():
            control.should_evaluate = False

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        step = state.global_step
        if not math.isfinite(logs.get("loss", 0) + logs.get("eval_loss", 0)):
            raise UserError(
                f"The loss is no longer a number at step {step}. "
                "Try a lower --learning-rate or --precision fp32, with another --out."
            )
        self._latest |= logs
        labels = {"loss": "loss", "eval_loss": "held-out loss"}
        losses = "".join(f", {label} {self._latest[key]:.3f}" for key, label in labels.items() if key in self._latest)
        self._hooks.progress(f"{step}/{state.max_steps} steps{losses}", step, state.max_steps)


# Loading and saving


def _load_config_and_tokenizer(base: str) -> tuple[Any, Any]:
    """These can rule a model out before its weights are downloaded."""
    with _explain_load_errors(base):
        config = transformers.AutoConfig.from_pretrained(base, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(base, trust_remote_code=False)
    if not tokenizer.chat_template or not tokenizer.eos_token:
        raise UserError(f"{base} has no chat template or no end token. Name its instruction-tuned version.")
    return config, tokenizer


def _check_runs_locally(config: Any, tokenizer: Any) -> str:
    """Return why the tuned model would not run as a local model, or "" if it would."""
    with tempfile.TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return LocalModel.conversion_error(Path(folder))


def _load_trainable_model(base: str, recipe: Recipe, hardware: _Hardware, process_index: int) -> Any:
    if recipe.tuning == "full":  # trainable weights stay in fp32, where a small update is not rounded away
        return _load_model(base, dtype=torch.float32)
    if recipe.tuning == "qlora":
        model = _load_quantized_model(base, hardware, process_index)
    else:
        model = _load_model(base, dtype=_DTYPES[hardware.precision])
    lora = peft.LoraConfig(
        r=recipe.rank, lora_alpha=2 * recipe.rank, target_modules="all-linear", task_type="CAUSAL_LM"
    )
    return peft.get_peft_model(model, lora)


def _load_quantized_model(base: str, hardware: _Hardware, process_index: int) -> Any:
    if not find_spec("bitsandbytes"):
        raise UserError(f"--tuning qlora needs bitsandbytes: run `{install_command('bitsandbytes')}`.")
    dtype = _DTYPES[hardware.precision]
    quantization = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
    )
    device_map = {"": process_index if hardware.device == "cuda" else hardware.device}
    model = _load_model(base, dtype=dtype, device_map=device_map, quantization_config=quantization)
    model = peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)
    for layer in model.modules():  # otherwise the first evaluation repacks it for a CPU kernel that has no gradient
        if hasattr(layer, "support_avx512bf16_for_cpu"):
            layer.support_avx512bf16_for_cpu = False
    return model


def _save_model(model: Any, base: str, recipe: Recipe, folder: Path) -> None:
    """Save a plain Hugging Face folder, in the base model's dtype."""
    config, tokenizer = _load_config_and_tokenizer(base)
    if recipe.tuning == "full":
        model = model.to("cpu", config.dtype or torch.float32)
    else:  # the adapter is merged into a fresh copy of the base, since the one in memory may be quantised
        adapter = folder / "adapter"
        model.save_pretrained(adapter)
        fresh = _load_model(base, dtype="auto")
        model = peft.PeftModel.from_pretrained(fresh, adapter, torch_device="cpu").merge_and_unload()
    model.config.use_cache = True  # the Trainer turns it off
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    for weights in folder.glob("*.safetensors"):  # only their owner can read them, and a server may be another user
        shutil.copymode(folder / "config.json", weights)


def _load_model(base: str, **options: Any) -> Any:
    with _explain_load_errors(base):
        return transformers.AutoModelForCausalLM.from_pretrained(base, trust_remote_code=False, **options)


@contextmanager
def _explain_load_errors(base: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the hub, the tokenizers and safetensors each raise their own types
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{base} cannot be loaded: {cause}\n--base takes a Hugging Face repository as owner/name, or a folder "
            "with config.json and safetensors. A gated or private repository needs HF_TOKEN."
        ) from None
