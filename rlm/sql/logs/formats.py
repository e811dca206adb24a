"""The table of log formats. A format is the regex of an entry's header; what follows the header is the message.

Its named groups become columns: those of a stamp, `level`, `component`, and any other as a field.
"""

import functools
import re
from dataclasses import dataclass, field
from typing import Literal

from rlm.sql.logs import stamps
from rlm.sql.logs.stamps import COMPACT, DAY_MONTH, EPOCH, ISO, MONTH_DAY, NUMERIC, SYSLOG, YEARLESS, stamp

SEVERITIES = ("EMERG", "ALERT", "CRIT", "ERR", "WARNING", "NOTICE", "INFO", "DEBUG")
"""By syslog's numbers."""

_WORDS = (
    "INFO(?:RMATION)?|DEBUG[1-5]?|ERR(?:OR)?|WARN(?:ING)?|TRACE[1-8]?|NOTICE|SEVERE|CRIT(?:ICAL)?|FATAL|D?PANIC|ALERT|"
    "EMERG(?:ENCY)?|VERBOSE|FINE(?:R|ST)?"
)
_CAPITALS = rf"(?:{_WORDS}|CONFIG|SUCCESS|FAILURE|INF|WRN|DBG|FTL|VRB|TRC|(?:LOG|DETAIL|HINT|STATEMENT|CONTEXT)(?=:  ))"
_ANY_CASE = rf"(?i:{_WORDS}|note|system(?=\]))"
# In small letters a level is also a word of prose, so it counts only where something sets it apart.
_SET_APART = (
    rf"(?=[a-zA-Z]{{3,11}}+[^\w=-])(?:(?<=[\[<|(:]){_ANY_CASE}(?= *[]>|)])|{_ANY_CASE}(?=:|\t|  |,\d| \[| \|| - ))"
)
_LEVEL = rf"(?P<level>{_CAPITALS}|{_SET_APART})(?![\w=]|[.-]\w|/(?![A-Z][a-z]))"
_GAP = r"[ \t|,\]-]*+"
_WORD = r"(?:\[[^]\n]{0,120}\](?:: |)|[^\s|]{1,200}+)[ \t|-]*+"
# Up to four words, fewest first. Python runs these branches far faster than a lazy repeat.
_BEFORE_LEVEL = rf"(?P<component>|{_WORD}(?:|{_WORD}(?:|{_WORD}(?:|{_WORD}))))(?:|[\[<(](?:\w*+:|)|[a-z_]++\.)"
_AFTER_LEVEL = r" *+[]>)/]?[:,]?[ \t|]*+(?:-+ (?:: |)|)"
_LEVELLED = rf"(?:{_GAP}|: ){_BEFORE_LEVEL}{_LEVEL}{_AFTER_LEVEL}"
_UNLEVELLED = rf"\]?:?[ \t|,]*+(?:- )?(?:[\[<]?{_LEVEL}{_AFTER_LEVEL})?"
_LEADING_LEVEL = rf"(?:(?=[\[<]?{_LEVEL})|)"
INNER_LEVEL = re.compile(rf'(?:[^\s"]+ +){{0,3}}?(?:[\[<]|level=)?{_LEVEL}')

_STAMPS = {
    "iso": stamp(ISO),
    "named": stamp(MONTH_DAY),
    "other": stamp(DAY_MONTH, NUMERIC, COMPACT, YEARLESS),
}
_QUOTED = r'[^"\\\n]*+(?:\\.[^"\\\n]*+)*+'
_PROCESS = r"(?P<process>[^\s:\[]+)(?:\[(?P<pid>\d+)\])?: ?"
_HOST = rf"(?!{_CAPITALS}\b)(?P<host>\w[\w.:-]*)"

TRACE = (
    r"[ \t\n]|\Z|Caused by|Suppressed: |Traceback \(|During handling of|The above exception|at \S|\.\.\. \d+ |"
    r"[\w.$]*\w(?:Exception|Error|Throwable|Exit|Interrupt)\b|goroutine \d|created by |[\w./*()-]+\(.*\)$|[]})]|"
    r"#\d+ |Stack trace:|--- End of "
)
"""The start of a line that carries on a stack trace."""


