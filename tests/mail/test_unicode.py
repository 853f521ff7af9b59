import pytest

from spamnb.mail.unicode import normalize_unicode


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("v\u200bi\xada\u2060g\ufeffra", "viagra"),
        ("раypal", "paypal"),
        ("Αpple", "Apple"),
        ("cкидкa роса", "скидка роса"),
        ("ｆｒｅｅ 𝐜𝐚𝐬𝐡 ɴᴏᴡ", "free cash now"),
        ("e\u0301te\u0301", "été"),
        ("Brand™", "Brand TM"),
        ("Windowsа жизнь", "Windowsa жизнь"),
        ("καλημέρα", "καλημέρα"),
    ],
)
def test_normalize_unicode(text, expected):
    assert normalize_unicode(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("你好，ａ\xa0b\xadc，", "你好,a bc,"), ("ㄱㅏ", "가"), ("ｶﾞ", "ガ")],
)
def test_result_does_not_depend_on_characters_seen_earlier(text, expected):
    for character in text:
        normalize_unicode(character)
    assert normalize_unicode(text) == expected
