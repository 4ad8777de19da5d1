"""Put the caller's times on events, without mixing two clocks in one view."""

from progress_core.events import Event


class StreamClock:
    """Once a stream gives times of its own, the caller's times are shifted onto the stream's clock."""

    def __init__(self) -> None:
        self.shift = 0.0

    def stamp(self, events: list[Event], at: float | None) -> list[Event]:
        if at is None:
            return events
        stamped = []
        for event in events:
            name, data, event_id, run, own_time, size = event
            if own_time is None:
                event = Event(name, data, event_id, run, at + self.shift, size)
            else:
                self.shift = own_time - at
            stamped.append(event)
        return stamped
