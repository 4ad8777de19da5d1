"""Copilot's plan: a Markdown checklist in older releases, and now a table that the model keeps with SQL.

The stream has only the statements. They are matched as text and never run.
"""

import re

from progress_core.dialects.json_dialect import Json
from progress_core.dialects.transcript import Transcript

_CHECKBOX = re.compile(r"^[ \t]*[-*] \[(.)\] +(.+)", re.MULTILINE)
_STRING = re.compile(r"'((?:[^']|'')*+)'")
# In these, each string has been replaced by its number, so that none can be taken for syntax.
_WRITE = re.compile(r"(?:insert(?: or \w+)? into|replace into|update|delete from) todos\b")
_INSERT = re.compile(r"[a-z ]+ todos ?\(([\w, ]+)\) ?values ?\((.*)\)")
_WHERE = r"(?: where (id|status) ?(?:=|in) ?\(?([\d', ]+)\)?)?"
_UPDATE = re.compile(rf"update todos set ((?:(?! where ).)*){_WHERE}")
_DELETE = re.compile(rf"delete from todos{_WHERE}")
_STATUSES = {"blocked": "unfinished"}

_Row = dict[str, str]


class Todos:
    def __init__(self, run: Transcript) -> None:
        self._run = run
        self._rows: dict[str, _Row] = {}

    def follow(self, tool: str, arguments: Json) -> None:
        """Apply a call that has succeeded."""
        match tool, arguments:
            case "update_todo", {"todos": str(checklist)}:
                boxes = _CHECKBOX.findall(checklist)
                self._run.set_plan(
                    (step.strip(), "done" if mark in "xX" else "pending") for mark, step in boxes
                )
            case "sql", {"query": str(query)}:
                self._query(query)

    def _query(self, query: str) -> None:
        pieces = _STRING.split(query)
        strings = [string.replace("''", "'") for string in pieces[1::2]]
        pieces[1::2] = (f"'{number}'" for number in range(len(strings)))
        statements = (" ".join(statement.split()) for statement in "".join(pieces).lower().split(";"))
        if writes := [statement for statement in statements if _WRITE.match(statement)]:
            if not all(self._apply(statement, strings) for statement in writes):
                self._rows.clear()  # what the table holds is no longer known
            rows = self._rows.items()
            self._run.set_plan(
                (row.get("title", key), _STATUSES.get(row["status"], row["status"])) for key, row in rows
            )

    def _apply(self, statement: str, strings: list[str]) -> bool:
        if insert := _INSERT.fullmatch(statement):
            columns = insert[1].replace(" ", "").split(",")
            for values in re.split(r"\) ?, ?\(", insert[2]):
                pairs = zip(columns, values.split(","), strict=False)
                row = {column: text for column, value in pairs for text in _strings_in(value, strings)}
                self._rows[row.get("id", str(len(self._rows)))] = {"status": "pending"} | row
        elif update := _UPDATE.fullmatch(statement):
            changes = re.findall(r"\b(title|status) ?= ?'(\d+)'", update[1])
            for key in self._chosen(update[2], update[3], strings):
                self._rows[key].update({column: strings[int(number)] for column, number in changes})
        elif delete := _DELETE.fullmatch(statement):
            for key in self._chosen(delete[1], delete[2], strings):
                del self._rows[key]
        else:
            return False
        return True

    def _chosen(self, column: str | None, values: str | None, strings: list[str]) -> list[str]:
        wanted = set(_strings_in(values or "", strings))
        return [key for key, row in self._rows.items() if column is None or row.get(column) in wanted]


def _strings_in(values: str, strings: list[str]) -> list[str]:
    return [strings[int(number)] for number in re.findall(r"'(\d+)'", values)]
