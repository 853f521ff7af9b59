import pytest

from spamnb.mail.authentication import parse_authentication_results

PASS, FAIL = ("pass", "a.org"), ("fail", "a.org")


@pytest.mark.parametrize(
    ("value", "authserv_id", "results"),
    [
        ("mx.org; none", "mx.org", []),
        (" MX.org 1;\r\n\tDMARC/1 = Pass header . from = A.org\r", "mx.org", [PASS]),
        ('(a; b) "mx.org" (c); dmarc(d)=(e)fail(p=reject) header.from="a.org"', "mx.org", [FAIL]),
        ("mx.org; dmarc=pass header.from=<x@a.org>", "mx.org", [PASS]),
        ("mx.org; dmarc=fail", "mx.org", [("fail", None)]),
        ("mx.org; dmarc=fail header.from=none", "mx.org", [("fail", None)]),
        ("spf=none (x) a.b=c;dmarc=fail\n action=none header.from=a.org;", None, [FAIL]),
        ("dmarc=fail header.from=a.org", None, [FAIL]),
        ("mx.org other.org; dmarc=pass header.from=a.org", None, [PASS]),
        ("`id`; none", None, []),
        ("mx.org; spf=fail; dkim=fail; x-dmarc=fail", "mx.org", []),
        ("mx.org; arc=pass (i=1 (nested); dmarc=fail)", "mx.org", []),
        ("mx.org; arc=pass (\\); dmarc=fail)", "mx.org", []),
        ('mx.org; spf=pass reason="x\\"; dmarc=fail"', "mx.org", []),
        ("mx.org; spf=pass smtp.mailfrom=dmarc=fail@b.org", "mx.org", []),
        ('mx.org; dmarc=pass reason=" header.from=b.org" header.from=a.org', "mx.org", [PASS]),
        ("mx.org; dmarc=pass x.y=header.from=b.org header.from=a.org", "mx.org", [PASS]),
        ('mx.org; spf=none (") a="("; dmarc=fail header.from=a.org', "mx.org", [FAIL]),
        ("mx.org; spf=none smtp.helo=(; dmarc=fail header.from=a.org", "mx.org", [FAIL]),
        ('mx.org; spf=none smtp.helo="; dmarc=fail header.from=a.org', "mx.org", [FAIL]),
        ('mx.org; spf=none smtp.helo=\\"; dmarc=fail header.from=a.org', "mx.org", [FAIL]),
        ("mx.org; spf=none (; dmarc=pass header.from=a.org", "mx.org", []),
    ],
)
def test_field_yields_its_authserv_id_and_real_dmarc_results(value, authserv_id, results):
    assert parse_authentication_results(value) == (authserv_id, results)
