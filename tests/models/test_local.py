"""The local model's life, from a hub on loopback that serves a tiny checkpoint of random weights."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from rlm.config.settings import Settings
from rlm.errors import RLMError, UsageError
from rlm.models.catalog import resolve
from rlm.models.local import DEFAULT_MODEL
from rlm.models.local.client import start
from rlm.models.protocol import Message, ModelError, Request
from tests.hub import serving

pytest.importorskip("xllamacpp", reason='needs the "local" extra')
gguf = pytest.importorskip("gguf", reason='needs the "local" extra')
np = pytest.importorskip("numpy", reason='needs the "local" extra')

WIDTH, VOCABULARY = 64, 259
SAY_AHOY = Request((Message("user", "Hello"),), max_tokens=8, grammar='root ::= "ahoy"')


def tiny_checkpoint() -> dict[str, bytes]:
    square = [f"self_attn.{name}_proj" for name in "qkvo"] + [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
    shapes = {"embed_tokens": (VOCABULARY, WIDTH), "norm": (WIDTH,)}
    shapes |= {f"layers.0.{name}": (WIDTH, WIDTH) for name in square}
    shapes |= {f"layers.0.{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")}
    header, data = {}, b""
    for name, shape in shapes.items():
        values = np.random.default_rng(0).normal(size=shape)
        if name.endswith("q_proj"):
            values = np.repeat(np.arange(WIDTH), WIDTH)
        stored = (values.astype(np.float32).view(np.uint32) >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(stored)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
        data += stored
    tokens = ["<|im_start|>", "<|im_end|>", *gguf.vocab.bytes_to_unicode().values(), "ah"]
    config = {"model_type": "llama", "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 1}
    config |= {"num_attention_heads": 2, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5}
    config |= {"vocab_size": VOCABULARY, "bos_token_id": 0, "eos_token_id": 1}
    tokenizer = {
        "model": {"vocab": {token: number for number, token in enumerate(tokens)}, "merges": [["a", "h"]]},
        "added_tokens": [{"id": number, "content": tokens[number], "special": True} for number in (0, 1)],
        "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    }
    chat = {"chat_template": "{% for m in messages %}<|im_start|>{{ m['content'] }}<|im_end|>{% endfor %}"}
    described = {"config.json": config, "tokenizer.json": tokenizer, "tokenizer_config.json": chat}
    listing = json.dumps(header).encode()
    weights = len(listing).to_bytes(8, "little") + listing + data
    return {name: json.dumps(value).encode() for name, value in described.items()} | {"model.safetensors": weights}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serving({"acme/tiny": tiny_checkpoint()}, tmp_path, monkeypatch) as server:
        yield server


def launch(name, home, progress=lambda *_: None):
    settings = Settings(home=home)
    return start(resolve(f"local:{name}", settings), settings, progress)


async def reply_of(name, home, request=SAY_AHOY, progress=lambda *_: None):
    model = await launch(name, home, progress)
    try:
        return (await model.complete(request)).text
    finally:
        await model.aclose()


@pytest.mark.slow
def test_first_start_downloads_converts_and_serves_in_silence(hub, tmp_path, capfd):
    heard = []
    assert asyncio.run(reply_of("acme/tiny", tmp_path, progress=lambda *event: heard.append(event))) == "ahoy"
    size = len(hub.repos["acme/tiny"]["model.safetensors"])
    assert ("Downloading acme/tiny", size, size) in heard
    assert heard[-1][0] == "Converting acme/tiny"
    assert capfd.readouterr() == ("", "")

    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "models/acme--tiny.gguf").tensors}
    query = tensors["blk.0.attn_q.weight"]
    rows = gguf.dequantize(query.data, query.tensor_type)[:, 0].round().tolist()
    assert rows[:4] + rows[32:36] == [0, 16, 1, 17, 32, 48, 33, 49]


def test_a_later_start_asks_the_hub_nothing(hub, tmp_path):
    asyncio.run(reply_of("acme/tiny", tmp_path))
    hub.repos.clear()
    hub.fetched.clear()
    assert asyncio.run(reply_of("acme/tiny", tmp_path)) == "ahoy"
    assert hub.fetched == []


@pytest.mark.slow
def test_a_second_home_converts_from_the_hub_cache_even_offline(hub, tmp_path, monkeypatch):
    asyncio.run(reply_of("acme/tiny", tmp_path / "one"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert asyncio.run(reply_of("acme/tiny", tmp_path / "two")) == "ahoy"
    assert hub.fetched.count("model.safetensors") == 1


def test_concurrent_starts_fetch_once(hub, tmp_path):
    async def both():
        return await asyncio.gather(reply_of("acme/tiny", tmp_path), reply_of("acme/tiny", tmp_path))

    assert asyncio.run(both()) == ["ahoy", "ahoy"]
    assert hub.fetched.count("tiny") == 1


@pytest.mark.slow
def test_gguf_files_are_used_as_they_are_unless_cut_short(hub, tmp_path):
    asyncio.run(reply_of("acme/tiny", tmp_path))
    file = tmp_path / "models/acme--tiny.gguf"
    hub.repos["acme/ready"] = {"tiny-f16.gguf": b"", "tiny-Q8_0.gguf": file.read_bytes()}
    assert asyncio.run(reply_of("acme/ready", tmp_path)) == "ahoy"
    assert "tiny-f16.gguf" not in hub.fetched
    assert asyncio.run(reply_of(file, tmp_path)) == "ahoy"
    os.truncate(file, file.stat().st_size // 2)
    with pytest.raises(RLMError, match=r"could not load .*acme--tiny.gguf: .*corrupted or incomplete.*delete"):
        asyncio.run(reply_of("acme/tiny", tmp_path))


def test_server_wants_its_key_has_no_web_page_and_ignores_proxies(hub, tmp_path, monkeypatch):
    asyncio.run(reply_of("acme/tiny", tmp_path))
    monkeypatch.setenv("HTTP_PROXY", os.environ["HF_ENDPOINT"])

    async def visit():
        model = await launch("acme/tiny", tmp_path)
        try:
            assert model.address.startswith("http://127.0.0.1:")
            assert (await model.complete(SAY_AHOY)).text == "ahoy"
            async with httpx2.AsyncClient(base_url=model.address, trust_env=False) as stranger:
                assert (await stranger.post("/v1/chat/completions", json={})).status_code == 401
                assert (await stranger.get("/")).status_code in (401, 404)
        finally:
            await model.aclose()
        assert model.process.returncode == 0

    asyncio.run(visit())


def test_a_server_that_died_is_a_fatal_error(hub, tmp_path):
    async def use():
        model = await launch("acme/tiny", tmp_path)
        model.process.kill()
        await model.process.wait()
        with pytest.raises(ModelError, match="ended with status") as caught:
            await model.complete(SAY_AHOY)
        await model.aclose()
        return caught.value.fault

    assert asyncio.run(use()) == "fatal"


@pytest.mark.skipif(sys.platform != "linux", reason="waits on a pidfd")
def test_server_ends_when_its_parent_is_killed(hub, tmp_path):
    import select

    script = """if True:
        import asyncio
        from rlm.config.settings import Settings
        from rlm.models.catalog import resolve
        from rlm.models.local.client import start
        async def main():
            model = await start(resolve("local:acme/tiny", Settings()), Settings(), lambda *_: None)
            print(model.process.pid, flush=True)
            await asyncio.Event().wait()
        asyncio.run(main())
    """
    environment = {**os.environ, "RLM_HOME": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) as parent:
        server = os.pidfd_open(int(parent.stdout.readline()))
        parent.send_signal(signal.SIGKILL)
    assert select.select([server], [], [], 60)[0] == [server]
    os.close(server)


def test_cancelling_a_stalled_download_returns_and_leaves_no_part(hub, tmp_path):
    hub.stalls = True

    async def cancel():
        starting = asyncio.ensure_future(launch("acme/tiny", tmp_path))
        assert await asyncio.to_thread(hub.stalled.wait, 60)
        starting.cancel()
        with pytest.raises(asyncio.CancelledError):
            await starting

    asyncio.run(cancel())
    assert [path for path in tmp_path.rglob("*") if path.suffix in (".incomplete", ".partial", ".gguf")] == []


def test_another_architecture_is_refused_before_its_weights_are_fetched(hub, tmp_path):
    hub.repos["acme/tiny"]["config.json"] = b'{"model_type": "gpt2"}'
    with pytest.raises(UsageError, match=r"its architecture is gpt2.*name a GGUF file"):
        asyncio.run(launch("acme/tiny", tmp_path))
    assert "model.safetensors" not in hub.fetched


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("acme/absent", 'no model "acme/absent".*Check the name'),
        ("not a name", "names no model"),
        ("absent.gguf", "No model file absent.gguf"),
        (__file__, "is not a GGUF file"),
    ],
    ids=["repository", "name", "file", "format"],
)
def test_a_wrong_name_is_a_usage_error(hub, tmp_path, name, message):
    with pytest.raises(UsageError, match=message):
        asyncio.run(launch(name, tmp_path))


def test_an_unreachable_hub_names_the_ways_round_it(hub, tmp_path):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(RLMError, match=r"Cannot download acme/tiny.*Check the network.*API key"):
        asyncio.run(launch("acme/tiny", tmp_path))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_leaves_no_half_converted_model(hub, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/acme--tiny.partial").symlink_to("/dev/full")
    with pytest.raises(RLMError, match=r"No space left on device\. Free some disk space"):
        asyncio.run(launch("acme/tiny", tmp_path))
    assert {path.suffix for path in (tmp_path / "models").iterdir()} <= {".lock"}


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(UsageError, match=r'pip install "\.\[local\]".*ANTHROPIC_API_KEY'):
        asyncio.run(launch(DEFAULT_MODEL, tmp_path))
