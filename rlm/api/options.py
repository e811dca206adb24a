"""The options of a run, a map and a resume. They are parsed once, on entry, before anything is stored or sent."""

import inspect
import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    SkipValidation,
    ValidationError,
    model_validator,
)

from rlm.engine.tools import Tools, describe_tools
from rlm.errors import NotFoundError, UsageError, did_you_mean
from rlm.ingest.paths import Filters
from rlm.ingest.tables.options import TableOptions
from rlm.models.protocol import TIERS, Effort, Model, Tier
from rlm.operators.cascade.needs import check_job, checked_agreement
from rlm.operators.fields import fields_schema, refuse_would_be_schema
from rlm.operators.labels import AUTO, Labels, checked_labels
from rlm.plans import plan_names
from rlm.runs.events import Listener
from rlm.runs.frames import Mapped
from rlm.runs.records import RESULT, Record
from rlm.runs.schema import read_schema
from rlm.runs.spec import Limits, MapSpec
from rlm.store.saved import check_out_dir
from rlm.world.checking import NOT_A_FLAG, Strings, bad_argument
from rlm.world.load.frames import has_own_index, indexed_rows, is_frame, is_pandas, is_series, series_values
from rlm.world.load.sources import Text, locate_all
from rlm.world.session import Session

By = Literal["row", "event", "line", "chunk", "page", "doc"]


def _listener(given: Listener) -> Listener:
    if inspect.iscoroutinefunction(given):
        raise UsageError("on_event must be a plain function. To reach async code, pass an asyncio.Queue's put_nowait.")
    return given


def _tools(given: Tools) -> Tools:
    describe_tools(given)
    return given


def _plan(name: str) -> str:
    if name not in (known := plan_names("run")):
        raise UsageError(f'Unknown plan "{name}".{did_you_mean(name, known)} Use one of: {", ".join(known)}.')
    return name


def _model(given: object) -> object:
    if isinstance(given, type) or not isinstance(given, str | Model):
        raise ValueError(
            "Give a name, or an object with a complete(request) method. Wrap a function in rlm.FunctionModel"
        )
    return given


def _by(name: object) -> object:
    if name not in (known := get_args(By)):
        raise UsageError(
            f'Unknown --by "{name}".{did_you_mean(str(name), list(known))} Use one of: {", ".join(known)}.'
        )
    return name


def _labels(given: object) -> object:
    return AUTO if isinstance(given, str) and given == AUTO else checked_labels(given)


def _name(name: str) -> str:
    if not name.strip() or (name.strip().casefold() in Record._fields and name != RESULT):
        raise UsageError(f'The result\'s column cannot be called "{name}". Give another --name, such as team.')
    return name.strip()


def _out(path: str | os.PathLike[str]) -> str:
    return "-" if path == "-" else os.path.abspath(os.path.expanduser(path))


class Options(Limits):
    """What every call takes. A limit that was not given stays as the run has it."""

    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True, protected_namespaces=(), defer_build=True)

    home: str | os.PathLike[str] | None = None
    on_event: Annotated[Listener, AfterValidator(_listener)] | None = None
    cluster: str | None = None
    batch: bool | None = None
    sandbox: str | None = None
    out_dir: Annotated[str | os.PathLike[str], AfterValidator(check_out_dir)] | None = None
    tools: Annotated[Tools, SkipValidation, AfterValidator(_tools)] = {}
    answer_schema: Annotated[Any, AfterValidator(read_schema)] = Field(default=None, alias="schema")

    @classmethod
    def parse(cls, arguments: Mapping[str, Any]) -> Self:
        """Raises `UsageError` naming the first argument that is wrong. None leaves an option at its default."""
        try:
            return cls.model_validate({name: value for name, value in arguments.items() if value is not None})
        except ValidationError as error:
            raise bad_argument(error) from None

    def over(self, limits: Limits) -> Limits:
        """These limits, with those that were given in their place."""
        return limits.updated({name: getattr(self, name) for name in self.model_fields_set})


ModelChoice = Annotated[str | Model | None, PlainValidator(_model)]


