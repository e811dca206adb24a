"""Tells what kind of text an output is, from its file's name, its command and a sample."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property

from rlm.digest.commands import asks_to_read, file_shown
from rlm.digest.source import clean

_SUFFIXES = {
    "code": "py pyi pyx js mjs cjs jsx ts mts tsx vue svelte c h cc cpp cxx hpp hh inc def m mm rs go java kt kts "
    "scala swift cs fs rb php pl pm lua r jl dart ex exs erl hs ml clj el zig s asm sh bash zsh ps1 bat sql css scss "
    "less proto graphql tf cmake mk gradle j2 vim tcl ipynb",
    "config": "yaml yml toml ini cfg conf properties xml jsonc json5 env",
    "markdown": "md mdx markdown",
    "prose": "rst adoc tex org html htm pod",
    "diff": "diff patch",
}
_CONFIG_JSON = r"(?:package|composer|manifest|deno|biome|launch|tasks|hooks|plugin|\..*|.*(?:config|settings|schema).*)"
_TESTERS = r"\b(?:pytest|jest|vitest|mocha|rspec|ctest|tox|unittest|(?:go|cargo|npm|pnpm|yarn|make)(?: run)? test)\b"
_BUILDERS = (
    r"(?:^|[;&] *|npx )(?:make|ninja|gcc|g\+\+|clang|tsc|mvn|gradle|mypy|eslint|ruff check|\w+(?: run)? build)\b"
)
_TEST_LINES = (
    r"\n(?:=+ (?:test session starts|FAILURES|ERRORS|short test summary info) =|[.FEsxX]+ +\[ *\d+%\]\n"
    r"|(?:FAILED|ERROR) \S+\.py::|=== RUN |--- (?:FAIL|PASS): |ok  \t|running \d+ tests?\n| ?(?:PASS|FAIL) +\S+\.[jt]s"
    r"| RUN  v\d|TAP version \d|\w+ \([\w.]+\) \.\.\. \w|Ran \d+ tests? in | *[✓✔] .*\n *[✓✔] "
    r"|ok \d+ .*\nok \d|\[ RUN      \] |Test project |-+\n(?:\[INFO\] )? T E S T S)"
)
_BUILD_LINE = (
    r"\S+?[:(]\d+(?:[:,]\d+)?\)?(?::| -) (?:fatal )?(?:error|warning|note|[A-Z]{1,4}\d{3})"
    r"|(?:error|warning)(?:\[\w+\])?: "
    r"| +(?:Compiling|Checking|Downloaded) \S+ v\d|\[ *\d+(?:%|/\d+)\] |make(?:\[\d+\])?: |(?:gcc|g\+\+|cc|clang) +-"
    r"| *--> \S+:\d+:\d+$| +\d+:\d+ +(?:error|warning)  |\S+:\d+: +(?:note:|required) |\[(?:ERROR|WARNING)\] \S+:\[\d"
)
_LOG_LINE = (
    r"(?:[\w.-]+ +\| |(?:-|[A-Z]+) \d+ )?\[?(?:\d{2,4}[-/.]\d\d[-/.]\d{2,4}[T _:,\]]|\d\d:\d\d:\d\d|\d{6} \d{6} "
    r"|(?:[A-Z][a-z]{2} ){1,2} ?\d+ \d\d:|[IWEF]\d{4} \d\d:| *\d+\.\d{6}\]|(?:time|ts|level)=\S"
    r"|(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)(?:[:\]]| +[^ =]))|\S+ \S+ \S+ \[\d\d/\w{3}/\d{4}:"
)
_CODE_OPENINGS = (
    *("def ", "class ", "import ", "from ", "return", "if ", "for ", "#", "//", "/*", "* ", "const ", "let ", "var "),
    *("fn ", "func ", "pub ", "use ", "export ", "static ", "typedef ", "<", "@", "'", '"', "(", "{", "."),
)
_CODE_ENDINGS = (";", "{", "}", "):", ",", "\\", "*/", "(", "[", "=")
_PATH = r"(?:[A-Za-z]:)?(?=[^\s:]*(?:/|\.[A-Za-z]))[\w./~\\@+\[\]-][^\s:\"'=,;<>]*"
_SEARCHERS = r"(?:^|[;&|] *)(?:[ef]?grep|rg|git grep)\b"
_LISTED = (
    r"[-dlcbps][-rwxsStT]{9}[.+@]? |[│ \xa0]*[├└]── |(?:[\d.]+[KMG]?\t|[ MAD?]{2} )?[\w.~@+-]*/[^\s:;(\"]*$"
    r"|[A-Za-z]:\\[^:;(\"]*$"
)
_CLOCK = r"(?<![\d.])\d\d?:\d\d?:\d\d?(?!\d)"
_CODE_ENDING = r".*[;,{\\]\s*(?:(?:#|//|/\*).*)?$"
_CODE_LINE = r"[ \t#*'\"}]|/[/*]|<\D|[\w.\[\]]+ *= |(?:def|class|import|from|const|typedef) |" + _CODE_ENDING
_LINES = 300


def classify(sample: str, *, path: str = "", command: str = "") -> str:
    """One of log, test, build, json, table, grep, listing, diff, code, config, markdown, prose and text."""
    name = (path or file_shown(command)).replace("\\", "/").rpartition("/")[2].lower()
    suffix = name.rpartition(".")[2] if "." in name else ""
    for kind, suffixes in _SUFFIXES.items():
        if suffix in suffixes.split():
            return kind
    if suffix == "json" and re.fullmatch(_CONFIG_JSON, name[:-5]):
        return "config"
    if suffix in ("csv", "tsv"):
        return "table"
    text = clean(sample).lstrip("\ufeff")
    every = [line[:400] for line in text.split("\n") if line.strip()]
    lines = every[:: len(every) // _LINES + 1]
    if not lines:
        return "text"
    if _is_json(text):
        return "json"
    if command and _share(r" *\d+[\t:-](?!\d\d[-:])", lines) > 0.9 and not lines[0][:1].isspace() and ":" in lines[0]:
        lines = [re.sub(r"^\d+[:-]", "", line) for line in lines]
    elif "\t" in lines[0] and _share(r" +\d+\t", lines) > 0.9:
        lines = [line.partition("\t")[2] for line in lines if line.partition("\t")[2].strip()] or lines
        every[0] = every[0].partition("\t")[2] or " "
    seen = _Sample(text, every[0], lines, command, suffix == "log")
    return next((kind for kind, holds in _TESTS if holds(seen)), "text")


class _Sample:
    """What the tests below look at. `lines` are spread over the text, and none is blank."""

    def __init__(self, text: str, first: str, lines: list[str], command: str, named_log: bool) -> None:
        self.text, self.first, self.lines, self.command, self.named_log = "\n" + text, first, lines, command, named_log

    @cached_property
    def logged(self) -> float:
        """The share of lines that open as a log's do."""
        return _share(_LOG_LINE, self.lines)

    @cached_property
    def code(self) -> float:
        """The share of lines that open or end as code does."""
        coded = (line.lstrip().startswith(_CODE_OPENINGS) or line.endswith(_CODE_ENDINGS) for line in self.lines)
        return sum(coded) / len(self.lines)

    @cached_property
    def forms(self) -> Counter[str]:
        """The first words of the lines that hold a number and are not like code."""
        plain = (line for line in self.lines if re.search(r"\d", line) and not re.match(_CODE_LINE, line))
        return Counter(map(_form, plain))


