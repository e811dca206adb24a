"""Finds an eval's trials among a session's runs, and reads what their calls say of them."""

from rlm.store.database import Store


def run_ids(store: Store, session_id: str) -> dict[str, str]:
    """The ids of a session's runs, by trial."""
    sql = "SELECT json_extract(setup, '$.trial') AS trial, id FROM runs WHERE session = ? AND trial IS NOT NULL"
    return dict(store.rows(sql, (session_id,)))


def provider_to_blame(store: Store, run_id: str, message: str | None) -> bool:
    """Whether no call was made, or the message quotes the error of one that got no reply."""
    sql = "SELECT count(*), total(state IN ('refused', 'lost') AND instr(?, error)) FROM calls WHERE run = ?"
    calls, quoted = store.row(sql, (message, run_id))
    return bool(quoted or not calls)


def peak_context(store: Store, run_id: str, agent: str) -> int | None:
    """The input tokens of the agent's largest turn on the root tier, if the provider counted any."""
    sql = (
        "SELECT max(input_tokens) FROM calls WHERE run = ? AND agent = ? AND tier = 'root' AND measured AND NOT by_code"
    )
    return store.row(sql, (run_id, agent))[0] or None
