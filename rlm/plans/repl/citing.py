"""The host's side of `cite`, for one agent."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rlm.engine.context import RunContext
from rlm.errors import UsageError
from rlm.repl import Count, Noted, Positive, host_function
from rlm.runs.checking.checker import Doubt
from rlm.runs.checking.evidence import Evidence
from rlm.runs.excerpts import as_text
from rlm.runs.quotes import QuoteFinder
from rlm.runs.results import Citation
from rlm.runs.rows import matching_rows, named_line, whole_row
from rlm.search.scan import Place
from rlm.store.documents import Document
from rlm_sandbox.names.querying import cell_text, count_line

_FIELDS = {"source", "line", "page", "location", "quote"}
_LISTED = 4
_ECHO_CHARS = 120
_CITED_ROWS = 30
_CELL_CHARS = 200
_WHOLE_RESULTS = 8
# Looking through a larger table for a row's line takes too long, when its query can be cited.
_SMALL_TABLE_CHARS = 20_000_000

Cited = dict[str, Any] | Noted


class QueryResult(NamedTuple):
    query: str
    columns: list[str]
    rows: list[list[Any]]
    total: int
    doc_ids: list[str]

    def has(self, row: dict[str, Any]) -> bool:
        return row.keys() >= set(self.columns) and [row[name] for name in self.columns] in self.rows

    def table(self, rows: list[list[Any]]) -> str:
        lines = [" | ".join(cell_text(value)[:_CELL_CHARS] for value in row) for row in (self.columns, *rows)]
        return "\n".join([*lines, count_line(len(rows), self.total)])


class FirstEditionCiting:
    """`cite` for a run that release 0.1.0 began, whose cells must print what they did then."""

    def __init__(self, run: RunContext) -> None:
        self._run = run

    @host_function()
    def cite(self, quote: str, doc: str | None = None, start: Count | None = None) -> Cited:
        return self._run.citations.add(quote, doc, start).model_dump(include=_FIELDS)


class Citing:
    """Answers one agent's calls of `cite`.

    A citation that fails raises, unless that would cost the answer that the same reply goes on to give.
    """

    def __init__(self, run: RunContext, evidence: Evidence) -> None:
        self._run = run
        self._evidence = evidence
        self._finder = QuoteFinder(run.corpus)
        self._results: list[QueryResult] = []
        self.begin_reply(forgiving=False)

    def queried(self, result: QueryResult) -> None:
        """Keeps a query's result for citing.

        A query is cited with the rows that it really gave. Of an old one, only the first are kept.
        """
        self._results.append(result)
        if len(self._results) > _WHOLE_RESULTS:
            old = self._results[-_WHOLE_RESULTS - 1]
            self._results[-_WHOLE_RESULTS - 1] = old._replace(rows=old.rows[: 10 * _CITED_ROWS])

    def begin_reply(self, *, forgiving: bool) -> None:
        self._forgiving = forgiving
        self.failed: list[Doubt] = []
        self.guesses: dict[int, str] = {}
        """The quotes that occur more than once and were cited where they first do, by citation."""

    @host_function()
    def cite(self, quote: str, doc: str | None, start: Count | None, line: Positive | None = None) -> Cited:
        def attempt() -> Cited:
            if not quote.strip():
                raise UsageError("A citation needs a quote. Give a hit, or text copied from the corpus.")
            within = self._within(doc)
            near = self._finder.near(quote, within[0], start) if doc and start is not None else None
            places = [near] if near else self._places(quote.strip(), within, line)
            if not places:
                raise UsageError(self._not_found(quote, within, doc or "the corpus", line))
            return self._chosen(quote, places, "cite(quote, doc, line=N), or a longer quote")

        return self._tried(quote, attempt)

    @host_function()
    def cite_example(self, example: str, doc: str | None, line: Count) -> Cited:
        """Cites a pattern by its example.

        Its line is only a hint, as one from a list of lines counts within the list.
        """

        def attempt() -> Cited:
            within, words = self._within(doc), example.strip()[:1000]
            places = self._finder.at_line(words, within, line) or self._places(words, within, None)
            if not places:
                raise UsageError("This pattern's example is not in the corpus. Cite a hit of grep() in its place.")
            return self._fields(self._run.citations.add_place(places[0]))

        return self._tried(example, attempt)

    @host_function()
    def cite_row(self, row: dict[str, Any], doc: str | None) -> Cited:
        corpus, shown = self._run.corpus, as_text(row)

        def attempt() -> Cited:
            quote = row["quote"].strip() if isinstance(row.get("quote"), str) else ""
            if named := named_line(corpus, row):
                places = self._finder.at_line(quote, [named[0]], named[1]) if quote else []
                return self._chosen(shown, places[:1] or [whole_row(corpus, *named)], "")
            if result := next((each for each in reversed(self._results) if each.has(row)), None):
                small = [each for each in map(corpus.document, result.doc_ids) if each.chars <= _SMALL_TABLE_CHARS]
                if len(places := matching_rows(corpus, row, small, 2)) != 1:
                    return self._cite_result(result, [[row[name] for name in result.columns]])
            else:
                places = matching_rows(corpus, row, self._within(doc), _LISTED + 1)
            if not places and quote:
                return self.cite(quote, doc, None)
            if not places:
                raise UsageError(f"No table has this row: {shown[:_ECHO_CHARS]!r}. Cite a row as it was read.")
            return self._chosen(shown, places, "a row with more of its columns")

        return self._tried(shown, attempt)

    @host_function()
    def cite_query(self, query: str) -> Cited:
        def attempt() -> Cited:
            result = next((each for each in reversed(self._results) if each.query == query), None)
            if result is None:
                raise UsageError("This query has not been run. Cite what sql() returned.")
            return self._cite_result(result, result.rows[:_CITED_ROWS])

        return self._tried(query, attempt)

    def _cite_result(self, result: QueryResult, rows: list[list[Any]]) -> Cited:
        if not result.doc_ids:
            raise UsageError("This query read no table, so it shows nothing about the corpus.")
        document = self._run.corpus.document(result.doc_ids[0])
        return self._fields(self._run.citations.add_query(result.query, result.table(rows), document))

    @host_function()
    def cite_other(self, kind: str) -> Cited:
        def attempt() -> Cited:
            raise UsageError(f"cite() takes a hit, a quote, a pattern, a row or a query's result, not a {kind[:80]}.")

        return self._tried(f"cite({kind[:80]})", attempt)

    def _tried(self, what: str, attempt: Callable[[], Cited]) -> Cited:
        try:
            return attempt()
        except UsageError as error:
            self._evidence.doubted.append(repr(what[:_ECHO_CHARS]))
            if not self._forgiving:
                raise
            self.failed.append(Doubt("quote", what[:1000], "cite() could not find it, as the output says"))
            return Noted({**dict.fromkeys(_FIELDS), "quote": what, "marker": "[?]"}, f"[cite() failed. {error}]")

    def _within(self, doc: str | None) -> Sequence[Document]:
        return [self._run.corpus.document(doc)] if doc else self._run.corpus.documents

    def _places(self, quote: str, within: Sequence[Document], line: int | None) -> list[Place]:
        if line:
            return self._finder.at_line(quote, within, line)
        return self._finder.exact(quote, within, _LISTED + 1) or self._finder.forgiving(quote, within, _LISTED + 1)

    def _chosen(self, what: str, places: list[Place], remedy: str) -> Cited:
        """Cites the only place, or asks which is meant. Those on one line are one place to a reader."""
        lines = list(dict.fromkeys(map(self._named, places)))
        if len(lines) == 1:
            return self._fields(self._run.citations.add_place(places[0]))
        listed = ", ".join(lines[:_LISTED]) + (" and more" if len(lines) > _LISTED else "")
        question = f"{what[:_ECHO_CHARS]!r} occurs more than once: at {listed}. Which is meant? Give a hit, {remedy}."
        if not self._forgiving:
            raise UsageError(question)
        citation = self._run.citations.add_place(places[0], guessed=True)
        self.guesses[citation.n] = what
        return Noted(self._fields(citation), f"[{question}]")

    def _not_found(self, quote: str, within: Sequence[Document], where: str, line: int | None) -> str:
        message = f"This quote is not {f'at line {line} ' if line else ''}in {where}: {quote[:_ECHO_CHARS]!r}."
        if nearest := self._finder.nearest(quote, within):
            message += f" The nearest passage is at {self._named(nearest)}: {self._finder.read(nearest)!r}."
        return f"{message} Copy it exactly, or cite a hit."

    def _named(self, place: Place) -> str:
        corpus = self._run.corpus
        return f"{corpus.name_of(place.document)}:{corpus.text(place.document).line_at(place.start)}"

    def _fields(self, citation: Citation) -> dict[str, Any]:
        self._evidence.cited.add(citation.n)
        source = self._run.corpus.name_of(self._run.corpus.document(citation.doc_id))
        return {**citation.model_dump(include=_FIELDS), "source": source, "marker": f"[{citation.n}]"}
