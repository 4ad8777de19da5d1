"""Real Redis servers, relays and workers, which a test may kill."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import redis

from tests.support import COMMAND, free_port, require, wait_until


class Process:
    def __init__(self, *arguments, **options):
        self._arguments, self._options = list(map(str, arguments)), options
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._arguments, **self._options)

    def kill(self):
        with self.process:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()


class RedisServer(Process):
    def __init__(self, folder, *settings, password=None):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        protocol = {"protocol": 2} if redis.VERSION >= (5,) else {}
        self.client = redis.Redis("127.0.0.1", self.port, password=password, retry=None, **protocol)
        fixed = ["--bind", "127.0.0.1", "--port", self.port, "--dir", folder, "--save", ""]
        login = ["--requirepass", password] if password else []
        super().__init__(require("redis-server"), *fixed, *login, *settings, stdout=subprocess.DEVNULL)

    def start(self):
        super().start()
        wait_until(self._answers)

    def kill(self):
        self.client.close()
        super().kill()

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()


class RelayServer(Process):
    def __init__(self, redis_url, *options):
        super().__init__(
            *COMMAND, "serve", redis_url, "--port", 0, *options, stdout=subprocess.PIPE, text=True
        )
        self.url = self.process.stdout.readline().split()[-1]


_WORKER = """
import sys
from progress_adapters import Emitter

with Emitter(sys.argv[1], part=sys.argv[2] or None) as emit:
    with emit.stage("work"):
        for line in sys.stdin:
            emit.text(line)
    if not sys.argv[2]:
        emit.result("whole")
"""


class Worker(Process):
    """Emits each line that it is told to say, and finishes when told to."""

    def __init__(self, url, part=""):
        super().__init__(
            sys.executable, "-c", _WORKER, url, part, stdin=subprocess.PIPE, text=True, bufsize=1
        )

    def say(self, text):
        self.process.stdin.write(text)

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(60)


@contextmanager
def forwarding(target_port, bytes_a_second=1e9):
    """Gives a port that leads to whichever `target_port()` is when a client connects."""

    def pump(source, target):
        with suppress(OSError):
            while piece := source.recv(16384):
                time.sleep(len(piece) / bytes_a_second)
                target.sendall(piece)
            target.shutdown(socket.SHUT_WR)

    def connect(near):
        with (
            suppress(OSError),
            near,
            socket.create_connection(("127.0.0.1", target_port())) as far,
            ThreadPoolExecutor() as pool,
        ):
            pool.submit(pump, near, far)
            pump(far, near)

    def accept(listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=connect, args=(listener.accept()[0],), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)
