"""A real nginx."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support import free_port, require, wait_until

CONF = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    %s
}
"""


@contextmanager
def nginx(folder, servers):
    """Gives its URL. `servers` listens on 127.0.0.1:8080, which is moved to a free port."""
    port = free_port()
    (folder / "nginx.conf").write_text(CONF % servers.replace("127.0.0.1:8080;", f"127.0.0.1:{port};"))

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([require("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until(listens)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
