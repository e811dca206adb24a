"""What any host's hook reports, and what rlm may answer. Plain classes: dataclasses take too long to import."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    Moment = Literal["start", "prompt", "before", "output", "failure", "child", "compact"]
    Tool = Literal["shell", "read", "grep", "glob", "fetch", "mcp", "write", "edit", "rlm", ""]


class Dialect:
    """What text for the model must allow for in one host. The defaults are Claude Code's."""

    prefix = ""
    """What the host puts before the names of rlm's tools."""
    ranged_read = "a Read with offset and limit"
    """Empty if the host has no tool that reads files."""
    fills_session = True
    """Whether a hook can put the session into a call of rlm's tools. If not, the model is told its id."""
    replaces_as_error = False
    """Whether the host presents a replaced output as the tool's error."""
    peek_chars = 50_000
    """How long a peek may be, with its JSON around it, before the host cuts it."""


class Event:
    dialect = Dialect()
    agent = ""
    """Empty in the main conversation."""
    nested = False
    """Whether `session` is only the agent's parent, which may be a child itself."""
    project = ""
    folder = ""
    """The working directory."""
    resumed = False
    """At a start: whether the conversation has a past, after compaction or on resume."""

    tool: "Tool" = ""
    tool_name = ""
    """As the host calls it. For one of rlm's own tools, as rlm does: `docs_peek`."""
    call_id = ""
    subject = ""
    """What the call was about: a command, a path, a pattern or a URL."""
    path = ""
    ranged = False
    local = False
    """For one of rlm's own tools: whether its server is the one that was installed with these hooks."""

    text = ""
    """The output, the error or the user's prompt."""
    saved = ""
    """A file that holds the whole output, where the host cut it. `text` then follows what it holds."""
    shown = 0
    """The bytes of this output that the host would show the model."""
    status: int | None = None
    """A command's exit status, where the host lets a failed command's output be replaced too."""
    cut = False
    """Whether part of the output is lost."""
    too_large = False
    """For a failure: whether a file was refused for its size alone."""

    def __init__(self, moment: "Moment", session: str) -> None:
        self.moment = moment
        self.session = session
        self.arguments: dict[str, Any] = {}


class Decision:
    """A hook's answer to an event. The default leaves everything as it is."""

    def __init__(
        self,
        *,
        output: str | None = None,
        context: str | None = None,
        refusal: str | None = None,
        arguments: "dict[str, Any] | None" = None,
        permit: bool = False,
        exports: dict[str, str] | None = None,
        notice: str | None = None,
    ) -> None:
        self.output = output
        """Takes the place of the tool's output."""
        self.context = context
        self.refusal = refusal
        self.arguments = arguments
        self.permit = permit
        self.exports = exports
        """Variables for the agent's shell."""
        self.notice = notice
        """For the user, not the model."""
