"""Merges many findings in a tree, each call taking as many as fit."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


async def merge_down(
    findings: Sequence[T], weigh: Callable[[T], int], room: int, merge: Callable[[list[T]], Awaitable[T]]
) -> list[T]:
    """Merges neighbours until all that is left fits into one last call."""
    level = list(findings)
    while len(groups := _groups(level, weigh, room)) > 1:
        # Every merge is left to finish, as it is paid for, before the first fault is raised.
        merged = await asyncio.gather(*(_merged(group, merge) for group in groups), return_exceptions=True)
        level = []
        for finding in merged:
            if isinstance(finding, BaseException):
                raise finding
            level.append(finding)
    return level


async def _merged(group: list[T], merge: Callable[[list[T]], Awaitable[T]]) -> T:
    return group[0] if len(group) == 1 else await merge(group)


def _groups(findings: list[T], weigh: Callable[[T], int], room: int) -> list[list[T]]:
    """Splits the findings into groups to merge.

    Two to a group at the least, so that each level is smaller than the last.
    """
    groups: list[list[T]] = []
    used = 0
    for finding in findings:
        if not groups or (len(groups[-1]) > 1 and used + weigh(finding) > room):
            groups.append([])
            used = 0
        groups[-1].append(finding)
        used += weigh(finding)
    return groups
