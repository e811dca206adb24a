"""The public face of a store."""

import os
from collections.abc import Mapping
from typing import Any, Self

from rlm.world.checking import Count, checked
from rlm.world.results import Deleted, SessionList
from rlm.world.session import Session
from rlm.world.workspace import Workspace


class World:
    """A store of sessions, which other processes may use at the same time.

    Args:
        home: The folder of the store and its settings. The default is $RLM_HOME, or else ~/.rlm.

    Example:
        with rlm.World() as world:
            world.session("audit").load(["contracts/"])
    """

    @checked
    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        self._workspace = Workspace(home)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the store, and ends the work that its sessions have running."""
        self._workspace.close()

    @checked
    def session(self, name: str, *, create: bool = True, config: Mapping[str, Any] | None = None) -> Session:
        """Opens a session.

        Args:
            name: The session's name or id.
            create: Whether to create it if there is none. Otherwise that raises `NotFoundError`.
            config: Its settings, such as `model_hints`. They apply only if it has to be created.
        """
        return Session(self._workspace, self._workspace.session(name, create=create, config=config))

    @checked
    def sessions(self, limit: Count | None = None, offset: Count = 0) -> SessionList:
        """Lists the sessions, most recently used first.

        Args:
            limit: The most to list.
            offset: How many to skip.
        """
        return self._workspace.sessions(limit, offset)

    @checked
    def delete(self, name: str, *, force: bool = False) -> Deleted:
        """Deletes a session with its runs, or one document. Text that nothing else holds leaves the disk.

        Args:
            name: A session's name or id, or a document's id.
            force: Delete it even if a run needs it to collect a batch.
        """
        return self._workspace.delete(name, force=force)
