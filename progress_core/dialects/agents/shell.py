"""Name the programs that a command line runs, without any of its values, which may be secrets.

This is no shell parser. It reads as far as it is sure what each word is, and stops there.
"""

import re
from collections.abc import Iterator

_READ_LENGTH = 4000
_MAX_PROGRAMS = 3

_EXPANSION = r"""\$\([^()'"`\\]*\) | \$\{[^{}'"`\\]*\} | \$(?![({'\[])"""
_WORD = rf"""(?: [^\s;&|<>()`'"\\$] | \\. | '[^']*' | "(?: [^"\\`$] | \\. | {_EXPANSION} )*" | {_EXPANSION} )+
    (?= [\s;&|<>)] | \Z)"""
_REDIRECTION = r"\d* (?: >> | [<>]& | >\| | [<>] ) | &>>?"
_TOKEN = re.compile(
    rf"""(?P<ignored> [^\S\n]+ | \\\n | \#[^\n]* | (?: {_REDIRECTION} ) [ ]* {_WORD} )
    | (?P<separator> && | \|\| | [;&\n)] | \((?!\() )
    | (?P<pipe> \|&? \s* )
    | (?P<word> {_WORD} )""",
    re.VERBOSE | re.DOTALL,
)
# The script's closing quote may lie beyond what is read.
_QUOTED = re.compile(r"""'([^']*)'?|"((?:[^"\\]|\\.)*)"?|\\(.)""", re.DOTALL)
_SHELL_CALL = re.compile(rf"(?:[\w./-]*/)?(?:ba|da|z)?sh +-l?c +((?:{_QUOTED.pattern}|[^\s;&|])+)", re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+\+?=")
_PROGRAM = re.compile(r"(?:[\w.~+/-]*/)?(\w[\w.+-]{0,39})")
_SUB_COMMAND = re.compile(r"[a-z][a-z:_-]{0,23}")
_LIKELY_SECRET = re.compile(r"""(?<==)['"]?([^\s'"]{6,})|(?<![\w-])((?=[a-zA-Z_-]*\d)[\w-]{16,})""")

# These lead up to a program, or set the scene for one.
_PREFIXES = {
    *("env", "sudo", "time", "timeout", "nohup", "exec"),
    *("if", "elif", "then", "else", "while", "until", "do", "{", "!"),
}
_SCENERY = {"cd", "pushd", "popd", "export", "set", "unset", "source", "true", "exit", "for", "done", "fi"}
# After these, a word in a program's place may be a value.
_OWN_GRAMMAR = {"case", "[[", "function"}
# Only these are known to take a sub-command: in `echo hunter2`, the second word is a value.
_HAVE_SUB_COMMANDS = {
    *("git", "gh", "hg", "jj", "make", "just", "bazel", "cargo", "go", "dotnet", "mvn", "gradle", "gradlew"),
    *("npm", "npx", "pnpm", "yarn", "bun", "deno", "pip", "pip3", "uv", "uvx", "poetry", "conda", "ruff"),
    *("bundle", "rails", "composer", "swift", "mix", "apt", "apt-get", "brew", "systemctl"),
    *("docker", "podman", "kubectl", "helm", "terraform", "aws", "gcloud", "az"),
}
# The word after one of these is itself a program or a script.
_RUNNERS = {"uv run", "poetry run", "bundle exec", "npm run", "pnpm run", "python -m", "python3 -m"}


def without_shell(command: str) -> str:
    """The start of a command, less the `bash -lc '…'` that an agent put round it."""
    command = command[:_READ_LENGTH].strip()
    call = _SHELL_CALL.match(command)
    return _QUOTED.sub(_unquoted, call[1]) if call else command


def programs_of(command: str) -> str | None:
    """`TOKEN=… git add . && git push` gives `git add, git push`."""
    names = [name for words in _commands(without_shell(command)) if (name := _name(words))]
    programs = list(dict.fromkeys([name for name in names if name not in _SCENERY] or names[:1]))
    return ", ".join(programs[:_MAX_PROGRAMS]) + (", …" if programs[_MAX_PROGRAMS:] else "") or None


def gives_away(description: str, command: str) -> bool:
    """Whether a description quotes the command, or repeats what may be a secret in it."""
    command = without_shell(command)
    secrets = (found[1] or found[2] for found in _LIKELY_SECRET.finditer(command))
    is_quoted = command.startswith(description.strip()) or (" " in command and command in description)
    return is_quoted or any(secret in description for secret in secrets)


def _unquoted(quoted: re.Match[str]) -> str:
    return quoted[1] or quoted[3] or re.sub(r'\\([$`"\\])', r"\1", quoted[2] or "")


def _commands(script: str) -> Iterator[list[str]]:
    """The words of the first command in each pipeline."""
    words: list[str] = []
    position, piped = 0, False
    while (token := _TOKEN.match(script, position)) and token[0] not in _OWN_GRAMMAR:
        position = token.end()
        if token[0] == "(" and words:
            break
        if token.lastgroup == "separator":
            yield words
            words, piped = [], False
        elif token.lastgroup == "pipe":
            piped = True
        elif token.lastgroup == "word" and not piped:
            words.append(token[0])
    yield words


def _name(words: list[str]) -> str | None:
    while words and (_ASSIGNMENT.match(words[0]) or words[0] in _PREFIXES):
        if words[1:] and words[1].startswith("-") and words[0] in _PREFIXES:
            return words[0]  # which of the next words are the option's values is not known
        words = words[2 if words[0] == "timeout" else 1 :]
    if not words or not (program := _PROGRAM.fullmatch(words[0])):
        return None
    name, rest = program[1], words[1:]
    while name == "git" and rest and rest[0] in ("-C", "-c", "--no-pager"):
        rest = rest[1 if rest[0] == "--no-pager" else 2 :]
    if rest[1:] and f"{name} {rest[0]}" in _RUNNERS and _SUB_COMMAND.fullmatch(rest[1]):
        return f"{name} {rest[0]} {rest[1]}"
    if rest and name in _HAVE_SUB_COMMANDS and _SUB_COMMAND.fullmatch(rest[0]):
        return f"{name} {rest[0]}"
    return name
