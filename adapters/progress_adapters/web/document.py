"""The page as one HTML document that loads nothing, whether it is served or saved."""

import json
import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from html import escape
from importlib.resources import files
from string import Template
from typing import Any, Literal

Kind = Literal["served", "saved"]

LANGUAGES = ["en", "zh-Hans"]  # each has a table in page/words
_SHARED = ["dom.js", "words.js", "text.js", "result.js", "stages.js", "run.js", "list.js"]
_MODULES: dict[Kind, list[str]] = {
    "served": [*_SHARED, "connection.js", "form.js", "questions.js", "demo.js", "served.js"],
    "saved": [*_SHARED, "saved.js"],
}


def document(kind: Kind, setup: dict[str, Any]) -> str:
    """`setup` reaches the script as JSON. All is ASCII, so no encoding can garble it."""
    data = json.dumps(
        {"words": {language: words(language) for language in LANGUAGES}, **setup}, separators=(",", ":")
    )
    return Template(_asset("page.html")).substitute(
        policy=policy(kind),
        style=_asset("page.css"),
        script=_script(kind),
        setup=data.replace("<", "\\u003c"),  # so that no text can close its element
    )


@cache
def policy(kind: Kind) -> str:
    """The Content-Security-Policy: our own script and style, and no way to turn a string into markup."""
    rules = [
        "default-src 'none'",
        f"script-src {_fingerprint(_script(kind))}",
        f"style-src {_fingerprint(_asset('page.css'))}",
        "img-src data:",
        *(["connect-src 'self'"] if kind == "served" else []),
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
    ]
    return "; ".join(rules)


@cache
def words(language: str) -> dict[str, Any]:
    table: dict[str, Any] = json.loads(_asset(f"words/{language}.json"))
    return table


def token_form(wanted_languages: str, *, was_wrong: bool) -> str:
    """Asks for the token, in the first of these languages that we have. It has no script."""
    wanted = re.findall(r"(?:^|,)\s*([a-z]+)", wanted_languages.lower())
    language = next((ours for tag in wanted for ours in LANGUAGES if ours.split("-")[0] == tag), "en")
    said = {part: escape(words(language)[f"token.{part}"]) for part in ("title", "label", "wrong", "open")}
    problem = said["wrong"] if was_wrong else ""
    return Template(_asset("token.html")).substitute(
        said, style=_asset("page.css"), language=language, problem=problem
    )


def token_form_policy() -> str:
    style = _fingerprint(_asset("page.css"))
    return f"default-src 'none'; style-src {style}; img-src data:; form-action 'self'; frame-ancestors 'none'"


def _script(kind: Kind) -> str:
    """The modules become one, since a saved file has nowhere to import from."""
    return "".join(map(_scoped, map(_asset, _MODULES[kind])))


def _scoped(module: str) -> str:
    """In a function, so that only what it exports is seen by the others."""
    exports = ", ".join(re.findall(r"(?m)^export (?:async )?\w+ (\w+)", module))
    body = re.sub(r"(?m)^(import .*\n|export )", "", module)
    return f"const {{{exports}}} = (() => {{\n{body}return {{{exports}}};\n}})();\n"


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text("utf-8")


def _fingerprint(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
