"""`allow`, `block`, `train --sent`, and the reason in each command's output."""

import re

import pytest

from tests.model.senders.support import AUTHSERV_ID, SENDER_CASES, build_mail, write_maildir
from tests.support import run_failing, run_json, run_spamnb

FORGERY = SENDER_CASES / "forged_bank.eml"


def test_lists_are_edited_and_printed(tmp_path):
    assert not run_spamnb("allow").stdout
    assert b"is not in the block list" in run_spamnb("block", "--remove", "a@b.org").stderr
    assert not list(tmp_path.iterdir())
    result = run_spamnb("block", "Ads <A@b.org>", "@Bücher.example", "a@b.org", "@co.uk")
    assert result.stdout == b"the block list has 3 entries\n"
    assert result.stderr.decode().splitlines() == [
        "spamnb: @co.uk is a public suffix, so it does not cover the domains under it"
    ]
    assert b"a@b.org stays blocked" in run_spamnb("allow", "a@b.org").stderr
    assert run_json("block", "--remove", "@CO.uk") == [
        {"block": ["@xn--bcher-kva.example", "a@b.org"]}
    ]
    assert run_spamnb("allow", "--list").stdout == run_spamnb("allow").stdout == b"a@b.org\n"


@pytest.mark.parametrize(
    "entry", ["b.org", "@", "@org", "*@b.org", "a@b.org,c@d.org", "a@b\x1b.org", "\udcff@b.org"]
)
def test_invalid_entry_changes_nothing(tmp_path, entry):
    assert "neither an address nor a domain" in run_failing("allow", "a@b.org", entry, status=2)
    assert not list(tmp_path.iterdir())


def test_invalid_options_are_refused(tmp_path):
    assert "needs an ADDRESS" in run_failing("allow", "--remove", status=2)
    assert "not an authserv-id" in run_failing("train", "--authserv-id", "mx; spf=pass", status=2)
    assert "takes one path" in run_failing("train", "--sent", tmp_path, tmp_path, status=2)


def test_authserv_id_is_suggested_until_it_is_set(tmp_path):
    advice = f"spamnb train --authserv-id {AUTHSERV_ID}".encode()
    maildir = write_maildir(tmp_path / "Maildir")
    result = run_spamnb("train", maildir)
    assert result.stdout == b"43 learned, 2 recorded as sent; the model holds 23 ham, 20 spam\n"
    assert advice in result.stderr and advice in run_spamnb("info").stdout
    assert not run_spamnb("train", "--ham", SENDER_CASES / "ham/bank.eml").stderr
    assert run_json("classify", FORGERY)[0]["reason"] == "content"
    assert AUTHSERV_ID.encode() in run_spamnb("train", "--authserv-id", AUTHSERV_ID).stdout
    assert run_json("classify", FORGERY)[0]["reason"] == "forged"
    assert advice not in run_spamnb("train", maildir).stderr + run_spamnb("info").stdout


def test_explain_and_filter_name_the_rule(model):
    run_spamnb("train", "--model", model, "--sent", SENDER_CASES / "sent")
    message = build_mail("care@copperpot.example")
    lines = run_spamnb("explain", "-", "--model", model, input=message).stdout.decode().splitlines()
    *weights, total = [float(re.search(r" ([-+]\d+\.\d\d)  ", line)[1]) for line in lines[1:]]
    assert sum(weights) == pytest.approx(total, abs=0.1)
    assert lines[-2].endswith("from the sender rule correspondent")
    (explained,) = run_json("explain", "-", "--model", model, input=message)
    assert (explained["reason"], round(explained["rule_weight"], 2)) == (
        "correspondent",
        weights[-1],
    )
    output = run_spamnb("filter", "--model", model, input=message).stdout
    assert re.match(rb"X-Spam-Status: No, .* verdict=ham \S+ reason=correspondent\n", output)
