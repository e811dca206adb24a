"""Tells what a model typed from what its code computed, by following the code's literals to where they end up."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

GAP = "\ufffc"
"""Stands in a typed text for a value that code fills in."""

_LARGEST = 1e100
_ANSWERING = ("FINAL", "SUBMIT", "FINAL_VAR")
_FIELD = re.compile(r"\{[\w.\[\]]*(?:![rsa])?(?::[^{}\s]*)?\}|%(?:\(\w+\))?[-+#0]*\d*(?:\.\d+)?[sdrfg]")
# A number that goes into one of these comes out as it was.
_KEEP_NUMBERS = {"str", "int", "float", "round", "dict", "list", "tuple", "sorted", "format", "join", "dumps", "repr"}
_KEEP_NUMBERS |= {"items", "values", "zip", "enumerate", "DataFrame", "to_string", "to_markdown"}
_ADDING = {"append", "extend", "insert", "update", "add", "setdefault"}
# What goes into one of these is a condition on the data, and what comes out is the data's.
_SEEKING = {"grep", "search", "sql", "rank", "count", "find", "findall", "finditer", "match", "fullmatch", "compile"}
_SEEKING |= {"startswith", "endswith", "most_common", "lines", "show"}
_OPAQUE = {"cite", "len", "llm_query", "llm_query_batched", "llm_map", "rlm_query", "rlm_query_batched"}


@dataclass(slots=True)
class Literals:
    texts: list[str] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)


class Code:
    """An agent's cells so far. Each of the three sets of literals is that of the latest cell."""

    def __init__(self) -> None:
        self.answered = Literals()
        self.printed = Literals()
        self.conditions = Literals()
        """What the code looked for or compared with, such as a pattern or a threshold."""
        self._bound: dict[str, list[ast.expr]] = {}
        self._counters: set[str] = set()
        self._parameters: dict[str, list[str]] = {}
        self._finders: set[str] = set()
        """Its own functions that only cite or search, so that their arguments do not show in what they return."""

    def add(self, code: str) -> None:
        tree = parsed(code)
        for statement in tree.body:
            self._bind(statement)
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        last = [statement.value for statement in tree.body[-1:] if isinstance(statement, ast.Expr)]
        given = [value for call in calls if _name(call) in _ANSWERING for value in _answer_of(call)]
        self.answered = self._literals(given or [ast.Name("answer")])
        shown = [value for call in calls if _name(call) in ("print", "pprint") for value in call.args]
        self.printed = self._literals([*shown, *last])
        compared = [
            side for node in ast.walk(tree) if isinstance(node, ast.Compare) for side in (node.left, *node.comparators)
        ]
        sought = [value for call in calls if _name(call) in _SEEKING for value in call.args[:1]]
        labels = [word.value for call in calls for word in call.keywords if word.arg == "labels"]
        self.conditions = self._literals([*compared, *sought, *labels])

    def _bind(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.Assign):
            for target in statement.targets:
                if isinstance(target, ast.Name) and target.id not in _names(statement.value):
                    self._bound.pop(target.id, None)
                    self._counters.discard(target.id)
        for node in ast.walk(statement):
            match node:
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                    for target, value in zip(targets, values, strict=True):
                        self._note(target, value)
                case ast.Assign([ast.Name(name)], ast.Lambda(parameters, value)):
                    self._define(name, parameters, [value])
                case ast.Assign(targets, value):
                    for target in targets:
                        self._note(target, value)
                case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
                    self._note(target, value)
                case ast.AugAssign(target, _, value):
                    self._note(target, value)
                    self._counters.add(_owner(target))
                case ast.For(target, values) | ast.comprehension(target, values):
                    self._note_loop(target, values)
                case ast.Call(ast.Name(name), values) if name in self._parameters:
                    for parameter, value in zip(self._parameters[name], values, strict=False):
                        self._note(ast.Name(parameter), value)
                case ast.Call(ast.Attribute(target, method)) if method in _ADDING:
                    for value in _arguments(node):
                        self._note(target, value)
                case ast.FunctionDef(name, parameters):
                    returns = (inner.value for inner in ast.walk(node) if isinstance(inner, ast.Return))
                    self._define(name, parameters, [value for value in returns if value])

    def _define(self, name: str, parameters: ast.arguments, returns: list[ast.expr]) -> None:
        self._bound[name] = returns
        self._counters.add(name)
        self._finders.discard(name)
        if returns and all(isinstance(each, ast.Call) and _name(each) in _SEEKING | _OPAQUE for each in returns):
            self._finders.add(name)
        self._parameters[name] = [parameter.arg for parameter in parameters.args]

    def _note(self, target: ast.expr, value: ast.expr) -> None:
        self._bound.setdefault(_owner(target), []).append(value)

    def _note_loop(self, target: ast.expr, values: ast.expr) -> None:
        """Notes what a loop binds to its variables.

        Bare numbers to loop over are labels, such as percentiles. Those in rows are claims.
        """
        if isinstance(values, ast.List | ast.Tuple):
            labels = (item for item in values.elts if isinstance(item, ast.Constant) and isinstance(item.value, int))
            if any(labels):
                return
        for name in _names(target):
            self._note(ast.Name(name), values)

    def _literals(self, values: Iterable[ast.expr]) -> Literals:
        found, visited = Literals(), set()
        # Each entry says whether a number there would arrive unchanged, and whether a variable held it.
        pending = [(value, True, False) for value in values]
        while pending:
            entry = node, intact, held = pending.pop()
            if entry in visited:
                continue
            visited.add(entry)
            match node:
                case ast.Constant(str(text)):
                    found.texts.append(_FIELD.sub(GAP, text))
                case ast.Constant(int(number) | float(number)) if not isinstance(number, bool):
                    # A variable that starts at 0 or 1 and ends there has most likely been worked on.
                    if intact and number < _LARGEST and not (held and number in (0, 1)):
                        found.numbers.append(number)
                case ast.Name(name):
                    kept = intact and name not in self._counters
                    pending += [(value, kept, True) for value in self._bound.get(name, ())]
                case ast.Call(ast.Name(name)) if name in self._finders:
                    pass
                case ast.JoinedStr(parts):
                    found.texts.append("".join(str(p.value) if isinstance(p, ast.Constant) else GAP for p in parts))
                    pending += [(part.value, True, held) for part in parts if isinstance(part, ast.FormattedValue)]
                case _:
                    pending += [(source, intact and kept, held) for source, kept in _sources(node)]
        return found


