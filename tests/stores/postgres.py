"""A real PostgreSQL server, and a pooler in front of it, on loopback."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import psycopg

from tests.redis_streams.processes import Process
from tests.support import free_port, require, wait_until

PASSWORD = "hunter2"
_NOT_ROOT = (
    {"user": "nobody"} if os.name == "posix" and os.getuid() == 0 else {}
)  # both refuse to run as root
_databases = count()


def _program(name):
    """Debian keeps these off the path."""
    return next(
        iter(glob.glob(f"/usr/lib/postgresql/*/bin/{name}") + glob.glob(f"/usr/sbin/{name}")), None
    ) or require(name)


class _Server(Process):
    def __init__(self):
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp())  # nobody cannot enter pytest's folders
        if _NOT_ROOT:
            shutil.chown(self.folder, "nobody")

    def run(self, *arguments):
        super().__init__(*arguments, stderr=subprocess.DEVNULL, cwd=self.folder, **_NOT_ROOT)

    def start(self):
        super().start()
        wait_until(self._answers)

    def url(self, database="postgres"):
        return f"postgresql://app:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def _answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True

    def kill(self):
        with self.process:
            self.process.send_signal(signal.SIGQUIT)  # at once, and with its children

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder)


class PostgresServer(_Server):
    def __init__(self):
        initdb = _program("initdb")
        super().__init__()
        (self.folder / "password").write_text(PASSWORD)
        setup = [
            initdb,
            "data",
            "-U",
            "app",
            "--pwfile=password",
            "-A",
            "password",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(setup, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **_NOT_ROOT)
        self.run(_program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", self.port, "-k", "")

    def new_database(self):
        name = f"test{next(_databases)}"
        self.execute(f"CREATE DATABASE {name}")
        return name

    def execute(self, sql, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None


class Pooler(_Server):
    """PgBouncer in transaction mode."""

    def __init__(self, server):
        program = _program("pgbouncer")
        super().__init__()
        (self.folder / "users").write_text(f'"app" "{PASSWORD}"')
        (self.folder / "pooler.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 3\n"
            "server_idle_timeout = 1\n"
        )
        self.run(program, "pooler.ini")
