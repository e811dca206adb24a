"""Interleaves loads, appends, runs, deletes and gc with kills and a full disk, and checks the store after each round.

python -m tests.store.crash ROUNDS SEED

It runs itself on a small disk of its own. Each round starts up to three processes at once. A process is killed at a
chosen call to SQLite or the file system, or after a chosen time, which can fall inside SQLite or tantivy. The seed
fixes the work and the faults, but not how the processes interleave.
"""

import faulthandler
import gc
import hashlib
import importlib
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path

import rlm
from rlm.errors import InUse
from rlm.runs.trajectory import trajectory
from rlm.store import blobs, documents, runs, sessions
from rlm.store.text import StoredText
from rlm.world.expiry import collect
from rlm.world.workspace import Workspace
from tests.small_disk import fill, mounting

NAMES = ("one", "two", "three")
LOGS = ("api.log", "web.log", "small.log")
CELL = "```repl\ncite(search('{word}')[0])\ncite('{word} was served')\nFINAL('It was served.')\n```"
HUNG_SECONDS = 90
FILE_EVENTS = {"os.remove", "os.rename", "os.truncate", "os.mkdir", "os.rmdir", "fcntl.flock"}


class Crashing:
    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.counts = Counter()
        self.lines = {name: [] for name in LOGS}
        self.finished = {}
        """Each run that a process saw to its end: its session, if that has a name, and its citations."""
        self.doomed = set()
        """The ids that a process has been told to delete."""
        self.sessions, self.documents = [], []
        self.written = 0
        (folder / "logs").mkdir()
        for name in LOGS:
            self.change_log(name)

    def change_log(self, name):
        """Mostly it grows. It may also be rotated, cut short or edited, and caught in the middle of a character."""
        chance, lines = self.random.random(), self.lines[name]
        if lines and (chance < 0.08 or len(lines) > 6000):
            (self.folder / "logs" / name).replace(self.folder / "logs" / f"{name}.1")
            lines = []
        elif lines and chance < 0.16:
            lines = lines[: self.random.randrange(len(lines))]
        count = self.random.choice([1, 30] if name == "small.log" else [1, 10, 400] if len(lines) > 1500 else [2000])
        self.lines[name] = lines + [f"09:00 INFO 要求 w{self.written + n}x was served\n" for n in range(count)]
        self.written += count
        unfinished = "09:00 INFO 要".encode()[:-1] if self.random.random() < 0.2 else b""
        (self.folder / "logs" / name).write_bytes("".join(self.lines[name]).encode() + unfinished)

    def choose_job(self):
        pick = self.random.choice
        kind = pick(["load"] * 3 + ["run"] * 3 + ["search", "delete", "gc", "gc"])
        name, log = pick(NAMES), pick(LOGS)
        if kind == "run":
            return kind, pick([name, None]), log, self.lines[log][-1].split()[3]
        if kind == "delete":
            self.doomed.add(target := pick(pick([self.sessions, self.documents, self.documents]) or ["none"]))
            return kind, target
        if kind == "gc":
            return kind, pick([30, 30, 30, 0]), pick([99, 99, 0.3, 0])
        return kind, name, pick([log, log, ""])

    def play(self):
        for name in self.random.sample(LOGS, self.random.randrange(3)):
            self.change_log(name)
        jobs = [self.choose_job() for _ in range(self.random.choice([1, 1, 2, 2, 3]))]
        filler = self.folder / "disk" / "filler"
        if full := self.random.random() < 0.25:
            fill(filler, self.random.choice([0, 0, self.random.randrange(400_000)]))
            self.counts["rounds on a full disk"] += 1
        started = []
        for job in jobs:
            chance = self.random.random()
            calls = int(2 ** self.random.uniform(2, 8.5)) if chance < 0.5 else 0
            seconds = self.random.uniform(0.001, 0.15 if job[0] == "run" else 0.03) if chance > 0.85 else 0
            started.append(start(self.folder, job, calls, seconds))
        outcomes = [outcome_of(*process) for process in started]
        filler.unlink(missing_ok=True)
        for job, (state, value) in zip(jobs, outcomes, strict=True):
            self.counts[state] += 1
            assert state != "crashed", f"{job}: {value}"
            # Alone, a deletion needs no space. Beside others, they may take what it has freed.
            excused = full and "disk is full" in str(value) and (job[0] not in ("delete", "gc") or len(jobs) > 1)
            # A search is no job that holds a deletion off.
            raced = job[0] in ("search", "delete") and {"delete", "gc"} & {
                other[0] for other in jobs if other is not job
            }
            assert state != "failed" or excused or (raced and "deleted" in value), f"{job} of {jobs}: {value}"
            if state == "done" and job[0] == "run":
                self.finished[value["run_id"]] = job[1] and value["session_id"], value["citations"]
                self.counts["runs finished"] += 1
        self.check()

    def check(self):
        with Workspace() as world:
            store = world.store
            with store.transaction():
                assert store.rows("PRAGMA quick_check") == [("ok",)] and not store.rows("PRAGMA foreign_key_check")
            held = documents.by_seq(store, [seq for (seq,) in store.rows("SELECT seq FROM documents")])
            for document in {document.blob: document for document in held}.values():
                text = StoredText(store, document).read_bytes(0, document.size)
                assert hashlib.sha256(text).hexdigest() == document.hash, document
            self.sessions, self.documents = [row.id for row in sessions.every(store)], [doc.id for doc in held]
            kept = {row.id for row in runs.newest(store, -1)}
            for run_id, (named, citations) in list(self.finished.items()):
                if run_id in kept:
                    self.check_run(store, run_id, citations)
                else:
                    assert not named or named in self.doomed, f"Run {run_id} was lost."
                    del self.finished[run_id]

    def check_run(self, store, run_id, citations):
        shown = trajectory(store, run_id)
        assert shown.status == "complete" and [cited.model_dump() for cited in shown.citations] == citations != []
        for cited in shown.citations:
            if document := documents.find(store, cited.doc_id):
                text = StoredText(store, document)
                assert (text.read(cited.start, cited.end), text.line_at(cited.start)) == (cited.quote, cited.line)
                self.counts["citations read back"] += 1
            else:
                assert cited.doc_id in self.doomed, f"Run {run_id} has lost {cited.doc_id}."

    def clear_up(self):
        """Nothing that a kill left behind outlasts gc."""
        with Workspace() as world:
            for session_id in self.sessions:
                world.delete(session_id)
            collect(world, days=0, max_mb=0, spare_recent=False, dry_run=False)
            folders = (Path(world.store.path(name)) for name in ("blobs", "incoming", "indexes", "cache", "live"))
            assert [path for folder in folders for path in folder.rglob("*") if path.is_file()] == []


