"""What each optional output adds to the daemon: `python -m tests.benchmarks.outputs [SITES RATE_HZ]`."""

import itertools
import statistics
import sys
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.edge.outputs.samples import model_of
from tests.edge.plant import Plant
from tests.support import HOST, Mosquitto, free_port

SECONDS = 8
WEB = "[web]\nport = {port}"
CASES = {  # name: table, clients, seconds between a client's requests
    "none": ("", 0, 0),
    "plain": ("[plain]", 0, 0),
    "homeassistant": ("[homeassistant]", 0, 0),
    "sparkplug": ('[sparkplug]\ngroup = "plant"', 0, 0),
    "modbus_server, idle": ('[modbus_server]\nport = {port}\nsites = ["s0"]', 0, 0),
    "web, idle": (WEB, 0, 0),
    "web, asked as by one page": (WEB, 1, 0.4),
    "web, 8 clients flat out": (WEB, 8, 0),
}


def cpu_s(pid):
    return time.clock_gettime(~pid << 3 | 2)  # Linux's id for a process's CPU clock


def browse(port, paths, pause_s, done):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for path in itertools.cycle(paths):
        opener.open(f"http://{HOST}:{port}/{path}").read()
        if done.wait(pause_s):
            return


def measure(folder, broker, sites, rate_hz, table, clients, pause_s):
    port, done = free_port(), threading.Event()
    options = {"model": model_of(*(f"s{n}" for n in range(sites))), "top": f"rate_hz = {rate_hz}"}
    with Plant(folder, broker.port, tables=table.format(port=port), **options) as plant, ThreadPoolExecutor(8) as pool:
        pid = plant.start().pid
        time.sleep(1)
        paths = ["state"] if pause_s else ["state", "metrics", "trend?site=s0", ""]
        browsers = [pool.submit(browse, port, paths, pause_s, done) for _ in range(clients)]
        heard, before = broker.subscribe("softherm/tank1/data"), cpu_s(pid)
        for step in range(10 * SECONDS):  # a ramp, so that there are changes to report
            plant.module.readings["A2M"] = 30 + step / 100
            time.sleep(0.1)
        used_s, times = cpu_s(pid) - before, [tick["ts"] for tick in heard.bodies("/data")]
        resident_mib = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256
        done.set()
        for browser in browsers:
            browser.result()
        heard.close()
    jitter = [abs(later - earlier - 1000 / rate_hz) for earlier, later in itertools.pairwise(times)]
    return 1000 * used_s / len(times), resident_mib, statistics.quantiles(jitter, n=20)[-1]


def main(sites=3, rate_hz=10):
    print(f"{sites} sites at {rate_hz} Hz\n\n| Output | CPU per tick, ms | Memory, MiB | Tick jitter, 95 %, ms |")
    print("|---|---|---|---|")
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder, Mosquitto(Path(folder, "broker")) as broker:
            print(
                "| {} | {:.2f} | {:.1f} | {:.0f} |".format(name, *measure(Path(folder), broker, sites, rate_hz, *case))
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
