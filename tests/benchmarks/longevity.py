"""A 24 h backlog draining, and a simulated week of ticks, both against Mosquitto.

python -m tests.benchmarks.longevity [drain] [week]
"""

import itertools
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

import numpy as np

from drivers.loop import Loop
from edge.daemon.daemon import Daemon
from edge.demo.costs import process_figure
from tests.edge.plant import MODEL, Plant
from tests.support import HOST, Mosquitto

DAY_TICKS = 864_000
THREE_SITES = MODEL | {"slope_window_s": 10, "sites": dict.fromkeys(("B1M", "B2M", "D2M"), MODEL["sites"]["B1M"])}


def memory_mib(pid):
    return process_figure(pid, "status", "VmRSS") / 1024


def drain(folder, broker):
    """As fast as the broker takes it, which is far harder on the live ticks than the default pace."""
    with Plant(folder, broker.port, model=THREE_SITES, tables="[store]\nforward_hz = 100000") as plant:
        plant.start()
        tick = plant.wait_for_tick(lambda tick: tick["inputs"]["TS"])
        plant.stop()
        with closing(sqlite3.connect(plant.state / "backlog.sqlite")) as db, db:
            rows = ((seq + 1, json.dumps(tick | {"seq": seq}).encode()) for seq in range(DAY_TICKS))
            db.executemany("INSERT INTO waiting VALUES (?, ?)", rows)
        live = broker.subscribe("softherm/tank1/data")
        words = f"mosquitto_sub -h {HOST} -p {broker.port} -t softherm/tank1/history -F %l".split()
        with (folder / "heard").open("wb") as heard, subprocess.Popen(words, stdout=heard) as counter:
            pid, started, memory = plant.start().pid, time.monotonic(), []
            while (health := plant.status()["health"])["backlog"]:
                memory.append(memory_mib(pid))
                time.sleep(2)
            took_s = time.monotonic() - started
            counter.terminate()
    jitter = np.abs(np.diff([body["ts"] for body in live.bodies("/data")]) - 100)
    print(f"{(folder / 'heard').read_text().count(chr(10))} of {DAY_TICKS} stored ticks arrived in {took_s:.0f} s")
    print(f"memory: {memory[len(memory) // 10]:.1f} MiB a tenth of the way, {max(memory):.1f} MiB at most")
    print(f"live ticks: {health['missed_ticks']} missed; jitter {np.quantile(jitter, 0.99):.0f} ms (99 %)")


def week(folder, broker):
    """The real daemon at 1 Hz, its clock jumping to each tick. Each day, the broker and a probe fail for an hour."""
    real, skipped, noise = time.monotonic, 0.0, itertools.cycle(np.random.default_rng(0).normal(0, 0.1, 9973).tolist())

    class Clockwork:
        announce = close = staticmethod(lambda *_: None)
        problems = list

        def __init__(self, services):
            self.link, self.disk = services.link, services.disk

        def publish(self, tick, now):
            day, second = divmod(tick.seq, 86_400)
            open_circuit = 50_000 < second < 53_600
            plant.module.readings["A2M"] = 3276.7 if open_circuit else 30 + 5 * np.sin(tick.seq / 900) + next(noise)
            {20_000: broker.stop, 23_600: broker.start}.get(second, list)()
            if day and not second:
                written_mb = process_figure(os.getpid(), "io", "write_bytes") / 1e6
                print(f"| {day} | {memory_mib(os.getpid()):.1f} | {written_mb:.0f} |", flush=True)
            if day == 7:
                loop.stop()
            self.disk.ask(list, lambda _: self.skip_to(now + 0.999))

        def skip_to(self, due):
            nonlocal skipped
            if self.link.idle:
                skipped += max(0, due - time.monotonic())
            else:
                time.sleep(0.00005)
                loop.post(lambda: self.skip_to(due))

    print("| Simulated day | Memory of the process, MiB | Written so far, MB |\n|---|---|---|")
    with (
        Plant(folder, broker.port, model=THREE_SITES, top="rate_hz = 1") as plant,
        patch("time.monotonic", lambda: real() + skipped),
        patch("edge.daemon.daemon.open_outputs", new=lambda services: [Clockwork(services)]),
        Path(os.devnull).open("w") as nowhere,
        patch("sys.stderr", nowhere),
        closing(Loop()) as loop,
        ExitStack() as cleanup,
    ):
        Daemon(plant.site, loop, cleanup)
        loop.run()


def main():
    parts = {"drain": drain, "week": week}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker")) as broker:
            parts[name](Path(folder), broker)
        print()


if __name__ == "__main__":
    main()
