"""Replaces credentials of well-known shapes, in linear time, keeping every line break."""

import re
from collections.abc import Iterable, Iterator

MASK = "[masked]"

_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=%3D)|(?<=%20))"
_NAMES = ("password", "passwd", "passphrase", "pwd", "_pass", "secret", "token", "key", "credential", "_auth")
_KEY_KINDS = ("api", "access", "private", "account", "signing", "encryption", "master", "license", "subscription")
_NAME = (
    r"(?i:password|passwd|passphrase|[_;]pwd|_pass|secret|token|credentials?|_auth"
    rf"|(?:secret|{'|'.join(_KEY_KINDS)})[_-]?key(?:_base)?)"
)
_KEY_BLOCK = r"(?s)(-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----)((?:(?!-----(?:END|BEGIN) ).){0,14000}+)"
_BASE64 = r"[A-Za-z0-9+/=]"

# A rule is compiled only when one of its words is in the lower-cased text, since a hook pays for each compilation.
_TOKENS = (
    (("sk-",), r"sk-(?=[\w-]{0,60}[A-Z0-9])(?:(?:ant|proj|svcacct|admin|or)-[\w-]{16,}|[A-Za-z0-9]{20}[\w-]*)"),
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})"),
    (("akia", "asia"), r"A[KS]IA[A-Z0-9]{16}\b"),
    (("aiza", "ya29.", "gocspx-"), r"(?:AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,})"),
    (("xox", "xapp-"), r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}"),
    (("glpat-", "glrt-", "pypi-age", "dckr_pat_"), r"(?:glpat-|glrt-|pypi-AgE|dckr_pat_)[\w-]{20,}"),
    (("hf_", "npm_", "gsk_", "xai-", "pplx-", "r8_"), r"(?:hf_|npm_|gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{30,}"),
    (("dop_v1_", "shpat_", "dapi"), r"(?:dop_v1_|shpat_|dapi)[a-f0-9]{32,}"),
    (("sg.", "hvs."), r"(?:SG\.[\w-]{20,24}\.[\w-]{30,}|hvs\.[\w-]{24,})"),
    (("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{20,}"),
    (("eyj",), r"eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]*)?"),
)
_AFTER_A_LEAD = (
    (("://",), r"(://[^\s/:@\"']{0,128}+:)(?![${<%*])[^\s/\"']{1,200}(?=@[\w\[])"),
    (("hooks.slack.com",), r"(hooks\.slack\.com/services/)[\w/]{20,}"),
    (("sig=", "signature="), r"([?&](?:sig|X-Amz-Signature|X-Goog-Signature)=)[\w%+/=]{20,}"),
    (
        ("authorization",),
        r"(?i)(authorization[\\\"']{0,3}[ ]?[:=][ \\\"']{0,4}(?:(?:basic|bearer|token|apikey|bot|negotiate) +"
        r"(?=[\w.~+/=-]{6})|(?=[a-z_.-]{0,40}\d)(?=[\w.~+/=-]{16})))[\w.~+/=-]+",
    ),
    (("bearer ",), r"([Bb]earer )(?=[A-Za-z_.-]{0,40}\d)[\w.~+/=-]{16,}"),
    (("curl ",), r"( (?:-u|--user) [\"']?[\w.@-]{1,64}:)(?![${<])[^\s\"']+"),
)
_ASSIGNED = (
    rf"(?P<name>{_NAME})(?P<sign>[\\\"']{{0,3}}[ \t]{{0,8}}(?:=>|:=|[:=])(?![=:])[ \t]{{0,8}})"
    r"(?:(?P<quote>\\?[\"'])(?P<quoted>(?:(?!(?P=quote))[^\n]){1,200}+)(?=(?P=quote))"
    r"|(?:\\?[\"'])?(?P<bare>[^\s\"'\\,;&]++))"
)
_FLAG = r"(--(?:password|token|secret|api-key) )(?=[A-Za-z_]{0,40}\d)[^\s\"']{6,}"
_NOT_A_VALUE = r"(?i)(?:none|null|nil|true|false|undefined|str|string|bytes|required|\d{1,3}|\W+)[)\]}:.]*"
_REFERENCE = r"[A-Za-z_]\w*(?:(?:\.|->|::)[A-Za-z_]\w*)*(?:[(\[<].*|[)\]}:]+)|[A-Za-z_]+(?:(?:\.|->|::)[A-Za-z_]\w*)+"
_STREAM_CHARS = 2**20
_OVERLAP = 2**14


