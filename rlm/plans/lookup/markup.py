"""Reads the markup of Markdown and reStructuredText: headings, examples, and the words without the marks."""

import re

BLOCK = re.compile(r"^```.*\n(?:.*\n){0,200}?```|^[ \t]*\S.*(?:\n(?!```|#+ )[ \t]*\S.*)*", re.MULTILINE)
"""A paragraph, or a fenced example with its blank lines."""

_HEADING = re.compile(
    r"""\#+[ ](?P<hashed>.+)\s*
    | (?:(?P<over>[=~^*+"#-])(?P=over){2,}\r?\n)? (?P<underlined>.+)\n
      (?P<line>(?P<under>[=~^`*+"\#'.:_-])(?P=under){3,}|===)\r?(?:\n|$)
    """,
    re.VERBOSE,
)
_FIRST_LINE = re.compile(r"\s*(?:---\s+title:|#+ )?[ \t]*(\w.{0,120})$", re.MULTILINE)
_ENTRY = re.compile(
    r"\.\. (?:\w+:)?(?:(?:cmd)?option|envvar|confval|setting|data|function|class|method|attribute|exception|describe)"
    r":: +(.{1,120})"
)
_NAME = re.compile(r"`.*`|\S*(?:\w[_.-]\w|--\w|\[\w)\S*")
_LABELS = re.compile(r"(?:\.\. _[^\n]+:\s*)+")
_UNPRINTED = re.compile(r"\.\. ++(?:(?:toctree|index|contents|highlight)::|(?![\w:-]{1,40} ?::|[_|]|\[[\w#*.-]++\]\s))")
_EXAMPLE = re.compile(r"[ \t]|```|>>> |\$ |::|\.\. (?:code|code-block|sourcecode|literalinclude|parsed-literal)::")
_MARKS = (
    (re.compile(r"(?: #{1,6})? ?\{:? ?#[\w-]{1,80} ?\}"), ""),
    (re.compile(r"^[ \t]*(?:\.\. (?:_.*|(?:code|code-block|sourcecode)::.*)|```.*)$", re.MULTILINE), ""),
    (re.compile(r"^[ \t]*\.\. [\w:-]{1,40}::", re.MULTILINE), ""),
    (re.compile(r"(?::\w{1,20}){1,2}:`[~!]?"), "`"),
    (re.compile(r"(`[^`<]{1,200})\s<[^<>`]{1,300}>`"), r"\1`"),
    (re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{1,300}\)"), r"\1"),
    (re.compile(r"`+_{0,2}(?!\w)|`+|\*\*|(?<=:):(?!\S)"), ""),
    (re.compile(r"([=~^*_.-])\1{3,}"), ""),
)


def heading(block: str) -> tuple[str, int] | None:
    """The name of the section that a block opens, and where in the block the section's text begins.

    An entry of a reference keeps its first line, as the name that it defines is often the answer.
    """
    found = _HEADING.match(block)
    # Dots may be a program's progress, so they must reach as far as the words.
    if found and not (found["under"] == "." and len(found["line"]) < len(found["underlined"].strip())):
        return found["hashed"] or found["underlined"], found.end()
    return (found[1], 0) if (found := _ENTRY.match(block)) else None


def title(opening: str) -> str:
    """A document's first line if that is text, or else its first heading."""
    if found := _FIRST_LINE.match(opening):
        return found[1]
    return next((named[0] for block in BLOCK.finditer(opening) if (named := heading(block[0]))), "")


def is_name(heading: str) -> bool:
    """Whether a heading is the name of an option, a setting or a function, which the text under it seldom repeats."""
    return bool(_NAME.fullmatch(heading.strip()))


def is_label(block: str) -> bool:
    """Whether it only marks a place for links."""
    return bool(_LABELS.fullmatch(block))


def is_unprinted(block: str) -> bool:
    """Whether reStructuredText has it as a comment or an order to the builder, with what is indented under it."""
    return all(_UNPRINTED.match(part) for part in re.split(r"\n(?=\S)", block))


def belongs_to(block: str, before: str) -> bool:
    """Whether a block is the example, list or body that the one before it introduces."""
    return before.endswith(":") or bool(_EXAMPLE.match(block))


def plain(text: str) -> str:
    """The text as its page would show it. The judges were trained on such text, and marks cost them tokens."""
    for mark, kept in _MARKS:
        text = mark.sub(kept, text)
    return text
