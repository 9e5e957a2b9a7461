"""The sd_notify protocol: ready, alive, stopping. It does nothing outside systemd."""

import math
import os
import socket
from contextlib import suppress


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watchdog_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6
        self._feed_every_s = watchdog_s / 4 or math.inf
        self._feed_at = -math.inf

    def ticked(self, now: float) -> None:
        """Only a finished tick reports readiness and feeds the watchdog, so a stuck loop is restarted."""
        if now >= self._feed_at:
            self.send("READY=1\nWATCHDOG=1" if self._feed_at == -math.inf else "WATCHDOG=1")
            self._feed_at = now + self._feed_every_s

    def send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
