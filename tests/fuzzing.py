"""Fuzz the framer and every dialect: python -m tests.fuzzing SECONDS [MORE_STREAMS...]"""

import faulthandler
import json
import re
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path
from random import Random

from progress_core import Board, RunView, Tracker
from progress_core.dialects import NAMES
from progress_core.wire.markers import RECONNECTED
from tests.coding_agents.saved_sessions import LONG_SESSIONS
from tests.dialects.stand_ins import STAND_INS, revived
from tests.dialects.streams import ANSWERS, as_lines, as_sse, on_the_wire
from tests.support import FIXTURES

TYPED = rb'("type"\s*:\s*"|event: )%b["\r\n]'
NEVER = rb"(?!)"
# Written apart from the dialects, so that it can catch one that succeeds without its protocol's ending.
ENDINGS = {
    "native": rb'event"?\s*:\s*"?result',
    "minagent": rb'event"?\s*:\s*"?final',
    "ag-ui": TYPED % rb"RUN_FINISHED",
    "vercel": TYPED % rb"finish",
    "openai-chat": rb'"finish_reason"\s*:\s*"',
    "openai-responses": TYPED % rb"response\.completed",
    "anthropic": TYPED % rb"message_stop",
    "claude-code": TYPED % rb"result" + rb'|"isSidechain"',  # a session file has no closing line
    "codex": TYPED % rb"(turn\.completed|task_complete|token_count)",
    "acp": rb'"stopReason"',
    "opencode": TYPED % rb"step_finish",
    "copilot": TYPED % rb"result",
    "pi": TYPED % rb"agent_(end|settled)",
    "cursor": TYPED % rb"result",
    "gemini-cli": TYPED % rb"result",
    "gemini": rb'"finishReason"\s*:\s*"',
    "langgraph": rb"agent-progress\.run-status",
    "openai-agents": NEVER,
    "pydantic-ai": NEVER,
    "a2a": rb'"completed"|"TASK_STATE_COMPLETED"|"message"',
    "mcp": rb'"result"',
}
ENDED_BY_THEIR_SOURCE = "langgraph", "openai-agents"
DELTAS = ["a ", "b ", "c ", "d"]
GEMINI = [{"candidates": [{"content": {"parts": [{"text": "a"}]}, "finishReason": "STOP"}]}]
CONFIRMED = b'event: agent-progress.run-status\ndata: {"run": "success", "thread": {"status": "idle"}}\n\n'
LAYOUTS = [
    lambda events: json.dumps(events).encode(),
    lambda events: json.dumps(events, indent=2).encode(),
    lambda events: "".join(json.dumps(event, indent="\t") + "\n" for event in events).encode(),
    lambda events: timestamped(as_lines(events)),
    lambda events: timestamped(json.dumps(events, indent=2).encode()),
]
ODD_VALUES = [None, True, False, 0, -1, 2.5, 10**40, 1e999, "", "\ud83d", "<think>", "x" * 300, [], {}]
ODD_BYTES = [b"\n", b"\n\n", b"\r", b"\0", b"\xff", b"\xef\xbb\xbf", b'"', b"\\", b"{", b"data: ", b"id: 1\n"]
ODD_FRAMES = [b"data: [DONE]\n\n", b"event: error\n\n", b": ping\n\n", b"[" * 300 + b"\n", RECONNECTED]
JSON_IN_A_LINE = re.compile(rb"[{\[].*")


def frames_of(stream):
    return re.findall(rb"(?s).+?(?:\n\n|\Z)", stream) if b"data:" in stream else stream.splitlines(True)


def objects_in(frames):
    objects = []
    for found in JSON_IN_A_LINE.findall(b"".join(frames)):
        with suppress(ValueError):
            objects.append(json.loads(found))
    return [each for each in objects if isinstance(each, dict)]


def timestamped(stream):
    return b"".join(b"2026-01-02T03:04:05.6789012Z " + line for line in stream.splitlines(True))


def damaged(piece, random):
    """The piece cut short, and the piece with one odd byte."""
    place = random.randint(0, len(piece))
    return piece[:place], piece[:place] + random.choice(ODD_BYTES) + piece[place + 1 :]


