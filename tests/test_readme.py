import re
import shlex

import pytest

from tests.conftest import CHECKOUT


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_first_command_answers_from_the_examples_with_no_key(cli, monkeypatch):
    monkeypatch.delenv("RLM_SEARCH_METHOD")
    pytest.importorskip("xllamacpp")
    *arguments, folder = shlex.split(re.search(r"\.venv/bin/rlm (run .*)", (CHECKOUT / "README.md").read_text())[1])
    done = cli(*arguments, CHECKOUT / folder)
    answer, _, citation = done.stdout.splitlines()
    assert done.returncode == 0 and "35 days" in answer and "handbook.md:32:" in citation