def _opens_as_diff(sample: _Sample) -> bool:
    return sample.first.startswith(("diff ", "commit ", "--- ", "From ", "Index: ")) and "\n@@" in sample.text


def _is_stamped_table(sample: _Sample) -> bool:
    return sample.logged > 0.6 and not re.search(r"\d", sample.first) and _is_table(sample)


def _is_stamped_log(sample: _Sample) -> bool:
    return sample.logged > 0.6 and "test session starts" not in sample.text and "pytest" not in sample.command


def _is_test_run(sample: _Sample) -> bool:
    """Whether the text is a test run's output.

    Source and documentation quote test output, so it has to open the text or be what the command prints.
    """
    tested = re.search(_TEST_LINES, sample.text)
    if not tested or "\n```" in sample.text[:4000]:
        return False
    return tested.start() < 400 or sample.code < 0.1 or bool(re.search(_TESTERS, sample.command))


def _holds_a_diff(sample: _Sample) -> bool:
    return "\ndiff --git " in sample.text or ("\n@@ -" in sample.text and "\n+++ " in sample.text)


def _is_build(sample: _Sample) -> bool:
    built = _share(_BUILD_LINE, sample.lines)
    if built > 0.3 or ": In function " in sample.first or (built and re.search(_BUILDERS, sample.command)):
        return True
    return built > 0.03 and sample.code < 0.3 and bool(re.match(_BUILD_LINE, sample.first) or " | " in sample.text)


def _is_grep(sample: _Sample) -> bool:
    """Whether the text is grep's output.

    A log's lines may open with the place in the source that wrote them, but then the same few places recur.
    """
    if re.search(_SEARCHERS, sample.command) and _share(_PATH + r"(?::|-\d+-)|--$", sample.lines) > 0.8:
        return True
    places = [found[0] for found in map(re.compile(_PATH + r"(?::\d+:|-\d+-)|--$").match, sample.lines) if found]
    return len(places) > 0.8 * len(sample.lines) and len(set(places)) > len(set(sample.lines)) / 2


def _is_listing(sample: _Sample) -> bool:
    if sample.command == "glob" or _share(_LISTED, sample.lines) > 0.75:
        return True
    listers = ("ls", "find ", "fd ", "git ls-files")
    return sample.command.startswith(listers) and _share(r"[\w./@+-]+:?$", sample.lines) > 0.9


