"""Find link hosts in text and link targets in PDF files. No link is ever fetched."""

import re
import unicodedata
from functools import lru_cache
from itertools import islice

import cython

from . import limits
from .domains import PUNYCODE_PREFIX, get_registered_domain, is_top_level_domain
from .transfer import decode_base64

_HOST = r"([\w.%-]{1,255}+)"
# As in a browser, the userinfo extends to the last `@` before the path, query or fragment.
_PLAIN_LINK = re.compile(r'://(?:[^\0- /\\?#<>"]*@)?+' + _HOST)
_BACKSLASH_SEPARATOR = r":(?i:(?<=http:)|(?<=https:))[/\\]++"
# Mail clients make these clickable. The pattern starts at the dot.
_WWW_LINK = re.compile(
    r"\.(?<=[wW]{3}\.)(?<![a-zA-Z0-9_.@-]....)([\w-]{1,63}+\.\w[\w.-]{0,186}+)(?!@)"
)
# Gateways and redirectors embed the real link in their own URL, in these forms.
_PERCENT_ENCODED_LINK = (
    # Group 1 is the rest of an encoded percent sign, which grows with each level of nesting.
    r"%((?:25){0,4}+)(?:3[aA]//|2[fF]%(?:25){0,4}2[fF])"
    r"(?:(?:[\w.~!$*+,;:-]++|%\1(?!2[fF3]|3[fF]|5[cC]|40))*+(?:@|%\1[4]0))*+" + _HOST
)
_AMP_LINK = r"/(?:amp|[cv])/(?:s/)?+([\w-]{1,63}+\.[\w.-]{1,190}+)/"
_PROOFPOINT_LINK = r"-3A__([a-zA-Z0-9.-]{1,255}+)"
_BASE64_HTTP = "aHR0c"
_BASE64_LINK = _BASE64_HTTP + r"[DH][\w+-]{8,200}+"
# Chinese and Japanese text follows a link without a space.
_HOST_BEFORE_CJK_TEXT = r"[a-z0-9.-]+\.[a-z0-9]++(?=[\u3000-\ud7ff])"
_MAX_NON_ASCII_HOST_LENGTH = 64

_REGULAR_TARGET = re.compile(r"https?://[a-zA-Z0-9.-]++(?:/|\Z)|mailto:|cid:|#|\Z")
_TARGET_WITH_AUTHORITY = r"(?is)(?:(?:https?|ftp):[/\\]*+|[/\\]{2,}+)(?:[^/\\?#@]*+@)*+(.*)"
_TARGET_WITHOUT_SCHEME = r"(?:[\w-]++\.)++([\w-]++)(?::\d++)?+(?:([/\\])|[?#]|\Z)"
_CONTROL_OR_SPACE = "".join(map(chr, range(0x21)))
# Top-level domains that more often end a file name.
_FILE_EXTENSIONS = frozenset("ai cab do java map md mov pl pm ps pub py rs sh so zip".split())

_PDF_URI = rb"(?s)/URI\s*+(?:\(((?:[^\\)]++|\\.)*+)|<([0-9a-fA-F\s]*+))"
_PDF_OBJECT_STREAM = rb"(?s)/ObjStm\b.{0,300}?stream\r?\n"
_PDF_ESCAPE = rb"(?s)\\(?:([0-7]{1,3})|\r?\n|(.))"
_MAX_PDF_LINK_BYTES = 500
_MAX_PDF_STREAMS = 100
# Object streams seldom have a higher compression ratio.
_MAX_PDF_EXPANSION = 10


def find_link_hosts(text: str) -> list[str]:
    """Return the host and the registered domain of each link in `text`, without duplicates."""
    if not _may_have_link(text):
        return []
    raw_hosts = _find_raw_hosts(text)
    if len(raw_hosts) > 1:
        raw_hosts = list(dict.fromkeys(raw_hosts))[: limits.MAX_LINKS]
    hosts: dict[str, None] = {}
    for raw_host in raw_hosts:
        for host in _parse_host_and_domain(raw_host):
            hosts[host] = None
    return list(hosts)


def normalize_link_target(target: str) -> str:
    """Return `target`, such as an `href`, in a form in which `find_link_hosts` finds its host.

    Unlike a link in text, a target may have white space in its userinfo, and may lack a scheme.
    """
    if _REGULAR_TARGET.match(target):
        return target
    target = re.sub(r"[\t\r\n]", "", target.strip(_CONTROL_OR_SPACE))
    if match := re.match(_TARGET_WITH_AUTHORITY, target):
        return "http://" + match[1]
    if match := re.match(_TARGET_WITHOUT_SCHEME, target):
        last_label, slash = match.groups()
        is_file_name = not slash and last_label.lower() in _FILE_EXTENSIONS
        if not is_file_name and is_top_level_domain(last_label):
            return "http://" + target
    return target


