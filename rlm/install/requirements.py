"""Finds which of rlm's dependencies an interpreter lacks, with the standard library alone.

As a script, it exits 1 if any is missing.
"""

import operator
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

DISTRIBUTION = "rlm-world"

_COMPARISONS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_BOUND = re.compile(r"([<>=!]=?)\s*([\d.]+)")
_PLATFORM = re.compile(r"""sys_platform\s*([=!]=)\s*['"](\w+)['"]""")


def declared() -> list[str]:
    """rlm's requirements that apply on this system, without extras."""
    project = Path(__file__).parents[2] / "pyproject.toml"
    table = tomllib.loads(project.read_text("utf-8")).get("project", {}) if project.is_file() else {}
    lines = table["dependencies"] if table.get("name") == DISTRIBUTION else metadata.requires(DISTRIBUTION) or []
    parts = (line.partition(";") for line in lines)
    return sorted(requirement.strip() for requirement, _, marker in parts if _applies(marker))


def _applies(marker: str) -> bool:
    conditions = _PLATFORM.findall(marker)
    return "extra" not in marker and all(_COMPARISONS[sign](sys.platform, name) for sign, name in conditions)


def missing() -> list[str]:
    return [requirement for requirement in declared() if not is_met(requirement)]


def is_met(requirement: str) -> bool:
    try:
        version = _release(metadata.version(re.split(r"[^\w.-]", requirement)[0]))
    except metadata.PackageNotFoundError:
        return False
    return all(_COMPARISONS[sign](version, _release(bound)) for sign, bound in _BOUND.findall(requirement))


def _release(version: str) -> list[int]:
    numbers = [int(part) for part in re.split(r"[^\d.]", version)[0].split(".") if part]
    return numbers + [0] * (6 - len(numbers))


if __name__ == "__main__":
    sys.exit(f"Missing: {', '.join(lacking)}" if (lacking := missing()) else 0)
