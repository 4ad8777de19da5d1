"""Say what came instead of events. The input may hold a prompt, so `describe` quotes none of it."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE

from progress_core.json_values import quote

_HTML = re.compile(r"<(!doctype html|html|head|body|title)\b", re.IGNORECASE)
_COMPRESSED = {
    b"\x1f\x8b": ("gzip", "gzip -dc"),
    b"\x28\xb5\x2f\xfd": ("zstd", "zstd -dc"),
    b"\xfd7zXZ": ("xz", "xz -dc"),
    b"BZh": ("bzip2", "bzip2 -dc"),
    b"PK\x03\x04": ("zip", "unzip -p"),
}


def describe(head: bytes) -> str:
    text = _text(head)
    if not text:
        return "No events arrived: the input is empty."
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or re.match(rb"\0?(?:[\t-~]\0){4}", head):
        return "No events arrived: the input is UTF-16. Save it as UTF-8."
    for magic, (name, unpack) in _COMPRESSED.items():
        if head.startswith(magic):
            advice = f"Unpack it first: {unpack} FILE | agent-progress watch -"
            return f"No events arrived: the input is compressed with {name}. {advice}"
    if re.fullmatch(r"(?:(?::.*+|(?:id|retry): ?\w*+(?!:))\s*+)++", text):
        return "No events arrived: the stream was open, but carried only keep-alives."
    if b"\0" in head or text.count("\ufffd") > len(text) / 4:
        return "No events arrived: the input is binary data, not text."
    if _HTML.search(text):
        return "No events arrived: the input is an HTML page."
    if re.fullmatch(r"(id|event):[^\r\n]*data:[^\r\n]*", text):
        return "No events arrived: the input has lost its line ends. Give its bytes, not its lines."
    if re.match(r"\[?\s*\{", text):
        return "No events arrived: the input is JSON, but in a format that no dialect knows."
    return "No events arrived: the input is text in a format that no dialect knows."


def describe_object(type_name: str) -> str:
    return (
        f"No events arrived: the source gave objects of the type {type_name}, which no dialect knows. "
        "Give the framework's own stream or the SDK's raw events, or write a Dialect for these."
    ) + (' For LangGraph, pass version="v2".' if type_name in ("dict", "tuple") else "")


def gist(head: bytes) -> str:
    """A page's title, or else the first words, on one line."""
    text = " ".join(_text(head).split())
    if not _HTML.search(text):
        return quote(text)
    title = re.search(r"<title[^>]*>([^<]+)", text, re.IGNORECASE)
    return f'an HTML page ("{quote(title[1])}")' if title else "an HTML page"


def _text(head: bytes) -> str:
    return head.decode("utf-8-sig", "replace").strip()
