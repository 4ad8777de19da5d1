"""The demo's runs, as the bytes that a server would send. All their data is made up."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from progress_adapters.sse import sse_frame

DISCLAIMER = "Demo: the shop, its products and its prices are made up."


class Product(BaseModel):
    model_config = ConfigDict(defer_build=True)

    name: str
    price: float = Field(ge=0)
    rating: float = Field(ge=0, le=5)


class Products(BaseModel):
    model_config = ConfigDict(defer_build=True)

    products: list[Product]


class Chunk(NamedTuple):
    delay: float  # seconds since the chunk before
    data: bytes


_Step = tuple[float, str, Any]  # a delay, an event's name, its data


def _stage(delay: float, key: str, status: str, label: str | None = None, **fields: Any) -> _Step:
    return (
        delay,
        "progress",
        {"stage": key, "status": status, **({"label": label} if label else {}), **fields},
    )


def _words(text: str) -> list[_Step]:
    return [(0.04, "text", {"delta": word + " "}) for word in text.split(" ")]


_PRODUCTS = [
    {"name": "Steel flask 保温杯", "price": 24.5, "rating": 4.7},
    {"name": "Canvas tote 帆布袋", "price": 12.0, "rating": 4.4},
    {"name": "Tea sampler 茶叶礼盒", "price": 18.9, "rating": 4.8},
]
_UNDERSTAND = [
    _stage(0, "understand", "running", "Understanding the request 理解需求"),
    _stage(0.7, "understand", "done", detail="gifts for a commuter, under $30"),
]
_QUERY = [
    _stage(0.1, "query", "running", "Querying products 查询商品", completed=0, total=3),
    _stage(0.4, "query", "running", completed=1),
    _stage(0.4, "query", "running", completed=2),
]
_COMPOSE = [
    _stage(0.1, "compose", "running", "Composing the answer 整理结果"),
    *_words("Three gifts fit the budget. The tea sampler (茶叶礼盒) is rated best, the flask lasts longest."),
    _stage(0.2, "compose", "done"),
    (0, "usage", {"input_tokens": 412, "output_tokens": 38, "cost_usd": 0.0018}),
    (0.3, "result", {"products": _PRODUCTS}),
]
_NORMAL = [*_UNDERSTAND, *_QUERY, _stage(0.4, "query", "done", completed=3), *_COMPOSE]
_RESEARCH = [
    *_UNDERSTAND,
    _stage(0.1, "query", "running", "Querying three shops"),
    _stage(0.1, "north", "running", "North Market", parent="query", completed=0, total=40),
    _stage(0.1, "harbour", "running", "Harbour Goods", parent="query"),
    _stage(0.1, "teahouse", "running", "Teahouse 茶馆", parent="query"),
    _stage(0, "catalogue", "running", "Reading the catalogue", parent="teahouse"),
    _stage(0, "reviews", "pending", "Weighing reviews"),
    _stage(0, "compose", "pending", "Composing the answer 整理结果"),
    *_words("Looking in three shops for gifts that suit a commuter."),
    _stage(0.1, "north", "running", completed=12),
    _stage(0.2, "catalogue", "done", detail="2 pages"),
    _stage(0, "stock", "running", "Checking stock", parent="teahouse"),
    _stage(0.2, "harbour", "failed", detail="429 Too Many Requests"),
    _stage(0.4, "stock", "done"),
    _stage(0, "teahouse", "done", detail="6 products"),
    _stage(0.1, "north", "running", completed=21),
    _stage(0.3, "harbour", "running"),
    *_words("Harbour Goods turned the first request down, so I am asking again."),
    (0, "usage", {"input_tokens": 268, "output_tokens": 27, "cost_usd": 0.0012}),
    _stage(0.1, "north", "running", completed=29),
    _stage(0.6, "north", "done", completed=40),
    _stage(0.5, "harbour", "done", detail="11 products"),
    _stage(0.1, "query", "done", detail="57 products"),
    *(_stage(0.2, "reviews", "running", completed=count, total=120) for count in (0, 45, 90)),
    _stage(0.2, "reviews", "done", completed=120),
    (0, "text", {"delta": "\n\n"}),
    *_COMPOSE,
]
_SHOP_DOWN = {"message": "The product service is unavailable 商品服务不可用", "code": "tool_failed"}

QUESTION_STAGE = "approval"
_PAY = {"message": "Pay $18.90 for the tea sampler?", "schema": {"type": "boolean"}}
_ASK = [
    *_UNDERSTAND,
    *_QUERY,
    _stage(0.4, "query", "done", completed=3),
    *_words("The tea sampler is rated best and is in stock."),
    _stage(0.2, QUESTION_STAGE, "running", "Asking for approval", kind="question", question=_PAY),
]
_AFTER_ANSWER: dict[bool, list[_Step]] = {
    True: [
        _stage(0, QUESTION_STAGE, "done"),
        _stage(0.1, "order", "running", "Placing the order"),
        _stage(0.7, "order", "done"),
        *_words("I have ordered it."),
        (0.2, "result", {"products": _PRODUCTS[2:]}),
    ],
    False: [
        _stage(0, QUESTION_STAGE, "done"),
        *_words("I have ordered nothing."),
        (0.2, "result", {"products": []}),
    ],
}

_SCRIPTS: dict[str, list[_Step]] = {
    "normal": _NORMAL,
    "tool-failure": [*_UNDERSTAND, *_QUERY, (0.6, "error", _SHOP_DOWN)],
    "duplicates": _NORMAL,
    "split": _NORMAL,
    "merged": _NORMAL,
    "truncated": _NORMAL,
    "parallel": _RESEARCH,
    "needs-input": [
        *_UNDERSTAND,
        _stage(0.1, "order", "running", "Placing the order"),
        *_words("The tea sampler is rated best and is in stock. I need your approval to pay for it."),
        (0.8, "stop", {"reason": "needs_input", "message": "Pay $18.90 for the tea sampler?"}),
    ],
    "cancelled": [
        *_UNDERSTAND,
        *_QUERY,
        (0.5, "stop", {"reason": "cancelled", "message": "An operator stopped it."}),
    ],
    "invalid-result": [*_NORMAL[:-1], (0.3, "result", {"products": [{**_PRODUCTS[0], "price": "ask us"}]})],
    "question": [  # as it goes where no answer can come
        *_ASK,
        _stage(0, QUESTION_STAGE, "unfinished"),
        (0, "stop", {"reason": "needs_input", "message": _PAY["message"]}),
    ],
}
ALL_SCENARIOS = tuple(_SCRIPTS)
SCENARIOS = tuple(name for name in _SCRIPTS if name != "question")  # those that always end the same way
SEVERAL = ("parallel", "normal", "tool-failure", "needs-input", "truncated")  # played side by side


def chunks(scenario: str, after_id: int = 0) -> list[Chunk]:
    """A scenario's stream, or what is left of it after an event. Empty if no whole frame is left."""
    frames = _frames(_SCRIPTS[scenario])[after_id:]
    match scenario:
        case "duplicates":  # each progress event comes again, two events late
            late = [
                None,
                None,
                *(frame.data if b"event: progress" in frame.data else None for frame in frames),
            ]
            pairs = zip(frames, late, strict=False)
            return [Chunk(frame.delay, (repeat or b"") + frame.data) for frame, repeat in pairs]
        case "split":
            return [piece for frame in frames for piece in _cut_inside_characters(frame)]
        case "merged":
            groups = [frames[start : start + 6] for start in range(0, len(frames), 6)]
            return [Chunk(sum(f.delay for f in group), b"".join(f.data for f in group)) for group in groups]
        case "truncated":
            return [*frames[:-1], Chunk(frames[-1].delay, frames[-1].data[:70])] if frames[1:] else []
    return frames


def until_question() -> list[Chunk]:
    """The `question` scenario, as far as it goes without an answer."""
    return _frames(_ASK)


def after_answer(approved: bool) -> list[Chunk]:
    return _frames([*_ASK, *_AFTER_ANSWER[approved]])[len(_ASK) :]


def _frames(steps: list[_Step]) -> list[Chunk]:
    return [
        Chunk(delay, sse_frame(name, data, number)) for number, (delay, name, data) in enumerate(steps, 1)
    ]


def _cut_inside_characters(frame: Chunk) -> Iterator[Chunk]:
    start, delay = 0, frame.delay
    for end, byte in enumerate(frame.data, 1):
        if byte >= 0xE0:  # the first of a Chinese character's three bytes
            yield Chunk(delay, frame.data[start:end])
            start, delay = end, 0.005
    yield Chunk(delay, frame.data[start:])
