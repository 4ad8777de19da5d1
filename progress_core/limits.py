"""How much a stream may ask of its reader."""

from dataclasses import asdict, dataclass

_MEANINGS = {
    "frame_bytes": "bytes in one frame",
    "run_bytes": "bytes in one run",
    "events": "events in one run",
    "bad_frames": "bad frames in a row",
    "stages": "stages in one run",
    "depth": "levels of nested stages",
    "open_runs": "open runs in one source",
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Limits:
    """Past any of these, a run fails with `limit_exceeded`. Below them, cost is linear in the input."""

    frame_bytes: int = 32 * 2**20
    run_bytes: int = 2**30
    events: int = 5_000_000
    bad_frames: int = 50_000
    stages: int = 100_000
    depth: int = 32
    open_runs: int = 10_000

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not isinstance(value, int) or value < 0:
                raise ValueError(f"The limit {name} must be a whole number of zero or more, not {value!r}.")


def explain(limits: Limits, name: str) -> str:
    return (
        f"Past the limit of {getattr(limits, name):,} {_MEANINGS[name]}. "
        f"Raise it with --limit {name}=N, or Limits({name}=N) in Python."
    )
