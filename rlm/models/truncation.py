"""Tells from a reply's usage that the server cut the prompt without saying so."""

import re

from rlm.models.protocol import Request

# No tokenizer puts much more than one of these into a token: a short word, three digits, or two East Asian letters.
_PIECE = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{1,2}|[^\W\d_]{1,8}|\d{1,3}")
_LEAST_TOKENS_PER_PIECE = 0.7
_ORDINARY_BYTES_PER_TOKEN = 5
_SMALLEST_WINDOW = 500
_LONG_PROMPT = 4000
_FULL_WITHIN = 8


def was_cut(request: Request, reported: int, window: int) -> bool:
    """Whether `reported` input tokens cannot stand for the whole of this request."""
    if window - _FULL_WITHIN <= reported <= window:
        return True
    # Pieces are counted, and not bytes, since a token can hold dozens of spaces or dashes.
    if not reported or request.size <= reported * _ORDINARY_BYTES_PER_TOKEN:
        return False
    texts = (request.system, *(message.content for message in request.messages))
    least = _LEAST_TOKENS_PER_PIECE * sum(len(_PIECE.findall(text)) for text in texts)
    # Some servers leave what they had cached out of the count, which then is smaller than any window.
    return reported < least and (reported >= _SMALLEST_WINDOW or least > _LONG_PROMPT)
