"""Turn the other layouts that people save events in back into one frame a line, cut anywhere."""

import re

TIME = rb"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d:\d\d(?:\.\d{1,12})?(?:[Zz]|[+-]\d\d:\d\d)[ \t]?"
_LEADING_TIME = re.compile(rb"\n(?:\xef\xbb\xbf)?" + TIME)
_LONGEST_TIME = 48

_IN_STRING = rb'(?:[^"\\\n]++|\\.)*+'
_UP_TO_A_BRACE = re.compile(rb'(?:[^{}"]++|"%b")*+' % _IN_STRING)
_REST_OF_STRING = re.compile(_IN_STRING)
_BETWEEN_OBJECTS = re.compile(rb"(?:[\s,\]]++|\[(?=[\s{\]]))*+")


class WithoutTimes:
    """Removes the RFC 3339 time that a CI or container log puts before each line."""

    def __init__(self) -> None:
        self._held = b"\n"  # the start of a line, which may turn out to be a time

    def take(self, chunk: bytes) -> bytes:
        was_holding, text = bool(self._held), self._held + chunk
        last_line = text.rfind(b"\n")
        cut = last_line if last_line >= 0 and len(text) - last_line < _LONGEST_TIME else len(text)
        text, self._held = text[:cut], text[cut:]
        # A held line end is given at once, since it may end a frame, and so is not given again.
        return (_LEADING_TIME.sub(b"\n", text) + self._held[:1])[was_holding:]

    def close(self) -> bytes:
        return _LEADING_TIME.sub(b"\n", self._held)[1:]


class OneObjectALine:
    """Puts each object of a JSON array, or each indented object, on a line of its own. Other lines pass."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = self._in_other_line = False
        self._last = b""  # the last byte in this object that is not white space
        self._held = b""  # its meaning depends on the next byte

    def take(self, chunk: bytes) -> bytes:
        text, position, self._held = self._held + chunk, 0, b""
        out: list[bytes] = []
        while position < len(text):
            if self._in_other_line:
                end = text.find(b"\n", position) + 1
                self._in_other_line = not end
                out.append(text[position : (position := end or len(text))])
            elif self._in_string:
                position = self._string(text, position, out)
            elif self._depth:
                position = self._object(text, position, out)
            else:
                position = self._gap(text, position, out)
        return b"".join(out)

    def close(self) -> bytes:
        return self._held

    def _gap(self, text: bytes, start: int, out: list[bytes]) -> int:
        end = _skip(_BETWEEN_OBJECTS, text, start)
        out.append(b"\n" * text.count(b"\n", start, end))
        if text[end : end + 2] == b"[":
            self._held = b"["
        elif text[end : end + 1] == b"{":
            self._depth, self._last = 1, b"{"
            out.append(b"{")
        else:
            self._in_other_line = end < len(text)
            return end
        return end + 1

    def _object(self, text: bytes, start: int, out: list[bytes]) -> int:
        end = _skip(_UP_TO_A_BRACE, text, start)
        out.append(text[start:end].replace(b"\n", b" "))
        before, found = out[-1].rstrip()[-1:] or self._last, text[end : end + 1]
        self._last, self._in_string = found or before, found == b'"'
        if found == b"{" and before in b"{}":  # not JSON: the open object was torn, and this is the next
            out.append(b"\n")
            self._depth = 0
        self._depth += (found == b"{") - (found == b"}")
        out.append(found if self._depth else b"}\n")
        return end + 1

    def _string(self, text: bytes, start: int, out: list[bytes]) -> int:
        end = _skip(_REST_OF_STRING, text, start)
        if text[end : end + 2] == b"\\":
            self._held = b"\\"
            out.append(text[start:end])
            return end + 1
        found = text[end : end + 1]
        out.append(text[start : end + 1])
        self._in_string = found in (b"", b"\\")
        if found == b"\n":  # no string holds one, so the object was torn
            self._depth = 0
        return end + 1


def _skip(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
