"""The sender rules in the server and in `spamnb-bogofilter`."""

import subprocess

from spamnb import SpamFilter
from tests.model.senders.support import MANAGER, build_mail
from tests.support import SPAMNB_EXECUTABLE


def test_server_follows_list_changes_of_the_base_and_of_a_user(start_server, model, tmp_path):
    (users := tmp_path / "users").mkdir()
    server = start_server(model, "--users", users)

    def process_message(user):
        return server.send_request(b"PROCESS", build_mail(MANAGER), b"User: %b\r\n" % user)

    assert b"reason=content" in process_message(b"lee")
    SpamFilter(users / "lee.db", base=model).allow(MANAGER)
    assert b"reason=allow" in process_message(b"lee")
    SpamFilter(model).block(MANAGER)
    assert b"Spam: False" in process_message(b"lee")
    assert b"reason=block" in process_message(b"pat")


def test_bogofilter_reports_an_allowed_sender_as_ham(model, monkeypatch):
    monkeypatch.setenv("SPAMNB_MODEL", str(model))
    command, message = [f"{SPAMNB_EXECUTABLE}-bogofilter"], build_mail(MANAGER)
    assert subprocess.run(command, input=message).returncode == 0
    SpamFilter(model).allow(MANAGER)
    assert subprocess.run(command, input=message).returncode == 1
