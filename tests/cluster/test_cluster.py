"""Against a real scheduler and worker processes. Only the workers can reach the provider that `remote` gives."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import psutil
import pytest
from distributed import Security

import rlm
from rlm.cluster import connection
from tests.cluster.dask_processes import Dask, free_port
from tests.provider import Provider, Refuse, Say
from tests.samples import pdf
from tests.scripts import mapping, pack_of, root
from tests.systems import needs_linux

pytestmark = pytest.mark.slow

TEAMS = ["billing", "auth"]
TICKETS = [f"ticket {n} for {TEAMS[n % 3 == 0]}" for n in range(120)]
TRUTH = [ticket.split()[-1] for ticket in TICKETS]
label = mapping(lambda text: text.split()[-1])


@pytest.fixture(scope="module")
def shared():
    with Provider() as provider, Dask() as dask:
        for name in ("one", "two"):
            dask.add_worker(provider.env() | {"OPENAI_API_KEY": f"key-of-{name}"})
        yield provider, dask.wait()


@pytest.fixture
def remote(shared, provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workers = shared[0]
    workers.script, workers.requests, workers.billed, workers.peak = label, [], [], 0
    return workers


@pytest.fixture
def address(shared):
    return shared[1].address


def job(cluster, **options):
    return rlm.map("Which team?", items=TICKETS, labels=TEAMS, cluster=cluster, **{"pack": 2, **options})


def results(result):
    return [record["result"] for record in result.answer]


def asked(provider):
    return Counter(text for seen in provider.requests for _, text in pack_of(seen))


def bill(provider):
    return sum(sent + 5 * got for _, sent, got in provider.billed) / 1e6


def slowly(seconds, script=label):
    return lambda seen: Say(script(seen), delay=seconds)


def test_the_output_equals_one_machines_and_each_worker_uses_its_own_key(remote, address, provider, cli, monkeypatch):
    with open("in.csv", "w") as file:
        file.writelines(f"{line}\n" for line in ("body", *TICKETS))
    command = ["map", "Which team?", "in.csv", "--labels", "billing,auth", "--pack", "2", "--fresh", "--json"]
    provider.script, remote.script = label, slowly(0.1)
    here = json.loads(cli(*command, "--out", "here.csv").stdout)
    for name in provider.env():
        monkeypatch.delenv(name)
    done = cli(*command, "--out", "there.csv", "--cluster", address)
    assert done.returncode == 0 and "distributed" not in done.stderr
    with open("here.csv", "rb") as one, open("there.csv", "rb") as other:
        assert one.read() == other.read()
    assert json.loads(done.stdout)["usage"]["cost_usd"] == pytest.approx(here["usage"]["cost_usd"])
    assert {seen.headers["authorization"] for seen in remote.requests} == {"Bearer key-of-one", "Bearer key-of-two"}
    assert 4 < remote.peak <= 8


def test_sub_calls_go_to_the_workers_and_the_root_stays(remote, address, provider):
    provider.script = root("FINAL(llm_query_batched(['a', 'b']) + llm_map(['x auth'], 'Team?', ['billing', 'auth']))")
    remote.script = lambda seen: label(seen) if seen.model == "bulk" else seen.prompt.upper()
    assert rlm.run("q", [rlm.Text("text")], cluster=address).answer == ["A", "B", "auth"]
    assert [seen.model for seen in provider.requests] == ["root"] and len(remote.requests) == 3


def test_a_scan_reads_on_the_workers(remote, address, provider):
    remote.script = mapping(lambda text: None)
    result = rlm.run("q", [rlm.Text("A line.\n" * 20_000)], plan="scan", cluster=address)
    assert result.coverage.ok == result.coverage.items > 1 and not provider.requests


def test_a_rate_limit_at_one_worker_pauses_them_all(remote, address):
    times = []

    def script(seen):
        times.append(time.monotonic())
        return Refuse(429, retry_after=1.5) if len(times) == 1 else Say(label(seen), delay=0.2)

    remote.script = script
    assert results(job(address, pack=6)) == TRUTH
    assert sum(moment < times[0] + 1.5 for moment in times) <= 16 < len(times)


def test_a_killed_coordinator_repeats_only_the_calls_in_flight(remote, address, tmp_path):
    def script(seen):
        if len(remote.requests) == 30:
            process.kill()
        return Say(label(seen), delay=0.1)

    (tmp_path / "in.txt").write_text("\n".join(TICKETS))
    remote.script = script
    command = ["map", "Which team?", "in.txt", "--by", "line", "--labels", "billing,auth", "--pack", "2"]
    command += ["--cluster", address, "--max-cost", "0.5", "--json"]
    process = subprocess.Popen([sys.executable, "-m", "rlm", *command], stderr=subprocess.DEVNULL)
    assert process.wait() == -signal.SIGKILL
    result = rlm.resume("last")
    assert results(result) == TRUTH and 60 <= len(remote.requests) <= 60 + 8
    assert bill(remote) <= result.usage.cost_usd <= 0.5 and result.usage.calls >= len(remote.requests)


def test_documents_are_extracted_on_the_workers_as_they_are_here(shared, address, cli, tmp_path, world):
    (tmp_path / "in").mkdir()
    for number in range(12):
        (tmp_path / f"in/{number}.pdf").write_bytes(pdf([[f"Lease {number}"], ["Second page"]]))
    (tmp_path / "in/broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    (tmp_path / "in/plain.txt").write_text("plain")
    loads = [
        cli("load", "in", "--session", name, "--json", *more)
        for name, more in (("a", ()), ("b", ("--cluster", address)))
    ]
    here, there = (json.loads(done.stdout) for done in loads)
    assert here["skipped"] == there["skipped"] != [] and len(there["loaded"]) == 13
    assert [doc["content_hash"] for doc in here["loaded"]] == [doc["content_hash"] for doc in there["loaded"]]
    assert world.session("b").search("Second page", method="literal").matches[0].page == 2
    assert all(psutil.Process(worker.pid).children() for worker in shared[1].workers)


@pytest.mark.parametrize("cap", [1, 0.06])
def test_a_killed_workers_calls_are_each_reserved_again(provider, cap):
    def script(seen):
        if len(provider.requests) == 20:
            dask.workers[0].kill()
        return Say(label(seen), delay=0.1)

    provider.script = script
    with Dask() as dask:
        for _ in range(2):
            dask.add_worker(provider.env())
        result = job(dask.wait().address, max_cost=cap)
        assert bill(provider) <= result.usage.cost_usd <= cap and result.usage.calls >= len(provider.requests)
        assert 0 < result.usage.lost <= 8 and any("was lost" in warning for warning in result.warnings)
        assert results(rlm.resume("last", max_cost=1)) == TRUTH
    assert sum(asked(provider).values()) <= len(TICKETS) + 2 * 4


def test_a_worker_that_comes_back_at_its_old_address_does_not_rerun_its_calls(provider, monkeypatch):
    def script(seen):
        if len(provider.requests) == 4:
            dask.workers[0].kill()
            dask.add_worker(provider.env(), 4, *port)
        return Say(label(seen), delay=0.3 * (len(provider.requests) <= 4))

    # The coordinator does not look in between, so Dask gives the old tasks to the new process.
    monkeypatch.setattr(connection, "_POLL_SECONDS", 8)
    monkeypatch.setattr(connection, "VACANT_SECONDS", 30)
    provider.script, port = script, ("--worker-port", str(free_port()))
    with Dask() as dask:
        dask.add_worker(provider.env(), 4, *port)
        result = job(dask.wait().address, pack=20)
    assert results(result) == TRUTH and result.usage.calls == len(provider.requests) == 6 + 4


def test_a_worker_whose_endpoint_is_down_does_not_take_the_job_with_it(provider):
    provider.script = slowly(0.05)
    with Dask() as dask:
        dask.add_worker(provider.env())
        dask.add_worker(provider.env() | {"OPENAI_BASE_URL": f"http://127.0.0.1:{free_port()}/v1"})
        assert results(job(dask.wait().address)) == TRUTH


def test_each_fault_of_a_cluster_is_named_and_the_run_goes_on_once_it_is_mended(provider, tmp_path, monkeypatch):
    def fails(words, **options):
        with pytest.raises(rlm.RLMError, match=rf"(?s){words}.*rlm resume"):
            rlm.resume("last", **options)

    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    monkeypatch.setattr(connection, "VACANT_SECONDS", 0.5)
    (tmp_path / "old/rlm").mkdir(parents=True)
    (tmp_path / "old/rlm/__init__.py").write_text("__version__ = '0.0.1'")
    provider.script = label
    with pytest.raises(rlm.RLMError, match="No Dask scheduler answers"):
        job(f"tcp://127.0.0.1:{free_port()}")
    fails("No Dask scheduler answers.*tcp://HOST", cluster="nonsense://x")
    with Dask() as dask:
        fails("has no workers", cluster=dask.wait().address)
        for env, words in (({"PYTHONPATH": str(tmp_path / "old")}, "has rlm 0.0.1"), ({}, "OPENAI_API_KEY is not set")):
            worker = dask.add_worker(env)
            dask.wait()
            fails(f"Worker tcp://.*{words}")
            worker.kill()
            worker.wait()
        dask.add_worker(provider.env())
        dask.wait()
        provider.script = lambda seen: (len(provider.requests) == 10 and dask.scheduler.kill()) or label(seen)
        stopped = rlm.resume("last")
    assert stopped.status == "failed" and "scheduler" in stopped.message and 0 < stopped.coverage.ok < len(TICKETS)
    provider.script = label
    assert results(rlm.resume("last", cluster="none")) == TRUTH


def test_a_port_that_is_not_a_schedulers_is_an_error_and_no_hang(provider, cli):
    done = cli("map", "Team?", "-", "--cluster", provider.url.replace("http", "tcp"), input=b"text")
    assert done.returncode == 1 and "No Dask scheduler answers" in done.stderr
    assert done.stderr.splitlines()[-1].startswith("To continue")


def test_a_worker_whose_rlm_is_broken_is_named(provider, tmp_path, cli):
    (tmp_path / "half/rlm").mkdir(parents=True)
    (tmp_path / "half/rlm/__init__.py").write_text(f"__version__ = {rlm.__version__!r}")
    with Dask() as dask:
        dask.add_worker({"PYTHONPATH": str(tmp_path / "half")})
        done = cli("map", "Team?", "-", "--cluster", dask.wait().address, input=b"text")
    assert done.returncode == 1 and "cannot run rlm" in done.stderr and "rlm.cluster" in done.stderr


def test_a_frozen_worker_is_left_out_and_a_frozen_scheduler_stops_the_run(provider, monkeypatch):
    def script(seen):
        if len(provider.requests) == 10:
            monkeypatch.setattr(connection, "SILENT_SECONDS", 1)
        if len(provider.requests) == 40:
            dask.scheduler.send_signal(signal.SIGSTOP)
        return Say(label(seen), delay=0.1)

    monkeypatch.setattr(connection, "ANSWER_SECONDS", 4)
    provider.script = script
    with Dask() as dask:
        frozen, _ = (dask.add_worker(provider.env()) for _ in range(2))
        dask.wait()
        frozen.send_signal(signal.SIGSTOP)
        result = job(dask.address)
    assert any("does not answer" in warning for warning in result.warnings)
    assert result.status == "failed" and "scheduler" in result.message and result.coverage.ok > 0


@pytest.mark.parametrize("fault", ["worker dies", "scheduler dies", "disk is full"])
@needs_linux
def test_a_fault_during_a_load_is_not_blamed_on_a_file(fault, cli, tmp_path):
    import resource

    def strike():
        while not (ended.wait(0.01) or psutil.Process(worker.pid).children()):
            pass
        (worker if fault == "worker dies" else dask.scheduler).kill()

    for number in range(30):
        (tmp_path / f"{number}.pdf").write_bytes(pdf([[f"Lease {number}"]]))
    ended = threading.Event()
    with Dask() as dask:
        worker, _ = (dask.add_worker({}) for _ in range(2))
        dask.wait()
        if fault == "disk is full":
            for each in dask.workers:
                resource.prlimit(each.pid, resource.RLIMIT_FSIZE, (100, 100))
        striker = threading.Thread(target=strike)
        striker.start()
        done = cli("load", "*.pdf", "--session", "a", "--json", "--cluster", dask.address)
        ended.set()
        striker.join()
    if fault == "scheduler dies":
        assert done.returncode == 1 and "has gone" in done.stderr and "Worker" not in done.stderr
        done = cli("load", "*.pdf", "--session", "a", "--json")
    assert done.returncode == 0 and len(json.loads(done.stdout)["loaded"]) == 30


def test_dasks_tls_settings_are_used_and_a_client_without_them_is_refused(provider, tmp_path, cli, monkeypatch):
    security = Security.temporary()
    (tmp_path / "ca.pem").write_text(security.tls_ca_file)
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    prefix = "DASK_DISTRIBUTED__COMM__"
    env = {f"{prefix}REQUIRE_ENCRYPTION": "True", f"{prefix}TLS__CA_FILE": str(tmp_path / "ca.pem")}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        env |= {
            f"{prefix}TLS__{role}__{part}": str(tmp_path / name)
            for part, name in (("CERT", "ca.pem"), ("KEY", "key.pem"))
        }
    (tmp_path / "in.txt").write_text("\n".join(TICKETS))
    provider.script = label
    with Dask("tls", env) as dask:
        dask.add_worker(provider.env())
        refused = cli(
            "map", "Team?", "in.txt", "--by", "line", "--labels", "billing,auth", "--cluster", dask.wait().address
        )
        assert refused.returncode == 1 and "TLS" in refused.stderr
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        assert json.loads(cli("resume", "last", "--json").stdout)["counts"] == Counter(TRUTH)


def test_a_local_cluster_works_from_a_script_with_no_main_guard_and_ends_with_it(provider, tmp_path):
    def script(seen):
        started[:] = [one for one in psutil.Process().children(recursive=True) if "cluster.local" in str(one.cmdline())]
        return label(seen)

    provider.script, started = script, []
    (tmp_path / "job.py").write_text(
        f"import rlm\nprint(rlm.map('Team?', items={TICKETS}, labels={TEAMS}, cluster='local').coverage.ok)\n"
    )
    done = subprocess.run([sys.executable, tmp_path / "job.py"], capture_output=True, text=True, env=os.environ)
    assert (done.stdout, done.stderr) == (f"{len(TICKETS)}\n", "")
    assert len(started) > 1 and not psutil.wait_procs(started, 5)[1]
