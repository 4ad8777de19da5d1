"""Native events, valid and not, with few enough keys and ids that they collide."""

from hypothesis import strategies as st

KEYS = st.sampled_from("abcd")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)
DATA = {
    "progress": st.fixed_dictionaries(
        {"stage": KEYS, "status": st.sampled_from(["pending", "running", "done", "failed", "unfinished"])},
        optional={"parent": KEYS, "label": st.sampled_from(["A", "查询"]), "completed": st.integers(-1, 5)},
    ),
    "text": st.fixed_dictionaries(
        {"delta": st.sampled_from(["a", "茶 ", "\n", "", "\ud83d", "\ude80"])},
        optional={"reset": st.booleans()},
    ),
    "usage": st.fixed_dictionaries({}, optional={"input_tokens": st.integers(0, 9)}),
    "result": JSON,
    "error": st.fixed_dictionaries({"message": st.just("boom")}, optional={"stage": KEYS}),
    "stop": st.fixed_dictionaries(
        {"reason": st.sampled_from(["cancelled", "needs_input", "truncated", "?"])}
    ),
    "other": JSON,
}
IDS = st.integers(0, 30) | st.sampled_from([None, "x", "y", "7", 300, 10**12])


def envelope(*names):
    return st.sampled_from(names).flatmap(
        lambda name: st.fixed_dictionaries({"id": IDS, "event": st.just(name), "data": DATA[name]})
    )


RUNS = st.builds(
    lambda body, ending: body + ending,
    st.lists(envelope("progress", "progress", "text", "text", "usage", "other"), max_size=25),
    st.lists(envelope("result", "result", "error", "stop"), max_size=2),
)
