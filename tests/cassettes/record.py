"""Re-records the cassettes, with the local model unless --hosted names another."""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

from rlm.api.execute import RunError
from rlm.config.settings import Settings, load_settings
from rlm.errors import RLMError, UsageError
from rlm.ingest.workers import python_command
from rlm.models.catalog import resolve
from rlm.models.local import DEFAULT_MODEL
from rlm.models.providers import read_variable
from rlm.runs.events import Called
from tests.cassettes.cases import CASES, SCRIPTED_ROOT
from tests.cassettes.playing import CASSETTES, FREE, SDKS, Stale, endpoint, play, read_scores, replay, use_cassette
from tests.cassettes.scrubbing import leaks
from tests.cassettes.storage import as_yaml
from tests.provider import Provider

_LOCAL = {"context_window": 4096, "max_output_tokens": 256, "params": {"temperature": 0}, **FREE}
# Hosted models may think within their output limit, and some refuse a temperature.
_HOSTED = {"context_window": 32_768, "max_output_tokens": 4096}


class Purse:
    """One cap for all the runs of a recording."""

    def __init__(self, cap):
        self.cap, self.spent = cap, 0.0

    def run(self, function, *arguments, **options):
        """A wrong answer is worth recording. A run that the cap or the provider cut short is not."""
        events = []
        try:
            result = function(*arguments, **options, max_cost=max(0, self.cap - self.spent), on_event=events.append)
        except RunError as error:
            result = error.result
        if result.usage.cost_usd is None:
            raise RLMError("The provider reported no usage, so --max-cost cannot be kept.")
        self.spent += result.usage.cost_usd
        if result.stop_reason == "max_cost":
            raise RLMError(f"The cap of ${self.cap:g} leaves too little for the next call. Raise --max-cost.")
        calls = [event for event in events if isinstance(event, Called)]
        if result.status == "failed" and (not calls or calls[-1].error):
            raise RLMError(result.message)
        return result


@contextmanager
def local_models():
    """Serves the default local model, and points both SDKs at it in place of any hosted provider."""
    if not find_spec("xllamacpp"):
        raise UsageError('The local model needs the "local" extra. Run pip install -e ".[local,test]".')
    key = secrets.token_urlsafe(32)
    folder = str(load_settings().home / "models")
    order = {"model": DEFAULT_MODEL, "folder": folder, "window": _LOCAL["context_window"], "key": key}
    print(f"Starting {DEFAULT_MODEL}, which is downloaded the first time.", flush=True)
    with subprocess.Popen(
        python_command("rlm.models.local.server", "main"),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={"OMP_WAIT_POLICY": "PASSIVE", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        text=True,
    ) as server:
        print(json.dumps(order), file=server.stdin, flush=True)
        said = next((said for said in map(json.loads, server.stdout) if said.keys() & {"address", "error"}), {})
        if "address" not in said:
            raise RLMError(said.get("error", "The local model did not start. `rlm run --model local` says why."))
        variables = {name: value for sdk in SDKS for name, value in endpoint(sdk, said["address"], key).items()}
        with patch.dict(os.environ, variables):
            yield {f"{sdk}:{DEFAULT_MODEL}": _LOCAL for sdk in SDKS}


def hosted_models(names):
    specs = [resolve(name, Settings()) for name in names]
    for spec in specs:
        if spec.provider not in SDKS or sum(other.provider == spec.provider for other in specs) > 1:
            raise UsageError("--hosted takes one anthropic:MODEL, one openai:MODEL, or one of each.")
        if not read_variable(spec.api_key_env):
            raise UsageError(f"{spec.name} needs a key, and {spec.api_key_env} is not set.")
        if spec.prices is None:
            raise UsageError(f"{spec.name} has no known price, so --max-cost cannot be kept. Name another model.")
    return {spec.name: _HOSTED for spec in specs}


def record(models, purse, target):
    """Nothing in `target` changes until every new cassette has been scanned and replayed."""
    with tempfile.TemporaryDirectory() as scratch:
        staged = Path(scratch, "cassettes")
        for model, settings in models.items():
            sdk = model.partition(":")[0]
            scores = {"model": model, "settings": settings, "cases": {}}
            before = read_scores(target / sdk)["cases"] if (target / sdk / "scores.yaml").exists() else {}
            for case in CASES:
                score = _record_case(case, scores, purse, staged / sdk / f"{case}.yaml", Path(scratch, sdk, case))
                scores["cases"][case] = score
                was = " (was {right} of {of})".format(**before[case]) if case in before else ""
                print(f"{sdk}/{case}: {score['right']} of {score['of']} right{was}", flush=True)
            (staged / sdk / "scores.yaml").write_text(as_yaml(scores), "utf-8")
        _install(staged, target)


def _record_case(case, scores, purse, path, folder):
    with Provider(lambda seen: SCRIPTED_ROOT[min(seen.turn, 1)]) as root, use_cassette(path, "all") as cassette:
        score = play(case, scores["model"], scores["settings"], folder / "live", root.url, purse.run)
    if not len(cassette):
        raise RLMError(f"{scores['model']} gave no reply in the {case} case.")
    key = read_variable(resolve(scores["model"], Settings()).api_key_env)
    # A placeholder such as "none" is no secret, and could be any word.
    if found := leaks(path.read_text("utf-8"), [key] if len(key) >= 8 else []):
        raise RLMError(f"The {case} cassette would hold {found[0]}, in a prompt or in the model's own words.")
    try:
        with use_cassette(path, "none") as cassette:
            if replay(cassette, case, scores, folder / "again") == score:
                return score
        problem = "It gives other answers."
    except Stale as stale:
        problem = str(stale).rpartition("\n\n")[0]
    raise RLMError(f"The new {case} cassette does not replay: a call failed, or a prompt varies.\n{problem}")


def _install(staged, target):
    """Copies first and then renames, so that a full disk leaves the old files whole."""
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".new-") as beside:
        shutil.copytree(staged, beside, dirs_exist_ok=True)
        for path in sorted(Path(beside).glob("*/*")):
            (target / path.parent.name).mkdir(exist_ok=True)
            path.replace(target / path.parent.name / path.name)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.cassettes.record", description=__doc__)
    parser.add_argument("--hosted", nargs="+", metavar="MODEL", help="anthropic:MODEL, openai:MODEL or both")
    parser.add_argument("--max-cost", type=float, default=1.0, metavar="USD", help="for all runs together (default 1)")
    parser.add_argument("--out", type=Path, default=CASSETTES, metavar="DIR", help="in place of cassettes/")
    options = parser.parse_args(arguments)
    if not 0 <= options.max_cost < float("inf"):
        parser.error("--max-cost takes a number of dollars, such as 0.5")
    purse = Purse(options.max_cost)
    try:
        if options.hosted:
            record(hosted_models(options.hosted), purse, options.out)
        else:
            with local_models() as models:
                record(models, purse, options.out)
    except (RLMError, OSError) as error:
        print(f"{error}\nThe old cassettes are kept. Spent ${purse.spent:.4f}.", file=sys.stderr)
        return 1
    print(f"Recorded in {options.out}. Spent ${purse.spent:.4f}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
