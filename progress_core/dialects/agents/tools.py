"""What the coding agents' own tools do, known by their names, and how a call to one is shown."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from progress_core.dialects.agents.shell import gives_away, programs_of, without_shell
from progress_core.dialects.calls import excerpt
from progress_core.dialects.json_dialect import Json
from progress_core.dialects.transcript import Transcript
from progress_core.events import MAX_NAME
from progress_core.json_values import cut_after
from progress_core.view import Stage

_TODO_LISTS = "TodoWrite", "write_todos", "todowrite", "update_todo", "updateTodos"
_PLAN_TOOLS = {*_TODO_LISTS, "TaskCreate", "TaskUpdate", "TaskList", "TaskGet", "todoread", "readTodos"}
_PATCH_TOOLS = "apply_patch", "patch"
_WRITING_TOOLS = {
    *("Edit", "MultiEdit", "NotebookEdit", "Write", "Delete", "Move", "File change", "replace", "write_file"),
    *("edit", "multiedit", "write", "create", "delete", *_PATCH_TOOLS),
}
_AGENT_TOOLS = {"Agent", "Task", "invoke_agent", "task", "subagent"}
_PATH_ARGUMENTS = "file_path", "notebook_path", "absolute_path", "dir_path"
# Other agents' names for the arguments of their own tools.
_ALIASES = {
    "filePath": "file_path",
    "targetDirectory": "dir_path",
    "globPattern": "pattern",
    "searchTerm": "query",
    **dict.fromkeys(("oldString", "old_str", "oldText"), "old_string"),
    **dict.fromkeys(("newString", "new_str", "newText"), "new_string"),
    **dict.fromkeys(("file_text", "fileText", "streamContent"), "content"),
}
_PATCHED_FILE = re.compile(r"^\*\*\* (?:Add File|Update File|Delete File|Move to): (.*\S)", re.MULTILINE)
# `https://name:1/2@host` has a slash in its password, so what looks like a port is not trusted before an `@`.
_HOST = re.compile(r"\bhttps?://(?:[^\s/]*@)?([\w.-]+|\[[\da-f:]+\])(?::\d+(?!\S*@))?(?=[/?#\s,)]|$)", re.I)

_SubjectAndDetails = tuple[str | None, Any]


def maintains_plan(stage: Stage) -> bool:
    """Whether a stage is a call that only keeps the agent's todo list, which the `plan` stage shows."""
    return stage.label in _PLAN_TOOLS and stage.kind == "tool" and stage.status != "failed"


def changed_files(stages: Iterable[Stage]) -> list[str]:
    """The files that the agent's editing tools changed, each once. What a command changed is not known."""
    stages = list(stages)
    # A change to several files has a stage for each beneath it.
    groups = {stage.parent for stage in stages if stage.kind == "tool"}
    edits = (stage for stage in stages if stage.label in _WRITING_TOOLS and stage.key not in groups)
    done = (edit for edit in edits if edit.status == "done" and edit.kind == "tool")
    return list(dict.fromkeys(edit.subject for edit in done if edit.subject))


def start_tool(
    run: Transcript, call_id: str, name: str, arguments: Any, *, parent: str | None = None, cwd: str = ""
) -> str | None:
    """Open the stage for a call, with its arguments in words. Returns its subject."""
    describe, cwd = _DESCRIBERS.get(name, _any_tool), cwd or run.directory
    subject: str | None
    if name in _PATCH_TOOLS and (paths := patched_files(arguments, cwd)):
        subject, details = files_subject(paths), ", ".join(paths)
    elif isinstance(arguments, dict):
        if name in _DESCRIBERS:
            arguments = {_ALIASES.get(key, key): value for key, value in arguments.items()}
        subject, details = describe(arguments, cwd)
    else:
        subject, details = None, arguments
    kind = "agent" if name in _AGENT_TOOLS else "tool"
    run.start(call_id, name, parent=parent, details=details, kind=kind, subject=subject)
    return subject


def show_patched_files(run: Transcript, call_id: str, name: str, arguments: Any) -> None:
    if name in _PATCH_TOOLS:
        show_files(run, call_id, name, patched_files(arguments, run.directory))


def show_files(run: Transcript, call_id: str, label: str, paths: list[str], *, failed: bool = False) -> None:
    """Give a change to several files a stage for each."""
    for path in paths if len(paths) > 1 else ():
        run.start(f"{call_id}/{path}", label, parent=call_id, kind="tool", subject=path)
        run.finish(f"{call_id}/{path}", status="failed" if failed else "done")


def files_subject(paths: list[str]) -> str:
    return paths[0] if len(paths) == 1 else f"{len(paths)} files"


def patched_files(arguments: Any, cwd: str = "") -> list[str]:
    patch = _text(arguments, "patchText", "input", "patch") if isinstance(arguments, dict) else str(arguments)
    return [short_path(path, cwd) for path in dict.fromkeys(_PATCHED_FILE.findall(patch))]


def short_path(path: str, cwd: str = "") -> str:
    """A path relative to `cwd` if it lies within it. One that is too long loses its start."""
    root = cwd.rstrip("/\\")
    if root and path.startswith(root) and path[len(root) : len(root) + 1] in ("", "/", "\\"):
        path = path[len(root) + 1 :] or "."
    path = path.removeprefix("./") or path
    return path if len(path) <= MAX_NAME else "…" + path[1 - MAX_NAME :]


def host_in(text: str) -> str | None:
    """The host of the first URL in a text."""
    found = _HOST.search(text[:2000])
    return found[1] if found else None


def listed(arguments: Any) -> Any:
    """Named arguments as `name: value, name: value`."""
    if not isinstance(arguments, dict):
        return arguments
    return ", ".join(f"{name}: {excerpt(value, 200)}" for name, value in arguments.items())