def _is_table(sample: _Sample) -> bool:
    """Whether the text is a table with a heading: where the first line is like the rest, they may be a log's fields."""
    first, lines = sample.first, sample.lines
    if len(lines) < 5 or first.lstrip().startswith(("#", "/", "<", "|", "{", "(", "[", "'")):
        return False
    if first.startswith(" ") and sample.code >= 0.5:
        return False
    if re.fullmatch(r" *(?:[A-Z%][A-Z%/()_-]* +){3,}[A-Z%/()_-]+ *", first) and "  " in first.strip():
        return sum(len(line.split()) >= len(first.split()) - 3 and "  " in line for line in lines) > 0.9 * len(lines)
    if not any(_is_delimited(first, lines, mark) for mark in ",\t|;"):
        return False
    return not (_form(first) and re.search(r"\d", first) and sample.forms[_form(first)] > 2)


def _is_delimited(first: str, lines: list[str], mark: str) -> bool:
    columns = first.count(mark)
    if not columns or first.endswith((mark, ";", ",")) or first[0] == "\t" or "(" in first.split(mark)[0]:
        return False
    if re.search(_CLOCK, first):
        return False
    indents = "" if mark == "|" else " \t"
    bare = [re.sub(r'"[^"]*"', "", line) if '"' in line else line for line in lines]
    return sum(line.count(mark) == columns and line[0] not in indents for line in bare) > 0.9 * len(lines)


def _is_log(sample: _Sample) -> bool:
    """Whether the text is a log, in any format: most lines hold a time, or say what others say with other numbers."""
    if sample.named_log or (sample.logged > 0.2 and sample.code < 0.2):
        return True
    return _share(rf".{{0,80}}?{_CLOCK}(?!.* \d+\) )", sample.lines) > 0.6 or _repeats(sample)


def _repeats(sample: _Sample) -> bool:
    """Whether most lines hold a number and words, and share their first words, numbers aside, with several others."""
    repeated = sum(count for form, count in sample.forms.items() if form and count > 2)
    return len(sample.lines) >= 20 and repeated > 0.6 * len(sample.lines)


def _form(line: str) -> str:
    return " ".join(re.findall(r"(?<!\w)[^\W\d]+(?!\w)", line)[:3])


def _is_from_a_tester(sample: _Sample) -> bool:
    command = sample.command
    return sample.code < 0.2 and bool(re.search(_TESTERS, command)) and not asks_to_read(command)


def _is_markdown(sample: _Sample) -> bool:
    headed = _share(r"#{1,4} \w", sample.lines)
    marked_up = "\n```" in sample.text or "](" in sample.text or sample.code - headed < 0.2
    return headed > 0.01 and marked_up and "\n## " in sample.text


def _is_code(sample: _Sample) -> bool:
    """Whether the text is source code, or its blame."""
    return sample.code > 0.25 or _share(r"\^?[0-9a-f]{7,} .*\(.* \d+\) ", sample.lines) > 0.8


def _is_trace(sample: _Sample) -> bool:
    """What is neither code nor a known log, but says a few things over and over of different names."""
    plain = (line for line in sample.lines if not re.match(_CODE_ENDING, line))
    forms = Counter(re.sub(r"""\b\w*\d\w*|'[^']*'|"[^"]*"|\s""", "", line)[:24] for line in plain)
    return len(sample.lines) >= 20 and sum(count for _, count in forms.most_common(8)) > 0.7 * len(sample.lines)


def _is_prose(sample: _Sample) -> bool:
    return _share(r"\s*(?:\S+ ){6}", sample.lines) > 0.4


# The first test that holds decides.
_TESTS: tuple[tuple[str, Callable[[_Sample], bool]], ...] = (
    ("diff", _opens_as_diff),
    ("table", _is_stamped_table),
    ("log", _is_stamped_log),
    ("test", _is_test_run),
    ("diff", _holds_a_diff),
    ("build", _is_build),
    ("grep", _is_grep),
    ("listing", _is_listing),
    ("table", _is_table),
    ("test", _is_from_a_tester),
    ("log", _is_log),
    ("markdown", _is_markdown),
    ("code", _is_code),
    ("log", _is_trace),
    ("prose", _is_prose),
)


def _share(pattern: str, lines: list[str]) -> float:
    return sum(map(bool, map(re.compile(pattern).match, lines))) / len(lines)


def _is_json(text: str) -> bool:
    start = text.lstrip()[:200]
    if not start.startswith(("{", "[")):
        return False
    return bool(re.match(r'(?:\[\s*)*(?:\{\s*"[^"\n]*"\s*:|(?<=[\[\s])(?:"[^"\n]*"|[-\d.]+|null|\{\}),)', start))
