"""Turns whatever went wrong with a call into a ModelError that names the cause and the remedy."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx2

from rlm.models.protocol import Fault, ModelError, Tokens
from rlm.models.spec import ModelSpec
from rlm.models.wire import decode, dig, encode, well_formed

# Billing is matched in codes alone, because the text of an ordinary rate limit often links to the billing page.
_SPENT_CODE = re.compile(r"insufficient_quota|billing|spend_limit|usage_limit|credit_balance|organization_on_hold")
_SPENT_TEXT = re.compile(r"credit balance|spend(ing)? limit|api usage limits|insufficient (credit|balance|fund)", re.I)
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid", re.I)
_NO_MODEL = re.compile(
    r"model_not_found|invalid model\b|not a valid model|model identifier is invalid|model not exist", re.I
)
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum model length|string_above_max_length"
    r"|input token(s| count).* exceed",
    re.I,
)
_FLAGGED = re.compile(r"flagged|moderation|guardrail|content.(filter|policy|management)|invalid_prompt", re.I)
# Any other 403 may be about the text of one request, as that of a firewall is.
_NO_ACCESS = re.compile(
    r"\b(api.?key|key|token|credentials?|permissions?|region|country)\b|not authorized|access to (the |this )?model",
    re.I,
)
_OVERLOADED = re.compile(r"overloaded|rate_limit|throttl|slow_down|high demand", re.I)
_REQUEST_IDS = ("request-id", "x-request-id", "x-amzn-requestid", "apim-request-id")
_RATE_LIMITS = ("requests", "tokens", "input-tokens", "output-tokens")
_LONGEST_RESET = 60
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
_CREDENTIALS = {
    "bedrock": "AWS_REGION, and AWS_BEARER_TOKEN_BEDROCK or your AWS credentials (AWS_PROFILE, aws sso login)",
    "vertex": "GOOGLE_APPLICATION_CREDENTIALS (or gcloud auth application-default login), the project and the region",
}
# A gateway gave up on the provider, which may have gone on to finish the call.
_GATEWAY_FAILURES = (502, 504, 520, 524)
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)
_MAX_DETAIL = 300


@dataclass(frozen=True)
class Faults:
    """Describes the failures of one model at one address."""

    spec: ModelSpec
    url: str
    key: str = field(repr=False)

    def refused(self, response: httpx2.Response) -> ModelError:
        """The error for an error status, or for an error object sent with a 200."""
        body = decode(response.content)
        if isinstance(body, list) and body:
            body = body[0]
        error = dig(body, "error") or dig(body, "choices", 0, "error") or body
        detail = str(dig(error, "message") or dig(error, "detail") or error or response.text)
        code = dig(error, "code")
        status = response.status_code
        if response.is_success:
            status = code if isinstance(code, int) and code >= 400 else 500
        codes = f"{code} {dig(error, 'type')} {dig(error, 'details', 'error_code')}"
        fault, cause, remedy = self._classify(status, codes, detail)
        billed = fault == "transient" and (response.is_success or status in _GATEWAY_FAILURES)
        refusal = self._error(f"{cause} (HTTP {response.status_code})", detail, remedy, fault, response, billed=billed)
        refusal.status, refusal.retry_after = status, _retry_after(response.headers)
        if status == 429 and refusal.retry_after is None:
            refusal.retry_after = _reset_after(response.headers)
        return refusal

    def unreadable(self, response: httpx2.Response) -> ModelError:
        """The error for a 200 that holds no reply."""
        cause = f"{self._address} sent something other than a model's reply"
        remedy = f"If this persists, check that the base URL speaks the {self.spec.api} API."
        return self._error(cause, response.text, remedy, "transient", response, billed=True)

    def unfinished(self, response: httpx2.Response, reason: object, tokens: Tokens | None) -> ModelError:
        """The error for a reply whose stop reason does not say that it is whole."""
        detail = f'its stop reason is "{reason}"' if reason else "it has no stop reason"
        error = self._error(
            "the reply may not be whole", detail, "It was not used.", "transient", response, billed=True
        )
        error.tokens = tokens
        return error

    def prompt_cut(self, size: int, tokens: Tokens) -> ModelError:
        """The error for a reply to only a part of the prompt."""
        detail = f"it read {tokens.input:,} tokens of {size:,} bytes"
        error = self._error(
            "the prompt is too long, and the server cut it",
            detail,
            f"Send less text, or {self.spec.window_advice}.",
            "too_long",
        )
        error.billed, error.tokens = True, tokens
        return error

    def unanswered(self, error: BaseException) -> ModelError:
        """The error for when the SDK raised in place of a response."""
        if self.spec.cloud and not any(isinstance(link, httpx2.HTTPError) for link in _chain(error)):
            return ModelError(self.no_credentials(error), "fatal")
        return self.broken(error)

    def no_credentials(self, error: BaseException) -> str:
        """The message for a cloud's client that failed before it sent anything."""
        return self.message("cannot sign in", str(error) or type(error).__name__, f"Check {self._credentials}.")

    def broken(self, error: BaseException) -> ModelError:
        """The error for when no whole response came."""
        chain = _chain(error)
        detail = next((str(link) for link in reversed(chain) if str(link)), type(error).__name__)
        if any(isinstance(link, _NEVER_SENT) for link in chain):
            remedy = "Check the address, the network and that the server is running."
            return self._error(f"cannot connect to {self._address}", detail, remedy, "unreachable")
        if any(isinstance(link, httpx2.TimeoutException) for link in chain):
            remedy = "Try again, or raise this model's silence_seconds in config.yaml."
            return self._error(f"{self._address} was silent for too long", "", remedy, "transient", billed=True)
        cause = f"the connection to {self._address} ended with no reply"
        return self._error(cause, detail, "Try again.", "transient", billed=True)

    def broken_off(self, error: BaseException | None, response: httpx2.Response, *, begun: bool) -> ModelError:
        """The error for a stream that ended before its reply did.

        It may end with an error event, a lost connection or no word at all.
        """
        if said := getattr(error, "body", None):
            body = said if dig(said, "error") else {"error": said}
            fault = self.refused(httpx2.Response(200, content=encode(body)))
        elif error:
            fault = self.broken(error)
        else:
            fault = self._error("the stream ended before the reply did", "", "Try again.", "transient", billed=True)
        fault.billed |= begun
        fault.request_id = _request_id(response)
        return fault

    def identifying(self, response: httpx2.Response) -> dict[str, str]:
        """The headers by which the provider knows a call."""
        return {name: response.headers[name] for name in _REQUEST_IDS if name in response.headers}

    def _error(
        self,
        cause: str,
        detail: str,
        remedy: str,
        fault: Fault,
        response: httpx2.Response | None = None,
        *,
        billed: bool = False,
    ) -> ModelError:
        error = ModelError(self.message(cause, detail, remedy), fault, billed=billed)
        error.detail, error.request_id = detail, _request_id(response) if response else None
        return error

    def _classify(self, status: int, codes: str, detail: str) -> tuple[Fault, str, str]:
        said = f"{codes} {detail}"
        if status == 402 or _SPENT_CODE.search(codes) or _SPENT_TEXT.search(detail):
            return "fatal", "the account's credit or quota is spent", "Add credit or raise the provider's limit."
        if status in (400, 403) and _FLAGGED.search(said):
            return "rejected", "the provider's filter blocked this text", "Use another model or provider for it."
        # OpenAI sends a 429 for a request that is larger than a whole minute's allowance, which no wait will cure.
        too_long = detail.startswith("Request too large") if status == 429 else _TOO_LONG.search(said)
        if status == 413 or too_long:
            return "too_long", "the prompt is too long", f"Send less text, or {self.spec.window_advice}."
        if status in (401, 403) or _BAD_KEY.search(said):
            return self._denied(for_good=status != 403 or bool(_NO_ACCESS.search(detail)))
        if status in (404, 405) or _NO_MODEL.search(said):
            remedy = "Check the model's name and the base URL."
            if self.spec.provider == "ollama":
                remedy = f"Run ollama pull {self.spec.id}."
            return "fatal", f"{self._address} has no such model", remedy
        if 300 <= status < 400:
            return "fatal", f"{self._address} redirects elsewhere", "Set the base URL to the final address."
        if status in (429, 529) or _OVERLOADED.search(said if status >= 500 else codes):
            return "throttled", "the provider is limiting requests", "Wait, or lower the concurrency."
        if status >= 500 or status in (408, 409, 425, 499):
            return "transient", "the provider failed", "Try again later."
        return "rejected", "the request was rejected", "Check the prompt, and this model's params in config.yaml."

    def _denied(self, *, for_good: bool) -> tuple[Fault, str, str]:
        if not for_good:
            remedy = f"If every request is, the key was refused: check {self._credentials}."
            return "rejected", "the request was forbidden", remedy
        if self.key:
            return "fatal", "the key was refused", f"Check {self._credentials}, and that the key may use this model."
        if self.spec.cloud:
            return (
                "fatal",
                "the credentials were refused",
                f"Check {self._credentials}, and their access to this model.",
            )
        return "fatal", f"{self._address} wants a key", f"Set {self._credentials}."

    @property
    def _credentials(self) -> str:
        spec = self.spec
        if spec.cloud and not self.key and spec.provider in _CREDENTIALS:
            return _CREDENTIALS[spec.provider]
        return spec.api_key_env or f"providers.{spec.provider}.api_key_env in config.yaml"

    @property
    def _address(self) -> str:
        return re.sub(r"(?<=//)[^/]*@|\?.*", "", self.url)

    def message(self, cause: str, detail: str, remedy: str) -> str:
        if self.key:
            # A placeholder key such as "x" would otherwise be blanked out of every word.
            pattern = re.escape(self.key) if len(self.key) >= 8 else rf"(?<!\w){re.escape(self.key)}(?!\w)"
            detail = re.sub(pattern, "[key]", detail)
        detail = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", well_formed(detail)).strip().rstrip(".")
        if len(detail) > _MAX_DETAIL:
            detail = detail[:_MAX_DETAIL] + "…"
        return f"{self.spec.name}: {cause}{': ' if detail else ''}{detail}. {remedy}"


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    return chain


