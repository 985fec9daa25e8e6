"""A Hugging Face repository: its list of files, and resumable downloads."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from huggingface_hub import HfApi, constants, errors, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from goldcall.dialogues import Progress

from ..base import ModelUnusable

_RETRY_DELAYS = (0.5, 1.0, 3.0)


class _TransientError(ModelUnusable):
    """An error that a download retries."""


@dataclass(frozen=True)
class Repository:
    name: str
    commit: str
    files: dict[str, str | None]
    """Each path, with its SHA-256 if the hub gives one."""

    def download(self, file: str, folder: Path, progress: Progress) -> None:
        """Does nothing if the file is there. The caller holds the folder's lock."""
        target = folder / file
        if target.exists():
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f"{target.name}.partial")
        partial.touch()
        delays = iter(_RETRY_DELAYS)
        while True:
            before = partial.stat().st_size
            try:
                self._resume(file, partial, progress)
                break
            except _TransientError:
                if partial.stat().st_size > before:
                    delays = iter(_RETRY_DELAYS)
                if (delay := next(delays, None)) is None:
                    raise
                time.sleep(delay)
        self._verify_checksum(file, partial)
        partial.replace(target)

    def _resume(self, file: str, partial: Path, progress: Progress) -> None:
        # hf_hub_download would start an interrupted file again from its first byte.
        done = partial.stat().st_size
        headers = build_hf_headers(library_name="goldcall") | {"Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={done}-"} if done else {}
        url = hf_hub_url(self.name, file, revision=self.commit)
        timeout = max(30, constants.HF_HUB_DOWNLOAD_TIMEOUT)
        with (
            _translate_errors(),
            get_session().stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as response,
        ):
            if done and response.status_code == 416:  # the last byte had already arrived
                return
            hf_raise_for_status(response)
            done = done if response.status_code == 206 else 0
            length = int(response.headers.get("Content-Length", 0))
            total = length and done + length
            with partial.open("ab" if done else "wb") as out:
                for chunk in response.iter_bytes():
                    done += len(chunk)
                    out.write(chunk)
                    out.flush()
                    progress(f"Downloading {self.name}: {file}", done, total)

    def _verify_checksum(self, file: str, partial: Path) -> None:
        if not self.files[file]:
            return
        with partial.open("rb") as data:
            digest = hashlib.file_digest(data, "sha256").hexdigest()
        if digest != self.files[file]:
            partial.unlink()
            raise ModelUnusable(f"{file} came damaged and was not kept. Try again.")


def look_up(name: str) -> Repository:
    """One request, never retried, so that a computer with no network fails at once."""
    with _translate_errors():
        info = HfApi().model_info(name, files_metadata=True, timeout=10)
    files = {file.rfilename: file.lfs.sha256 if file.lfs else None for file in info.siblings or ()}
    return Repository(name, info.sha or "main", {path: sha for path, sha in files.items() if _is_safe_path(path)})


def _is_safe_path(path: str) -> bool:
    parsed = PureWindowsPath(path)  # which knows both kinds of slash
    return not parsed.anchor and ".." not in parsed.parts


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError:
        raise ModelUnusable("it is gated. Accept its terms on its Hugging Face page, then set HF_TOKEN.") from None
    except (errors.HfHubHTTPError, errors.BadRequestError) as error:
        status = error.response.status_code
        if status in (408, 429) or status >= 500:
            raise _TransientError(f"Hugging Face answered {status}. Try again later.") from None
        raise ModelUnusable(
            f"it is no file or folder here, and Hugging Face has no such repository open to you ({status}). "
            "Check the name; if it is private, set HF_TOKEN."
        ) from None
    except errors.OfflineModeIsEnabled:
        raise ModelUnusable("it is not downloaded yet, and HF_HUB_OFFLINE is set. Unset it for one run.") from None
    except errors.HFValidationError:
        raise ModelUnusable("that is not a valid name for a repository. Write it as owner/name.") from None
    except OSError:
        raise
    except Exception as error:  # which HTTP library raises it depends on huggingface_hub's version
        raise _TransientError(
            f"it is not downloaded yet, and Hugging Face cannot be reached ({str(error) or type(error).__name__}). "
            "Connect and try again, or name a GGUF file as local/PATH."
        ) from None