@dataclass(frozen=True, eq=False)
class Format:
    header: str
    body: Literal["text", "json", "logfmt", "w3c", "wrapped"] = "text"
    """A wrapped body is a line of another log, as a container's runtime keeps it."""
    levels: dict[str, str] = field(default_factory=dict)
    """Names for its marks and numbers."""
    one_line: bool = False
    """Whether a line that follows an entry is another entry, unless it looks like a stack trace."""
    heads_every_line: bool = False
    """Whether each line of a stack trace gets a header too."""
    height: int = 1
    """The lines that the header touches."""
    loose: bool = False
    """Whether other text can match it. It is used only as a log's main format."""

    @functools.cached_property
    def regex(self) -> re.Pattern[str]:
        """Matches from the line break before an entry."""
        return re.compile(f"\n(?:{self.header})", re.MULTILINE | re.ASCII)


_JSON_KEYS = r"@?timestamp|@t|t|ts|time|date|level|severity|msg|(?i:message)|\w+_?[tT]ime(?:stamp)?"
_PRIORITIES = {str(number): SEVERITIES[number % 8] for number in range(192)}
_REDIS = {".": "DEBUG", "-": "VERBOSE", "*": "NOTICE", "#": "WARNING"}
_DOTNET = {"trce": "TRACE", "dbug": "DEBUG", "fail": "FAIL"}

