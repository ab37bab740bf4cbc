"""Redacts passwords and tokens from messages and stored files."""

import re

REDACTED = "***"

# Greedy up to the last @, since passwords may contain an unescaped @, / or space.
_URL_CREDENTIALS_PATTERN = re.compile(r"(\b[a-z][a-z0-9+]{1,15}://)[^\n]*@", re.IGNORECASE)
_SCHEMELESS_CREDENTIALS_PATTERN = re.compile(
    r"(?<![^\s\"'])(?![a-z][a-z0-9+]{1,15}://|[a-z]:[\\/])[^\s\"':]+:[^\s\"']+@", re.IGNORECASE
)
# Camera and webhook URLs may also contain secrets in the path and the query.
_URL_PATH_PATTERN = re.compile(
    r"(\b(?:rtsps?|rtmps?|https?|wss?)://[^/?#\s\"']+)[/?#][^\s\"']+", re.IGNORECASE
)


def redact_secrets(text: str) -> str:
    """Return `text` with the credentials, path and query of each URL replaced by REDACTED."""
    text = _SCHEMELESS_CREDENTIALS_PATTERN.sub(f"{REDACTED}@", text)
    return _URL_PATH_PATTERN.sub(rf"\1/{REDACTED}", _URL_CREDENTIALS_PATTERN.sub(rf"\1{REDACTED}@", text))
