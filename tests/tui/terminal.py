"""A program in a pseudo-terminal, and the screen that a person would see."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import threading

import pyte

from progress_adapters.literal import literal
from tests.support import wait_until

LEAVE_ALTERNATE_SCREEN = b"\x1b[?1049l"


class Terminal:
    """With `piped`, standard input is a pipe. Without `controlling`, the program has no /dev/tty."""

    def __init__(self, *command, size=(100, 30), piped=False, controlling=True, emulate=True, **environment):
        self._master, self._slave = pty.openpty()
        self._screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self._screen) if emulate else None
        self._lock = threading.Lock()
        self._closing = False
        self.output = bytearray()
        self.resize(*size)
        self._modes = termios.tcgetattr(self._slave)
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES", "NO_COLOR", "CI")}
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE if piped else self._slave,
            stdout=self._slave,
            stderr=self._slave,
            env=inherited | {"TERM": "xterm-256color", "PYTHONUTF8": "1"} | environment,
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0)) if controlling else None,
        )
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()
        self.hang_up()

    @property
    def text(self):
        with self._lock:  # `Screen.display` trips over wide characters that were half overwritten
            rows = [self._screen.buffer[y] for y in range(self._screen.lines)]
            return "\n".join(
                "".join(row[x].data for x in range(self._screen.columns)).rstrip() for row in rows
            )

    @property
    def scrollback(self):
        """What was printed after the app had left, without its colours."""
        return literal(self.output.rpartition(LEAVE_ALTERNATE_SCREEN)[2].decode())

    @property
    def restored(self):
        left = self.output.rfind(LEAVE_ALTERNATE_SCREEN) > self.output.rfind(b"\x1b[?1049h")
        cursor_is_back = self.output.rfind(b"\x1b[?25h") > self.output.rfind(b"\x1b[?25l")
        return left and cursor_is_back and termios.tcgetattr(self._slave) == self._modes

    def wait_for(self, words):
        try:
            wait_until(lambda: words in self.text)
        except AssertionError:
            raise AssertionError(f"{words!r} never appeared on:\n{self.text}") from None

    def wait_for_bytes(self, data):
        wait_until(lambda: data in self.output)

    def press(self, keys):
        os.write(self._master, keys.encode())

    def pipe(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def resize(self, columns, lines):
        with self._lock:
            self._screen.resize(lines, columns)
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", lines, columns, 0, 0))

    def hang_up(self):
        if self._master is not None:
            self._stop_reading()
            os.close(self._slave)
            os.close(self._master)
            self._master = None

    def exit_code(self):
        code = self.process.wait(60)
        self._stop_reading()
        assert b"Traceback" not in self.output, self.scrollback
        return code

    def _stop_reading(self):
        self._closing = True
        self._reader.join()

    def _read(self):
        while True:
            last_look = self._closing
            if select.select([self._master], [], [], 0.05)[0]:
                data = os.read(self._master, 65536)
                with self._lock:
                    self.output += data
                    if self._stream:
                        self._stream.feed(data)
                if self.process.poll() is None and last_look:
                    return
            elif last_look:
                return