@cython.cfunc
def _may_have_link(text: str) -> cython.bint:
    character: cython.Py_UCS4
    previous: cython.Py_UCS4 = " "
    for character in text:
        if (previous == ":" and character in "/\\") or (character == "." and previous in "wW"):
            return True
        previous = character
    return False


@cython.cfunc
def _find_raw_hosts(text: str) -> list[str]:
    """Return the hosts as `text` spells them, including those of links inside other links."""
    if "\\" in text:
        text = re.sub(_BACKSLASH_SEPARATOR, "://", text)
    hosts = _scan_hosts(text)
    if not hosts:
        return hosts
    if "%" in text:
        hosts += [host for _, host in re.findall(_PERCENT_ENCODED_LINK, text)]
    joined_hosts: str = " ".join(hosts)
    if "/amp/" in text or "ampproject" in joined_hosts:
        hosts += re.findall(_AMP_LINK, text)
    if "urldefense" in joined_hosts:
        authorities = re.findall(_PROOFPOINT_LINK, text)
        hosts += [each.rpartition("-40")[2].replace("-2D", "-") for each in authorities]
    if _BASE64_HTTP in text:
        for encoded in re.findall(_BASE64_LINK, text)[: limits.MAX_LINKS]:
            hosts += _PLAIN_LINK.findall(decode_base64(encoded.encode()).decode("ascii", "replace"))
    return hosts


@cython.cfunc
def _scan_hosts(text: str) -> list[str]:
    """Return the host after each `://` in `text`, and then each other one that starts `www.`."""
    hosts: list[str] = []
    www_hosts: list[str] = []
    offset: cython.Py_ssize_t
    character: cython.Py_UCS4
    previous: cython.Py_UCS4 = " "
    # That of the last link, within which no other starts.
    end: cython.Py_ssize_t = 0
    for offset, character in enumerate(text):
        if character == "/" and previous == ":" and offset > end:
            if match := _PLAIN_LINK.match(text, offset - 1):
                hosts.append(match[1])
                end = match.end()
        elif character == "." and previous in "wW" and offset >= end:
            match = _WWW_LINK.match(text, offset)
            if match:
                www_hosts.append("www." + match[1])
                end = match.end()
        previous = character
    return hosts + www_hosts


@lru_cache(maxsize=8192)
def _parse_host_and_domain(host: str) -> tuple[str, ...]:
    """Return `host` in lower-case ASCII, and its registered domain, which may be the same."""
    if "%" in host:
        from urllib.parse import unquote

        host = unquote(re.sub("%(?:25)++", "%", host))
        host = match[0] if (match := re.match(r"[\w.-]*+", host)) else ""
    host = host.lower()
    if not host.isascii():
        host = unicodedata.normalize("NFKC", host)[:_MAX_NON_ASCII_HOST_LENGTH]
        host = match[0] if (match := re.match(_HOST_BEFORE_CJK_TEXT, host)) else host
    labels = [
        label if label.isascii() else PUNYCODE_PREFIX + label.encode("punycode").decode()
        for label in host.strip(".").split(".")
    ]
    host = ".".join(labels)
    # The domain of a hosting service, such as `pages.dev`, is evidence about all its customers.
    domain = get_registered_domain(host, icann_only=True)
    return (host, domain) if host else ()


def extract_pdf_links(pdf: bytes) -> list[str]:
    """Return the link targets in a PDF file's plain and compressed objects."""
    objects = b"\n".join([pdf, *_decompress_object_streams(pdf)])
    links = []
    for match in islice(re.finditer(_PDF_URI, objects), limits.MAX_LINKS):
        literal, hexadecimal = match.groups()
        if literal is None:
            digits = b"".join(hexadecimal[: 2 * _MAX_PDF_LINK_BYTES].split())
            link = bytes.fromhex(digits[: len(digits) // 2 * 2].decode())
        else:
            link = re.sub(_PDF_ESCAPE, _decode_pdf_escape, literal[:_MAX_PDF_LINK_BYTES])
        links.append(normalize_link_target(link.replace(b"\0", b"").decode(errors="ignore")))
    return links


def _decompress_object_streams(pdf: bytes) -> list[bytes]:
    import zlib

    streams, remaining_bytes = [], _MAX_PDF_EXPANSION * len(pdf)
    for match in islice(re.finditer(_PDF_OBJECT_STREAM, pdf), _MAX_PDF_STREAMS):
        compressed = pdf[match.end() : match.end() + limits.MAX_PDF_STREAM_BYTES]
        try:
            streams.append(zlib.decompressobj().decompress(compressed, remaining_bytes))
        except zlib.error:
            continue
        remaining_bytes -= len(streams[-1])
        if remaining_bytes <= 0:
            break
    return streams


def _decode_pdf_escape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8) & 0xFF]) if match[1] else match[2] or b""