def work(folder, kind, *given):
    logs = folder / "logs"
    if kind == "run":
        name, log, word = given
        model = rlm.FunctionModel(lambda request: CELL.format(word=word))
        result = rlm.run("Was it served?", [logs / log], session=name, model=model, sandbox="monty")
        if result.status != "complete":
            raise rlm.RLMError(result.message)
        return result.model_dump()
    with Workspace() as world:
        if kind == "gc":
            collect(world, days=given[0], max_mb=given[1], spare_recent=False, dry_run=False)
        elif kind == "delete":
            world.delete(given[0])
        elif kind == "load":
            with world.filling(given[0]) as session:
                session.load(logs / given[1])
        else:
            session = world.session(given[0], create=False)
            for document in session.corpus().documents:
                text = StoredText(world.store, document)
                for word in {line.split()[3] for line in text.read().split("\n")[:-1][::-300]}:
                    found = session.search(word, doc_ids=[document.id]).matches
                    if [match.line for match in found] != [text.line_at(text.read().index(word))]:
                        # The document may have gone meanwhile, which this says.
                        session.document(document.id)
                        raise AssertionError(f"{word} in {document}: {found}")
    return None


def start(folder, job, calls, seconds):
    reading, writing = os.pipe()
    if process := os.fork():
        os.close(writing)
        return process, reading
    try:
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        if calls:
            die_after(calls)
        outcome = "done", work(folder, *job)
    except (InUse, rlm.NotFoundError) as error:
        outcome = "failed" if job[0] in ("run", "load", "gc") else "refused", str(error)
    except rlm.RLMError as error:
        outcome = "failed", str(error)
    except BaseException:  # noqa: BLE001 - reported to the parent
        outcome = "crashed", traceback.format_exc()
    os.write(writing, json.dumps(outcome).encode())
    os._exit(0)


def die_after(calls):
    def count(*_):
        nonlocal calls
        calls -= 1
        if not calls:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect(*arguments, opener=sqlite3.connect, **options):
        connection = opener(*arguments, **options)
        connection.set_trace_callback(lambda sql: sql.startswith(("BEGIN", "COMMIT", "PRAGMA wal")) and count())
        return connection

    sqlite3.connect = connect
    os.fsync = count
    sys.addaudithook(lambda event, given: (event in FILE_EVENTS or (event == "open" and given[2] & 3)) and count())


def outcome_of(process, reading):
    status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    # What a killed process started may still hold the pipe.
    said = os.read(reading, 2**16) if status == 0 else b""
    os.close(reading)
    if said:
        return json.loads(said)
    return ("killed", None) if -status in (signal.SIGKILL, signal.SIGALRM) else ("crashed", f"exit status {status}")


def warm_up(folder):
    """Imports all that a run needs. The run is made in a fork, as it leaves threads that later forks would wait for."""
    if not os.fork():
        work(folder, "run", None, LOGS[0], "w0x")
        (folder / "modules").write_text(" ".join(sys.modules))
        os._exit(0)
    os.wait()
    for name in (folder / "modules").read_text().split():
        with suppress(ImportError):
            importlib.import_module(name)


def play(rounds, seed, folder):
    os.environ.update(RLM_HOME=str(folder / "disk" / "home"), RLM_SEARCH_METHOD="bm25")
    # So that one append takes several transactions, as a large one does.
    blobs._APPEND_BYTES = 1
    crashing = Crashing(folder, seed)
    warm_up(folder)
    gc.freeze()
    for number in range(rounds):
        try:
            crashing.play()
        except BaseException as error:
            error.add_note(f"Round {number} of seed {seed}")
            raise
    crashing.clear_up()
    print(json.dumps(dict(sorted(crashing.counts.items()))))


def launch(rounds, seed, folder):
    (folder / "disk").mkdir()
    command = [*mounting(folder / "disk", 24), sys.executable, "-m", __spec__.name, str(rounds), str(seed), str(folder)]
    return json.loads(subprocess.run(command, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, check=True).stdout)


if __name__ == "__main__":
    if len(sys.argv) == 4:
        play(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            print(launch(int(sys.argv[1]), int(sys.argv[2]), Path(scratch)))
