import pytest

from spamnb.mail.charsets import detect_codec
from spamnb.mail.message import parse_message


@pytest.mark.parametrize(
    ("text", "codec", "charset"),
    [
        ("naïve café", "utf-8", "iso-8859-1"),
        ("naïve café", "cp1252", "utf-8"),
        ("naïve café", "cp1252", "us-ascii"),
        ("Ваша посылка готова к выдаче", "cp1251", "utf-8"),
        ("我司本着共同打造市场", "gbk", "iso-8859-1"),
        ("plain words", "ascii", "utf-16"),
        ("naïve café", "utf-7", "utf-7"),
        ("안녕하세요", "iso2022_kr", "iso-2022-kr"),
        ("안녕하세요", "euc_kr", "ks_c_5601-1987"),
        ("資料は金曜日までに", "iso2022_jp", "unknown"),
        ("zażółć", "iso8859_2", "ISO-8859-2"),
    ],
)
def test_wrong_and_unusual_declared_charsets_are_decoded(text, codec, charset):
    header = f"From: a\nContent-Type: text/plain; charset={charset}\n\n".encode()
    assert parse_message(header + text.encode(codec)).text == text


def test_utf8_with_one_invalid_byte_is_decoded():
    assert "Привет всем" in parse_message("Привет всем".encode() + b" \xd0").text


@pytest.mark.parametrize(
    ("text", "codec", "parameter"),
    [
        ("Grüße, señor", "cp850", "; charset=cp850"),
        ("Grüße, señor", "cp437", "; charset=IBM437"),
        ("plain", "ascii", "; charset=ibm500"),
        ("髙橋さん、資料は金曜日までに提出してください", "cp932", ""),
        ("안녕하세요 똠방각하 회의는 금요일에 열립니다", "cp949", ""),
        ("Zażółć gęślą jaźń, proszę o szybką odpowiedź", "cp1250", ""),
    ],
)
def test_code_pages_and_undeclared_charsets_are_decoded(text, codec, parameter):
    raw = f"To: a\nContent-Type: text/plain{parameter}\n\n{text}".encode(codec)
    assert parse_message(raw).text == text


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_detect_codec_on_truncated_table(codec):
    table = "a,b\n" * 1000 + "спам,Ваша посылка готова к выдаче\n" * 1000
    data = table.encode(codec)
    assert data.decode(detect_codec(data[:-2])) == table
