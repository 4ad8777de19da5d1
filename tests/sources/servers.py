"""A server that can misbehave in every way, since it writes to its sockets by hand."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Call(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.close_connection = True
        self.server.calls.append(self)
        with suppress(OSError):
            self.server.handler(self)

    do_GET = do_POST = do_PUT = answer

    def begin(self, status=200, **headers):
        """Start a chunked body. Unless `end` is called, the connection breaks."""
        self.send_response(status)
        usual = {"content_type": "text/event-stream", "transfer_encoding": "chunked", "connection": "close"}
        for name, value in (usual | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def send(self, data):
        if data:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def end(self):
        self.wfile.write(b"0\r\n\r\n")

    def reply(self, data=b"", status=200, **headers):
        self.begin(status, **headers)
        self.send(data)
        self.end()

    def hold(self, seconds=30):
        """Keep the connection open. Says whether the client left."""
        self.connection.settimeout(seconds)
        try:
            return self.connection.recv(1) == b""
        except ConnectionResetError:
            return True
        except TimeoutError:
            return False

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    daemon_threads = False

    def __init__(self, handler, tls=None):
        super().__init__(("127.0.0.1", 0), Call)
        self.handler, self.calls = handler, []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,))
        self._thread.start()

    def stop(self):
        self.shutdown()
        self._thread.join()
        for call in self.calls:
            with suppress(OSError):
                call.connection.shutdown(socket.SHUT_RDWR)
        self.server_close()
