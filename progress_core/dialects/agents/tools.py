"""What the coding agents' own tools do, known by their names."""

from collections.abc import Iterable

from progress_core.view import Stage

_PLAN_TOOLS = {"TodoWrite", "TaskCreate", "TaskUpdate", "TaskList", "TaskGet", "write_todos"}
_WRITING_TOOLS = {"Edit", "MultiEdit", "NotebookEdit", "Write", "File change", "replace", "write_file"}


def maintains_plan(stage: Stage) -> bool:
    """Whether a stage is a call that only keeps the agent's todo list, which the `plan` stage shows."""
    return stage.label in _PLAN_TOOLS and stage.kind == "tool" and stage.status != "failed"


def changed_files(stages: Iterable[Stage]) -> list[str]:
    """The files that the agent's editing tools changed, each once. What a command changed is not known."""
    stages = list(stages)
    groups = {stage.parent for stage in stages}  # a change to several files has a stage for each beneath it
    edits = (stage for stage in stages if stage.label in _WRITING_TOOLS and stage.key not in groups)
    return list(dict.fromkeys(edit.subject for edit in edits if edit.subject and edit.status == "done"))
