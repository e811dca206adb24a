"""Runs a case against an endpoint or a cassette, and scores it."""

import difflib
import json
import os
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import AsyncMock, patch

from vcr import VCR
from vcr.errors import UnhandledHTTPRequestError

from tests.cassettes.cases import CASES
from tests.cassettes.scrubbing import ADDRESS, response_of
from tests.cassettes.storage import CONFIG, as_yaml, body_of, from_yaml, set_up

CASSETTES = Path(__file__).parents[2] / "cassettes"
SDKS = ("anthropic", "openai")
FREE = {"input_price": 0, "output_price": 0}
RECORD = "python -m tests.cassettes.record"
_DIFF_LINES = 40
# A cassette holds each reply as one object, which reads and diffs as text.
_WHOLE = {"stream": False}
# A replay connects to nothing, so it has no use for this machine's proxies, or for the time its certificates take.
_NO_CONNECTIONS = {"NO_PROXY": "*", "no_proxy": "*", "SSL_CERT_FILE": "", "SSL_CERT_DIR": ""}


class Stale(AssertionError):
    """rlm no longer sends what a cassette holds."""

    def __init__(self, cassette, problem):
        super().__init__(
            f"{'/'.join(Path(cassette.path).parts[-2:])} {problem}\n\n"
            f"If the change is meant, re-record with `{RECORD}` and commit cassettes/. See CONTRIBUTING.md."
        )


def read_scores(folder):
    """The model that one SDK's cassettes were recorded with, its settings, and how it did."""
    return from_yaml((folder / "scores.yaml").read_text("utf-8"))


def use_cassette(path, mode):
    return set_up(VCR()).use_cassette(str(path), record_mode=mode, **CONFIG)


def endpoint(sdk, url, key):
    """The variables that point one SDK at a server."""
    return {f"{sdk.upper()}_BASE_URL": f"{url}/v1", f"{sdk.upper()}_API_KEY": key}


def play(case, model, settings, folder, root_url, through):
    """`through(function, *arguments, **options)` makes each call to rlm."""
    home = folder / "home"
    home.mkdir(parents=True, exist_ok=True)
    config = {
        "providers": {"scripted": {"api": model.partition(":")[0], "base_url": f"{root_url}/v1"}},
        "models": {model: {**settings, **_WHOLE}, "scripted-root": {**FREE, "context_window": 32_768, **_WHOLE}},
    }
    (home / "config.yaml").write_text(json.dumps(config))

    def call(function, *arguments, **options):
        return through(function, *arguments, model=model, home=home, concurrency=1, **options)

    # With the extra `semantic`, a search would download its encoder, and rank otherwise than a replay does.
    # And a replay has no cap and no prices, so the root is told of none.
    untold = patch.multiple("rlm.plans.repl.spending", terms=lambda run: "", spent=AsyncMock(return_value=""))
    with patch.dict(os.environ, RLM_SEARCH_METHOD="bm25"), untold:
        answers, marks = zip(*CASES[case](call, folder), strict=True)
    return {"right": sum(marks), "of": len(marks), "answers": list(answers)}


def replay(cassette, case, scores, folder):
    """Raises Stale at the first request that the cassette lacks, or at the end if any that it has was not sent."""
    model = scores["model"]
    variables = {**endpoint(model.partition(":")[0], ADDRESS, "none"), **_NO_CONNECTIONS}
    with patch.dict(os.environ, variables), _refusing_misses(cassette) as misses:

        def through(function, *arguments, **options):
            try:
                return function(*arguments, **options)
            finally:
                if misses:
                    raise Stale(cassette, misses[0]) from None

        score = play(case, model, {**scores["settings"], **FREE}, folder, ADDRESS, through)
    if unplayed := _unplayed(cassette):
        last = as_yaml(body_of(unplayed[0])["messages"][-1])
        raise Stale(cassette, f"has {len(unplayed)} request(s) that rlm did not send. The first ends with:\n\n{last}")
    return score


@contextmanager
def _refusing_misses(cassette):
    """VCR's own error would reach rlm as a dropped connection, which it retries. A 404 ends the run."""
    misses, play_response = [], cassette.play_response

    def answer(request):
        try:
            return play_response(request)
        except UnhandledHTTPRequestError:
            misses.append(_difference(cassette, request))
            return response_of(404, {"error": {"message": "The cassette lacks this request."}})

    with patch.multiple(cassette, can_play_response_for=lambda request: True, play_response=answer):
        yield misses


def _unplayed(cassette):
    return [request for at, request in enumerate(cassette.requests) if not cassette.play_counts.get(at)]


def _difference(cassette, request):
    def lines(request):
        return as_yaml({"path": request.path, **body_of(request)}).splitlines()

    sent = lines(cassette.filter_request(request))
    recorded = [lines(each) for each in _unplayed(cassette)]
    if not recorded:
        return "has no reply left for this request:\n\n" + "\n".join(sent[:_DIFF_LINES])
    nearest = max(recorded, key=lambda each: difflib.SequenceMatcher(None, each, sent).ratio())
    diff = list(difflib.unified_diff(nearest, sent, "recorded", "sent", n=1, lineterm=""))
    return "lacks a request that rlm sent. Against the nearest that it has:\n\n" + "\n".join(diff[:_DIFF_LINES])