def mask(text: str) -> str:
    lowered = text.lower()
    text = mask_key_blocks(text)
    for words, shape in _TOKENS:
        if any(word in lowered for word in words):
            text = re.sub(_START + shape, MASK, text, flags=re.ASCII)
    for words, shape in _AFTER_A_LEAD:
        if any(word in lowered for word in words):
            text = re.sub(shape, rf"\1{MASK}", text)
    if _names_a_secret(lowered):
        text = re.sub(_ASSIGNED, _assignment, text)
        if "--" in text:
            text = re.sub(_FLAG, rf"\1{MASK}", text)
    return text


def _names_a_secret(lowered: str) -> bool:
    """Whether the text holds a word that may name a secret.

    Logs often speak of a plain key, for which the long pattern need not be compiled.
    """
    named = [name for name in _NAMES if name in lowered]
    return bool(named) and (named != ["key"] or any(kind in lowered for kind in _KEY_KINDS))


def mask_key_blocks(text: str) -> str:
    """Masks private key blocks: the one shape that spans lines, and so has to go before lines are picked out."""
    if "PRIVATE KEY" not in text:
        return text
    return re.sub(_KEY_BLOCK, _key_block, text)


def _key_block(match: re.Match[str]) -> str:
    opening, body = match[1], match[2]
    if not re.search(_BASE64 + "{40}", body[:400]):
        return match[0]  # Code that only names the marker.
    if match.string.startswith("-----END ", match.end()):
        return opening + MASK + "\n" * body.count("\n")
    # A key that was cut short may be followed by anything, so only what looks like its lines goes.
    return opening + re.sub(rf"{_BASE64}{{40,}}(\r?\n)?(?(1)(?:{_BASE64}{{1,39}}+(?!\S))?)", rf"{MASK}\1", body)


def mask_field(name: str, value: str) -> str:
    """Masks a value whose name lies apart from it, as in JSON or a table."""
    if any(word in name.lower() for word in (*_NAMES, "authorization")):
        pair = f'{name[-40:]}="{value[:150]}"'
        if value and MASK in mask(pair) and MASK not in mask(value[:150]):
            return MASK
    return mask(value)


def mask_stream(pieces: Iterable[str]) -> Iterator[str]:
    """Masks a text of any size, however it was cut."""
    held = ""
    for piece in pieces:
        held += piece
        if len(held) >= _STREAM_CHARS:
            cut = _safe_cut(held)
            yield mask(held[:cut])
            held = held[cut:]
    yield mask(held)


def _safe_cut(text: str) -> int:
    end = len(text) - _OVERLAP
    key = text.rfind("-----BEGIN ", end - 2 * _OVERLAP, end + 11)
    if key > 0:
        return key
    for mark in ("\n", ",", ";", " "):
        if (at := text.rfind(mark, end - _OVERLAP, end)) > 0:
            return at + 1
    return end


def _assignment(match: re.Match[str]) -> str:
    part = "quoted" if match["quote"] else "bare"
    if not _is_secret(match["name"].lower(), match["sign"], match[part], bool(match["quote"])):
        return match[0]
    return match[0][: match.start(part) - match.start()] + MASK


def _is_secret(name: str, sign: str, value: str, quoted: bool) -> bool:
    """Tells `password=hunter2` from `password=password`, `token = next(tokens)` and `secret: str`."""
    if value.startswith(("${", "$(", "{", "<", "%s", "%(", MASK)) or re.fullmatch(_NOT_A_VALUE, value):
        return False
    if re.fullmatch(r"\$[A-Za-z_]+", value):
        return False
    wordy = value.replace("_", "").replace("-", "").isalpha()
    # Parsers have tokens too.
    if name == "token" and (len(value) < 6 or " " in value or (wordy and len(value) < 16)):
        return False
    if quoted:
        return not value.startswith((" ", ")", ","))
    if value[0] in "([*" or (len(value) < 60 and re.fullmatch(_REFERENCE, value)) or "(" in value[:40]:
        return False
    if wordy:
        named = "_" in value or name.strip("_;") in value.lower()
        return not named and (sign == "=" or (len(value) >= 20 and not value.islower()))
    return len(value) >= 4
