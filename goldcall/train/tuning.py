"""Fine-tuning with transformers' Trainer."""

import inspect
import math
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from msgspec.structs import replace

from goldcall.agent import LocalModel
from goldcall.dialogues import FileError, Progress, UserError

from .examples import Example, split
from .folder import CHECKPOINTS, Outcome, Training, earlier_outcome, is_main, last_checkpoint, locked, write_training
from .hardware import Hardware, find_hardware
from .recipes import Recipe
from .tokens import IGNORED, tokenised
from .weights import load_settings, load_trainable, save_model

_Row = dict[str, list[int]]


@dataclass(frozen=True, kw_only=True)
class Conduct:
    """What may change when a training is resumed."""

    precision: str | None = None
    micro_batch: int | None = None
    save_steps: int | None = None
    progress: Progress
    note: Callable[[str], None]
    stopped: Callable[[], bool]
    """Asked after each step. If so, a checkpoint is saved and the training ends there."""


def tune(training: Training, examples: Sequence[Example], folder: Path, conduct: Conduct) -> Outcome | None:
    """Trains in `folder`, from its last checkpoint if it has one. None if it was stopped."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        with locked(folder) if is_main() else nullcontext():
            return earlier_outcome(folder, training.job) or _tune(training, examples, folder, conduct)
    except torch.OutOfMemoryError:
        raise UserError(
            "The device ran out of memory. Try --micro-batch 1, a lower --max-length, or --tuning qlora."
        ) from None
    except OSError as error:
        raise FileError(error.filename or folder, error.strerror or str(error)) from None


def _tune(training: Training, examples: Sequence[Example], folder: Path, conduct: Conduct) -> Outcome | None:
    base, recipe = training.job.base, training.job.recipe
    hardware = find_hardware(conduct.precision)
    if hardware.unused:
        conduct.note(f"Using one GPU of {hardware.unused + 1}. For all, run `accelerate launch -m goldcall train ...`.")
    conduct.progress(f"Loading {base}", 0, 0)
    config, tokenizer = load_settings(base)
    if obstacle := _obstacle(config, tokenizer):
        conduct.note(f"Warning: the result will not run as --model local/{folder}: {obstacle}")
    longest = min(recipe.max_length, getattr(config, "max_position_embeddings", None) or recipe.max_length)
    train, held_out = (_rows(part, tokenizer, longest) for part in split(examples, recipe.held_out, recipe.seed))
    if not train:
        raise UserError(f"No example fits in {longest:,} tokens, the lower of --max-length and the model's context.")
    if too_long := len(examples) - len(train) - len(held_out):
        conduct.note(
            f"Warning: left out {too_long:,} of {len(examples):,} examples, as longer than {longest:,} tokens."
        )
    steps = recipe.max_steps or math.ceil(recipe.epochs * math.ceil(len(train) / recipe.batch_size))
    arguments = _arguments(recipe, steps, hardware, folder, conduct, evaluates=bool(held_out))
    transformers.set_seed(recipe.seed)
    model = load_trainable(base, recipe, hardware, arguments.local_process_index)
    checkpoint = last_checkpoint(folder)
    if is_main():
        write_training(folder, training)
    conduct.note(
        f"Training on {len(train):,} examples ({sum(len(row['labels']) for row in train):,} tokens), with "
        f"{len(held_out):,} held out: {steps:,} steps of {recipe.tuning} on {hardware.device} in {hardware.precision}."
    )
    if checkpoint:
        conduct.note(f"Resuming from {checkpoint}.")
    trainer = _trainer(model, arguments, train, held_out, conduct)
    arguments.eval_on_start = bool(held_out) and not checkpoint
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    if trainer.state.global_step < steps:
        return None
    if held_out and steps not in dict(_logged(trainer.state, "eval_loss")):
        trainer.evaluate()
    outcome = Outcome(
        steps=steps,
        trained_on=len(train),
        held_out=len(held_out),
        too_long=too_long,
        losses=[loss for _, loss in _logged(trainer.state, "loss")],
        held_out_losses=_logged(trainer.state, "eval_loss"),
        device=hardware.device,
        precision=hardware.precision,
        processes=hardware.processes,
    )
    trainer.accelerator.wait_for_everyone()
    if is_main():
        conduct.progress("Saving the model", 0, 0)
        save_model(model, base, recipe, folder)
        write_training(folder, replace(training, outcome=outcome))
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    trainer.accelerator.end_training()
    return outcome


def _obstacle(config: Any, tokenizer: Any) -> str:
    with tempfile.TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return LocalModel.obstacle(Path(folder))


def _rows(examples: Sequence[Example], tokenizer: Any, longest: int) -> list[_Row]:
    """An example that is too long is left out: cut, it would lose its answer or the APIs."""
    return [row for each in examples if len((row := tokenised(each, tokenizer))["labels"]) <= longest]


def _arguments(recipe: Recipe, steps: int, hardware: Hardware, folder: Path, conduct: Conduct, evaluates: bool) -> Any:
    size, passes = hardware.at_once(recipe.batch_size, conduct.micro_batch)
    return transformers.TrainingArguments(
        output_dir=str(folder / CHECKPOINTS),
        max_steps=steps,
        per_device_train_batch_size=size,
        per_device_eval_batch_size=1,  # the Trainer averages over batches, so their size would change the loss
        gradient_accumulation_steps=passes,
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
        save_steps=conduct.save_steps or math.ceil(steps / 10),
        save_total_limit=2,
        logging_steps=1,
        logging_nan_inf_filter=False,
        disable_tqdm=True,
        report_to="none",
    )


def _trainer(model: Any, arguments: Any, train: list[_Row], held_out: list[_Row], conduct: Conduct) -> Any:
    inner = model.get_base_model() if hasattr(model, "get_base_model") else model
    trainer = transformers.Trainer(
        model,
        arguments,
        data_collator=partial(collate, trims="logits_to_keep" in inspect.signature(inner.forward).parameters),
        train_dataset=train,
        eval_dataset=held_out or None,
        callbacks=[_Watcher(conduct)],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def collate(rows: Sequence[_Row], trims: bool) -> dict[str, Any]:
    """A batch, padded on the right. With `trims`, no logits are computed before its first answer begins."""

    def padded(lists: list[list[int]], filler: int) -> Any:
        return torch.nn.utils.rnn.pad_sequence([*map(torch.tensor, lists)], batch_first=True, padding_value=filler)

    batch = {
        "input_ids": padded([row["input_ids"] for row in rows], 0),
        "attention_mask": padded([[1] * len(row["input_ids"]) for row in rows], 0),
        "labels": padded([row["labels"] for row in rows], IGNORED),
    }
    if not trims:
        return batch
    labels = batch["labels"][:, min(row["labels"].count(IGNORED) for row in rows) - 1 :]
    return batch | {"labels": labels, "logits_to_keep": labels.shape[1]}


def _logged(state: Any, key: str) -> list[tuple[int, float]]:
    """Resumed at its last step in mid-epoch, the Trainer takes one more. Its rate is 0, so it does not count."""
    logged: dict[int, float] = {}
    for entry in state.log_history:
        if key in entry:
            logged.setdefault(min(entry["step"], state.max_steps), round(entry[key], 4))
    return list(logged.items())


class _Watcher(transformers.TrainerCallback):  # type: ignore[misc]
    def __init__(self, conduct: Conduct) -> None:
        self._conduct = conduct
        self._latest: dict[str, float] = {}

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        state.save_steps = args.save_steps  # a checkpoint brings its own
        for entry in state.log_history:
            self._latest |= entry

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._conduct.stopped():
            control.should_save = control.should_training_stop = True

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._conduct.stopped():
            control.should_evaluate = False

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        if not math.isfinite(logs.get("loss", 0) + logs.get("eval_loss", 0)):
            raise UserError(
                f"The loss is no longer a number at step {state.global_step}. "
                "Try a lower --learning-rate or --precision fp32, with another --out."
            )
        self._latest |= logs
        names = {"loss": "loss", "eval_loss": "held-out loss"}
        losses = "".join(f", {name} {self._latest[key]:.3f}" for key, name in names.items() if key in self._latest)
        self._conduct.progress(
            f"{state.global_step}/{state.max_steps} steps{losses}", state.global_step, state.max_steps
        )
