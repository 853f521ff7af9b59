"""A model for each user, over a shared base."""

import hashlib
import os
import re
import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np

from ..fileio import PathName
from .senders.rules import EncodedMail, MailEncoder
from .spamfilter import SpamFilter
from .verdict import Verdict

_SAFE_NAME = re.compile(rb"[a-z0-9_][a-z0-9_.@+=-]{0,199}")
_SHORT_DIGEST_LENGTH = 40
# The ohm, kelvin and angstrom signs, which `str.lower` maps to the letters of another name.
_UNIT_SIGN = re.compile("[\u2126\u212a\u212b]")
_MAX_CACHE_BYTES = 320_000_000
# Charged even for a user without a model, so that invented names cannot fill the memory.
_BYTES_PER_USER = 20_000


def get_model_filename(user: str) -> str:
    """Return the file name for `user`, an untrusted name in which ASCII case does not matter."""
    name = user.encode(errors="surrogatepass").lower()
    if _SAFE_NAME.fullmatch(name):
        return f"{name.decode()}.db"
    # A non-ASCII name has a short digest only in a file of 0.2, which ignored all case.
    return _hash_name(name, _SHORT_DIGEST_LENGTH if name.isascii() else None)


def _find_model_filename(directory: PathName, user: str) -> str:
    """Return the name that 0.2 gave the model of `user`, if it exists, or else the current one."""
    if not (user.isascii() or _UNIT_SIGN.search(user)):
        filename = _hash_name(user.lower().encode(errors="backslashreplace"), _SHORT_DIGEST_LENGTH)
        if os.path.exists(os.path.join(directory, filename)):
            return filename
    return get_model_filename(user)


def _hash_name(name: bytes, digest_length: int | None) -> str:
    # No safe name starts with a percent sign, so none can collide with a digest.
    return f"%{hashlib.sha256(name).hexdigest()[:digest_length]}.db"


class UserModels:
    """The models in `directory`, each refining `base`, with an LRU cache of bounded size."""

    def __init__(self, base: SpamFilter, directory: PathName) -> None:
        self._base, self._directory = base, directory
        self._cache: OrderedDict[str, tuple[SpamFilter, int]] = OrderedDict()
        self._cache_bytes = 0
        self._lock = threading.Lock()

    def get_filter(self, user: str) -> SpamFilter:
        """Return the filter of `user`. Its file is created when it is first trained."""
        filename = _find_model_filename(self._directory, user)
        with self._lock:
            spam_filter, old_size = self._cache.pop(filename, (None, 0))
            if not spam_filter:
                spam_filter = SpamFilter(os.path.join(self._directory, filename), base=self._base)
                spam_filter.cutoffs = self._base.cutoffs
            size = _BYTES_PER_USER + spam_filter._cache.estimate_memory()
            self._cache[filename] = spam_filter, size
            self._cache_bytes += size - old_size
            while self._cache_bytes > _MAX_CACHE_BYTES and len(self._cache) > 1:
                self._cache_bytes -= self._cache.popitem(last=False)[1][1]
        return spam_filter

    def classify(self, users: Sequence[str | None], messages: Sequence[bytes]) -> list[Verdict]:
        """Return the verdict on each of `messages` for its user or, for None, the base's.

        Raises `NoModelError` if there is no base yet.
        """
        encoder, verdicts = self._base._get_encoder().encoder, []
        parsed = encoder.parse_documents(messages)
        documents = encoder.encode_documents(messages, parsed).without_vocabulary()
        for row, user in enumerate(users):
            spam_filter = self.get_filter(user) if user else self._base
            mail_encoder = MailEncoder(encoder, spam_filter._has_sender_rules())
            senders = mail_encoder.parse_senders([messages[row]], [parsed[row]])
            mail = EncodedMail(documents.take_rows(np.array([row])), senders)
            verdicts += spam_filter._classify_encoded(mail, encoder, [""])
            if user:
                # Its size is known only now that it has been read.
                self.get_filter(user)
        return verdicts
