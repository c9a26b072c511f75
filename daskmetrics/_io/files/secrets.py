"""Keeping credentials and tokens out of names and messages."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

# A secret may hold slashes. Its colon is not that of a port, which buckets do not have.
CREDENTIALS = re.compile(
    r"(?<=://)[^/\s]*@|(?<=://)[^/\s:\[]+:(?!\d+/)[^\s@]*@|(?<=s3://)[^/\s:]+:[^\s@]*@"
)
# In a bucket, a question mark with no value after it is part of the key.
_QUERY = re.compile(r"(https?://[^\s?#]*|://[^\s?#]*(?=\?[^\s#]*=))\?[^\s#]*")


def redact(text: str) -> str:
    """Remove credentials and query strings from the URLs in `text`."""
    return _QUERY.sub(r"\1", CREDENTIALS.sub("", text))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)


def scrub(text: str, url: str, options: Mapping[str, object]) -> str:
    """Another library's message, without anything of `url` or `options` that may be secret."""
    text = redact(text)
    passwords = [found[:-1].rpartition(":")[2] for found in CREDENTIALS.findall(url)]
    for secret in sorted({*_strings(options), *passwords}, key=len, reverse=True):
        if len(secret) > 3 and not secret.startswith(("http://", "https://")):
            text = text.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return text
