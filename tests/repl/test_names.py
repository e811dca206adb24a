"""The REPL's names, against a small host."""

import asyncio
import re

import pytest

from rlm.repl import Limits, Repl

LONG_LINE = "x" * 1_500_000
TEXTS = {"d1": "boot\nERROR disk\n\nERROR net\n", "d2": f"a\n{LONG_LINE}\nz"}
SOURCES = {"d1": "/logs/app.log", "d2": "/logs/webapp.log"}


class Host:
    """Every coroutine method is a host function."""

    def __init__(self):
        self.calls = []

    def functions(self):
        def recording(name):
            async def function(**arguments):
                self.calls.append((name, arguments))
                return await getattr(self, name)(**arguments)

            return function

        return {name: recording(name) for name in vars(Host) if name[0] != "_" and name != "functions"}

    async def corpus(self):
        return {"chars": sum(map(len, TEXTS.values())), "documents": len(TEXTS)}

    async def read_context(self, start, end):
        return "".join(TEXTS.values())[start:end]

    async def documents(self, offset, limit):
        return [
            {"doc_id": doc_id, "source": SOURCES[doc_id], "chars": len(text), "lines": len(text.splitlines())}
            for doc_id, text in TEXTS.items()
        ][offset : offset + limit]

    async def read(self, doc_id, start, end):
        return TEXTS[doc_id][start:end]

    async def read_lines(self, doc_id, first, last):
        return "".join(TEXTS[doc_id].splitlines(keepends=True)[first - 1 : last])

    async def rows(self, doc_id, offset):
        return {"rows": [{"n": offset}, {"n": offset + 1}], "next": offset + 10 if offset < 20 else None}

    async def grep(self, pattern, limit, ignore_case=False):
        text = TEXTS["d1"]
        hits = [
            {"doc_id": "d1", "source": SOURCES["d1"], "line": text.count("\n", 0, match.start()) + 1, "page": None}
            | {"start": match.start(), "end": match.end(), "text": match[0]}
            for match in re.finditer(pattern, text, re.IGNORECASE if ignore_case else 0)
        ]
        return {"total": len(hits), "hits": hits[:limit]}

    async def search(self, query, limit):
        return await self.grep(query, limit)

    async def chunks(self, size):
        return [["d1", SOURCES["d1"], 0, 5, 1], ["d1", SOURCES["d1"], 5, 16, 2]]

    async def rank(self, query, items):
        return [index for index, item in enumerate(items) if query in item][::-1]

    async def cite(self, quote, doc, start):
        return [quote, doc, start]

    async def llm_query(self, prompt, model):
        return f"{model}: {prompt}"

    async def llm_query_batched(self, prompts, model):
        return [prompt[:5] or None for prompt in prompts]

    async def rlm_query(self, prompt, model, context):
        return [prompt, context]

    async def rlm_query_batched(self, prompts, model, contexts):
        return [prompts, contexts]

    async def tool(self, name, args, kwargs):
        return [name, args, kwargs]


@pytest.fixture(scope="module", params=["none", "monty"])
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def shared(backend):
    host = Host()
    repl = Repl(backend, host.functions(), tools=["lookup_user"])
    yield host, repl
    asyncio.run(repl.aclose())


@pytest.fixture
def calls(shared):
    shared[0].calls.clear()
    return shared[0].calls


@pytest.fixture
def run(shared):
    return lambda code: asyncio.run(shared[1].run(f"import re\n{code}"))


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("type(context) is str, context[:4], len(context)", [True, "boot", 1_500_031]),
        ("len(docs), [d.source for d in docs], docs[-1].doc_id", [2, list(SOURCES.values()), "d2"]),
        ("[d.doc_id for d in docs[::-1]], docs['app.log'].doc_id, docs['d2'].doc_id", [["d2", "d1"], "d1", "d2"]),
        ("len(docs[0]), docs[0][5:10], docs[0][-2], docs[0][3::-1], docs[0][99:]", [27, "ERROR", "t", "toob", ""]),
        ("docs[0].text, 'disk' in docs[0], docs[0].count('ERROR')", [TEXTS["d1"], True, 2]),
        ("docs[0].lines()", ["boot", "ERROR disk", "", "ERROR net"]),
        ("[len(line) for line in docs[1].lines()]", [1, 1_500_000, 1]),
        ("len(docs[0].lines()), docs[0].lines()[:1], docs[0].lines()[-1]", [4, ["boot"], "ERROR net"]),
        (
            "docs[0].lines(2, 3), docs[0].lines(4, 99), next(docs[0].lines())",
            [["ERROR disk", ""], ["ERROR net"], "boot"],
        ),
        ("[row['n'] for row in docs[0].rows()]", [0, 1, 10, 11, 20, 21]),
        ("len(docs[0].rows()), docs[0].rows()[-1], docs[0].rows()[1:3]", [6, {"n": 21}, [{"n": 1}, {"n": 10}]]),
        ("(h := grep('ERROR.*', 1)).total, len(h), h[0].line, h[0]['text']", [2, 1, 2, "ERROR disk"]),
        ("grep(re.compile('error', re.I)).total, grep('error', ignore_case=True).total, search('no')", [2, 2, []]),
        ("(p := chunks()[1]).line, len(p), p[:5], p.start, p.source", [2, 11, "ERROR", 5, "/logs/app.log"]),
        ("str(p := chunks()[0]), f'<{p}>', 'Q: ' + p, p + '!'", ["boot\n", "<boot\n>", "Q: boot\n", "boot\n!"]),
        ("rank('1', [1, 2, 31]), rank('ERROR', grep('ERROR.*'), 1)[0].line", [[31, 1], 4]),
        ("cite(grep('ERROR')), cite(chunks()[0])", [[["ERROR", "d1", 5], ["ERROR", "d1", 17]], ["boot\n", "d1", 0]]),
        (
            "cite('a'), cite('a', docs[1]), cite('a', 'x.log')",
            [["a", None, None], ["a", "d2", None], ["a", "x.log", None]],
        ),
        ("llm_query(chunks()[0], 'bulk'), llm_query(grep('net')[0])", ["bulk: boot\n", "None: net"]),
        ("llm_query_batched(p for p in ['a', '', docs[0]]), llm_query_batched([])", [["a", None, "boot\n"], []]),
        ("rlm_query('q', context={'k': grep('net')})", ["q", {"k": ["net"]}]),
        ("rlm_query_batched('ab'.split('-'), contexts=chunks()[:1])", [["ab"], ["boot\n"]]),
        ("rlm_query_batched(['a', 'b'])", [["a", "b"], None]),
        ("lookup_user((1, 2), name='x')", ["lookup_user", [[1, 2]], {"name": "x"}]),
        (
            "grep('net')[0]",
            {"doc_id": "d1", "source": "/logs/app.log", "line": 4, "page": None, "location": None}
            | {"start": 23, "end": 26, "text": "net"},
        ),
    ],
)
def test_a_name_gives_the_value(run, expression, expected):
    cell = run(f"FINAL(({expression}))")
    assert (cell.output, cell.value) == ("", expected)