# Where two match a line, the first is taken.
FORMATS = {
    "docker": Format(r'(?=\{"log":".*"stream":"std)', "wrapped"),
    "kubernetes": Format(rf"{stamp(ISO)} (?P<stream>stdout|stderr) (?P<partial>[FP]) ?", "wrapped"),
    "json": Format(
        rf'(?=\{{.*?"(?:{_JSON_KEYS})" ?:.*\}} *$)',
        "json",
        one_line=True,
    ),
    "logfmt": Format(
        r"(?=(?:[\w.]+=\S* ){0,5}?(?:time|ts|t|timestamp|level|lvl|at)=\S.* [\w.]+=)", "logfmt", one_line=True
    ),
    "access": Format(
        r"(?=(?:(?P<host>[\w.-]++(?::\d+|(?! - ))) )?(?P<client>(?:[^\s,]++, )*[^\s,]++) \S++ "
        r"(?P<user>\S++(?:|(?<!-) [^\s\[]++)) "
        rf"\[{stamp(DAY_MONTH, ISO)}\] "
        rf'(?P<gist>"(?:(?P<method>[A-Z]++) (?P<path>[^\s"]++)(?: (?P<protocol>[\w/.]++))?|{_QUOTED})" '
        r"(?P<status>\d{3}))"
        rf' (?P<bytes>\d++|-)(?: "(?P<referer>{_QUOTED})" "(?P<user_agent>{_QUOTED})")?'
        rf'(?:(?: "{_QUOTED}")? (?:rt=|request_time=)?(?P<request_time>\d+\.\d+)\b)?)',
        one_line=True,
    ),
    "syslog 5424": Format(
        rf"<(?P<level>\d{{1,3}})>1 {stamp(ISO)} (?P<host>\S+) (?P<process>\S+) "
        r"(?:(?P<pid>\S+) (?P<msgid>\S+) )?(?:- )?",
        levels=_PRIORITIES,
        heads_every_line=True,
    ),
    "syslog with priority": Format(
        rf"<(?P<level>\d{{1,3}})>{stamp(SYSLOG, ISO)} (?:{_HOST} )?(?:{_PROCESS})?",
        levels=_PRIORITIES,
        heads_every_line=True,
    ),
    "java.util.logging": Format(
        rf"{stamp(MONTH_DAY, ISO, NUMERIC)} (?P<component>[\w$]+(?:\.[\w$]+)*)(?: \S+)?\n"
        r"(?P<level>SEVERE|WARNING|INFO|CONFIG|FINE(?:R|ST)?): ",
        height=2,
    ),
    "syslog": Format(
        rf"{stamp(SYSLOG)} {_HOST} (?!{_CAPITALS}\b)(?:{_PROCESS})?{_LEADING_LEVEL}", heads_every_line=True
    ),
    "journal": Format(
        rf"(?=\d{{4}}-\d\d-\d\dT|[A-Z][a-z][a-z] \d{{4}}-)(?:\w{{3}} )?{stamp(ISO)} "
        rf"{_HOST} (?!{_CAPITALS}\b){_PROCESS}{_LEADING_LEVEL}",
        heads_every_line=True,
    ),
    "redis": Format(rf"\[?(?P<pid>\d+)(?:\]|:(?P<role>[MSCX])) {stamp(DAY_MONTH)} (?P<level>[-.*#]) ", levels=_REDIS),
    "android": Format(
        rf"{stamp(YEARLESS, ISO)} +(?P<pid>\d+) +(?P<thread>\d+) (?P<level>[VDIWEFA]) (?P<component>.*?) *:(?: |$)",
        heads_every_line=True,
    ),
    "android brief": Format(
        rf"{stamp(YEARLESS, ISO)}:? (?P<level>[VDIWEFA])/(?P<component>.*?) *\( *(?P<pid>\d+)\): ?",
        heads_every_line=True,
    ),
    "glog": Format(rf"(?P<level>[IWEF]){stamp(COMPACT)} +(?P<thread>\w+) (?P<component>\S+:\d+)\] "),
    "audit": Format(rf"(?=(?:node=\S+ )?type=(?P<type>\w+) msg=audit\({EPOCH})", one_line=True),
    "envoy": Format(rf"\[{stamp(ISO)}\]\[(?P<thread>\d+)\]\[(?P<level>[a-z]+)\]\[(?P<component>\w+)\] "),
    "ruby": Format(rf"[DIWEF], \[{stamp(ISO)} #(?P<pid>\d+)\] +{_LEVEL} -- (?P<component>[^:\n]*): "),
    **{f"{kind}, level": Format(rf"\[?{each}{_LEVELLED}") for kind, each in _STAMPS.items()},
    "unpunctuated, level": Format(rf"\[?{stamps.UNPUNCTUATED}{_LEVELLED}"),
    "epoch, level": Format(rf"\[?{EPOCH}{_GAP}[\[<]?{_LEVEL}{_AFTER_LEVEL}"),
    **{
        f"level, {kind}": Format(
            rf"\[?{_LEVEL} *\]?[:,]?[ \t|-]*+(?:\[(?P<component>[^]\n]*)\] +)?\[?{each}\]?:?[ \t|,]*+(?:- )?"
        )
        for kind, each in _STAMPS.items()
    },
    "w3c": Format(rf"(?={stamp(ISO)}[ \t])", "w3c", one_line=True, loose=True),
    **{kind: Format(rf"\[?{each}{_UNLEVELLED}") for kind, each in _STAMPS.items()},
    "fractional epoch": Format(rf"\[?(?=\d{{10}}(?:\]|\.\d{{3}})){EPOCH}{_UNLEVELLED}"),
    "level": Format(rf"\[?(?P<level>{_WORDS})(?:\] *|:(?:(?P<component>[\w.]+):(?! ))? *|  +| - )"),
    ".NET": Format(
        r"(?P<level>trce|dbug|info|warn|fail|crit): (?P<component>[\w.]+)\[\d+\]\n +", levels=_DOTNET, height=2
    ),
    "compose": Format(r"(?P<container>[\w.-]+[-_]\d+|[\w.-]+(?=  )) +\|(?: |$)", "wrapped", loose=True),
    # Such as a file's name, as grep puts it there.
    **{
        f"prefix, {kind}{', level' if tail is _LEVELLED else ''}": Format(
            rf"(?P<prefix>\S.{{0,119}}?)(?:[ |]++|(?<!\d\d):|(?<=:\d):|(?<=:\d\d\d):)\[?{each}{tail}", loose=True
        )
        for tail in (_LEVELLED, _UNLEVELLED)
        for kind, each in (("iso", stamp(ISO)), ("unpunctuated", stamps.UNPUNCTUATED), ("named", stamp(MONTH_DAY)))
    },
    "clock, level": Format(rf"\[?(?P<clock>{stamps.BARE_CLOCK}){_LEVELLED}", loose=True),
    "clock": Format(rf"\[?(?P<clock>{stamps.BARE_CLOCK}){_UNLEVELLED}", loose=True),
    "epoch": Format(rf"{EPOCH}(?=[\s:,|]){_UNLEVELLED}", loose=True),
}

PLAIN = Format(rf"(?!{TRACE}){_LEADING_LEVEL}", one_line=True)
"""For a line that has no header."""


@functools.cache
def any_header() -> re.Pattern[str]:
    """Matches the line break before an entry of any format that other text cannot be mistaken for."""
    headers = (re.sub(r"\(\?P<\w+>", "(?:", each.header) for each in FORMATS.values() if not each.loose)
    return re.compile(rf"\n(?![ \t\n])(?={'|'.join(headers)})", re.MULTILINE | re.ASCII)
