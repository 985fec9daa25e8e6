"""Which device trains, in which number type, and how a batch is spread over it."""

import os
from dataclasses import dataclass
from typing import Any

import torch

from goldcall.agent import LocalModel
from goldcall.dialogues import UserError

_TYPES = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}
_ON_A_GPU = 4  # examples at once


@dataclass(frozen=True)
class Hardware:
    device: str
    precision: str
    processes: int
    unused: int = 0
    """The GPUs that are there, but have no process."""

    def weights(self, frozen: bool) -> Any:
        """Weights that learn stay in fp32, where a small update is not rounded away."""
        return getattr(torch, _TYPES[self.precision if frozen else "fp32"])

    def at_once(self, batch_size: int, asked: int | None) -> tuple[int, int]:
        """The examples that a process reads in one pass, and the passes that make an update."""
        share, rest = divmod(batch_size, self.processes)
        if rest:
            raise UserError(f"--batch-size {batch_size} cannot be shared evenly by {self.processes} processes.")
        if asked and share % asked:
            raise UserError(f"--micro-batch {asked} does not divide the {share} examples that a process gets.")
        most = asked or (_ON_A_GPU if self.device == "cuda" else 1)  # a CPU gains nothing, and reads the padding
        size = max(size for size in range(1, most + 1) if share % size == 0)
        return size, share // size


def find_hardware(precision: str | None) -> Hardware:
    processes, gpus, unused = int(os.environ.get("WORLD_SIZE", "1")), torch.cuda.device_count(), 0
    if gpus > 1 and processes == 1:  # the Trainer would turn to DataParallel, which quantised weights cannot take
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        unused = gpus - 1
    if torch.cuda.is_available():
        device, best = "cuda", "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
        if precision == "bf16" != best:
            raise UserError("This GPU has no bf16. Leave --precision out.")
    elif torch.backends.mps.is_available():
        device, best = "mps", "fp32"
    else:
        device, best = "cpu", "bf16" if _cpu_has_bf16() else "fp32"
        if precision == "fp16":
            raise UserError("--precision fp16 needs a GPU. On a CPU, leave it out.")
        torch.set_num_threads(LocalModel.threads())
    return Hardware(device, precision or best, processes, unused)


def _cpu_has_bf16() -> bool:
    """Without these instructions bf16 is emulated, and many times slower than fp32."""
    abilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))