class Fuzzer:
    def __init__(self, more_paths=()):
        paths = [*sorted(FIXTURES.rglob("*.sse")), *sorted(FIXTURES.rglob("*.jsonl")), *more_paths]
        streams = [Path(path).read_bytes() for path in paths]
        streams += [on_the_wire(dialect, answer(DELTAS)) for dialect, answer in ANSWERS.items()]
        streams += [as_lines(session(2, 1)) for session in LONG_SESSIONS.values()]
        streams += [
            as_sse(GEMINI),
            (FIXTURES / "dialects/langgraph-unconfirmed.sse").read_bytes() + CONFIRMED,
        ]
        self.groups = {
            dialect: [frames_of(as_lines(events(DELTAS)))] for dialect, events in STAND_INS.items()
        }
        for stream in streams:
            if dialect := next(iter(views_of([stream]).values())).dialect:
                self.groups.setdefault(dialect, []).append(frames_of(stream))
        self.words = {
            dialect: sorted({word for frames in group for word in re.findall(r'"([\w./-]+)"', str(frames))})
            for dialect, group in self.groups.items()
        }

    def check(self, seed):
        """Try one stream, which `seed` decides. Gives its dialect and its status."""
        random = Random(seed)
        dialect = NAMES[seed % len(NAMES)]
        frames = list(random.choice(self.groups[dialect]))
        for _ in range(random.randint(1, 5)):
            self.mutate(frames, dialect, random)
        options = {"dialect": random.choice([None, None, dialect]), "tool_details": random.random() < 0.5}
        stream, way = b"".join(frames), random.random()
        if way < (0.5 if dialect in STAND_INS else 0.1):
            return dialect, check_pushed(objects_in(frames), random, options)
        if way > 0.9:
            stream = timestamped(stream)
        elif way > 0.7:
            stream = laid_out(objects_in(frames), random, options)
            stream = random.choice([stream, *damaged(stream, random)])
        return dialect, check_fed(stream, random, options)

    def mutate(self, frames, dialect, random):
        index = random.randrange(len(frames) or 1)
        frame = frames[index] if frames else b""
        donor = random.choice(self.groups[random.choice([dialect] * 4 + [random.choice(NAMES)])])
        changed = JSON_IN_A_LINE.sub(lambda found: self.changed_json(found[0], dialect, random), frame)
        frames[index : index + 1] = random.choice(
            [
                *[[], [frame, frame], [random.choice(donor), frame], [random.choice(ODD_FRAMES), frame]],
                *([piece] for piece in damaged(frame, random)),
                *[[changed]] * 4,
                [frame, changed],
            ]
        )

    def changed_json(self, raw, dialect, random):
        try:
            return json.dumps(self.changed(json.loads(raw), self.words[dialect], random)).encode()
        except ValueError:
            return raw

    def changed(self, value, words, random):
        if not (isinstance(value, dict | list) and value) or random.random() < 0.1:
            return self.generated(words, random)
        key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if random.random() < 0.2:
            del value[key]
        else:
            value[key] = self.changed(value[key], words, random)
        return value

    def generated(self, words, random, depth=0):
        if depth == 3 or random.random() < 0.7:
            return random.choice(random.choice([ODD_VALUES, words]))
        items = [self.generated(words, random, depth + 1) for _ in range(random.randint(1, 4))]
        return items if random.random() < 0.3 else {random.choice(words): item for item in items}


def check_fed(stream, random, options):
    cuts = sorted(random.choices(range(len(stream) + 1), k=random.choice([3, 30])))
    views = views_of([stream], **options)
    assert views_of([stream[a:b] for a, b in pairwise([0, *cuts, None])], **options) == views, stream
    for view in views.values():
        check_view(view)
        assert view.status != "succeeded" or re.search(ENDINGS[view.dialect], stream), stream
    return view.status


def check_pushed(events, random, options):
    tracker = Tracker(**options)
    for event in events:
        tracker.push(revived(event))
    had_ended, end = tracker.ended, random.choice(["close", "source_returned", "source_raised", "cancel"])
    getattr(tracker, end)(*[ConnectionError("gone")] * (end == "source_raised"))
    check_view(view := tracker.view)
    if view.status == "succeeded":
        assert had_ended or end in ("close", "source_returned"), events
        if view.dialect in ENDED_BY_THEIR_SOURCE:
            assert end == "source_returned", events
        else:
            ending = rb"agent_run_result" if view.dialect == "pydantic-ai" else ENDINGS[view.dialect]
            assert re.search(ending, as_lines(events)), events
    return view.status


def check_view(view):
    assert view.ended
    assert (view.status == "succeeded") == (view.result is not None) == (view.error is None)
    assert RunView.model_validate_json(view.model_dump_json()).status == view.status


def laid_out(events, random, options):
    """The events in another layout, which must mean the same as JSON Lines."""

    def meaning(stream):
        return [
            (run.status, run.text, run.result, run.stages) for run in views_of([stream], **options).values()
        ]

    stream = random.choice(LAYOUTS)(events)
    assert meaning(stream) == meaning(as_lines(events)), stream
    return stream


def views_of(chunks, **options):
    board = Board(**options)
    for chunk in chunks:
        board.feed(chunk)
    board.close()
    return board.views


if __name__ == "__main__":
    fuzzer, outcomes = Fuzzer(sys.argv[2:]), Counter()
    deadline = time.process_time() + float(sys.argv[1])
    for seed in count(time.time_ns()):
        if time.process_time() > deadline:
            break
        faulthandler.dump_traceback_later(20, exit=True)  # a hang
        try:
            outcomes[fuzzer.check(seed)[1]] += 1
        except Exception as error:
            error.add_note(f"Seed: {seed}")
            raise
    print(f"{outcomes.total():,} streams, no fault: {dict(outcomes)}")
