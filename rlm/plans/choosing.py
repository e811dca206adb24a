"""Chooses between lookup and sql for a local model, once the corpus is loaded."""

from rlm.config.settings import Settings
from rlm.models.catalog import ModelSpec
from rlm.models.local import DEFAULT_MODEL
from rlm.plans.lookup.plan import require_judges
from rlm.world.corpus import Corpus


def has_a_choice(model: ModelSpec) -> bool:
    """Whether to choose between lookup and sql for this model.

    The default model's queries are too often wrong to be run unasked.
    """
    return not model.can.write_code and model.id != DEFAULT_MODEL


def choose_plan(question: str, corpus: Corpus, settings: Settings) -> str:
    """sql for what tables and logs hold, and lookup for what a document says or a line explains."""
    require_judges()
    from rlm.plans.lookup import judging, wording

    if not judging.has_tables(corpus):
        return "lookup"
    if all(judging.is_queryable(corpus, document.id) for document in corpus.documents):
        return "lookup" if wording.asks_why(question) else "sql"
    hits = corpus.search(question, judging.PASSAGES, fill=True).hits
    candidates = judging.judge(corpus, settings, question, hits)
    if judging.needs_a_query(corpus, question, candidates):
        return "sql"
    in_a_table = candidates and judging.is_queryable(corpus, candidates[0].excerpt.doc_id)
    return "sql" if in_a_table and not wording.asks_for_explanation(question) else "lookup"
