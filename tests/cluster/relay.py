"""Stands between an engine and its database on loopback, and loses connections when told to."""

import socket
import threading
from contextlib import suppress


class Relay:
    def __init__(self, server):
        self._server = server
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self._threads = [threading.Thread(target=self._accept)]
        self.is_down = False
        self.is_silent = False  # It then accepts connections, and passes nothing on.
        self.refused = 0
        # What to do with each coming commit: lose its "answer", lose the "request", or "pass".
        self.commits = []
        self.disguise = lambda answer: answer

    def __enter__(self):
        self._threads[0].start()
        return self

    def __exit__(self, *_):
        _cut(self._listener)
        self._threads[0].join()
        self.cut_all()
        for thread in self._threads:
            thread.join()
        for each in (self._listener, *self._sockets):
            each.close()

    def through(self, url):
        port = self._listener.getsockname()[1]
        return url.replace(f":{self._server.port}/", f":{port}/") + "?sslmode=disable"

    def cut_all(self):
        _cut(*self._sockets)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self.is_down:
                    self.refused += 1
                    near.close()
                    continue
                far = socket.create_connection(("127.0.0.1", self._server.port))
                self._sockets += near, far
                deaf = threading.Event()
                for way in (self._requests, self._answers):
                    self._threads.append(threading.Thread(target=way, args=(near, far, deaf)))
                    self._threads[-1].start()

    def _requests(self, near, far, deaf):
        with suppress(OSError):
            while data := near.recv(65536):
                is_commit = b"INSERT INTO writers" in data and b"COMMIT" in data
                fate = self.commits.pop(0) if is_commit and self.commits else "pass"
                if fate == "request":
                    break
                if fate == "answer":
                    deaf.set()
                if not self.is_silent:
                    far.sendall(data)
        _cut(near, far)

    def _answers(self, near, far, deaf):
        with suppress(OSError):
            while (data := far.recv(65536)) and not deaf.is_set():
                near.sendall(self.disguise(data))
        _cut(near, far)


def _cut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