def output_tail(output: str, exit_code: object = None) -> str:
    """The end of a command's output, which is where it says what went wrong."""
    tail = " ".join(output[-2000:].split())
    tail = tail if len(tail) <= 250 else "…" + tail[cut_after(tail, len(tail) - 250) :]
    return ": ".join(filter(None, (f"exit code {exit_code}" if exit_code else "", tail)))


def _text(arguments: Json, *names: str) -> str:
    """The first of these arguments that is text. A model may send anything in any of them."""
    return next((value for name in names if isinstance(value := arguments.get(name), str) and value), "")


def _path(arguments: Json, cwd: str) -> str:
    return short_path(_text(arguments, *_PATH_ARGUMENTS, "path"), cwd)


def _excerpt(text: str) -> str:
    return f"`{excerpt(text, 60)}`"


def _command(arguments: Json, cwd: str) -> _SubjectAndDetails:
    command, description = _text(arguments, "command"), _text(arguments, "description")
    is_fit = description and not gives_away(description, command)
    return description if is_fit else programs_of(command), without_shell(command)


def _read(arguments: Json, cwd: str) -> _SubjectAndDetails:
    path = _path(arguments, cwd)
    match arguments:
        case {"start_line": int(first), "end_line": int(last)}:
            return path, f"{path}, lines {first}-{last}"
        case {"offset": int(first), "limit": int(count)}:
            return path, f"{path}, lines {first}-{first + count - 1}"
        case {"offset": int(first)} | {"start_line": int(first)}:
            return path, f"{path}, from line {first}"
        case {"limit": int(last)} | {"end_line": int(last)}:
            return path, f"{path}, lines 1-{last}"
    return path, path


def _edit(arguments: Json, cwd: str) -> _SubjectAndDetails:
    path = _path(arguments, cwd)
    match arguments:
        case {"old_string": str(old), "new_string": ""}:
            return path, f"{path}: remove {_excerpt(old)}"
        case {"old_string": str(old), "new_string": str(new)} if old:
            old, new = _from_first_change(old, new)
            every = "every " if arguments.get("replace_all") or arguments.get("allow_multiple") else ""
            return path, f"{path}: replace {every}{_excerpt(old)} with {_excerpt(new)}"
        case {"edits": list(edits)}:
            return path, f"{path}: {_counted(len(edits), 'edit')}"
        case {"content": str(content)} | {"new_source": str(content)} | {"new_string": str(content)}:
            return path, f"{path}: {_counted(len(content.splitlines()), 'line')}"
    return path, path


def _from_first_change(old: str, new: str) -> tuple[str, str]:
    """Both texts without the lines that they open with alike, which only locate the edit."""
    before, after = old.split("\n"), new.split("\n")
    pairs = enumerate(zip(before, after, strict=False))
    first = next((number for number, (was, now) in pairs if was != now), min(len(before), len(after)) - 1)
    return "\n".join(before[first:]), "\n".join(after[first:])


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


def _glob(arguments: Json, cwd: str) -> _SubjectAndDetails:
    files = _files(_path(arguments, cwd), short_path(_text(arguments, "pattern"), cwd))
    return files, files


def _grep(arguments: Json, cwd: str) -> _SubjectAndDetails:
    files = _files(_path(arguments, cwd), _text(arguments, "glob", "include_pattern", "include"))
    return files, f"{_excerpt(_text(arguments, 'pattern'))} in {files}"


def _files(folder: str, pattern: str) -> str:
    return "/".join(part.rstrip("/") for part in (folder, pattern) if part not in ("", ".")) or "."


def _fetch(arguments: Json, cwd: str) -> _SubjectAndDetails:
    request = _text(arguments, "url", "prompt")  # Gemini CLI has its URLs in the prompt
    return host_in(request), request


def _web_search(arguments: Json, cwd: str) -> _SubjectAndDetails:
    return None, _text(arguments, "query")


def _purpose(arguments: Json, cwd: str) -> _SubjectAndDetails:
    purpose = _text(arguments, "description", "agent_name", "subagent_type", "skill", "name", "title")
    return purpose, purpose


def _todo_list(arguments: Json, cwd: str) -> _SubjectAndDetails:
    todos = arguments.get("todos")
    return None, _counted(len(todos), "step") if isinstance(todos, list) else listed(arguments)


def _any_tool(arguments: Json, cwd: str) -> _SubjectAndDetails:
    subject = short_path(_text(arguments, *_PATH_ARGUMENTS), cwd) or host_in(_text(arguments, "url"))
    return subject, listed(arguments)


_DESCRIBERS: dict[str, Callable[[Json, str], _SubjectAndDetails]] = {
    **dict.fromkeys(("Bash", "PowerShell", "Monitor", "Command", "run_shell_command"), _command),
    **dict.fromkeys(("bash", "powershell", "shell"), _command),
    **dict.fromkeys(("Read", "LS", "read_file", "list_directory", "read", "view", "list", "ls"), _read),
    **dict.fromkeys(_WRITING_TOOLS, _edit),
    **dict.fromkeys(("Glob", "glob", "find"), _glob),
    **dict.fromkeys(("Grep", "grep_search", "search_file_content", "grep", "rg"), _grep),
    **dict.fromkeys(("WebFetch", "web_fetch", "webfetch", "webFetch"), _fetch),
    **dict.fromkeys(("WebSearch", "google_web_search", "websearch", "webSearch"), _web_search),
    **dict.fromkeys((*_AGENT_TOOLS, "Skill", "activate_skill", "update_topic", "skill", "sql"), _purpose),
    **dict.fromkeys(_TODO_LISTS, _todo_list),
}
