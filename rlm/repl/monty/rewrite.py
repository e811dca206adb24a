"""Rewrites a cell so that its operators and calls go through `rlm_sandbox.monty.operations`.

Nothing here confines: a cell that avoids the rewriting only loses the use of the stand-ins.
"""

import ast
from dataclasses import dataclass

PREFIX = "_rlm_"
OPERATIONS = (
    *("attribute", "contains", "field", "flattened", "formattable", "islice", "item", "local", "pairs", "printable"),
    *("say", "show", "sort", "sub", "tick", "truth"),
)
BUILT_INS = ("eval", "iter", "locals", "slice")

_COMPUTED = {"text", "times", "page", "location", "total", "ungrouped", "query", "columns"}
# Monty's own functions and methods that read a whole text or iterable, and cannot call the host while they do.
_READERS = {
    *("all", "any", "frozenset", "list", "reversed", "set", "sum", "tuple", "Counter", "deque", "fromkeys"),
    *("join", "extend", "update", "union", "intersection", "difference", "reader", "DictReader", "loads", "reduce"),
    *("choice", "choices", "sample", "batched", "chain", "combinations", "groupby", "pairwise", "product"),
    *("dropwhile", "takewhile", "zip_longest", "findall", "finditer", "fullmatch", "match", "search", "split", "sub"),
}
_CONVERTERS = {"str": "printable", "format": "formattable", "bool": "truth", "dict": "pairs"}
_ARGUMENTS = dict.fromkeys(_READERS, "local") | _CONVERTERS
_METHODS = {name for kind in (str, dict, list, set) for name in dir(kind) if not name.startswith("_")}
_TYPES = ("str", "dict", "list", "set")
_OPAQUE = ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.NamedExpr | ast.IfExp | ast.BoolOp


@dataclass(frozen=True)
class Rewritten:
    code: str
    lines: dict[int, int]
    """For each line that begins a statement, the line where that begins in the cell."""


def rewrite(code: str) -> Rewritten:
    tree = _Rewriter().visit(ast.parse(code))
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        listing = isinstance(last.value, ast.Call) and getattr(last.value.func, "id", "") == "SHOW_VARS"
        last.value = _call("say" if listing else "show", last.value)
    text = ast.unparse(ast.fix_missing_locations(tree))
    pairs = zip(_statements(ast.parse(text)), _statements(tree), strict=True)
    return Rewritten(text, {new.lineno: old.lineno for new, old in pairs})


def _statements(tree: ast.AST) -> list[ast.stmt | ast.ExceptHandler]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.ExceptHandler)]


def _call(operation: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(PREFIX + operation, ast.Load()), list(arguments), [])


def _through(operation: str, value: ast.expr) -> ast.expr:
    """Wraps a value in a call to the operation. Spares the call where the value cannot be a stand-in."""
    return _call(operation, value) if isinstance(value, _OPAQUE) else value


def _test(value: ast.expr) -> ast.expr:
    match value:
        case ast.BoolOp():
            value.values = list(map(_test, value.values))
        case ast.Name() | ast.NamedExpr() | ast.Call(ast.Attribute(attr="lines" | "rows")):
            return _call("truth", value)
    return value


def _function(value: ast.expr) -> ast.expr:
    """Wraps a reference to a method in a lambda.

    Monty's own methods, such as `counts.get` and `str.lower`, can be called but not passed.
    """
    if not (isinstance(value, ast.Attribute) and value.attr in _METHODS):
        return value
    unbound = isinstance(value.value, ast.Name) and value.value.id in _TYPES
    owner, rest = (f"{PREFIX}a[0]", f"{PREFIX}a[1:]") if unbound else (f"{PREFIX}o", f"{PREFIX}a")
    maker = ast.parse(f"lambda {PREFIX}o: lambda *{PREFIX}a: {owner}.{value.attr}(*{rest})", mode="eval")
    return ast.Call(maker.body, [value.value], [])


