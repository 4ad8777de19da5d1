"""A window on any number of lines. Only those in sight are drawn, and only those that changed are sent."""

import re
from functools import lru_cache
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.color import TRANSPARENT
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from progress_adapters.tui.lines import ACTIVE, PLAIN, QUIET, STRONG, Line, fitted, marked

MARGINS = 3  # the cursor on the left; a gap and the scroll bar on the right
_WHEEL_LINES = 3


class Pane(Widget, can_focus=True):
    """Scrolling lines under a heading. Not a `ScrollView`, which lays the screen out whenever it grows."""

    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home,g", "move(-1000000000)", show=False),
        Binding("end,G", "move(1000000000)", show=False),
    ]

    class Moved(Message):
        """The user has scrolled, or moved the cursor or the focus."""

    def __init__(self) -> None:
        super().__init__()
        self.top = 0
        self.room = 0  # for lines, below the heading
        self.line_width = 0
        self.footer: list[Line] = []  # below the lines, and never scrolled
        self.wanted: re.Pattern[str] | None = None
        self._drawn: list[Line] = []

    def move(self, lines: int) -> None:
        raise NotImplementedError

    def paint(self) -> None:
        raise NotImplementedError

    def pick(self, line: int) -> None:
        """A line was clicked."""

    def set_height(self, height: int, *, gap: bool = False) -> None:
        self.display = height > 0
        self.styles.height = height
        self.room = max(height - 1 - len(self.footer) - gap, 0)

    def title(self, words: str) -> Segment:
        return Segment(words, STRONG + (ACTIVE if self.has_focus else PLAIN))

    def window(self, length: int, keep: int | None = None) -> slice:
        """The lines in sight, after scrolling no further than needed to have `keep` among them."""
        if keep is not None:
            self.top = min(max(self.top, keep - self.room + 1), keep)
        self.top = max(min(self.top, length - self.room), 0)
        return slice(self.top, self.top + self.room)

    def draw(self, heading: Line, lines: list[Line], length: int, cursor: range = range(0)) -> None:
        thumb = self._thumb(length)
        drawn = [[Segment(" "), *heading]]
        for y, line in enumerate(lines):
            line = list(marked(line, self.wanted)) if self.wanted else line
            if y in thumb:
                line = [*fitted(line, self.line_width), Segment(" ┃", QUIET)]
            drawn.append([Segment("▌" if self.top + y in cursor else " ", ACTIVE), *line])
        drawn += ([Segment(" "), *line] for line in self.footer)
        before, self._drawn = self._drawn, drawn
        changed = [y for y in range(max(len(before), len(drawn))) if before[y : y + 1] != drawn[y : y + 1]]
        if changed:
            self.refresh(*(Region(0, y, self.line_width + MARGINS, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        """Draw without Textual's code for borders and padding, which halves the cost of a frame."""
        look, width, filters = self.visual_style, self.size.width, self.get_line_filters()
        strips = []
        for y in crop.line_range:
            strip = _strip(tuple(self._drawn[y]) if y < len(self._drawn) else (), look.rich_style, width)
            for line_filter in filters:
                strip = strip.apply_filter(line_filter, look.background or TRANSPARENT)
            strips.append(strip.crop(*crop.column_span))
        return strips

    def action_move(self, lines: int) -> None:
        self.move(lines)
        self.paint()
        self.post_message(self.Moved())

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.room - 1, 1))

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.action_move(-_WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.action_move(_WHEEL_LINES)

    def on_click(self, event: events.Click) -> None:
        if 0 < event.y < len(self._drawn) - len(self.footer):
            self.pick(self.top + event.y - 1)
            self.paint()
        self.post_message(self.Moved())

    def watch_has_focus(self, _has_focus: bool) -> None:
        self.paint()

    def _thumb(self, length: int) -> range:
        if length <= self.room:
            return range(0)
        size = max(self.room * self.room // length, 1)
        start = round((self.room - size) * self.top / (length - self.room))
        return range(start, start + size)


@lru_cache(maxsize=512)
def _strip(line: tuple[Segment, ...], style: Style, width: int) -> Strip:
    """A line as Textual draws it. Cached, since scrolling shows the same lines again."""
    segments = Segment.apply_style((segment for segment in line if segment.text), style)
    return Strip(segments).adjust_cell_length(width, style)