def _request_id(response: httpx2.Response) -> str | None:
    found = next((response.headers[name] for name in _REQUEST_IDS if name in response.headers), "")
    return found if re.fullmatch(r"[\w.:-]{1,100}", found) else None


def _reset_after(headers: Mapping[str, str]) -> float | None:
    """The seconds until the rate limits that are used up have room again, by either vendor's headers."""
    waits = []
    for limit in _RATE_LIMITS:
        if headers.get(f"x-ratelimit-remaining-{limit}") == "0":
            parts = re.findall(r"(\d+(?:\.\d+)?)(ms|[hms])", headers.get(f"x-ratelimit-reset-{limit}", ""))
            waits.append(sum(float(number) * _UNIT_SECONDS[unit] for number, unit in parts))
        if headers.get(f"anthropic-ratelimit-{limit}-remaining") == "0":
            with suppress(ValueError, TypeError):
                moment = datetime.fromisoformat(headers.get(f"anthropic-ratelimit-{limit}-reset", ""))
                waits.append((moment - datetime.now(UTC)).total_seconds())
    return min(_LONGEST_RESET, max(0.0, *waits)) if waits else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, scale in (("retry-after-ms", 1000), ("retry-after", 1)):
        try:
            seconds = float(headers.get(name, "")) / scale
        except ValueError:
            continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    try:
        moment = parsedate_to_datetime(headers.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
