"""Reads from a shell command what its author wanted of the output. The command is never run or changed."""

import re

_PRINTERS = ("cat", "head", "tail", "sed", "nl", "bat", "less", "more", "type", "get-content", "gc")
# These pass on what they are given, so it is the stage before them that tells.
_PASSING = (*_PRINTERS, "tee", "select-object", "out-string")
_READERS = (
    *("grep", "egrep", "fgrep", "zgrep", "rg", "ag", "ack", "findstr", "select-string", "sls", "zcat", "tac"),
    *("diff", "sdiff", "jq", "yq", "awk", "cut", "sort", "uniq", "column", "comm", "xxd", "od", "strings", "man"),
    *("ls", "dir", "find", "fd", "tree", "du", "ps", "get-childitem", "sqlite3", "psql", "mysql", "duckdb"),
)
_WRAPPERS = ("sudo", "time", "xargs", "command", "env", "do", "then", "else", "{", "!")
_GIT_READS = ("log", "show", "blame", "grep", "reflog", "shortlog", "ls-files", "cat-file")
_LISTING_FLAGS = ("--help", "--dry-run", "--collect-only", "--list", "--listTests")
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*\""""
_LOG_NAME = r"(?i)[._]log(?:\.\d+)?$"
_JOINED = str.maketrans(" \t\n|&;()", "________")
_SEPARATED = str.maketrans("\n()", ";;;")
_MOST_CHARS = 10_000


def pipelines(command: str) -> list[list[list[str]]]:
    """For each part of a compound command, the words of each stage, from the program's bare name on."""
    # Quotes keep their text, but none of it may separate commands or words.
    plain = command[:_MOST_CHARS].replace("2>&1", "").replace(">&2", "")
    if "'" in plain or '"' in plain:
        plain = re.sub(_QUOTED, lambda quoted: quoted[0][1:-1].translate(_JOINED), plain)
    parts = plain.replace("&&", ";").replace("||", ";").translate(_SEPARATED).split(";")
    stages = ([words for stage in part.split("|") if (words := _words(stage))] for part in parts)
    return [pipeline for pipeline in stages if pipeline]


def _words(stage: str) -> list[str]:
    words = stage.lstrip("&").split()
    while words and (words[0] in _WRAPPERS or "=" in words[0] or words[0].startswith("-")):
        del words[0]
    return [words[0].replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe"), *words[1:]] if words else []


def asks_to_read(command: str) -> bool:
    """Whether any part of it prints a file, or lines that were picked by a search or a query."""
    for first, *rest in pipelines(command):
        # `cat app.log | tail` picks lines as `tail app.log` does.
        if _prints_a_file(first) or (first[0] in _PRINTERS and rest) or any(map(_picks_lines, [first, *rest])):
            return True
    return False


def _prints_a_file(words: list[str]) -> bool:
    """Whether the command prints a file.

    All of a log does not count: that is what a program printed, with no choice of lines.
    """
    if len(words) == 2 and words[0] in ("cat", "type", "get-content", "gc") and re.search(_LOG_NAME, words[1]):
        return False
    return words[0] in _PRINTERS and not any(word.startswith((">", "<<", "-i")) for word in words)


def _picks_lines(words: list[str]) -> bool:
    if words[0] == "git":
        return any(word in _GIT_READS for word in words[1:4])
    return words[0] in _READERS or words[:2] == ["make", "-n"] or any(word in _LISTING_FLAGS for word in words)


def file_shown(command: str) -> str:
    """The file that the last part prints, if it is a plain `cat`, `head`, `git show` or the like."""
    for first, *rest in pipelines(command)[-1:]:
        if first[0] in _PRINTERS and all(words[0] in _PASSING for words in rest):
            return first[-1]
        if first[:2] == ["git", "show"] and len(first) == 3 and ":" in first[2]:
            return first[2]
    return ""


def cut_by(command: str) -> str:
    """`head` or `tail`, if the output went through one, and so may be only a part."""
    for pipeline in pipelines(command):
        for program, *arguments in pipeline:
            flags = {argument.lower() for argument in arguments}
            if program in ("head", "tail"):
                return program
            if program in ("select-object", "select", "get-content") and flags & {"-first", "-last", "-tail", "-head"}:
                return "tail" if flags & {"-last", "-tail"} else "head"
    return ""


def turns_rlm_off(command: str) -> bool:
    """Whether it sets RLM_DISABLE, as a POSIX shell or PowerShell would."""
    setting = r"""(?:^|[\s;&|(])(?:\$env:)?RLM_DISABLE ?= ?["']?(?!0["']?(?:[\s;]|$))\w"""
    return "RLM_DISABLE" in command and bool(re.search(setting, command))


def without_rlm_off(command: str) -> str:
    """The command as it was before the setting was put in front of it."""
    return re.sub(r"(?:export |env |\$env:)?RLM_DISABLE ?= ?[^\s;]+\s*(?:;|&&)?\s*", "", command, count=1)
