"""What a confined program may use, as the host describes it to the warden."""

from typing import TypedDict


class Policy(TypedDict):
    backend: str
    scratch: str
    readable: list[str]
    given: dict[str, str]
    """Files and folders to show read-only in the scratch folder's FILES, by the name that each has there."""
    program: bool
    """Whether the sandbox runs one program, and not the Python worker."""
    memory_mb: int
    file_mb: int
    processes: int
    threads: int


# Folders in a program's scratch folder.
FILES = "files"
TOOLS = ".bin"

# The host's orders to the warden, one byte each.
INTERRUPT = b"i"
PAUSE = b"p"
RESUME = b"r"
KILL = b"k"

# Exit statuses, because a worker in either state cannot be relied on to send a message.
OUT_OF_MEMORY = 113
OVERCROWDED = 114

MAX_MESSAGE_BYTES = 128 * 2**20
MAX_SAVED_BYTES = 50 * 2**20
MAX_READ_CHARS = 8_000_000
MAX_DOCUMENTS_PER_CALL = 10_000
