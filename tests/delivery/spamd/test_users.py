"""`serve --users`, through the real spamc where it can send the name."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamnb import SpamFilter
from tests.delivery.markers import mark_slow_except_first
from tests.delivery.newsletter import build_newsletter
from tests.delivery.spamd.support import LEARN_SPAM_HEADERS, run_failing_server
from tests.support import HAM, SAMPLE_MAIL_DIRECTORY, SPAM, find_program, run_failing, run_spamnb

UNSAFE_USER_NAMES = [
    *(b"../outside", b"../model", b"..", b".", b"a/b", b"a_b", b"a%2fb", b"..\\outside", b"~"),
    *(b"nul\0byte", b"\xff\xfe", "änn".encode(), b"x" * 5000, b"x" * 5001, b"-rf", b":memory:"),
    *(b"file:outside?mode=memory", b"ann.db-journal", b"\x1b[2Jann", b"CON"),
]


@pytest.fixture
def users_directory(tmp_path):
    (tmp_path / "users").mkdir()
    return tmp_path / "users"


@pytest.fixture
def server(model, start_server, users_directory):
    return start_server(model, "--users", users_directory, "--allow-tell", "--jobs", 2)


def run_spamc(server, user, *options, message):
    command = [find_program("spamc"), "-x", "-U", server.address, "-u", user, *options]
    return subprocess.run(command, input=message, capture_output=True, check=True).stdout


def test_three_corrections_change_the_verdict_for_one_user_only(server, model, users_directory):
    run_spamc(server, "carl", "-L", "ham", message=HAM)
    base_bytes, messages = model.read_bytes(), (build_newsletter(3), SPAM, HAM)

    def classify_for_other_users():
        return [
            run_spamc(server, user, message=message)
            for user in ("bob", "carl")
            for message in messages
        ]

    before = classify_for_other_users()
    assert b"X-Spam-Status: No" in run_spamc(server, "ann", message=build_newsletter(3))
    for issue in range(3):
        assert b"successfully" in run_spamc(
            server, "ann", "-L", "spam", message=build_newsletter(issue)
        )
    for name in ("ann", "Ann"):
        assert b"X-Spam-Flag: YES" in run_spamc(server, name, message=build_newsletter(3))
    assert b"X-Spam-Status: No" in run_spamc(server, "ann", message=HAM)
    assert classify_for_other_users() == before and model.read_bytes() == base_bytes
    assert sorted(file.name for file in users_directory.iterdir()) == ["ann.db", "carl.db"]
    for issue in range(3):
        run_spamc(server, "ann", "-L", "forget", message=build_newsletter(issue))
    assert run_spamc(server, "ann", message=build_newsletter(3)) == before[0]


def test_new_or_unnamed_user_gets_the_base_verdict_and_no_file(server, model, users_directory):
    expected = run_spamnb("filter", "--model", model, input=SPAM).stdout
    assert run_spamc(server, "new@example.com", message=SPAM) == expected
    assert server.send_request(b"PROCESS", SPAM).endswith(b"\r\n\r\n" + expected)
    assert b"already" in run_spamc(server, "new@example.com", "-L", "forget", message=SPAM)
    assert not list(users_directory.iterdir())


@pytest.mark.parametrize("user", mark_slow_except_first(b"", b"User:\r\n", b"User:  \r\n"))
def test_tell_without_a_user_is_refused(server, model, users_directory, user):
    for headers in (LEARN_SPAM_HEADERS, b"Remove: local\r\n"):
        assert re.match(rb"SPAMD/1.0 77 .*User", server.send_request(b"TELL", HAM, user + headers))
    assert SpamFilter(model).messages == {"ham": 20, "spam": 20}
    assert not list(users_directory.iterdir())


@pytest.mark.slow
def test_unsafe_user_names_get_distinct_files_inside_the_directory(
    server, model, users_directory, tmp_path
):
    other_files = {file: file.read_bytes() for file in tmp_path.glob("*.*")}
    for name in UNSAFE_USER_NAMES:
        header = b"User: %b\r\n" % name
        assert b"DidSet" in server.send_request(b"TELL", HAM, header + LEARN_SPAM_HEADERS), name
        assert b"Spam: " in server.send_request(b"CHECK", HAM, header)
    assert b"successfully" in run_spamc(
        server, str(tmp_path / "absolute"), "-L", "spam", message=HAM
    )
    user_files = [file for file in users_directory.iterdir() if file.is_file()]
    assert len(user_files) == len(UNSAFE_USER_NAMES) + 1
    other_paths = set(tmp_path.iterdir()) - {users_directory}
    assert {file: file.read_bytes() for file in other_paths} == other_files
    assert "\x1b" not in server.read_log()


def test_server_detects_training_of_a_user_model(server, model, users_directory):
    model_options = ("--base", model, "--model", users_directory / "ann@example.com.db")
    before = run_spamc(server, "Ann@Example.com", message=build_newsletter(3))
    run_spamnb("train", *model_options, "--spam", "-", input=build_newsletter(0))
    expected = run_spamnb("filter", *model_options, input=build_newsletter(3)).stdout
    assert run_spamc(server, "Ann@Example.com", message=build_newsletter(3)) == expected != before


@pytest.mark.slow
def test_users_in_one_batch_get_their_own_verdicts_despite_a_corrupt_model(server, users_directory):
    for issue in range(3):
        run_spamc(server, "ann", "-L", "spam", message=build_newsletter(issue))
    (users_directory / "eve.db").write_bytes(b"junk" * 2000)

    def request_report(user):
        return server.send_request(b"REPORT", build_newsletter(3), user and b"User: %b\r\n" % user)

    names = [b"ann", b"bob", b"eve", b""]
    sequential_replies = list(map(request_report, names))
    assert b"True" in sequential_replies[0]
    assert b"False" in sequential_replies[1]
    assert b" 75 " in sequential_replies[2]
    with ThreadPoolExecutor(16) as executor:
        assert list(executor.map(request_report, names * 50)) == sequential_replies * 50


def test_without_a_base_mail_is_unsure_and_tell_fails(
    start_server, model, tmp_path, users_directory
):
    server = start_server(tmp_path / "later.db", "--users", users_directory, "--allow-tell")
    tell_arguments = (b"TELL", SPAM, b"User: ann\r\n" + LEARN_SPAM_HEADERS)
    assert b"verdict=unsure" in run_spamc(server, "ann", message=SPAM)
    assert server.send_request(*tell_arguments).startswith(b"SPAMD/1.0 75 ")
    assert not list(users_directory.iterdir())
    model.replace(tmp_path / "later.db")
    assert b"DidSet" in server.send_request(*tell_arguments)


def test_unsupported_base_is_refused_at_startup(tmp_path, users_directory):
    SpamFilter(base := tmp_path / "base.db", algorithm="multinomial").train(SAMPLE_MAIL_DIRECTORY)
    arguments = ("--model", base, "--users", users_directory, "--socket", tmp_path / "socket")
    assert "a base must be" in run_failing_server(*arguments)


def test_users_directory_must_not_be_a_file(model):
    assert "is a file" in run_failing("serve", "--model", model, "--users", model, status=2)
