"""Keeps secrets out of what other programs say. A server may echo a password or a token, whole or cut short."""

from collections import deque
from itertools import groupby

_TELLING_LENGTH = 12
"""This much of a secret is hidden wherever it turns up."""

_secrets: set[str] = set()
_tokens: deque[str] = deque(maxlen=64)


def note_secret(secret: str) -> None:
    if secret:
        _secrets.add(secret)


def note_token(token: str) -> None:
    """Tokens come and go for as long as the process lives, so only the latest are kept."""
    _tokens.append(token)


def redacted(text: str) -> str:
    is_secret = [False] * len(text)
    for secret in [*_secrets.copy(), *_tokens.copy()]:
        length = min(len(secret), _TELLING_LENGTH)
        for start in range(len(text) - length + 1):
            if text[start : start + length] in secret:
                is_secret[start : start + length] = [True] * length
    runs = groupby(zip(text, is_secret, strict=True), key=lambda each: each[1])
    return "".join("***" if hidden else "".join(char for char, _ in run) for hidden, run in runs)
