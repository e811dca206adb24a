"""The command `rlm models`."""

from typing import Annotated

from typer import Exit, Option

from rlm.cli import options as o
from rlm.cli.meter import Meter
from rlm.cli.output import dollars, say, say_json, table, tell


def models(
    check: Annotated[bool, Option("--check", help="Make one tiny call to each, and say what is wrong.")] = False,
    model: o.Model = None,
    root_model: o.RootModel = None,
    subcall_model: o.SubcallModel = None,
    bulk_model: o.BulkModel = None,
    effort: o.Effort = None,
    json: o.Json = False,
) -> None:
    """Show the model that each tier would use, and its price."""
    named = {name: value for name, value in locals().items() if name not in ("check", "json")}
    from rlm.api.blocking import CallingThread
    from rlm.api.models import list_models
    from rlm.api.options import ModelOptions

    with Meter() as meter:
        listed = CallingThread().wait_for(list_models(ModelOptions.parse(named), check=check, progress=meter))
    if json:
        say_json(listed)
    else:
        rows = [
            (
                tier.tier,
                tier.model,
                tier.effort or "-",
                _price(tier.input_price),
                _price(tier.output_price),
                f"{tier.context_window:,}",
                f"{tier.max_output_tokens:,}",
            )
            for tier in listed.tiers
        ]
        table(("TIER", "MODEL", "EFFORT", "$/M IN", "$/M OUT", "WINDOW", "MAX OUTPUT"), rows)
        for warning in listed.warnings:
            tell(f"warning: {warning}")
        for tier in listed.tiers:
            if tier.error:
                say(f"{tier.tier}: {tier.error}")
            elif tier.ok:
                say(f"{tier.tier}: ok, {tier.seconds:.1f} s")
        if check:
            tell(f"The check cost {dollars(listed.cost_usd)}.")
    raise Exit(1 if any(tier.error for tier in listed.tiers) else 0)


def _price(per_million: float | None) -> str:
    if per_million is None:
        return "unknown"
    return f"{per_million:.2f}" if round(per_million, 2) == round(per_million, 6) else f"{per_million:.4g}"
