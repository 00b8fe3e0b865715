"""Stands before a broker's SASL_PLAINTEXT listener, and refuses each login with an error that repeats it."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

_SASL_AUTHENTICATE, _AUTHENTICATION_FAILED = 36, 58


@contextmanager
def echoing_logins(broker_address):
    """Gives its own address."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.broker, server.daemon_threads = broker_address.split(":"), True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def _frame(stream):
    return stream.read(int.from_bytes(stream.read(4)))


def _sized(data, width=4):
    return len(data).to_bytes(width) + data


def _refusal(request):
    version, correlation = int.from_bytes(request[2:4]), request[4:8]
    words = b"you said " + bytes(each for each in request[10:] if 32 <= each < 127)
    code, lifetime = _AUTHENTICATION_FAILED.to_bytes(2), bytes(8 if version else 0)
    if version < 2:
        return correlation + code + _sized(words, 2) + _sized(b"") + lifetime
    words = words.ljust(200)
    length = bytes([(len(words) + 1) & 0x7F | 0x80, (len(words) + 1) >> 7])
    return correlation + b"\0" + code + length + words + b"\1" + lifetime + b"\0"


class _Handler(StreamRequestHandler):
    def handle(self):
        with (
            suppress(OSError),
            socket.create_connection(self.server.broker) as broker,
            broker.makefile("rb") as answers,
        ):
            while request := _frame(self.rfile):
                if int.from_bytes(request[:2]) == _SASL_AUTHENTICATE:
                    self.wfile.write(_sized(_refusal(request)))
                else:
                    broker.sendall(_sized(request))
                    self.wfile.write(_sized(_frame(answers)))
