"""Each named provider through its real SDK: where it is, how it signs in, and what its errors become."""

import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple, get_args

import pytest

from rlm.config.settings import Settings
from rlm.errors import UsageError
from rlm.models.catalog import resolve
from rlm.models.protocol import ModelError, Request, Tokens
from tests.models.calling import HELLO, ask, using
from tests.provider import Provider, Raw, Refuse, Say

KEY = "dummy-key-1234"
BEARER = ("authorization", f"Bearer {KEY}")
VERTEX = {"GOOGLE_CLOUD_PROJECT": "p1", "GOOGLE_OAUTH_ACCESS_TOKEN": KEY}
AWS = {"AWS_REGION": "eu-west-1", "AWS_BEARER_TOKEN_BEDROCK": KEY}
CHAT = "/chat/completions"


class Case(NamedTuple):
    name: str
    variables: dict
    default_url: str
    moved_by: tuple
    """The variable that moves it, and what follows the server's address there."""
    target: str
    header: tuple | None


CASES = [
    Case("ollama:qwen3:8b", {}, "http://127.0.0.1:11434/v1", ("OLLAMA_HOST", ""), f"/v1{CHAT}", None),
    Case(
        "openrouter:anthropic/claude-sonnet-5.5",
        {"OPENROUTER_API_KEY": KEY},
        "https://openrouter.ai/api/v1",
        ("OPENROUTER_BASE_URL", "/v1"),
        f"/v1{CHAT}",
        BEARER,
    ),
    Case(
        "gemini:gemini-3.8-flash",
        {"GEMINI_API_KEY": KEY},
        "https://generativelanguage.googleapis.com/v1beta/openai",
        ("GOOGLE_GEMINI_BASE_URL", ""),
        f"/v1beta/openai{CHAT}",
        BEARER,
    ),
    Case(
        "deepseek:deepseek-v4-pro",
        {"DEEPSEEK_API_KEY": KEY},
        "https://api.deepseek.com",
        ("DEEPSEEK_BASE_URL", ""),
        CHAT,
        BEARER,
    ),
    Case(
        "azure:gpt-6-luna",
        {"AZURE_OPENAI_API_KEY": KEY, "AZURE_OPENAI_ENDPOINT": "https://acme.openai.azure.com/"},
        "https://acme.openai.azure.com/openai/v1",
        ("AZURE_OPENAI_ENDPOINT", ""),
        f"/openai/v1{CHAT}?api-version=v1",
        ("api-key", KEY),
    ),
    Case(
        "azure:gpt-6.2-sol",
        {
            "AZURE_OPENAI_AD_TOKEN": KEY,
            "AZURE_OPENAI_ENDPOINT": "https://acme.openai.azure.com",
            "OPENAI_API_VERSION": "2024-10-21",
        },
        "https://acme.openai.azure.com/openai/deployments/gpt-6.2-sol",
        ("AZURE_OPENAI_ENDPOINT", f"/openai/deployments/other{CHAT}?api-version=2025-01-01"),
        f"/openai/deployments/gpt-6.2-sol{CHAT}?api-version=2025-01-01",
        BEARER,
    ),
    Case(
        "azure:claude-opus-5-6",
        {"ANTHROPIC_FOUNDRY_API_KEY": KEY, "ANTHROPIC_FOUNDRY_RESOURCE": "acme"},
        "https://acme.services.ai.azure.com/anthropic",
        ("ANTHROPIC_FOUNDRY_BASE_URL", "/anthropic"),
        "/anthropic/v1/messages",
        ("x-api-key", KEY),
    ),
    Case(
        "bedrock:anthropic.claude-opus-5-5",
        AWS,
        "https://bedrock-mantle.eu-west-1.api.aws/anthropic",
        ("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "/anthropic"),
        "/anthropic/v1/messages",
        BEARER,
    ),
    Case(
        "bedrock:eu.anthropic.claude-sonnet-5-5",
        AWS,
        "https://bedrock-runtime.eu-west-1.amazonaws.com",
        ("ANTHROPIC_BEDROCK_BASE_URL", ""),
        "/model/eu.anthropic.claude-sonnet-5-5/invoke-with-response-stream",
        BEARER,
    ),
    Case(
        "bedrock:openai.gpt-oss-120b-1:0",
        AWS,
        "https://bedrock-mantle.eu-west-1.api.aws/openai/v1",
        ("AWS_BEDROCK_BASE_URL", "/v1"),
        f"/v1{CHAT}",
        BEARER,
    ),
    Case(
        "vertex:claude-haiku-5-5",
        VERTEX,
        "https://aiplatform.googleapis.com/v1",
        ("ANTHROPIC_VERTEX_BASE_URL", "/v1"),
        "/v1/projects/p1/locations/global/publishers/anthropic/models/claude-haiku-5-5:streamRawPredict",
        BEARER,
    ),
    Case(
        "vertex:gemini-3.8-flash",
        {**VERTEX, "GOOGLE_CLOUD_LOCATION": "us-east5"},
        "https://us-east5-aiplatform.googleapis.com/v1/projects/p1/locations/us-east5/endpoints/openapi",
        ("GOOGLE_VERTEX_BASE_URL", ""),
        f"/v1/projects/p1/locations/us-east5/endpoints/openapi{CHAT}",
        BEARER,
    ),
]
every_provider = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
PREFIXES = ("AWS_", "AZURE_", "CLOUD", "DEEPSEEK_", "GEMINI_", "GOOGLE_", "OLLAMA_", "OPENROUTER_")


@pytest.fixture
def ports():
    return set()


@pytest.fixture(autouse=True)
def sealed(monkeypatch, ports):
    """No cloud's variables, and no connection but to the test's own servers."""
    for name in [name for name in os.environ if name.startswith(PREFIXES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    strays, connect, look_up = [], socket.socket.connect, socket.getaddrinfo

    def check(host, port):
        # On Windows, the event loop connects a pair of sockets to itself.
        if host != "127.0.0.1" or (port not in ports and os.name != "nt"):
            strays.append((host, port))
            raise ConnectionRefusedError

    monkeypatch.setattr(socket.socket, "connect", lambda self, to: check(*to[:2]) or connect(self, to))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *to, **options: check(*to[:2]) or look_up(*to, **options))
    yield
    assert strays == []


@pytest.fixture
def server(ports):
    with Provider() as server:
        ports.add(int(server.url.rpartition(":")[2]))
        yield server


@pytest.fixture
def setenv(monkeypatch):
    return lambda **variables: [monkeypatch.setenv(name, str(value)) for name, value in variables.items()]


@pytest.fixture
def moved(case, server, setenv):
    variable, path = case.moved_by
    setenv(
        **{**case.variables, variable: server.url + path, "OPENAI_API_KEY": "for-openai", "OPENAI_ORG_ID": "for-openai"}
    )


@every_provider
def test_it_has_an_address_a_price_and_a_window_with_no_config(case, setenv):
    async def address(model):
        return model.faults.url, model.spec

    setenv(**case.variables)
    url, spec = using(case.name, address)
    assert url == case.default_url
    assert (spec.prices.cost(Tokens(1000, 1000)) > 0) == (spec.provider != "ollama")
    assert spec.context_window == 4096 if spec.provider == "ollama" else spec.context_window >= 128_000
    assert not spec.can.batch


@every_provider
def test_a_call_is_streamed_from_its_path_with_its_own_key(case, moved, server):
    server.script, pieces = lambda seen: Say("Fine, thanks", usage=(11, 2)), []
    reply = ask(case.name, on_text=lambda delta: pieces.append(delta.text))
    assert (reply.text, reply.tokens, list(filter(None, pieces))) == (
        "Fine, thanks",
        Tokens(11, 2),
        ["Fine, ", "thanks"],
    )
    (seen,) = server.requests
    assert seen.target == case.target
    assert seen.headers[case.header[0]] == case.header[1] if case.header else "authorization" not in seen.headers
    assert "for-openai" not in str(seen.headers)


@every_provider
def test_its_errors_name_their_cause_and_never_the_key(case, moved, server):
    faults = {401: "fatal", 404: "fatal", 429: "throttled", 400: "rejected", 500: "transient"}
    found = {}

    async def each(model):
        for status in faults:
            server.script = lambda seen, status=status: Refuse(status, f"No, {KEY if case.header else ''}")
            with pytest.raises(ModelError, match=rf"^{case.name}: .*HTTP {status}") as caught:
                await model.complete(Request(HELLO))
            assert KEY not in str(caught.value)
            found[status] = caught.value.fault

    using(case.name, each)
    assert (found, server.count) == (faults, len(faults))


@pytest.mark.parametrize(
    ("name", "variables", "missing"),
    [
        ("openrouter:m", {}, "OPENROUTER_API_KEY"),
        ("gemini:m", {}, "GEMINI_API_KEY"),
        ("deepseek:m", {}, "DEEPSEEK_API_KEY"),
        ("azure:m", {}, "AZURE_OPENAI_ENDPOINT"),
        ("azure:m", {"AZURE_OPENAI_ENDPOINT": "https://acme.openai.azure.com"}, "AZURE_OPENAI_API_KEY"),
        ("azure:claude-opus-5-5", {}, "ANTHROPIC_FOUNDRY_RESOURCE"),
        ("bedrock:anthropic.claude-opus-5-5", {}, "AWS_REGION"),
        ("vertex:claude-opus-5-5", {}, "GOOGLE_CLOUD_PROJECT"),
        ("ollama:", {}, "ollama:qwen3"),
    ],
)
def test_what_is_missing_is_named_before_any_call(setenv, name, variables, missing):
    setenv(**variables)
    with pytest.raises(UsageError, match=missing):
        using(name, None)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":9000", "http://127.0.0.1:9000/v1"),
        ("gpu-box", "http://gpu-box:11434/v1"),
        ("[::1]:9000", "http://[::1]:9000/v1"),
        ("https://llm.example/v1/", "https://llm.example/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(setenv, host, url):
    setenv(OLLAMA_HOST=host, OLLAMA_CONTEXT_LENGTH=32_000)
    spec = resolve("ollama:m", Settings())
    assert (spec.base_url, spec.context_window) == (url, 32_000)


def test_an_endpoint_in_the_config_goes_before_the_named_provider(server):
    assert ask("ollama:m", providers={"ollama": {"base_url": f"{server.url}/v1?tenant=a"}}).text == "ok"
    assert server.requests[0].target == f"/v1{CHAT}?tenant=a"


@pytest.mark.parametrize(
    ("name", "variable", "service"),
    [
        ("anthropic.claude-opus-5-5", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "bedrock-mantle"),
        ("anthropic.claude-opus-5-5", "ANTHROPIC_BEDROCK_BASE_URL", "bedrock"),
    ],
)
def test_bedrock_signs_with_the_credentials_of_a_profile(server, setenv, tmp_path, name, variable, service):
    (tmp_path / "credentials").write_text(f"[{service}]\naws_access_key_id=AKIDUMMY\naws_secret_access_key=dummy\n")
    setenv(AWS_SHARED_CREDENTIALS_FILE=tmp_path / "credentials", AWS_PROFILE=service, **{variable: server.url})
    # The SDK keeps a session for each region.
    setenv(AWS_REGION=f"{service}-1")
    assert ask(f"bedrock:{name}").text == "ok"
    signature = server.requests[0].headers["authorization"]
    assert signature.startswith("AWS4-HMAC-SHA256 Credential=AKIDUMMY/") and f"/{service}/aws4_request" in signature


def test_bedrock_with_no_credentials_is_fatal_and_free(server, setenv):
    setenv(AWS_REGION="nowhere-1", ANTHROPIC_BEDROCK_MANTLE_BASE_URL=server.url)
    with pytest.raises(ModelError, match=r"cannot sign in.*AWS_PROFILE") as caught:
        ask("bedrock:anthropic.claude-opus-5-5")
    assert (caught.value.fault, caught.value.billed, server.count) == ("fatal", False, 0)


@pytest.mark.parametrize(
    ("status", "message", "fault"),
    [
        (403, "The security token included in the request is expired", "fatal"),
        (400, "The provided model identifier is invalid.", "fatal"),
        (400, "Input is too long for requested model.", "too_long"),
    ],
)
def test_bedrocks_own_errors_are_read(server, setenv, status, message, fault):
    setenv(**AWS, ANTHROPIC_BEDROCK_BASE_URL=server.url)
    server.script = lambda seen: Raw({"message": message}, status, {"x-amzn-requestid": "r-1"})
    with pytest.raises(ModelError, match=message[:20]) as caught:
        ask("bedrock:us.anthropic.claude-opus-5-5")
    assert (caught.value.fault, caught.value.request_id) == (fault, "r-1")


@pytest.fixture
def token_url(ports, monkeypatch):
    """Stands in for Google's token endpoint."""

    class Tokens(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"access_token": "short-lived", "expires_in": 3600}')

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Tokens) as tokens:
        ports.add(tokens.server_port)
        threading.Thread(target=tokens.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{tokens.server_port}/token"
        monkeypatch.setattr("google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT", url)
        yield url
        tokens.shutdown()


@pytest.mark.parametrize("model", ["claude-opus-5-5", "gemini-3.8-flash"])
def test_vertex_gets_a_token_with_the_default_credentials(server, setenv, token_url, tmp_path, model):
    user = {"type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "r"}
    (tmp_path / "adc.json").write_text(json.dumps({**user, "token_uri": token_url, "quota_project_id": "p1"}))
    setenv(GOOGLE_APPLICATION_CREDENTIALS=tmp_path / "adc.json", GOOGLE_CLOUD_PROJECT="p1")
    setenv(ANTHROPIC_VERTEX_BASE_URL=f"{server.url}/v1")
    assert ask(f"vertex:{model}").text == "ok"
    assert server.requests[0].headers["authorization"] == "Bearer short-lived"

    setenv(GOOGLE_APPLICATION_CREDENTIALS=tmp_path / "gone.json")
    with pytest.raises(ModelError, match=r"cannot sign in.*gcloud auth") as caught:
        ask(f"vertex:{model}")
    assert (caught.value.fault, caught.value.billed) == ("fatal", False)


def test_every_model_that_the_sdks_list_has_a_price():
    from anthropic.types import Model
    from openai.types import ChatModel

    names = [
        *(f"anthropic:{id}" for id in get_args(get_args(Model)[0])),
        *(f"openai:{id}" for id in get_args(ChatModel)),
    ]
    specs = {name: resolve(name, Settings(), keyless=True) for name in names}
    assert [name for name, spec in specs.items() if spec.prices is None] == []
    newest, older = specs["anthropic:claude-opus-5-6"], specs["anthropic:claude-opus-5-5"]
    assert (newest.prices, newest.context_window) == (older.prices, 1_000_000)
    assert specs["openai:gpt-6-luna"].context_window == 922_000


def test_regional_and_peak_prices_are_the_ones_counted(setenv):
    def price(name):
        return resolve(name, Settings(), keyless=True).prices.tiers[0].input

    setenv(GOOGLE_CLOUD_PROJECT="p1", CLOUD_ML_REGION="europe-west1")
    assert price("vertex:claude-opus-5-6") == pytest.approx(4.4) == price("bedrock:us.anthropic.claude-opus-5-6")
    assert price("bedrock:global.anthropic.claude-opus-5-5") == price("openrouter:anthropic/claude-opus-5.6") == 4
    assert price("deepseek:deepseek-v4-pro") == 1.32
