"""The unit under systemd's own checkers, and the installer with a real pip and a systemctl that takes notes."""

import os
import re
import subprocess
import sys
import sysconfig

import pytest

from tests.support import ROOT, SOFTHERM

UNIT = ROOT / "deploy/softherm@.service"


@pytest.mark.needs("systemd-analyze")
def test_the_unit_verifies_and_is_hardened(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/softherm/current/bin/softherm", str(SOFTHERM)))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, "softherm@" in verified.stderr) == (0, False), verified.stderr
    report = subprocess.check_output(["systemd-analyze", "security", "--offline=true", UNIT], text=True)
    assert float(re.search(r"Overall exposure level.*: ([\d.]+)", report)[1]) <= 2.5


@pytest.mark.timeout(400)
def test_install_upgrade_and_uninstall_keep_the_users_data(tmp_path):
    root, stubs, calls = tmp_path / "root", tmp_path / "stubs", tmp_path / "calls"
    stubs.mkdir()
    for name in ("systemctl", "useradd"):
        (stubs / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {calls}\n[ "$1" != is-active ] || [ "$ACTIVE" ]\n')
        (stubs / name).chmod(0o755)
    env = {"DESTDIR": str(root), "PYTHON": sys.executable, "PATH": f"{stubs}:{os.environ['PATH']}"}
    # pip finds the dependencies and the build tool in this environment, so nothing is downloaded.
    env |= {"PYTHONPATH": sysconfig.get_path("purelib"), "PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}

    def install(*words, **more):
        return subprocess.run([ROOT / "deploy/install.sh", *words], env=os.environ | env | more).returncode

    def releases():
        return list((root / "opt/softherm").glob("release-*"))

    assert install("../escape") == 2
    assert install("vat2") == 0
    site, first = root / "etc/softherm/vat2/site.toml", releases()
    assert 'node = "vat2"' in site.read_text()
    assert (site.parent / "state").readlink() == root / "var/lib/softherm"
    assert (root / "etc/systemd/system" / UNIT.name).read_text() == UNIT.read_text()
    assert subprocess.run([root / "usr/local/bin/softherm", "check", site], env=os.environ | env).returncode == 0
    site.write_text("edited")

    assert install(ACTIVE="yes") == 2  # a running node would not start again
    assert releases() == first

    assert install("vat2") == 0
    assert len(releases()) == 1
    assert releases() != first
    assert subprocess.check_output([root / "usr/local/bin/softherm", "--version"]).startswith(b"softherm ")
    assert calls.read_text().count("systemctl try-restart softherm@*.service") == 2

    assert install("--uninstall") == 0
    assert [path for path in root.rglob("*") if path.is_file()] == [site]
    assert site.read_text() == "edited"
