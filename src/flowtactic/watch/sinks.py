"""The outputs of the watcher. Each raises an OSError for a line that it did not take."""

import base64
import http.client
import json
import os
import socket
import threading
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol
from urllib.parse import SplitResult, quote, unquote, urlsplit

from flowtactic.errors import FlowtacticError, OutputError
from flowtactic.incidents.incident import Incident, Status
from flowtactic.output.exports.common import PRODUCT
from flowtactic.output.records import Renderer

TIMEOUT_SECONDS = 10.0


class RefusedLineError(OSError):
    """The receiver works, but objects to this one line."""


class Sink(Protocol):
    # Names its queue in the state.
    kind: str
    # For messages. It holds no secret.
    label: str

    def line(self, incident: Incident, status: Status, render: Renderer) -> str:
        # JSON in ASCII has no control character, so a log's text cannot forge a second line.
        # It bears the present time, since a SIEM orders lines by that and searches only the latest.
        return json.dumps(render(incident, status, datetime.now(UTC)))

    def send(self, line: str) -> None: ...


class File(Sink):
    kind = "file"

    def __init__(self, path: Path) -> None:
        self._path, self.label = path, str(path)

    def create(self) -> None:
        try:
            if self._is_regular():
                self._path.open("ab").close()
        except OSError as error:
            raise OutputError(f"cannot write {self._path}: {error.strerror}") from error

    def _is_regular(self) -> bool:
        return self._path.is_file() or not self._path.exists()

    def send(self, line: str) -> None:
        data, regular = f"{line}\n".encode(), self._is_regular()
        # Opened each time, so that the file can be rotated.
        with self._path.open("a+b" if regular else "ab") as file:
            if regular:
                file.seek(max(file.tell() - len(data), 0))
                begun = file.read().rpartition(b"\n")[2]
                # A write that was cut short is finished, so that every line is whole.
                data = data[len(begun) :] if data.startswith(begun) else b"\n" + data
            file.write(data)
            file.flush()
            if regular:
                os.fsync(file.fileno())


class Syslog(Sink):
    kind = "syslog"

    _LOCAL0 = 16 << 3
    # From info to critical.
    _LEVELS = (6, 5, 4, 3, 2)
    # Many receivers cut a message at 8 kB. The counts stay whole.
    _LISTED, _FINDINGS = 20, 3
    _LARGEST_DATAGRAM = 60_000

    def __init__(self, address: str) -> None:
        self.label, self._path = f"syslog at {address}", address
        self._url = None if address.startswith("/") else _split(address, ("udp", "tcp"))
        if not self._url and not address.startswith("/"):
            raise FlowtacticError(
                f"--syslog takes udp://HOST[:PORT], tcp://HOST[:PORT] or the path of a socket, "
                f"such as /dev/log, not '{address}'"
            )

    def line(self, incident: Incident, status: Status, render: Renderer) -> str:
        lists = ("sources", "targets", "ports", "domains")
        incident = replace(incident, findings=incident.findings[: self._FINDINGS])
        brief = replace(incident, **{n: getattr(incident, n)[: self._LISTED] for n in lists})
        level = self._LEVELS[0 if status == "withdrawn" else incident.severity.level]
        return f"<{self._LOCAL0 + level}>{super().line(brief, status, render)}"

    def send(self, line: str) -> None:
        priority, _, text = line.partition(">")
        if not self._url:
            # The local daemon adds the time and the host, and journald reads no other header.
            self._datagram(socket.AF_UNIX, self._path, f"{priority}>{PRODUCT}: {text}")
            return
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        message = f"{priority}>1 {now} {socket.gethostname()} {PRODUCT} - - - {text}"
        place = self._url.hostname, self._url.port or 514
        if self._url.scheme == "udp":
            family, *_, address = socket.getaddrinfo(*place, type=socket.SOCK_DGRAM)[0]
            self._datagram(family, address, message)
        else:
            with socket.create_connection(place, TIMEOUT_SECONDS) as stream:
                stream.sendall(f"{message}\n".encode())

    def _datagram(self, family: int, address: str | tuple[object, ...], message: str) -> None:
        with socket.socket(family, socket.SOCK_DGRAM) as sender:
            sender.settimeout(TIMEOUT_SECONDS)
            sender.sendto(message.encode()[: self._LARGEST_DATAGRAM], address)


class Webhook(Sink):
    """http.client follows no redirect and uses no proxy, so a line goes only where it is told."""

    kind = "webhook"

    _ABOUT_THE_LINE = (400, 409, 413, 422)

    def __init__(self, address: str) -> None:
        if not (url := _split(address, ("http", "https"))):
            # The address may hold a secret, so it is not repeated.
            raise FlowtacticError("--webhook takes a URL that begins with https:// or http://")
        self._url, self.label = url, f"the webhook at {url.hostname}"
        target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        self._target = quote(target, safe="%/?&=:@+,;$!*'()[]", errors="surrogateescape")
        self._headers = {"Content-Type": "application/json", "User-Agent": PRODUCT}
        if url.username is not None:
            login = os.fsencode(f"{unquote(url.username)}:{unquote(url.password or '')}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"

    def send(self, line: str) -> None:
        try:
            status = self._post(line.encode())
        except http.client.HTTPException as error:
            # Its text may quote the request.
            raise OSError("it gave no HTTP answer") from error
        if not 200 <= status < 300:
            failure = RefusedLineError if status in self._ABOUT_THE_LINE else OSError
            raise failure(f"it answered with status {status}")

    def _post(self, body: bytes) -> int:
        secure = self._url.scheme == "https"
        connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        port = self._url.port or connect.default_port
        with closing(connect(self._url.hostname or "", port, timeout=TIMEOUT_SECONDS)) as link:
            link.connect()
            # The timeout is for each read, so an answer that trickles in would never meet it.
            deadline = threading.Timer(TIMEOUT_SECONDS, _cut_off, [link.sock])
            deadline.daemon = True
            deadline.start()
            try:
                link.request("POST", self._target, body, self._headers)
                with link.getresponse() as answer:
                    return answer.status
            finally:
                deadline.cancel()


def _cut_off(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _split(address: str, schemes: tuple[str, ...]) -> SplitResult | None:
    with suppress(ValueError):
        url = urlsplit(address)
        host = (url.hostname or "").encode("idna")
        if url.scheme in schemes and host and url.port != 0 and min(host) > ord(" "):
            return url
    return None
