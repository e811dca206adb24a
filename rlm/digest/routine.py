"""What test runners, compilers and installers print when all is well. A line that is not listed here is kept."""

import re

_PASSING = (
    r"\S+::\S.* PASSED(?: +\[ *\d+%\])?$",  # pytest -v
    r"(?:\[gw\d+\] (?:\[.{4,12}\] )?)?PASSED(?: \S+::.*| +\[ *\d+%\])?$",
    r"-+ live log \w+ -+$",
    r"(?:\S+\.py )?\.+ +\[ *\d+%\]$",
    r"\.{40,}(?: +\d+ / \d+ \( *\d+%\))?$",
    r"(?:test \S.*|\w+ \([\w.]+\)|\S.* ?) \.\.\. ok$",  # cargo, unittest
    r" *[✓✔√] \S",  # jest, vitest, mocha, node
    r" ?PASS +(?:\[ *[\d.]+s\] )?\S",  # jest, nextest
    r" *--- PASS: ",  # go
    r"ok  \t\S+\t(?!.*coverage:)",
    r"\? +\t\S+\t\[no test files\]",
    r" *ok \d+(?: |$)(?!.*# (?:SKIP|skip|TODO))",  # TAP
    r"\S+\.t \.+ ok$",
    r" *(?:duration_ms: [\d.]+|type: '(?:test|suite)')$",
    r"\[       OK \] ",  # GoogleTest
    r" *\d+/\d+ Test +#\d+: .* Passed +[\d.]+ sec$",  # CTest
    r"\S.* > \S.* PASSED$",  # Gradle
    r"\[INFO\] Tests run: \d+, Failures: 0, Errors: 0, Skipped: 0, Time",  # Maven
    r" +Passed \S.* \[.* m?s\]$",  # dotnet
    r"\S+#\S.* = [\d.]+ s = \.$",  # Minitest
    r" +\S.*:\s+\.: \([\d.]+\)$",  # test-unit
)
# Each of these says what has begun, so it stays if anything but routine comes next.
_PROGRESS = (
    r"=== (?:RUN|PAUSE|CONT|NAME) ",
    r"\[ RUN      \] ",
    r" *# Subtest: ",
    r" +Start +\d+: \S+$",
    r"\S+\.py::\S+ $",
    r"\[ *\d+(?:%|/\d+)\] (?:Building|Built|Linking|Generating|Compiling|Scanning|CC|CXX|AR|LINK|gcc|g\+\+|clang)\b",
    r" +(?:Compiling|Checking|Downloading|Downloaded|Fresh|Documenting) \S+ v\d",
    r"(?:\S*/)?(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+) (?:.* )?-c ",
    r" +(?:CC|CXX|CCLD|LD|AR|GEN) +\S+$",
    r"make(?:\[\d+\])?: (?:Entering|Leaving) directory ",
    r"(?:\[INFO\] )?(?:Download(?:ing|ed) from \S+: |Progress \(\d+\): )",
    r"\[INFO\] Running [\w.$]+$",
    r"> Task \S+(?: UP-TO-DATE| NO-SOURCE| FROM-CACHE)?$",
    r" *(?:Collecting \S|Downloading \S+ \(|Using cached \S|Requirement already satisfied: |━+ [\d.]+/)",
    r"go: downloading ",
    r"(?:Get:\d+ |Selecting previously unselected |Preparing to unpack |Unpacking \S+ \(|Setting up \S+ \()",
)

PASSING = re.compile("|".join(_PASSING))
PROGRESS = re.compile("|".join(_PROGRESS))
LIBRARY = re.compile(
    r"/usr/(?:local/)?(?:include|lib|lib64)/|[/\\](?:site|dist)-packages[/\\]|[/\\]lib[/\\]python3|<frozen "
    r"|node_modules[/\\]|\bnode:[\w/]+:\d|/rustc/|/\.cargo/registry/|/go/(?:src|pkg/mod)/|/gems/|\.sdk/usr/"
    r"|\bat (?:java\.base/|org\.junit\.|org\.apache\.maven\.|org\.gradle\.)"
)
"""A path or a package that is not the user's own."""
