"""Lists a run's saved files for its result, and copies them to where the user wants them."""

from collections.abc import Callable
from pathlib import Path

from rlm.runs.results import SavedFile
from rlm.store import files, saved
from rlm.store.database import Store


def kept_files(store: Store, session_id: str, run_id: str) -> list[SavedFile]:
    paths = saved.listing(saved.folder(store, session_id, run_id))
    return [SavedFile(name=name, path=str(path), bytes=path.stat().st_size) for name, path in paths.items()]


def delivered(
    store: Store, session_id: str, run_id: str, out_dir: str | None, warn: Callable[[str], None]
) -> list[SavedFile]:
    """The run's files, each with the path of its copy if there is to be one."""
    found = []
    for file in kept_files(store, session_id, run_id):
        path = Path(file.path)
        if out_dir:
            wanted = Path(out_dir, file.name)
            try:
                path = saved.copy_out(path, wanted)
            except OSError as error:
                warn(f"Cannot write {wanted}: {files.cause(error)}. The file is kept at {path}.")
            else:
                if path != wanted:
                    warn(f"{wanted} already exists and was left alone. The run's file is {path.name}.")
        found.append(file.model_copy(update={"path": str(path)}))
    return found
