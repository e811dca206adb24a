"""Where Monty falls short of Python: what a model is told beforehand, and the way round each error."""

import re

MODULES = (
    *("base64", "bisect", "collections", "copy", "csv", "dataclasses", "datetime", "decimal", "fnmatch", "functools"),
    *("hashlib", "itertools", "json", "math", "pathlib", "random", "re", "statistics", "time", "tomllib", "typing"),
    "unicodedata",
)

GAPS = (
    "This Python is Monty, a subset. It has no `yield`, `del`, `super()`, method decorators such as `@property`, "
    "subclasses of built-in types or exceptions, files outside `out/`, threads, `str.translate` or `re.VERBOSE`. "
    "Generator expressions, `map` and `filter` run to the end at once. "
    "In a regex, `$` does not match before a final newline. "
    f"Import only {', '.join(MODULES)}."
)

_INSTEAD_OF_MODULE = {
    "heapq": "Use sorted(items, key=...)[:n], or Counter.most_common(n).",
    "textwrap": "Slice the text, as in text[:200].",
    "string": "Write the characters out, or use re.",
    "operator": "Use a lambda.",
    "io": "csv.reader takes a list of lines, and a table has doc.rows().",
    "pprint": "Use json.dumps(value, indent=1, default=str).",
    "difflib": "Compare sets of lines or words, or use rank().",
    "urllib": "Take URLs apart with re.",
    "ipaddress": "Split addresses with str.split or re.",
    "concurrent": "For concurrent sub-calls, use llm_query_batched().",
    "threading": "For concurrent sub-calls, use llm_query_batched().",
    "pandas": "Use doc.rows(), collections and statistics.",
    "numpy": "Use lists, math and statistics.",
}
_FILE_ERROR = r"^(PermissionError|FileNotFoundError)"
_HINTS = {
    r"support yield": "Build a list and return it.",
    r"the 'del' statement": "Use d.pop(key) or items.pop(index), or set the variable to None.",
    r"method decorators": "Use a plain method or function.",
    r"name 'super' is not": "Call Base.method(self, ...).",
    r"subclassing '\w*(Exception|Error)'": "Raise a built-in exception, such as ValueError.",
    r"does not support subclassing": "Keep the value in an attribute of a plain class.",
    r"name '(vars|globals|dir)' is not": "SHOW_VARS() lists the variables.",
    r"'OrderedDict'": "A dict keeps its order.",
    r"'cmp_to_key'": "Give sorted() a key that returns a tuple.",
    r"'(asdict|astuple)'": "Build the dict or tuple from the fields.",
    r"attribute '(translate|maketrans)'": "Use str.replace or re.sub.",
    r"'re' has no attribute '(VERBOSE|X)'": "Begin the pattern with (?x).",
    r"'re' has no attribute 'subn'": "Use re.sub, and count with re.findall.",
    r"'datetime' has no attribute 'UTC'": "Use datetime.timezone.utc.",
    r"(name|attribute) '(exit|quit)'": "Use raise SystemExit.",
    r"TextIOWrapper' object has no": "Use print().",
    _FILE_ERROR: "There are no files. Read docs, and keep results in variables.",
    r"'list' object is not an iterator": "Call iter() on it first.",
    r"'(str|dict|list|set)'( object)? has no attribute": "If that is a method, call it: lambda x: x.method().",
    r"cannot suspend|^TypeError.*\b(Documents?|Piece|Lines|Rows|Cursor)\b": (
        "The corpus and the models cannot be reached from there. Fetch first, with .text, list(...) or a plain loop."
    ),
}


def hint(error: str, *, saves: bool = False) -> str:
    """The way round an error, given as `Type: message`, or nothing if it is no gap of Monty's."""
    if saves and re.search(_FILE_ERROR, error):
        return "In Monty: The only files are those under out/, which the user gets. Read docs for the corpus."
    if module := re.match(r"ModuleNotFoundError: No module named '(\w+)", error):
        return f"{_INSTEAD_OF_MODULE.get(module[1], '')} Monty has only {', '.join(MODULES)}.".lstrip()
    return next((f"In Monty: {way}" for sign, way in _HINTS.items() if re.search(sign, error)), "")
