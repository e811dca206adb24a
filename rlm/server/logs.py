"""The server's log: a line for each event, never on stdout, and never with a document's text or a key."""

import json
import logging
import os
import sys
import traceback

from rlm.config.settings import Settings
from rlm.errors import UsageError
from rlm.world.results import timestamp

log = logging.getLogger("rlm.server")

_FIELDS = ("correlation_id", "session_id", "operation", "duration_ms", "success", "error")


class _Formatter(logging.Formatter):
    def __init__(self, structured: bool) -> None:
        super().__init__()
        self._structured = structured

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "timestamp": timestamp(record.created) + "Z",
            "level": record.levelname,
            "logger": record.name,
            "message": _message(record),
            **{name: getattr(record, name) for name in _FIELDS if hasattr(record, name)},
        }
        if record.exc_info and record.exc_info[1]:
            # Where it happened, but not what it says: an exception's text can quote a request.
            frames = traceback.extract_tb(record.exc_info[2])[-8:]
            entry["error"] = type(record.exc_info[1]).__name__
            entry["stack"] = [f"{os.path.basename(frame.filename)}:{frame.lineno}" for frame in frames]
        if self._structured:
            return json.dumps(entry)
        head = [entry.pop(name) for name in ("timestamp", "level", "message")]
        return " ".join([*head, *(f"{name}={value}" for name, value in entry.items())])


def _message(record: logging.LogRecord) -> str:
    """A log record's message. Libraries put parts of requests into their messages, so only the fixed words are kept."""
    if record.name.startswith("rlm."):
        return record.getMessage()
    return str(record.msg) if record.args else f"Reported by {record.module}.{record.funcName}"


def start_logging(settings: Settings) -> None:
    handler: logging.Handler = logging.StreamHandler(sys.stderr)
    if settings.log_file:
        path = settings.home / settings.log_file
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            handler = logging.FileHandler(path, encoding="utf-8")
        except OSError as error:
            raise UsageError(f"Cannot write the log_file {path}: {error.strerror}. Name another.") from None
    handler.setFormatter(_Formatter(settings.structured_logging))
    level = logging.getLevelNamesMapping()[settings.log_level]
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    log.setLevel(level)
    for warning in settings.warnings:
        log.warning("%s", warning)
