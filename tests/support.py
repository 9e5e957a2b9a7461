"""Real parts for tests and benchmarks, all on loopback."""

import getpass
import json
import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import paho.mqtt.client as mqtt

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
HOST = "127.0.0.1"
SOFTHERM = Path(sys.executable).with_name("softherm")

os.environ["PATH"] += ":/usr/sbin"  # where Debian keeps mosquitto


def free_port():
    with socket.create_server((HOST, 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=40):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@contextmanager
def running(*words, **options):
    """`softherm WORDS` as a process, killed on leaving."""
    with subprocess.Popen([SOFTHERM, *map(str, words)], stdin=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Subscriber:
    """Keeps every message, across restarts of the broker."""

    def __init__(self, port, topic):
        self.messages = []
        subscribed = threading.Event()
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=False)
        self.client.on_connect = lambda client, _, flags, *__: flags.session_present or client.subscribe(topic, 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _data, message: self.messages.append(message)
        self.client.reconnect_delay_set(0.05, 0.05)
        self.client.connect(HOST, port)
        self.client.loop_start()
        assert subscribed.wait(20)

    def payloads(self, *topic_endings):
        return [message.payload for message in list(self.messages) if message.topic.endswith(topic_endings)]

    def bodies(self, *topic_endings):
        return [json.loads(payload) for payload in self.payloads(*topic_endings)]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


class Mosquitto:
    """A broker that keeps its sessions when restarted. `settings` are further lines of its configuration."""

    def __init__(self, folder, settings=""):
        folder.mkdir(exist_ok=True)
        self.folder, self.port, self.subscribers = folder, free_port(), []
        (folder / "mosquitto.conf").write_text(
            f"user {getpass.getuser()}\nset_tcp_nodelay true\nmax_queued_messages 0\npersistence true\n"
            f"persistence_location {folder}/\nlistener {self.port} {HOST}\nallow_anonymous true\n{settings}"
        )

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(["mosquitto", "-c", self.folder / "mosquitto.conf"], stderr=log)
        wait_for(lambda: listening(self.port))

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def subscribe(self, topic="#"):
        self.subscribers.append(Subscriber(self.port, topic))
        return self.subscribers[-1]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for subscriber in self.subscribers:
            subscriber.close()
        self.process.kill()
        self.process.wait()
