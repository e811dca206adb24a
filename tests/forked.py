"""Runs the `rlm` command in a fork of a process that has done the imports, which take longer than most commands."""

import atexit
import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


@functools.cache
def parent_process(wrapper=()):
    """`wrapper` is a command that runs the rest of its arguments, such as in a namespace."""
    command = [*wrapper, sys.executable, __file__]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process


def _limit_files(file_bytes):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (file_bytes, file_bytes))


def _run_afresh(arguments, folder, input, file_bytes):
    limit = functools.partial(_limit_files, file_bytes) if file_bytes else None
    command = [sys.executable, "-P", "-m", "rlm", *arguments]
    done = subprocess.run(command, cwd=folder, input=input, capture_output=True, preexec_fn=limit)
    return subprocess.CompletedProcess(arguments, done.returncode, done.stdout.decode(), done.stderr.decode())


def run_forked(arguments, folder, input, file_bytes, wrapper=()):
    # Windows has no fork, and macOS's system libraries are not safe to use after one.
    if sys.platform != "linux":
        return _run_afresh(arguments, folder, input, file_bytes)
    with tempfile.TemporaryDirectory() as streams:
        Path(streams, "0").write_bytes(input)
        order = [arguments, str(folder), dict(os.environ), streams, file_bytes]
        try:
            print(json.dumps(order), file=parent_process(wrapper).stdin, flush=True)
            status = int(parent_process(wrapper).stdout.readline())
        except BaseException:
            parent_process(wrapper).kill()
            parent_process.cache_clear()
            raise
        output, errors = (Path(streams, name).read_bytes().decode() for name in "12")
        return subprocess.CompletedProcess(arguments, status, output, errors)


def _serve():
    """Returns only in a fork, ready to run the command."""
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
            continue
        sys.argv[1:], folder, environment, streams, file_bytes = json.loads(line)
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        for number in range(3):
            os.dup2(os.open(f"{streams}/{number}", os.O_RDWR | os.O_CREAT), number)
        if file_bytes:
            _limit_files(file_bytes)
        return
    sys.exit()


if __name__ == "__main__":
    for module in (
        "rlm.cli.app",
        "rlm.cli.view",
        "rlm.api.functions",
        "rlm.models.openai",
        "genai_prices.data",
        "yaml",
    ):
        __import__(module)
    import gc

    from rlm.__main__ import main

    gc.freeze()
    _serve()
    main()
