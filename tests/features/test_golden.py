"""The exact tokens, keys and flags. Models store them, so a change needs a new FEATURE_VERSION."""

import pytest

from spamnb.features.feature_set import FEATURE_VERSION, FeatureSet

MESSAGE = """\
Return-Path: <bounce@bulk.example>
Received: from relay7 (mx.bulk.example)
 by inbox; Tue, 4 Mar 2025 09:15:00 +0000
X-Spam-Status: Yes, score=9
Date: Tue, 4 Mar 2025 09:14:00 +0000
Message-ID: <one@bulk.example>
From: =?utf-8?q?Caf=C3=A9?= <shop@bulk.example>
Sender: robot
Reply-To: desk
To: ann
Cc: bob
X-Mailer: Blaster 2
User-Agent: Mutt
Subject: [SPAM] Big SALE!
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/html; charset=utf-8
Content-Transfer-Encoding: quoted-printable

<p>Save =E2=82=AC250 <a href=3D"https://www.shop.example/x">n=D0=BEw</a> ----- =E5=9B=BE=E4=B9=A6.
<div style=3D"display:none">weather</div>
--b
Content-Type: application/pdf; name="Price-list.pdf"
Content-Transfer-Encoding: base64

AAAA
--b--
"""
TAGGED_TOKENS = """
subject:big subject:sale from:café from:shop from:bulk from:example sender:robot reply-to:desk
to:ann cc:bob mailer:blaster mailer:2 mailer:mutt received:from received:relay7 received:mx
received:bulk received:example received:by received:inbox file:price file:list file:pdf
url:www.shop.example url:shop.example type:multipart/mixed type:text/html type:application/pdf
html:hidden
""".split()
WORDS = "big sale save € 250 now 图 书".split()
EXTRA_TOKENS = {
    "words": [],
    "filter": (
        "!|-|-|.|big sale|sale !|save €|€ 250|250 now|now -|- -|- 图|图 书|书 .|subject:!"
        "|first:save|last:.|digits:3|length:11"
    ).split("|"),
    "topics": (
        "!|big sale|sale !|save €|€ 250|250 now|now 图|图 书|subject:!|part: big|part:big "
        "|part: sal|part:sale|part:ale |part: sav|part:save|part:ave |part: 250|part:250 "
        "|part: now|part:now "
    ).split("|"),
}


@pytest.mark.parametrize("name", EXTRA_TOKENS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_message_tokens_match_feature_version_3(name, line_end):
    tokens = FeatureSet(name).tokenize([MESSAGE.replace("\n", line_end).encode()]).to_lists()[0]
    assert FEATURE_VERSION == 3
    assert sorted(tokens) == sorted(WORDS + TAGGED_TOKENS + EXTRA_TOKENS[name])


def test_keys_and_flags_match_feature_version_3():
    vocabulary, X = FeatureSet().build_matrix(["a 7"])
    keys = vocabulary.column_keys[X.indices]
    assert dict(zip(keys.tolist(), X.flags.tolist(), strict=True)) == {
        0x44C21EB74F: 8,  # a
        0xF2340194CE: 16,  # 7
        0xF8281DD8FC: 9,  # a 7
        0x17943A1BBF: 10,  # first:a
        0x6510FB1400: 18,  # last:7
        0x61A3166966: 18,  # digits:1
        0x4173A43856: 10,  # length:2
    }
