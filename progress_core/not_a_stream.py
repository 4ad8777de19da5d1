"""Say what came instead of events, from its first bytes."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

from progress_core.json_values import quote


def describe(head: bytes) -> str:
    text = head.removeprefix(BOM_UTF8).decode(errors="replace").strip()
    start = quote(" ".join(text.split()))
    if not text:
        return "No events arrived: the input is empty."
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or re.match(rb"\0?(?:[\t-~]\0){4}", head):
        return "No events arrived: the input is UTF-16. Save it as UTF-8."
    if head.startswith(b"\x1f\x8b"):
        return "No events arrived: the input is compressed with gzip. Unpack it first."
    if b"\0" in head or text.count("\ufffd") > len(text) / 4:
        return "No events arrived: the input is binary data, not text."
    if re.search(r"<(!doctype html|html|head|body|title)\b", text, re.IGNORECASE):
        title = re.search(r"<title[^>]*>([^<]+)", text, re.IGNORECASE)
        return "No events arrived: the input is an HTML page" + (f' ("{quote(title[1])}").' if title else ".")
    if text.startswith(("{", "[{", "[\n", "[\r")):
        return f"No events arrived: the input is JSON, but not one known event on each line: {start}"
    return f"No events arrived: nothing in the input is a valid event. It starts: {start}"
