"""Drives Codex, Gemini CLI, Qwen Code, Copilot CLI and OpenCode against a scripted model, with rlm and without.

It prints the bytes that reach the model and what was checked, and exits with status 1 if a check fails.
The hosts come from `.ci/tools DIR --hosts`, with RLM_TEST_TOOLS set to DIR.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import announce
from tests.hosts import recording, tour
from tests.hosts.others import HOSTS, HostFailed


def drive(name: str, tools: Path, folder: Path, *, capture: bool, show: bool) -> bool:
    plain, host = HOSTS[name](tools, folder / "without"), HOSTS[name](tools, folder / "with")
    for one in (plain, host):
        tour.furnish(one.project)
    bare = plain.converse(tour.REQUEST, main=tour.outputs(plain))
    host.rlm("install", name)
    if capture:
        recording.tap(host.home, folder / "payloads")
    run = tour.play(host)
    resumed = tour.resume(host) if host.resuming else None

    print(f"{name} {host.version}\n  {'Bytes that reach the model':28}{'without':>9}{'with rlm':>10}")
    for label, title in tour.MEASURED.items():
        if label in run.results:
            print(f"  {title:28}{bare.results[label].size:9,}{run.results[label].size:10,}")
    verdicts = dict(tour.checks(host, bare, run, resumed))
    for check, passed in verdicts.items():
        print(f"  {'ok' if passed else 'FAILED':7}{check}")
    for label, result in run.results.items() if show else ():
        print(f"\n--- {label}\n{result.text[:2500]}")
    print(flush=True)
    if capture and all(verdicts.values()):
        recording.save(name, folder / "payloads", folder / "with", tour.FILES)
    return all(verdicts.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", nargs="*", metavar="HOST", help=f"{', '.join(HOSTS)}; by default, all")
    parser.add_argument("--capture", action="store_true", help="rewrite tests/hosts/payloads for each host that passes")
    parser.add_argument("--show", action="store_true", help="print each result as the model got it")
    options = parser.parse_args()
    names, tools = options.hosts or list(HOSTS), Path(os.environ.get("RLM_TEST_TOOLS", "")).absolute()
    if unknown := [name for name in names if name not in HOSTS]:
        parser.error(f"Unknown host {unknown[0]}. Choose from {', '.join(HOSTS)}.")
    if not (tools / "hosts/node_modules/.bin").is_dir():
        parser.error("The hosts are not installed. Run .ci/tools DIR --hosts, and set RLM_TEST_TOOLS to DIR.")
    announce()
    failed = []
    for name in names:
        with tempfile.TemporaryDirectory(prefix="rlm-hosts-", ignore_cleanup_errors=True) as folder:
            try:
                passed = drive(name, tools, Path(folder), capture=options.capture, show=options.show)
            except (HostFailed, subprocess.TimeoutExpired) as error:
                print(f"{name} did not run to its end. {error}\n")
                passed = False
        if not passed:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
