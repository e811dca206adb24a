"""Shortens text for a prompt or a record, saying what was left out."""

import json


def head_and_tail(text: str, chars: int) -> str:
    if len(text) <= chars:
        return text
    head, tail = chars - chars // 3, chars // 3
    return f"{text[:head]}\n[... {len(text) - chars:,} characters left out ...]\n{text[len(text) - tail :]}"


def as_text(value: object, indent: int | None = None) -> str:
    """A string as it is, and any other JSON value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
