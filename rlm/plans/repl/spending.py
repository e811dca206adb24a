"""Tells the root its limits, what each tier costs, and what has been spent."""

from rlm.engine.context import RunContext


def terms(run: RunContext) -> str:
    """The run's limits and prices in words, for the first message."""
    limits = run.budget.limits
    tiers = run.models if limits.max_depth else {"root": run.models["root"]}
    prices = [
        f"{tier} ${rates.input:g} and ${rates.output:g}"
        for tier, spec in tiers.items()
        if spec.prices and ((rates := spec.prices.tiers[0]).input or rates.output)
    ]
    caps = [
        *([f"${limits.max_cost:g}"] if prices and limits.max_cost is not None else []),
        *([f"{limits.max_calls:,} model calls"] if limits.max_calls else []),
        *([f"{limits.max_total_tokens:,} tokens"] if limits.max_total_tokens else []),
        *([f"{limits.timeout:g} seconds"] if limits.timeout else []),
    ]
    sentences = [f"The whole run may use {' and '.join(caps)}."] if caps else []
    if prices:
        sentences.append(f"A million tokens (about 4 million characters) in and out cost: {'; '.join(prices)}.")
    return " ".join(sentences)


async def spent(run: RunContext, agent: str) -> str:
    """What has been spent, in words, for the end of a turn.

    It is journalled, since a resumed run starts from all that it had spent.
    """

    async def now() -> str:
        limits, used = run.budget.limits, run.budget.spent
        cap = "" if limits.max_cost is None else f" of ${limits.max_cost:g}"
        amounts = [
            *([f"${used.cost:.3f}{cap}"] if used.cost else []),
            *([f"{used.calls:,} of {limits.max_calls:,} calls"] if limits.max_calls else []),
            *([f"{used.tokens:,} of {limits.max_total_tokens:,} tokens"] if limits.max_total_tokens else []),
        ]
        return f"[Spent so far: {', '.join(amounts)}]" if amounts else ""

    # A turn that reached a limit is not sent, and runs again under the next limit.
    return "" if run.limit or run.spec.edition < 2 else await run.journal.remembered(now, agent, "spent")
