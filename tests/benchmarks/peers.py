"""The daemon beside Node-RED and a plain script, and its behaviour in faults, by ../shared/tools/stand/run.py.

Node-RED takes part if NODE_RED_PREFIX is set, as that script's help describes.
"""

import json
import os
import subprocess
import sys

from tests.support import SHARED, SOFTHERM

PROGRAMS = ["softherm", "script", *(["node-red"] if "NODE_RED_PREFIX" in os.environ else [])]
TRIALS = ["cost --sites 3", "cost --sites 300", "outage", "crash", "hang", "values"]


def main():
    env = os.environ | {"PATH": f"{SOFTHERM.parent}:{os.environ['PATH']}"}
    for trial in TRIALS:
        command = [sys.executable, SHARED / "tools/stand/run.py", *trial.split(), *PROGRAMS]
        rows = [json.loads(line) for line in subprocess.check_output(command, env=env).splitlines()]
        print(f"\n{trial}\n\n| {' | '.join(rows[0])} |\n{'|---' * len(rows[0])}|")
        for row in rows:
            print(f"| {' | '.join(map(str, row.values()))} |", flush=True)


if __name__ == "__main__":
    main()
