"""Documents to tokens."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..errors import UsageError
from ..mail.charsets import to_text
from ..mail.detection import Document
from ..mail.limits import MAX_TOKENIZED_CHARACTERS
from .characters import Symbols, get_mail_alphabet, get_simple_alphabet
from .fields import DocumentFields, ParsedMessages, truncate_texts
from .ngrams import TokenMaker, make_literal_tokens
from .spellings import fold_spellings
from .tokens import TokenBatch, TokenGroup
from .words import WordLimits, join_word_lists, scan_words

TOKENIZER_KINDS = ("mail", "text", "simple")
_ANALYZERS = ("word", "char", "char_wb")


def _strip_unicode_accents(text: str) -> str:
    if text.isascii():
        return text
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


def _strip_to_ascii(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


_ACCENT_STRIPPERS = {"unicode": _strip_unicode_accents, "ascii": _strip_to_ascii}


@dataclass(frozen=True)
class Tokenizer:
    """Splits documents into tokens.

    kind: `mail` parses MIME and headers, and handles any script; `text` finds the same words but
        parses no header; `simple` is the textbook's rule. Or a function from text to tokens.
    ngram_range: the minimum and maximum number of words, or characters, in a token.
    analyzer: `word`, `char` or `char_wb`, as in scikit-learn.
    lowercase: convert text to lower case first.
    strip_accents: `unicode`, `ascii` or a function that removes accents.
    preprocessor: a function from text to text that replaces `lowercase` and `strip_accents`.
    fold_spellings: with `lowercase`, `mail` and `text` give one token for the alternative
        spellings of a Turkish, Arabic, Persian or Hebrew word.

    >>> Tokenizer("simple")("Win $900 at the Casino")
    ['win', '900', 'the', 'casino']
    >>> Tokenizer(ngram_range=(1, 2))("Subject: Hi\\n\\nWin $9")
    ['hi', 'win', '$', '9', 'win $', '$ 9', 'subject:hi']
    >>> Tokenizer("text")("Subject: Hi\\n\\nWin $9")
    ['subject', 'hi', 'win', '$', '9']
    """

    kind: str | Callable[[str], Iterable[str]] = "mail"
    ngram_range: tuple[int, int] = (1, 1)
    analyzer: str = "word"
    lowercase: bool = True
    strip_accents: str | Callable[[str], str] | None = None
    preprocessor: Callable[[str], str] | None = None
    fold_spellings: bool = True

    def __post_init__(self) -> None:
        if not callable(self.kind) and self.kind not in TOKENIZER_KINDS:
            raise UsageError(
                f"the tokenizer must be mail, text, simple or a function, not {self.kind!r}"
            )
        if self.analyzer not in _ANALYZERS:
            raise UsageError(f"analyzer must be word, char or char_wb, not {self.analyzer!r}")
        if not 1 <= self.ngram_range[0] <= self.ngram_range[1]:
            raise UsageError(f"ngram_range must have 1 <= min <= max, but is {self.ngram_range}")
        if isinstance(self.strip_accents, str) and self.strip_accents not in _ACCENT_STRIPPERS:
            raise UsageError(f"strip_accents must be unicode or ascii, not {self.strip_accents!r}")

    def tokenize(self, document: Document) -> list[str]:
        """Return the tokens of one `document`."""
        return self.tokenize_batch([document]).to_lists()[0]

    __call__ = tokenize

    def tokenize_batch(
        self, documents: Sequence[Document], messages: ParsedMessages | None = None
    ) -> TokenBatch:
        """Return the tokens of `documents`. `messages` has any that are parsed already."""
        if self.kind in ("mail", "text"):
            is_mail = self.kind == "mail"
            fields = DocumentFields(documents, messages, parse_mail=is_mail, truncate=is_mail)
            groups = self._tokenize_fields(fields)
        else:
            groups = self._tokenize_texts(map(to_text, documents))
        return TokenBatch(len(documents), groups)

    def split_words(
        self,
        documents: Sequence[Document],
        messages: ParsedMessages | None,
        symbols: Symbols,
        limits: WordLimits | None = None,
    ) -> tuple[TokenMaker, list[TokenGroup]]:
        """Return the words of `documents`, for a feature set to combine, and their tagged tokens.

        messages: the documents that are parsed already.
        symbols, limits: which symbols count as words, and how many words to keep. The `simple`
            tokenizer ignores both.
        """
        if self.kind == "simple":
            return self._split_texts(self._preprocess(map(to_text, documents))), []
        fields = DocumentFields(documents, messages, parse_mail=self.kind == "mail", truncate=True)
        if not limits:
            fields.bodies = truncate_texts(fields.bodies, MAX_TOKENIZED_CHARACTERS)
        return self._split_fields(fields, symbols, self.lowercase, limits)

    def _split_fields(
        self,
        fields: DocumentFields,
        symbols: Symbols,
        lowercase: bool,
        limits: WordLimits | None = None,
    ) -> tuple[TokenMaker, list[TokenGroup]]:
        """Return the words of the subjects and bodies, and the tagged tokens of `fields`."""

        def convert_case(texts: list[str]) -> list[str]:
            if not lowercase:
                return texts
            lowered = map(str.lower, texts)
            return list(map(fold_spellings, lowered) if self.fold_spellings else lowered)

        texts = [""] * (2 * len(fields.bodies))
        texts[1::2], tagged = convert_case(fields.bodies), []
        if has_subjects := any(fields.subjects):
            texts[::2] = convert_case(fields.subjects)
        words = TokenMaker(scan_words(texts, get_mail_alphabet(symbols), limits), 2)
        if has_subjects:
            tagged.append(words.make_subject_words("subject:"))
        rows, tags, texts = fields.collect_tagged_texts()
        if rows:
            alphabet = get_mail_alphabet(Symbols.MONEY, is_visible=False)
            metadata = scan_words(convert_case(texts), alphabet, None, tags)
            tagged.append(TokenMaker(metadata, 1).make_metadata(rows))
        rows, texts = fields.collect_literal_tokens()
        if rows:
            tagged.append(make_literal_tokens(convert_case(texts), rows))
        return words, tagged

    def _split_texts(self, texts: Iterable[str]) -> TokenMaker:
        if callable(self.kind):
            return TokenMaker(join_word_lists(map(self.kind, texts)), 1)
        return TokenMaker(scan_words(list(texts), get_simple_alphabet()), 1)

    def _tokenize_fields(self, fields: DocumentFields) -> list[TokenGroup]:
        lowercase = self.lowercase and not self.preprocessor
        if self.analyzer != "word":
            texts = map(" ".join, zip(fields.subjects, fields.bodies, strict=True))
            if lowercase and self.fold_spellings:
                texts = map(fold_spellings, map(str.lower, texts))
            return self._tokenize_texts(texts)
        if self.preprocessor or self.strip_accents:
            fields.subjects = [text and next(self._preprocess([text])) for text in fields.subjects]
            fields.bodies = list(self._preprocess(fields.bodies))
        words, tagged_groups = self._split_fields(fields, Symbols.MONEY, lowercase)
        return [*map(words.make_ngrams, self._ngram_sizes), *tagged_groups]

    def _tokenize_texts(self, texts: Iterable[str]) -> list[TokenGroup]:
        texts, sizes = self._preprocess(texts), self._ngram_sizes
        if self.analyzer == "word":
            return list(map(self._split_texts(texts).make_ngrams, sizes))
        if self.analyzer == "char":
            # A whole text is one word, in which any white space counts as one space.
            words = TokenMaker(join_word_lists([" ".join(text.split())] for text in texts), 1)
            return [words.make_character_ngrams(size, 0) for size in sizes]
        words = TokenMaker(join_word_lists(map(str.split, texts)), 1)
        return [words.make_character_ngrams(n, 1, keep_short=n == sizes[0]) for n in sizes]

    def _preprocess(self, texts: Iterable[str]) -> Iterator[str]:
        if self.preprocessor:
            return map(self.preprocessor, texts)
        if self.lowercase:
            texts = map(str.lower, texts)
        if strip := self.strip_accents:
            texts = map(_ACCENT_STRIPPERS[strip] if isinstance(strip, str) else strip, texts)
        return iter(texts)

    @property
    def _ngram_sizes(self) -> range:
        return range(self.ngram_range[0], self.ngram_range[1] + 1)
