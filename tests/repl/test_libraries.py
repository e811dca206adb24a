"""The extra `data` in the sandboxes."""

import asyncio

import pytest

from rlm.errors import SandboxError
from rlm.repl import Repl, choose_backend

CHART = """
import os, numpy, pandas, matplotlib.pyplot as plt
totals = pandas.DataFrame({"k": ["a", "b", "a"], "n": numpy.arange(3)}).groupby("k").sum()
totals.plot.bar()
plt.savefig("chart.png")
FINAL([totals, totals.n.sum(), totals.n, open("chart.png", "rb").read(4)[1:]])
"""


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_the_data_libraries_import_and_the_rest_of_the_environment_does_not(backend):
    try:
        choose_backend(backend)
    except SandboxError as error:
        pytest.skip(str(error))
    neighbour = "open(os.path.dirname(pandas.__path__[0]) + '/pydantic/__init__.py')"

    async def main():
        async with Repl(backend, {}) as repl:
            return [await repl.run(code) for code in (CHART, "import pydantic", neighbour)]

    chart, *refused = asyncio.run(main())
    assert (chart.output, chart.value) == ("", [[{"k": "a", "n": 2}, {"k": "b", "n": 1}], 3, {"a": 2, "b": 1}, "PNG"])
    assert all(cell.failed for cell in refused)
