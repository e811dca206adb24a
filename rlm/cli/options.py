"""The options that several commands share."""

from typing import Annotated

from typer import Argument, Option

_SOURCES, _MODELS, _LIMITS = "Reading sources", "Models", "Limits"

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Session = Annotated[str, Option("--session", "-s", metavar="NAME", help="A session's name or id.")]
AskedSession = Annotated[
    str | None, Option("--session", "-s", metavar="NAME", help="Work on this session, adding any sources to it.")
]
Sources = Annotated[list[str] | None, Argument(metavar="SOURCE...", help="A file, a folder, a glob, a URL or -.")]
Fresh = Annotated[bool, Option("--fresh", help="Pass over the cached answers of earlier maps and scans.")]

Encoding = Annotated[
    str | None, Option(metavar="E", help="Decode files as this; do not detect.", rich_help_panel=_SOURCES)
]
Delimiter = Annotated[
    str | None,
    Option(metavar="CHAR", help="What parts the cells of tables, such as ';' or tab.", rich_help_panel=_SOURCES),
]
NoHeader = Annotated[bool, Option("--no-header", help="The first row of tables is data.", rich_help_panel=_SOURCES)]
Include = Annotated[
    list[str] | None, Option(metavar="GLOB", help="In folders, read only these. Repeatable.", rich_help_panel=_SOURCES)
]
Exclude = Annotated[
    list[str] | None, Option(metavar="GLOB", help="In folders, leave these out. Repeatable.", rich_help_panel=_SOURCES)
]
NoIgnore = Annotated[bool, Option("--no-ignore", help="Disregard .gitignore files.", rich_help_panel=_SOURCES)]

Model = Annotated[str | None, Option(metavar="M", help="The model for every tier.", rich_help_panel=_MODELS)]
RootModel = Annotated[str | None, Option(metavar="M", help="The model that plans.", rich_help_panel=_MODELS)]
SubcallModel = Annotated[str | None, Option(metavar="M", help="The model for sub-calls.", rich_help_panel=_MODELS)]
BulkModel = Annotated[str | None, Option(metavar="M", help="The model for bulk reading.", rich_help_panel=_MODELS)]
Effort = Annotated[
    str | None,
    Option(
        metavar="LEVEL",
        help="How hard to think: low, medium or high. Default: low for a map, else medium.",
        rich_help_panel=_MODELS,
    ),
]

MaxCost = Annotated[float | None, Option(metavar="USD", help="Never spend more. Default 5.", rich_help_panel=_LIMITS)]
MaxCalls = Annotated[int | None, Option(metavar="N", help="The most model calls.", rich_help_panel=_LIMITS)]
MaxTokens = Annotated[int | None, Option(metavar="N", help="The most tokens, in and out.", rich_help_panel=_LIMITS)]
Timeout = Annotated[
    float | None, Option(metavar="SECONDS", help="The most time, once loaded.", rich_help_panel=_LIMITS)
]
MaxTurns = Annotated[int | None, Option(metavar="N", help="The most turns. Default 30.", rich_help_panel=_LIMITS)]
MaxDepth = Annotated[
    int | None,
    Option(
        metavar="N", help="0: no sub-calls. 1: plain ones. 2, the default, and up: children.", rich_help_panel=_LIMITS
    ),
]
Concurrency = Annotated[
    int | None, Option(metavar="N", help="The most calls at once to a model. Default 16.", rich_help_panel=_LIMITS)
]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Give the work to this Dask scheduler. Also local, or none.")
]
OutDir = Annotated[str | None, Option(metavar="DIR", help="Copy the files that the run saves to this folder.")]
Sandbox = Annotated[str | None, Option(metavar="KIND", help="auto, bubblewrap, landlock, monty or none.")]
