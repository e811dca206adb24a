"""Sums up a cascade: who labelled how much, the bound, each label's agreement and the money saved."""

from collections import Counter
from collections.abc import Sequence

from rlm.operators.cascade.bound import most
from rlm.operators.cascade.dividing import CONFIDENCE, Division
from rlm.operators.cascade.texts import Texts
from rlm.runs.results import Cascade, LabelAgreement

_EACH_RISK = (1 - CONFIDENCE) / 2


def sum_up(texts: Texts, division: Division, labels: Sequence[str], agreement: float, saved: float | None) -> Cascade:
    by_model, by_proxy = Counter[int | None](), Counter[int | None]()
    for text in texts:
        if not text.assigned:
            by_proxy[text.guess] += text.rows
        elif text.label is not None:
            by_model[text.label] += text.rows
    model_rows, proxy_rows = by_model.total(), by_proxy.total()
    return Cascade(
        agreement=agreement,
        confidence=CONFIDENCE,
        bound=1 - min(division.most_wrong, proxy_rows) / max(1, model_rows + proxy_rows),
        model_items=model_rows,
        proxy_items=proxy_rows,
        model_share=model_rows / (model_rows + proxy_rows) if proxy_rows else 1.0,
        saved_usd=saved,
        labels={
            label: _of_label(number, by_model[number], by_proxy[number], proxy_rows, division)
            for number, label in enumerate(labels)
        },
    )


def _of_label(number: int, by_model: int, by_proxy: int, proxy_rows: int, division: Division) -> LabelAgreement:
    """Estimates one label's agreement.

    The sample's rows under the cut stand for the proxy's rows. Those of the model agree by definition.
    """
    checked = division.checked if proxy_rows else Counter()
    missed = sum(rows for (label, guess), rows in checked.items() if label == number != guess)
    false = sum(rows for (label, guess), rows in checked.items() if label != number == guess)
    sampled = checked.total()

    def share(missed_rows: float, false_rows: float) -> float | None:
        right = by_model + max(0.0, by_proxy - false_rows)
        return right / (right + missed_rows) if right + missed_rows else None

    def at_most(seen: int) -> int:
        return most(seen, sampled, sampled + proxy_rows, _EACH_RISK) - seen

    scale = proxy_rows / max(1, sampled)
    return LabelAgreement(
        agreement=share(missed * scale, false * scale), low=share(at_most(missed), at_most(false)), proxy_items=by_proxy
    )
