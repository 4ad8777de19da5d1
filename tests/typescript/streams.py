"""Streams made from a seed: mostly sound, with every kind of flaw that the docs speak of."""

import json
import math
from random import Random

KEYS = ["a", "b", "c", "d", "e", "查询", "__proto__"]
STATUSES = ["pending", "running", "running", "running", "done", "failed", "unfinished"]
WORDS = ["Hi", " there", "", "\n", "杯", "😀", "\ud83d", "\ude00", "a\u2028b", "<b>", 'say "NaN"', "\\"]
ODD = [None, True, "", "3", -1, 1.5, [], {}, math.nan, -math.inf, "😀" * 200, "😀" * 201, "\udc00"]
ODD_IDS = ["", "x", "007", "2", -1, 0, 1.5, True, 2**60, 2**60 + 1, "9" * 30, "1" + "0" * 30]
NOISE = [
    ": comment\n\n",
    "event: ping\ndata: x\n\n",
    "data:\n\n",
    "data: [DONE]\n\n",
    "id: 3\n\n",
    "retry: 5\n\n",
    "event: thought\ndata: {}\n\n",
    "a log line\n",
    '{"level": "info"}\n',
    '{"event": "heartbeat"}\n',
    '{"event": "thought"}\n',
    " \n",
]
BOM = b"\xef\xbb\xbf"
SPLINTERS = [b"\n", b"\r", b"\n\n", b"\xff", b"\0", b":", b" ", b'"', b"{", BOM]
LIMITS = {"frame_bytes": 200, "run_bytes": 900, "events": 10, "stages": 4, "depth": 2}


def make(seed):
    """A stream, and the options to read it with."""
    random = Random(seed)
    is_native, is_sse = random.random() < 0.75, random.random() < 0.6
    events = _native(random) if is_native else _minagent(random)
    pieces = []
    for number, (name, data) in enumerate(events, 1):
        envelope = {"event": name, "data": data}
        if is_native:
            envelope |= _marks(random, number)
        pieces.append(_write(random, envelope, is_sse, may_wrap=is_native))
        if random.random() < 0.08:
            pieces.append(random.choice(NOISE))
        if random.random() < 0.08:
            pieces.insert(random.randrange(len(pieces) + 1), random.choice(pieces))
        if is_native and is_sse and random.random() < 0.02:
            pieces.append(random.choice(pieces)[: random.randrange(30)] + ": agent-progress reconnected\n\n")
    text = "".join(pieces).replace("\n", random.choice(["\n", "\n", "\r\n", "\r"]))
    stream = text.encode(errors="backslashreplace")
    while random.random() < 0.35:
        stream = _mutate(random, stream)
    if not is_native:
        # Damage before minagent is recognised is not compared: the two count it differently.
        stream = _write(random, {"event": "step", "data": {"kind": "start"}}, is_sse, False).encode() + stream
    return random.choice([b"", b"", b"", BOM]) + stream, _options(random)


def _native(random):
    choice = random.choice
    for _ in range(random.randrange(14)):
        name = choice(["progress"] * 5 + ["text", "text", "usage"])
        if name == "progress":
            optional = {"label": choice(WORDS) + "!", "detail": choice([*WORDS, "😀" * 2001])}
            optional |= {"completed": choice([0, 2, 0.5]), "total": 5, "later": [1]}
            required = {"stage": choice(KEYS), "status": choice(STATUSES), "parent": choice([*KEYS, None])}
            yield name, _fields(random, required, optional)
        elif name == "text":
            yield name, _fields(random, {"delta": choice(WORDS)}, {"reset": choice([True, False])})
        else:
            yield (
                name,
                _fields(random, {}, {"input_tokens": choice([0, 9]), "output_tokens": 3, "cost_usd": 0.25}),
            )
    deep = json.loads("[" * (levels := choice([128, 129])) + "]" * levels)
    optional = {"code": choice(["busy", 429]), "stage": choice(KEYS)}
    reason = choice(["cancelled", "needs_input", "truncated"])
    endings = [
        ("result", {"items": [choice(WORDS)], choice(WORDS): 1}),
        ("result", choice([*ODD, 0, False, deep, {"score": [math.nan]}])),
        ("error", _fields(random, {"message": "It broke"}, optional)),
        ("stop", _fields(random, {"reason": reason}, {"message": "Go on?"})),
    ]
    yield from random.sample(endings, choice([0, 1, 1, 1, 2]))


def _minagent(random):
    choice = random.choice
    for index in range(random.randrange(12)):
        call = {
            "id": choice(["c1", "c2", "c1#3", 7, "", None, "k" * 190]),
            "name": choice(["add", " find ", "", "n" * 201]),
        }
        yield choice(
            [
                ("token", _fields(random, {"text": choice(WORDS)}, {})),
                ("token", {"text": "word"}),
                ("tool_call", choice([call] * 9 + [{"name": "add"}, {"id": "c1"}]) | {"arguments": {}}),
                ("tool_result", choice([call] * 9 + [{"name": "add"}, {"id": "c1"}]) | {"result": "5"}),
                ("step", _fields(random, {"index": index, "kind": "tool_call"}, {})),
            ]
        )
    endings = [
        ("final", _fields(random, {"content": choice(["Five", None, {"sum": 5}])}, {})),
        ("error", _fields(random, {"detail": "It broke"}, {})),
    ]
    yield from random.sample(endings, choice([0, 1, 1, 1, 2]))


def _fields(random, required, optional):
    data = required | {name: value for name, value in optional.items() if random.random() < 0.35}
    flaw = random.random()
    if data and flaw < 0.1:
        data[random.choice(list(data))] = random.choice(ODD)
    elif data and flaw < 0.12:
        del data[random.choice(list(data))]
    return random.choice(ODD) if flaw > 0.98 else data


def _marks(random, number):
    marks = {"id": random.choice([number] * 12 + [random.randrange(15), random.choice(ODD_IDS), None])}
    if random.random() < 0.6:
        marks["at"] = number / 2 if random.random() < 0.95 else random.choice(["3", True, math.nan, None])
    if random.random() < 0.1:
        marks["run"] = random.choice(["one", "one", "two", "", 5])
    return marks


def _write(random, envelope, is_sse, may_wrap):
    def dump(value, **options):
        return json.dumps(value, ensure_ascii=random.random() < 0.5, **options)

    if not is_sse:
        return dump(envelope) + "\n"
    if may_wrap and random.random() < 0.2:
        return random.choice(["", "id: 4\n", "event: message\n"]) + f"data: {dump(envelope)}\n\n"
    lines = [f"event: {envelope['event']}"]
    lines += [
        f"data: {line}" for line in dump(envelope["data"], indent=random.choice([None] * 4 + [0])).split("\n")
    ]
    if envelope.get("id") is not None:
        lines.insert(random.choice([0, len(lines)]), f"id: {envelope['id']}")
    return "\n".join(lines) + "\n\n"


def _mutate(random, stream):
    at = random.randrange(len(stream) + 1)
    return random.choice(
        [
            stream[:at],
            stream[at:],
            stream.rstrip(),
            stream[:at] + stream[at + random.randrange(1, 20) :],
            stream[:at] + random.choice(SPLINTERS) + stream[at:],
        ]
    )


def _options(random):
    limit = random.choice(list(LIMITS))
    choices = {
        "strict": True,
        "stages": random.sample(KEYS, random.randrange(1, 4)),
        "run_id": "one",
        "limits": {limit: random.randint(1, LIMITS[limit])},
    }
    return {name: value for name, value in choices.items() if random.random() < 0.15}
