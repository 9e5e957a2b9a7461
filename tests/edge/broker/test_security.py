import os
import subprocess

import pytest

from tests.edge.plant import Plant, polls_in
from tests.support import HOST, ROOT, Mosquitto, free_port, wait_for

SECRET = "correct horse battery"


def certificate(folder, name, signer=None):
    signing = ["-CA", folder / f"{signer}.pem", "-CAkey", folder / f"{signer}.key"] if signer else []
    uses = ["basicConstraints=CA:FALSE", f"subjectAltName=IP:{HOST}"] if signer else ["keyUsage=keyCertSign"]
    words = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}".split()
    files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem"]
    subprocess.run([*words, *files, *signing, *(f"-addext={use}" for use in uses)], check=True, capture_output=True)


def broker_problem(plant):
    found = [p["what"] for p in plant.status()["health"]["problems"] if p["subject"].startswith("the broker")]
    return "".join(found)


@pytest.mark.needs("mosquitto", "openssl")
@pytest.mark.parametrize("trusted", ["ca", "stranger"])
def test_tls_verifies_the_broker_and_shows_a_client_certificate(tmp_path, trusted):
    for name, signer in (("ca", None), ("stranger", None), ("broker", "ca"), ("tank1", "ca")):
        certificate(tmp_path, name, signer)
    port = free_port()
    listener = (
        f"listener {port} {HOST}\nrequire_certificate true\n"
        f"cafile {tmp_path}/ca.pem\ncertfile {tmp_path}/broker.pem\nkeyfile {tmp_path}/broker.key\n"
    )
    keys = f'tls = true\nca_file = "{trusted}.pem"\ncert_file = "tank1.pem"\nkey_file = "tank1.key"'
    with Mosquitto(tmp_path / "broker", listener) as broker, Plant(tmp_path, port, mqtt=keys) as plant:
        subscriber = broker.subscribe()
        plant.start()
        if trusted == "ca":
            wait_for(lambda: len(polls_in(subscriber, "/data")) > 25)
            assert plant.log.count("connected to the broker") == 1
        else:
            wait_for(lambda: "certificate verify failed" in broker_problem(plant))
            assert not subscriber.messages


@pytest.mark.needs("mosquitto", "mosquitto_passwd")
@pytest.mark.parametrize("source", ["file", "credential", "wrong"])
def test_passwords_and_the_example_access_rules(tmp_path, source, cli):
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "passwd", "tank1", SECRET], check=True)
    (tmp_path / "rules").write_text("topic read #\n" + (ROOT / "deploy/mosquitto.acl").read_text())
    (tmp_path / "mqtt-password").write_text(f"\ufeff{SECRET}{'!' * (source == 'wrong')}\r\n")
    keys = 'username = "tank1"\n' + 'password_file = "mqtt-password"' * (source != "credential")
    settings = f"password_file {tmp_path}/passwd\nacl_file {tmp_path}/rules\n"
    with Mosquitto(tmp_path / "broker", settings) as broker, Plant(tmp_path, broker.port, mqtt=keys) as plant:
        subscriber = broker.subscribe()
        plant.start(env=os.environ | {"CREDENTIALS_DIRECTORY": str(tmp_path)})
        if source == "wrong":
            wait_for(lambda: "refused the connection: Not authorized" in broker_problem(plant))
        else:
            wait_for(lambda: polls_in(subscriber, "/data"))
        assert SECRET not in plant.log + cli("status", plant.site, "--json").out + cli("check", plant.site).out


@pytest.mark.parametrize(("keys", "status"), [("", 2), ("tls = true", 0), ("allow_unencrypted_password = true", 0)])
def test_a_password_does_not_leave_the_machine_unencrypted_unless_asked(tmp_path, cli, keys, status):
    (tmp_path / "secret").write_text(SECRET)
    with Plant(tmp_path, 1883, mqtt=f'username = "u"\npassword_file = "secret"\n{keys}') as plant:
        plant.site.write_text(plant.site.read_text().replace(HOST, "broker.invalid", 1))
        result = cli("check", plant.site)  # which opens no connection
    assert result.status == status
    assert ("unencrypted" in result.err) == bool(status)
