"""Measured runs through `train`, `emulate`, `run` and Mosquitto, and a whole recalibration."""

import csv
import io
import subprocess
import time

import numpy as np
import pytest

from tests.edge.plant import MODEL, Plant
from tests.support import HOST, SHARED, running, wait_for

CELL = SHARED / "rigs/battery-cell"


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.shared
@pytest.mark.parametrize(
    ("driver", "kind"),
    [("modbus-tcp", "auto"), ("modbus-tcp", "graybox"), ("modbus-rtu", "auto"), ("serial-lines", "auto")],
)
def test_published_values_agree_with_predict(tmp_path, mosquitto, cli, driver, kind):
    model, log, site = tmp_path / "model.json", CELL / "uninsulated_2.csv", tmp_path / "site.toml"
    roles = ["--supply", "Tenv", "--reference", "Tr2", "--target", "Tr1"]
    assert cli("train", CELL / "uninsulated_1.csv", *roles, "--model", kind, "-o", model).status == 0
    subscriber = mosquitto.subscribe()
    options = ["--driver", driver, "--channel", "Tenv", "--channel", "Tr2"]
    options += ["--scale", "0.001"] * driver.startswith("modbus")
    with running("emulate", log, *options, stdout=subprocess.PIPE, text=True) as emulator:
        device = []
        while not "".join(device[-1:]).startswith("channels"):
            device.append(emulator.stdout.readline())
        site.write_text(f'node = "cell"\nmodel = "model.json"\n[mqtt]\nhost = "{HOST}"\nport = {mosquitto.port}\n')
        site.write_text(site.read_text() + "".join(device))
        with running("run", site):
            wait_for(lambda: len(subscriber.payloads("/data", "/history")) >= 80)
    ticks = sorted(subscriber.bodies("/data", "/history"), key=lambda tick: tick["seq"])
    ticks = [tick for tick in ticks if None not in tick["inputs"].values()]
    assert len(ticks) > 40
    measured = [(float(row["Tenv"]), float(row["Tr2"])) for row in table(log.read_text())[:60]]
    assert {(tick["inputs"]["Tenv"], tick["inputs"]["Tr2"]) for tick in ticks} <= set(measured)

    # The very rows that the daemon saw give the same values; the log itself, at its 1 s step, nearly so.
    seen = tmp_path / "seen.csv"
    rows = (f"{(t['ts'] - ticks[0]['ts']) / 1000},{t['inputs']['Tenv']},{t['inputs']['Tr2']}\n" for t in ticks)
    seen.write_text("time_s,Tenv,Tr2\n" + "".join(rows))
    published = [tick["values"]["Tr1"] for tick in ticks]
    assert published == pytest.approx([float(row["Tr1"]) for row in table(cli("predict", model, seen).out)], abs=0.02)
    row = measured.index((ticks[-1]["inputs"]["Tenv"], ticks[-1]["inputs"]["Tr2"]))
    arrival = [tick["inputs"] for tick in ticks].index(ticks[-1]["inputs"])  # a later tick is up to a row's time ahead
    assert published[arrival] == pytest.approx(float(table(cli("predict", model, log).out)[row]["Tr1"]), abs=0.1)


def test_recalibration_needs_no_stop_and_loses_no_tick(tmp_path, mosquitto, cli):
    """The plant has changed, so that B1M is now a plain blend of its inputs, which the old model misses."""
    subscriber = mosquitto.subscribe()

    def record(name):
        with running("record", plant.site, "-o", tmp_path / name, "--seconds", 8) as recorder:
            while recorder.poll() is None:
                level = 30 + 3 * np.sin(time.monotonic() * 0.8)
                plant.module.readings.update(A2M=level, B1M=0.7 * level + 0.3 * 10 + 2)
                time.sleep(0.01)
        assert recorder.returncode == 0
        return tmp_path / name

    trained = MODEL | {"sites": {"B1M": MODEL["sites"]["B1M"] | {"delta": 0}}}
    with Plant(tmp_path, mosquitto.port, model=trained, top="rate_hz = 20") as plant:
        plant.start()
        first, second, new = record("run1.csv"), record("run2.csv"), tmp_path / "new.json"
        assert plant.status()["health"]["probe_errors"]["B1M"] > 1
        roles = ["--supply", "TS", "--reference", "A2M", "--target", "B1M"]
        training = cli("train", first, *roles, "-o", new)
        assert training.status == 0, training.err
        comparison = cli("evaluate", new, second, "--against", tmp_path / "model.json")
        assert "held-out" in comparison.out
        old_id = plant.status()["tick"]["model"]
        assert cli("deploy", plant.site, new).status == 0
        plant.wait_for_polls(40)
        last = plant.status()["tick"]
        assert last["model"] != old_id
        assert last["values"]["B1M"] == pytest.approx(last["inputs"]["B1M"], abs=0.5)
        wait_for(lambda: {t["seq"] for t in subscriber.bodies("/data", "/history")} >= set(range(last["seq"] + 1)))