class ModelOptions(Options):
    model: ModelChoice = None
    root_model: ModelChoice = None
    subcall_model: ModelChoice = None
    bulk_model: ModelChoice = None
    effort: Effort | None = None

    @property
    def named_models(self) -> dict[Tier, str | Model | None]:
        return {tier: getattr(self, f"{tier}_model") or self.model for tier in TIERS}


class SourceOptions(Options):
    sources: Annotated[list[str | Text], BeforeValidator(locate_all)] = []
    session: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    no_header: bool = False
    include: Strings = ()
    exclude: Strings = ()
    no_ignore: bool = False

    @model_validator(mode="before")
    @classmethod
    def _name_the_session(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A `Session` stands for its id, and for the store that holds it."""
        if not isinstance(session := given.get("session"), Session):
            return given
        home = given.get("home", session.home)
        if isinstance(home, str | os.PathLike) and os.path.realpath(os.path.expanduser(home)) != os.path.realpath(
            session.home
        ):
            raise UsageError(f"The session is in the store under {session.home}, not {home}. Leave home out.")
        return {**given, "session": session.id, "home": home}

    @model_validator(mode="after")
    def _check_table(self) -> Self:
        self.table.require_sources(bool(self.sources))
        return self

    @property
    def table(self) -> TableOptions:
        return TableOptions.given(self.delimiter, self.no_header)

    @property
    def filters(self) -> Filters:
        return Filters(self.include, self.exclude, not self.no_ignore)


class StartOptions(SourceOptions, ModelOptions):
    """What the launcher needs of any new run."""

    plan: str | None = None
    continue_from: str | None = None
    fresh: bool = False
    dry_run: bool = False
    items: Annotated[Iterable[Any] | None, SkipValidation] = None
    """Python values, in place of sources."""

    @property
    def asked(self) -> str:
        """The question or the instruction."""
        raise NotImplementedError

    def map_spec(self) -> MapSpec | None:
        return None


class RunOptions(StartOptions):
    question: str = ""
    plan: Annotated[str, AfterValidator(_plan)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.question.strip():
            raise UsageError("The question is empty. Give it as the first argument.")
        if not (self.sources or self.session or self.continue_from):
            raise UsageError("There is nothing to read. Name a file, a folder, a glob or -, or give --session.")
        return self

    @property
    def asked(self) -> str:
        return self.question


class MapOptions(StartOptions):
    instruction: str = ""
    plan: Literal["map"] = "map"
    by: Annotated[By, BeforeValidator(_by)] | None = None
    labels: Annotated[Labels | Literal["auto"] | None, PlainValidator(_labels)] = None
    multi: bool = False
    each: bool = False
    where: str | None = None
    group_by: Strings = ()
    name: Annotated[str, AfterValidator(_name)] = RESULT
    mapped: Annotated[Mapped | None, SkipValidation] = None
    """The pandas frame that the items are the rows of."""
    out: Annotated[str | os.PathLike[str], AfterValidator(_out)] | None = None
    column: Strings = ()
    sheet: str | None = None
    sample: Annotated[int, NOT_A_FLAG, Field(ge=1)] | None = None
    cite: bool = False
    pack: Annotated[int, NOT_A_FLAG, Field(ge=1, le=1000)] | None = None
    audit: Annotated[int, NOT_A_FLAG, Field(ge=0, le=10_000)] = 0
    agreement: Annotated[float | None, PlainValidator(checked_agreement)] = None

    @classmethod
    def parse(cls, arguments: Mapping[str, Any]) -> Self:
        given = dict(arguments)
        if (fields := given.pop("fields", None)) is not None:
            if given.get("schema") is not None or given.get("labels") is not None:
                raise UsageError("Give only one of fields, labels and a schema.")
            given["schema"] = fields_schema(fields)
        sources, items = _sources_or_items(given.get("sources"), given.get("items"))
        if items is not None:
            given["mapped"] = _mapped(given.get("items")) or _mapped(given.get("sources"))
        try:
            return super().parse({**given, "sources": sources, "items": items})
        except NotFoundError as error:
            if isinstance(sources, list | tuple) and all(map(_reads_like_text, sources)):
                raise NotFoundError(f"{error} In Python, texts to be mapped go in items=.") from None
            raise

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.instruction.strip():
            raise UsageError("The instruction is empty. Give it as the first argument.")
        if bool(self.sources or self.session) == (self.items is not None):
            raise UsageError("Give a map either sources (a file, a folder, a glob, - or a session) or items.")
        if self.answer_schema is not None and self.labels is not None:
            raise UsageError("Give either labels or a schema, not both. A schema can hold an enum.")
        if self.answer_schema is not None:
            refuse_would_be_schema(self.answer_schema)
        self._check_choices()
        if self.out:
            from rlm.operators.output import check_output

            check_output(os.fspath(self.out), [])
        return self

    def _check_choices(self) -> None:
        """Refuses the options that do not go together."""
        of_rows = self.column or self.sheet or self.where or self.group_by
        if self.by not in (None, "row", "event") and of_rows:
            raise UsageError(f"--column, --sheet, --where and --group-by go with --by row, not {self.by}.")
        if self.by not in (None, "row") and self.items is not None:
            raise UsageError(f"items go with --by row, not {self.by}.")
        if self.where is not None and not self.where.strip():
            raise UsageError("--where is empty. Give a SQL condition, such as \"status = 'open'\".")
        if self.multi and (self.labels is None or self.each):
            raise UsageError("--multi gives an item several labels, so it needs --labels, and does not go with --each.")
        if self.audit and (self.each or self.group_by):
            raise UsageError("--audit compares one result for each row, so it does not go with --each or --group-by.")
        if self.agreement:
            quoted = self.cite or self.each or bool(self.group_by)
            check_job(labelled=self.labels is not None, quoted=quoted, multi=self.multi)

    @property
    def asked(self) -> str:
        return self.instruction

    def map_spec(self) -> MapSpec:
        return MapSpec(
            by="value" if self.items is not None else self.by or "auto",
            labels=list(self.labels) if isinstance(self.labels, dict) else None,
            meanings={label: about for label, about in self.labels.items() if about}
            if isinstance(self.labels, dict)
            else {},
            proposes_labels=self.labels == AUTO,
            multi=self.multi,
            each=self.each,
            where=self.where,
            group_by=list(self.group_by),
            name=self.name,
            indexed=self.mapped is not None and self.mapped.indexed,
            columns=list(self.column),
            sheet=self.sheet,
            out=os.fspath(self.out) if self.out else None,
            sample=self.sample,
            cite=self.cite,
            pack=self.pack,
            audit=self.audit,
            agreement=self.agreement,
        )


class ResumeOptions(ModelOptions):
    run_id: str
    resubmit: bool = False

    @property
    def own_models(self) -> dict[Tier, Model | None]:
        """The models that were objects, and so could not be stored."""
        models = self.named_models
        if any(isinstance(model, str) for model in models.values()):
            raise UsageError(
                "A run resumes with the models that it began with. Pass model only to give an object again."
            )
        return {tier: model for tier, model in models.items() if not isinstance(model, str)}


def _reads_like_text(source: object) -> bool:
    return isinstance(source, str) and " " in source and os.sep not in source


def _mapped(given: Any) -> Mapped | None:
    if is_series(given):
        return Mapped(given.to_frame("item" if given.name is None else given.name), indexed=False)
    return Mapped(given.copy(deep=False), has_own_index(given)) if is_pandas(given) else None


def _values_of(given: Any) -> Any:
    return series_values(given) if is_series(given) else indexed_rows(given) if is_frame(given) else given


def _sources_or_items(sources: Any, items: Any) -> tuple[Any, Iterable[Any] | None]:
    """Tells which a map was given. Only in a list, a tuple or a set does a string name a file."""
    sources, items = _values_of(sources), _values_of(items)
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable | None):
        raise UsageError("items must be an iterable of strings, dicts or other JSON values.")
    if isinstance(sources, bytes | Mapping):
        raise UsageError(f"A {type(sources).__name__} cannot be mapped. Give paths as sources, or values as items=.")
    if items is not None or isinstance(sources, str | os.PathLike) or not isinstance(sources, Iterable):
        return sources, items
    listed, rest = isinstance(sources, list | tuple | set), iter(sources)
    for first in rest:
        whole: Iterable[Any] = sources if listed else itertools.chain([first], rest)
        if isinstance(first, os.PathLike | Text) or is_frame(first) or (listed and isinstance(first, str)):
            return whole, None
        return (), whole
    return (), None
