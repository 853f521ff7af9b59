"""The prior of a mail model: model-written receipts, notices, codes, replies and footers."""

from functools import cache
from itertools import cycle
from pathlib import Path

from ..features.feature_set import FeatureSet
from ..sparse.csr import CsrArrays
from .encoder import DocumentEncoder, InputProfile

# Records are separated by an empty line. Each is the words of a From, a subject and a body.
_RECORDS_PATH = Path(__file__).parent / "data" / "transactional_ham.txt"
# Records take turns with these, so that no MIME structure by itself resembles the prior.
_CONTENT_TEMPLATES = (
    b"Content-Type: text/html; charset=utf-8\n\n%b",
    b"Content-Type: multipart/alternative; boundary=b\n\n"
    b"--b\nContent-Type: text/plain; charset=utf-8\n\n\n"
    b"--b\nContent-Type: text/html; charset=utf-8\n\n%b\n--b--\n",
    b"Content-Type: text/plain; charset=utf-8\n\n%b",
)
_FEATURE_SET = FeatureSet("filter", "mail")


def get_prior_rows(encoder: DocumentEncoder, model: InputProfile) -> CsrArrays | None:
    """Return the prior as rows of keys, if a `model` with this `encoder` is a filter of mail."""
    is_mail_filter = model.has_mail and model.is_spam_task and encoder.feature_set == _FEATURE_SET
    return _encode_prior() if is_mail_filter else None


@cache
def _encode_prior() -> CsrArrays:
    records = _RECORDS_PATH.read_bytes().strip().split(b"\n\n")
    messages = [
        (b"From: %b\nSubject: %b\nMIME-Version: 1.0\n" + template) % tuple(record.split(b"\n", 2))
        for record, template in zip(records, cycle(_CONTENT_TEMPLATES))
    ]
    rows: CsrArrays = (
        DocumentEncoder(_FEATURE_SET).encode_documents(messages).without_vocabulary().X
    )
    return rows