def parsed(code: str) -> ast.Module:
    """The code's syntax tree. It is empty if the code is no Python, as then none of it runs."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def _sources(node: ast.expr) -> Iterator[tuple[ast.expr, bool]]:
    """The parts of an expression that may show in its value, each with whether a number there would be unchanged."""
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            yield from ((item, True) for item in items)
        case ast.Dict(keys, values):
            yield from ((item, True) for item in (*keys, *values) if item)
        case ast.Starred(value) | ast.NamedExpr(_, value) | ast.UnaryOp(ast.USub(), value) | ast.Subscript(value):
            yield value, True
        case ast.BinOp(ast.Constant(str()) as template, ast.Mod(), value):
            yield from ((template, False), (value, True))
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            # Beside a text, str(5) is still a 5.
            yield from ((side, isinstance(side, ast.Call | ast.JoinedStr | ast.BinOp)) for side in (left, right))
        case ast.BoolOp(_, values):
            yield from ((value, False) for value in values)
        case ast.ListComp(item, loops) | ast.GeneratorExp(item, loops) | ast.DictComp(_, item, loops):
            yield from ((part, False) for part in (item, *(loop.iter for loop in loops)))
        case ast.Call(function) if _name(node) not in _SEEKING | _OPAQUE:
            keeps = _name(node) in _KEEP_NUMBERS
            yield function.value if isinstance(function, ast.Attribute) else function, keeps
            yield from ((value, keeps) for value in _arguments(node)[: 1 if _name(node) == "round" else None])


def _answer_of(call: ast.Call) -> list[ast.expr]:
    match _name(call), _arguments(call):
        case "FINAL_VAR", [ast.Constant(str(name))]:
            return [ast.Name(name.strip(" \"'"))]
    return _arguments(call)


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(word.value for word in call.keywords if word.arg != "indent")]


def _name(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


def _names(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _owner(target: ast.expr) -> str:
    """The variable that an assignment changes."""
    while isinstance(target, ast.Subscript | ast.Attribute):
        target = target.value
    return getattr(target, "id", "")


def forgives_failed_cite(cells: Iterable[str]) -> bool:
    """Whether this reply goes on to give an answer, and does not itself catch what `cite` raises."""
    nodes = [node for code in cells for node in ast.walk(parsed(code))]
    ready = any(isinstance(node, ast.Constant) and node.value == "ready" for node in nodes)
    answers = ready or any(isinstance(node, ast.Call) and _name(node) in _ANSWERING for node in nodes)
    guarded = (statement for node in nodes if isinstance(node, ast.Try) and node.handlers for statement in node.body)
    return answers and not any("cite" in _names(statement) for statement in guarded)