@pytest.mark.parametrize(
    ("code", "shown"),
    [
        ("grep('ERROR.*', 1)", "[showing 1 of 2 hits]\n/logs/app.log:2: ERROR disk\n"),
        ("print(docs[0])", "<doc /logs/app.log, 27 chars, 4 lines>\n"),
        ("chunks()[:1]", "[<piece /logs/app.log:1, 5 chars>]\n"),
        ("llm_query_batched('one')", "prompts must be a list, not one text"),
        ("rlm_query_batched(['a'], contexts=[])", "1 prompts but 0 contexts"),
        ("docs['.log']", "2 documents match .log"),
        ("docs[2]", "There are 2 documents"),
        ("docs[0].name", "It has .doc_id, .lines, .rows, .show, .source, .text, .times."),
        ("found = grep('E')\nSHOW_VARS()", "found: Hits[2]"),
    ],
)
def test_a_name_explains_itself(run, code, shown):
    assert shown in run(code).output


def test_a_look_at_the_first_rows_reads_one_page(run, calls):
    run("docs[0].rows()[:2]")
    assert [arguments["offset"] for name, arguments in calls if name == "rows"] == [0]


@pytest.mark.parametrize("backend", ["none", pytest.param("monty", marks=pytest.mark.slow)], indirect=True)
def test_a_batch_is_paged_by_size(run, calls):
    cell = run("FINAL([len(llm_query_batched(['q'] * 100_000)), llm_query_batched(c * 12_000_000 for c in 'abc')])")
    assert cell.value == [100_000, ["aaaaa", "bbbbb", "ccccc"]]
    assert [len(arguments["prompts"]) for name, arguments in calls if name != "corpus"] == [100_000, 2, 1]


def corpus_of(backend, character, chars, *cells, **limits):
    reads = []

    async def corpus():
        return {"chars": chars, "documents": 1}

    async def read_context(start, end):
        reads.append((start, end))
        return character * (end - start)

    async def main():
        async with Repl(backend, {"corpus": corpus, "read_context": read_context}, Limits(**limits)) as repl:
            return [(await repl.run(cell)).output for cell in cells]

    return asyncio.run(main()), reads


def test_context_is_read_once_and_only_when_used(backend):
    assert corpus_of(backend, "a", 3, "def f(context): return context\nf(1)") == (["1\n"], [])
    assert corpus_of(backend, "a", 3, "context", "context = 1", "context")[1] == [(0, 3)]


def test_a_huge_context_is_a_view_that_explains_itself(backend):
    outputs, reads = corpus_of(backend, "a", 10**9, "len(context), context[-2:]", "context.split()", "'a' in context")
    assert outputs[0] == "(1000000000, 'aa')\n"
    assert all("only len(context) and slices" in output for output in outputs[1:])
    assert reads == [(10**9 - 2, 10**9)]


def test_a_context_too_wide_for_the_memory_limit_is_a_view(backend):
    outputs, _ = corpus_of(backend, "😀", 64 * 2**20, "isinstance(context, str), context[:1]", memory_mb=256)
    assert outputs == ["(False, '😀')\n"]


def test_a_name_exists_only_when_the_host_supplies_it(backend):
    outputs, _ = corpus_of(backend, "a", 1, "llm_query('q')")
    assert "The REPL's names: answer, context, FINAL, FINAL_VAR, SHOW_VARS, SUBMIT." in outputs[0]
