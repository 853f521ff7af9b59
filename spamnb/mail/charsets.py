"""Decode bytes to text, with the declared charset or a detected one."""

import codecs
import re
from functools import lru_cache

BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
WESTERN_CODEC = "cp1252"

# The charsets that mail decodes differently from the web. An empty codec means "detect it".
_MAIL_CODECS = {
    **dict.fromkeys(("utf-7", "unicode-1-1-utf-7"), "utf-7"),
    **dict.fromkeys(("us-ascii", "ascii", "replacement", "x-user-defined"), ""),
    "iso-2022-kr": "iso2022_kr",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-jp-2": "iso2022_jp_2",
    "hz-gb-2312": "hz",
    "gbk": "gb18030",
}
_CODE_PAGE = r"(?:cp|ibm|ms|windows)-?(\d{3,4})"
# These codecs can encode non-ASCII text in ASCII bytes alone.
_SEVEN_BIT_CODECS = ("utf-7", "utf-16", "iso2022", "hz")
_ESCAPE_BYTE = 0x1B
# A translation table that maps Latin-1's accented letters to "a", and all other bytes to NUL.
_ACCENTED_TO_A = bytes(0xC0) + b"a" * 0x40
_SAMPLE_BYTES = 400
_NON_ASCII_LINE = rb"[\x1b\x80-\xff][^\n]{0,%d}+\S{0,200}+\n?" % _SAMPLE_BYTES
# The detector chooses among the charsets that mail and spreadsheets use.
_CANDIDATE_CODECS = (
    "cp1252 cp1250 iso8859-2 cp1251 koi8-r cp866 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 "
    "gb18030 big5 cp932 cp949 euc-jp iso-2022-jp"
).split()
# The detector is unreliable on a few isolated non-ASCII bytes: it decodes "£" as the Polish "Ł".
_SPARSE_NON_ASCII = (
    rb"(?:[^\x1b\x80-\xff]*+[\x80-\xff]{1,2}+(?![\x80-\xff])){1,6}+[^\x1b\x80-\xff]*+"
)


def to_text(document: bytes | str) -> str:
    """Return `document` as text, detecting the charset of bytes."""
    return document if isinstance(document, str) else decode_text(document)


def decode_text(data: bytes, charset: str = "", fallback_codec: str = "") -> str:
    """Decode `data`, replacing invalid bytes.

    charset: the declared charset. It is ignored if it is unknown or `data` contradicts it.
    fallback_codec: the Python codec to use in that case. By default it is detected.
    """
    codec = charset and _look_up_codec(charset)
    if codec.startswith("utf-16") and 0 not in data:
        codec = ""
    if data.isascii():
        if not codec.startswith(_SEVEN_BIT_CODECS) and _ESCAPE_BYTE not in data:
            return data.decode()
    elif data.startswith(BYTE_ORDER_MARKS):
        codec = fallback_codec = ""
    else:
        # Other charsets almost never form valid UTF-8 by chance, so UTF-8 overrides `charset`.
        try:
            return data.decode()
        except UnicodeError:
            # Latin-1 is often declared by default, but no Western word has four accents in a row.
            if codec == WESTERN_CODEC and b"aaaa" in data.translate(_ACCENTED_TO_A):
                codec = ""
    return (codec and _try_decode(data, codec)) or data.decode(
        fallback_codec or detect_codec(data), "replace"
    )


def detect_codec(data: bytes) -> str:
    """Return the name of the Python codec for `data`, which may end inside a character."""
    if data.startswith(BYTE_ORDER_MARKS):
        return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-16"
    sample = _sample_non_ascii_lines(data)
    if not sample or (not sample.isascii() and _try_decode(sample, "utf-8")):
        return "utf-8"
    if re.fullmatch(_SPARSE_NON_ASCII, sample):
        return WESTERN_CODEC
    import chardet

    result = chardet.detect(sample, include_encodings=_CANDIDATE_CODECS, compat_names=False)
    return result["encoding"] or WESTERN_CODEC


@lru_cache(maxsize=256)
def _look_up_codec(charset: str) -> str:
    """Return the Python codec for a declared `charset`, or "" if there is no usable one."""
    import webencodings

    charset = charset.strip().lower()
    if charset in _MAIL_CODECS or not charset.isascii():
        return _MAIL_CODECS.get(charset, "")
    if encoding := webencodings.lookup(charset):
        return _MAIL_CODECS.get(encoding.name, encoding.codec_info.name)
    try:
        codec = f"cp{code_page[1]}" if (code_page := re.fullmatch(_CODE_PAGE, charset)) else ""
        # An EBCDIC codec would corrupt ASCII text that a mail client displays unchanged.
        return codec if b"az".decode(codec) == "az" else ""
    except (LookupError, UnicodeError):
        return ""


def _sample_non_ascii_lines(data: bytes) -> bytes:
    """Return the first non-ASCII lines of `data`. Only those distinguish charsets."""
    sample = b""
    for line in re.finditer(_NON_ASCII_LINE, data):
        start = max(line.start() - 40, 0)
        sample += data[max(data.rfind(b"\n", start, line.start()), start) : line.end()]
        if len(sample) >= _SAMPLE_BYTES:
            break
    return sample


def _try_decode(data: bytes, codec: str) -> str:
    """Return the decoded text, or "" if over a quarter of its non-ASCII characters are invalid."""
    text = data.decode(codec, "replace")
    if "\ufffd" not in text:
        return text
    non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
    return "" if 4 * text.count("\ufffd") > non_ascii_count else text
