"""A log played through an emulated Modbus module, the real daemon and an embedded broker."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from drivers.emulators.modules import ModbusModule
from drivers.emulators.playback import Playback
from drivers.emulators.servers import serving
from edge.control.client import DaemonDown, ask
from edge.demo.broker import HOST, embedded_broker
from edge.site.loading import load_site
from edge.site.settings import Site
from models.errors import InputError
from models.estimators.contract import Model
from models.estimators.modelfile import save_model
from models.logs.log import Log


@contextmanager
def installation(model: Model, log: Log, tables: str = "") -> Iterator[tuple[Site, int]]:
    """Gives the site and the daemon's process id. The log's other channels are wired as the sites' real probes."""
    module = ModbusModule(Playback(log.time_s, log.channels, repeat=True), type="float32")
    with (
        tempfile.TemporaryDirectory(prefix="softherm-") as scratch,
        embedded_broker() as port,
        serving(module) as device,
    ):
        path = Path(scratch, "site.toml")
        save_model(model, path.with_name("model.json"))
        channels = device.pop("channels")
        lines = ['node = "simulated"', 'model = "model.json"', "[mqtt]", f'host = "{HOST}"', f"port = {port}"]
        lines += [
            'protocol = "3.1.1"',
            "[[device]]",
            *(f"{key} = {json.dumps(value)}" for key, value in device.items()),
        ]
        lines += ["[device.channels]", *(_channel(model, name, address) for name, address in channels.items()), tables]
        path.write_text("\n".join(lines))
        with _daemon(path) as started:
            yield started


def _channel(model: Model, name: str, address: int) -> str:
    kind = "temperature" if model.units.get(name, "°C") == "°C" else "level"
    spare = json.dumps(name not in model.inputs)
    return f'{json.dumps(name)} = {{ address = {address}, kind = "{kind}", calibration_only = {spare} }}'


@contextmanager
def _daemon(path: Path) -> Iterator[tuple[Site, int]]:
    site, journal = load_site(path), path.with_name("daemon.log")
    command = [sys.executable, "-P", "-m", "edge", "run", str(path)]
    with journal.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while not _answers(site):
                if process.poll() is not None:
                    raise InputError(f"the daemon did not start: {journal.read_text().strip()}")
                time.sleep(0.05)
            yield site, process.pid
        finally:
            process.terminate()


def _answers(site: Site) -> bool:
    with suppress(DaemonDown):
        return bool(ask(site.state_folder, "status"))
    return False
