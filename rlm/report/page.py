"""Renders a run as a page that needs nothing else and may fetch nothing."""

import base64
import hashlib
import json
import time
from importlib.resources import files
from operator import attrgetter

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import rlm
from rlm.engine.context import ROOT
from rlm.ingest.logs import oldest_first
from rlm.ingest.skips import GAPS
from rlm.models.protocol import TIERS
from rlm.report import answer, figures, text
from rlm.report.files import saved_files
from rlm.report.markdown import Html
from rlm.report.passages import passage
from rlm.report.reading import CELLS, reading
from rlm.report.spending import meters
from rlm.report.tree import Tree
from rlm.report.turns import read_turn
from rlm.runs.spec import RunSpec
from rlm.runs.trajectory import outline
from rlm.store import documents, runs
from rlm.store.database import Store
from rlm.world.results import timestamp

MOST_CITATIONS = 200
MOST_TURNS = 100
_TURN_CHARS = 10_000


def render(store: Store, reference: str) -> str:
    row = runs.get(store, reference)
    run = outline(store, row)
    running = run.status == "running"
    seqs = runs.document_seqs(store, row.id)
    held = oldest_first(documents.by_seq(store, seqs), attrgetter("source"))
    names = text.Names([*(document.source for document in held), *(cited.source for cited in run.citations)])
    numbers = runs.turn_numbers(store, row.id, ROOT)
    kept = numbers if len(numbers) <= MOST_TURNS else numbers[: MOST_TURNS // 2] + numbers[-MOST_TURNS // 2 :]
    tree = Tree(store, row, running=running)
    attempts, retries = runs.attempts(store, row.id)
    passages = [passage(store, cited) for cited in run.citations[:MOST_CITATIONS]]
    titles = {each.citation.n: f"{names.place(each.citation)}: {each.quote}" for each in passages}
    saved = list(saved_files(store, row.session, row.id))
    anchors = {file.name: f"file-{number}" for number, file in enumerate(saved, 1)}
    style, script = _asset("page.css"), _asset("page.js") + _asset("records.js")
    return (
        _environment(names)
        .get_template("page.html")
        .render(
            run=run,
            running=running,
            folder=names.folder,
            answer=answer.prepare(store, run, RunSpec.model_validate_json(row.setup).map),
            passages=passages,
            files=saved,
            html=Html(titles, anchors),
            # A file may be from an earlier run, whose markers mean other citations.
            file_html=Html({}, anchors),
            turns=list(filter(None, (read_turn(store, row.id, ROOT, number, _TURN_CHARS) for number in kept))),
            turn_count=len(numbers),
            subcalls=runs.calls_by_turn(store, row.id),
            tree=tree,
            attempts=attempts,
            retries=retries,
            faults=runs.faults(store, row.id, running=running),
            tiers=[tier for tier in TIERS if tier in run.usage.by_tier],
            meters=meters(store, run),
            reading=reading(store, run, held),
            cells=CELLS,
            skipped=sorted(run.skipped, key=lambda skip: skip.kind not in GAPS),
            deleted=len(seqs) - len(held),
            version=rlm.__version__,
            made_at=timestamp(time.time()),
            policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
            "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
            style=Markup(style),
            script=Markup(script),
            data=_inert_json(tree.data),
        )
    )


def _environment(names: text.Names) -> Environment:
    environment = Environment(
        loader=PackageLoader("rlm.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (text.shown, text.line, answer.cell, figures.money, figures.duration, figures.share, figures.size)
    environment.filters |= {function.__name__: function for function in filters}
    environment.filters |= {"of": figures.count, "commas": "{:,}".format, "named": names, "place": names.place}
    return environment


def _asset(name: str) -> str:
    return files("rlm.report").joinpath("templates", name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _inert_json(value: object) -> Markup:
    """The value as JSON to embed in the page. With no `<`, nothing in it can end its element."""
    return Markup(json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c"))
