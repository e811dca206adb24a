"""Finds the code in a native tool call. No tool is offered, but some models call one out of habit."""

import re

from rlm.models.wire import decode, well_formed

_CODE_FIELDS = ("code", "python", "source", "script", "cell", "input")


def as_code_block(arguments: object) -> str:
    """The code in a call's arguments, fenced as the model was asked to write it. Empty if they hold none."""
    if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
        arguments = decode(well_formed(arguments).encode())
    if isinstance(arguments, dict):
        texts = {name: value for name, value in arguments.items() if isinstance(value, str)}
        fields = [*_CODE_FIELDS, *texts] if len(texts) == 1 else _CODE_FIELDS
        arguments = next((texts[name] for name in fields if name in texts), None)
    if not isinstance(arguments, str) or not arguments.strip():
        return ""
    code = well_formed(arguments).strip("\n")
    if code.startswith("```"):
        return f"\n\n{code}"
    fence = "`" + max(re.findall("`{3,}", code), default="``")
    return f"\n\n{fence}repl\n{code}\n{fence}"
