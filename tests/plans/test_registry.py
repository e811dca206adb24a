import json
import re
import shutil
import subprocess
import sys

from tests.conftest import CHECKOUT


def test_the_manuals_plan_is_one_new_file_and_one_line(tmp_path, provider):
    module, line = re.findall(r"(?ms)^```py\n(.*?)^```", (CHECKOUT / "docs" / "extending.md").read_text("utf-8"))[:2]
    for folder in ("rlm", "prompts"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    (tmp_path / "rlm/plans/skim.py").write_text(module)
    registry = tmp_path / "rlm/plans/__init__.py"
    registry.write_text(registry.read_text().replace("PLANS = {\n", f"PLANS = {{\n{line}"))
    (tmp_path / "lease.txt").write_text("The notice period is 30 days.\n")
    provider.script = lambda seen: re.search(r"\d+ days", seen.prompt)[0]

    # With -m, the copy in the working folder is the one that runs.
    command = [
        sys.executable,
        "-m",
        "rlm",
        "run",
        "What is the notice period?",
        "lease.txt",
        "--plan",
        "skim",
        "--json",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["plan"], result["answer"], result["usage"]["calls"]) == ("skim", "30 days", 1)
