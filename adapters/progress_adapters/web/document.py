"""The page as one HTML document that loads nothing, whether it is served or saved."""

import json
import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any, Literal

from progress_core.wording import RUN_WORDS

Kind = Literal["served", "saved"]

_SHARED = ["dom.js", "time.js", "text.js", "result.js", "stages.js", "run.js", "list.js"]
_MODULES: dict[Kind, list[str]] = {
    "served": [*_SHARED, "connection.js", "control.js", "demo.js", "served.js"],
    "saved": [*_SHARED, "saved.js"],
}


def document(kind: Kind, setup: dict[str, Any]) -> str:
    """`setup` reaches the script as JSON. All is ASCII, so no encoding can garble it."""
    data = json.dumps({"words": RUN_WORDS, **setup}, separators=(",", ":"))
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


def token_form(*, was_wrong: bool) -> str:
    """The page that asks for the token. It has no script."""
    problem = "That is not this server's token." if was_wrong else ""
    return Template(_asset("token.html")).substitute(style=_asset("page.css"), problem=problem)


def token_form_policy() -> str:
    style = _fingerprint(_asset("page.css"))
    return f"default-src 'none'; style-src {style}; img-src data:; form-action 'self'; frame-ancestors 'none'"


def _script(kind: Kind) -> str:
    """The modules become one, since a saved file has nowhere to import from."""
    return re.sub(r"(?m)^import .*\n", "", "\n".join(map(_asset, _MODULES[kind])))


@cache
def _asset(name: str) -> str:
    return (files(__package__) / "page" / name).read_text("ascii")


def _fingerprint(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