class _Rewriter(ast.NodeTransformer):
    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        index = node.slice
        if not isinstance(node.ctx, ast.Load) or isinstance(index, ast.Tuple):
            return node
        if isinstance(index, ast.Slice):
            index = _call("slice", *(part or ast.Constant(None) for part in (index.lower, index.upper, index.step)))
        return _call("item", node.value, index)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and node.attr in _COMPUTED:
            return _call("attribute", node.value, ast.Constant(node.attr))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        function = node.func
        if isinstance(function, ast.Attribute):
            name, function.value = function.attr, self.visit(function.value)
        else:
            name, node.func = getattr(function, "id", ""), self.visit(function)
        node.args = [self.visit(argument) for argument in node.args]
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            keyword.value = _function(value) if keyword.arg == "key" else value
        if name in _ARGUMENTS and not (name == "search" and isinstance(function, ast.Name)):
            node.args = [_through(_ARGUMENTS[name], argument) for argument in node.args]
        match function, node.args:
            case ast.Name("map" | "filter"), [first, *_]:
                node.args[0] = _function(first)
            case ast.Name("next"), [(ast.GeneratorExp() | ast.Call(ast.Name("reversed"))) as first, *_]:
                node.args[0] = _call("iter", first)
            case ast.Name("SHOW_VARS"), []:
                node.args = [_call("locals")]
            case ast.Name("dir"), []:
                return ast.List([ast.Starred(_call("locals"), ast.Load())], ast.Load())
            case ast.Name("islice") | ast.Attribute(ast.Name("itertools"), "islice"), _:
                node.func = _call("islice").func
            case ast.Attribute(ast.Name("chain") | ast.Attribute(attr="chain"), "from_iterable"), _:
                node.func = _call("flattened").func
            case ast.Attribute(owner, "sort" | "sub"), _:
                node.func, node.args = _call(name).func, [owner, *node.args]
        return node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        parts = ast.List([self.visit(part) for part in node.values], ast.Load())
        return ast.Call(ast.Attribute(ast.Constant(""), "join", ast.Load()), [parts], [])

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        conversion = ast.Constant("" if node.conversion < 0 else chr(node.conversion))
        return _call("field", self.visit(node.value), conversion, self.visit(node.format_spec or ast.Constant("")))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add) and not (_is_number(node.left) or _is_number(node.right)):
            node.left, node.right = _through("local", node.left), _through("local", node.right)
        elif isinstance(node.op, ast.Mod) and isinstance(node.left, ast.Constant):
            if isinstance(node.right, ast.Tuple):
                node.right.elts = [_through("printable", value) for value in node.right.elts]
            node.right = _through("printable", node.right)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        node.value = _through("local", node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        self.generic_visit(node)
        if isinstance(node.value, ast.GeneratorExp):
            node.value = _call("iter", node.value)
        elif all(isinstance(target, ast.Tuple | ast.List) for target in node.targets):
            node.value = _through("local", node.value)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = _through("local", node.value)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        match node.ops, node.comparators:
            case [ast.In() | ast.NotIn()], [ast.Call(ast.Name("globals"), [])]:
                node.comparators = [_call("locals")]
            case [ast.In() | ast.NotIn() as operator], [whole] if isinstance(whole, _OPAQUE):
                found = _call("contains", node.left, whole)
                return found if isinstance(operator, ast.In) else ast.UnaryOp(ast.Not(), found)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Not):
            node.operand = _test(node.operand)
        return node

    def visit_If(self, node: ast.If | ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        node.test = _test(node.test)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        return self.visit_If(node)

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.ifs = list(map(_test, node.ifs))
        return node

    def visit_For(self, node: ast.For | ast.While) -> ast.stmt:
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(_call("tick")))
        return node

    def visit_While(self, node: ast.While) -> ast.stmt:
        return self.visit_For(node)

    def visit_Try(self, node: ast.Try) -> ast.stmt:
        """Puts a handler that re-raises KeyboardInterrupt before the others.

        FINAL and the time limit end a cell with KeyboardInterrupt, which no clause may catch.
        """
        self.generic_visit(node)
        if node.handlers:
            node.handlers.insert(0, ast.ExceptHandler(ast.Name("KeyboardInterrupt", ast.Load()), None, [ast.Raise()]))
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node


def _is_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)
