"""Downloads from the Hugging Face hub into its standard cache, and explains its failures."""

import errno
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils.tqdm import tqdm

from rlm.errors import NotFoundError, RLMError, UsageError
from rlm.pretrained import Progress

_NOT_THE_HUB = (json.JSONDecodeError, UnicodeDecodeError)
"""What comes of a reply that is a web page."""


class Unreachable(RLMError):
    """The hub gave no answer."""


def list_files(repo: str) -> list[str]:
    with _explained(repo):
        try:
            # Not list_repo_files, which retries for half a minute before it admits that there is no network.
            return [file.rfilename for file in huggingface_hub.model_info(repo, timeout=20).siblings or []]
        except (httpx2.HTTPError, errors.OfflineModeIsEnabled, *_NOT_THE_HUB):
            # With no network, what an earlier download left in the cache may be enough.
            if cached := _cached_files(repo):
                return cached
            raise


def download(repo: str, name: str, progress: Progress | None = None) -> Path:
    with _explained(repo):
        bar = _reporting_bar(f"Downloading {repo}", progress)
        return Path(huggingface_hub.hf_hub_download(repo, name, tqdm_class=bar))


def _cached_files(repo: str) -> list[str]:
    folder = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}")
    if not (folder / "refs/main").is_file():
        return []
    snapshot = folder / "snapshots" / (folder / "refs/main").read_text("utf-8").strip()
    names = [path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*") if path.is_file()]
    return names if any(name.endswith((".gguf", ".safetensors", ".onnx")) for name in names) else []


def _reporting_bar(label: str, progress: Progress | None) -> type[tqdm]:
    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**{**options, "disable": False, "file": io.StringIO()})  # type: ignore[no-untyped-call]

        def display(self, *_: object, **__: object) -> None:
            if progress:
                progress(label, int(self.n), self.total)

        # Without these two, a Xet download opens a second bar, for bytes on the wire.
        def update_transfer(self, *_: object) -> None: ...

        def set_transfer_postfix_str(self, *_: object, **__: object) -> None: ...

    return Bar


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError:
        raise UsageError(
            f'"{repo}" names no model. Give a Hugging Face repository as OWNER/NAME, or the model\'s path.'
        ) from None
    except errors.GatedRepoError:
        raise UsageError(f"{repo} is gated. Accept its terms on huggingface.co, and set HF_TOKEN.") from None
    except _NOT_THE_HUB:
        raise Unreachable(
            f"Cannot download {repo} from {constants.ENDPOINT}: the reply is not the hub's. "
            "Check whether the network or its proxy wants you to sign in, and try again."
        ) from None
    except (httpx2.HTTPError, OSError, RuntimeError) as error:
        raise _failure(repo, error) from None


def _failure(repo: str, error: Exception) -> RLMError:
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return NotFoundError(
            f'The Hugging Face hub has no model "{repo}" that you may read (HTTP {error.response.status_code}). '
            "Check the name, or set HF_TOKEN if it is private."
        )
    code = getattr(error, "errno", None)
    # The Xet client passes on the system's error as text.
    if code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS) or "No space left" in str(error):
        return RLMError(
            f"Cannot store {repo} in {constants.HF_HUB_CACHE}: {getattr(error, 'strerror', None) or error}. "
            "Free some disk space, or set HF_HOME to a writable folder that has some."
        )
    cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
    return Unreachable(f"Cannot download {repo} from {constants.ENDPOINT}: {cause}. Check the network and try again.")
