"""Detect the format of a file, and read the messages in it."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import IO, TYPE_CHECKING, NamedTuple

from ..errors import SourceError
from ..labels.policy import MessageFlags
from ..mail.charsets import BYTE_ORDER_MARKS, decode_text
from ..mail.detection import MailEvidence, is_mail
from ..mail.limits import MAX_MESSAGE_BYTES
from ..tables.limits import DecompressionBudget, FatalSourceError, LimitError
from . import archives, mbox
from .batch import RawMessage, ReadResult, SkippedInput
from .directories import SourceFile, walk_tree
from .options import ReadOptions
from .paths import STANDARD_INPUT, get_file_id, open_seekable
from .statistics import DELETED, EMPTY, NOT_MAIL
from .store_flags import StoredFlags, parse_emlx, parse_mbox_flags

if TYPE_CHECKING:
    from .text_rows import TextRowReader

# The number of bytes from which a file's format is detected.
HEAD_BYTES = 1 << 16
_TEXT_SAMPLE_BYTES = 8192
_EXCEL_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (*".csv .tsv .tab .jsonl .ndjson .json .parquet".split(), *_EXCEL_SUFFIXES)
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_EXPORT_ADVICE = "export it as an mbox or a Maildir"
_UNPACK_ADVICE = "unpack it first"
_DOVECOT_ADVICE = "read the account over IMAP, or copy it to a plain Maildir with doveadm backup"
# Formats that may hold mail but cannot be read: the signature, the name, and what the user can do.
_UNSUPPORTED_FORMATS = (
    (rb"[12] M[0-9a-f]+ C[0-9a-f]+\n", "Dovecot's mdbox or sdbox", _DOVECOT_ADVICE),
    (rb"Dovecot-LZ4", "Dovecot's LZ4", _DOVECOT_ADVICE),
    (rb"CRYPTED\x03\x07", "Dovecot's encryption", _DOVECOT_ADVICE),
    (rb"!BDN", "Outlook's PST or OST", "convert it with readpst"),
    (rb"\xd0\xcf\x11\xe0", "Outlook's MSG or an old Office file", "save it as .eml or .xlsx"),
    (rb"\xcf\xad\x12\xfe", "Outlook Express's DBX", _EXPORT_ADVICE),
    (rb"\x01\x01\x01\x01\r?\n", "MMDF", _EXPORT_ADVICE),
    (rb"BABYL OPTIONS:", "Babyl", _EXPORT_ADVICE),
    (rb"\x04\x22\x4d\x18", "LZ4", _UNPACK_ADVICE),
    (rb"7z\xbc\xaf", "7z", _UNPACK_ADVICE),
    (rb"Rar!\x1a", "RAR", _UNPACK_ADVICE),
    (rb"\x1f\x9d", "Unix compress", _UNPACK_ADVICE),
)
_UNSUPPORTED_SIGNATURE = re.compile(b"|".join(row[0] for row in _UNSUPPORTED_FORMATS))
_FASTTEXT_LABEL = re.compile(r"__label__[^\s,;|]+")
_FASTTEXT_FORMAT = "fastText's format", "convert it to a table with a text and a label column"
_BINARY_SIGNATURE = re.compile(
    rb"%PDF-|\x89PNG|\xff\xd8\xff|GIF8[79]a|// <!-- <mdb|SQLite format 3\0"
)
# Text may contain white space, and the shift and escape codes of ISO 2022.
_CONTROL_CODES = bytes(set(range(32)) - set(b"\t\n\v\f\r\x0e\x0f\x1b"))


class FileFormat(Enum):
    """What a file holds. UNSUPPORTED may hold mail; BINARY is any other file that is not text."""

    EMPTY = auto()
    MESSAGE = auto()
    MBOX = auto()
    TABLE = auto()
    COMPRESSED = auto()
    ARCHIVE = auto()
    UNSUPPORTED = auto()
    BINARY = auto()


def detect_format(head: bytes, file: SourceFile, options: ReadOptions) -> FileFormat:
    """Return the format of `file`, whose first `HEAD_BYTES` bytes are `head`."""
    if not head:
        return FileFormat.EMPTY
    if archives.detect_compression(head):
        return FileFormat.COMPRESSED
    name = file.basename.lower()
    is_message = file.in_maildir or name.endswith(".eml")
    has_table_suffix = name.endswith(TABLE_SUFFIXES)
    if not is_message and _is_binary_table(head, name, options):
        return FileFormat.TABLE
    if archives.is_archive(head):
        return FileFormat.ARCHIVE
    if not is_message and mbox.is_mbox(head):
        return FileFormat.MBOX
    if _UNSUPPORTED_SIGNATURE.match(head):
        return FileFormat.UNSUPPORTED
    if _is_binary(head.partition(b"\n")[0] if has_table_suffix else head):
        return FileFormat.BINARY
    if not (is_message or options.delimiter) and _is_fasttext(head, has_table_suffix):
        return FileFormat.UNSUPPORTED
    if not is_message and (has_table_suffix or _has_table_contents(head, file, options)):
        return FileFormat.TABLE
    return FileFormat.MESSAGE


def _is_binary(head: bytes) -> bool:
    """Return whether a file that starts with `head` is neither mail nor any other text."""
    if _BINARY_SIGNATURE.match(head):
        return True
    sample = head[:1024]
    control_count = len(sample) - len(sample.translate(None, _CONTROL_CODES))
    if sample.count(0) <= 2 and control_count <= max(2, len(sample) // 25):
        return False
    return not (head.startswith(BYTE_ORDER_MARKS) or is_mail(head, MailEvidence.HEADER))


def _is_fasttext(head: bytes, has_table_suffix: bool) -> bool:
    """Return whether each of the first lines in `head` has a word such as `__label__spam`."""
    if b"__label__" not in head or is_mail(head):
        return False
    lines = list(filter(str.strip, re.split("[\r\n]", decode_text(head))))
    # In a TSV file, such a word may be a cell.
    separator = " " if has_table_suffix else None
    return all(any(map(_FASTTEXT_LABEL.fullmatch, line.split(separator))) for line in lines[:2])


def _is_binary_table(head: bytes, name: str, options: ReadOptions) -> bool:
    """Return whether a file is Excel, Parquet, or a table in a given encoding such as UTF-16."""
    if head.startswith(b"PK\x03\x04"):
        return name.endswith(_EXCEL_SUFFIXES)
    has_encoding = options.encoding is not None and name.endswith(TABLE_SUFFIXES)
    return head.startswith(b"PAR1\x15") or (has_encoding and _is_binary(head))


def _has_table_contents(head: bytes, file: SourceFile, options: ReadOptions) -> bool:
    """Return whether a text file without a table's suffix is a table."""
    # A message that already has a label must not be able to relabel itself by imitating a table.
    if file.context.explicit_label or not (file.context.is_unlabelled or file.is_source):
        return False
    sample = head[:_TEXT_SAMPLE_BYTES]
    if is_mail(sample, MailEvidence.HEADER):
        return False
    from ..tables.formats import is_table_text

    has_table_option = options.text_columns or options.label_column or options.delimiter
    return bool(has_table_option) or is_table_text(decode_text(sample))


def describe_read_error(error: Exception, path: str) -> str:
    """Return `path` and the cause of `error`. Raise `error` again if it is not a read failure."""
    if isinstance(error, SourceError):
        return str(error) if str(error).startswith(path) else f"{path}: {error}"
    if isinstance(error, (OSError, *archives.get_corruption_errors())):
        return f"{path}: {getattr(error, 'strerror', None) or error}"
    raise error


class _Container(NamedTuple):
    """The outermost archive or compressed file that is being read.

    depth: the current nesting, where compression counts 1 and an archive rounds up to a multiple
        of 2. A compressed tar file therefore counts as one archive.
    """

    path: str
    budget: DecompressionBudget
    depth: int = 0


class FileReader:
    """Reads files of any format. Repeat numbers run across all the tables that one reader reads.

    labelled_only: skip the table rows that have no label.
    """

    def __init__(self, options: ReadOptions, labelled_only: bool) -> None:
        self._options, self._labelled_only = options, labelled_only

    @cached_property
    def _row_reader(self) -> "TextRowReader":
        from .text_rows import TextRowReader

        return TextRowReader(self._options, self._labelled_only)

    def read_or_skip(
        self,
        open_file: Callable[[], IO[bytes]],
        file: SourceFile,
        container: _Container | None = None,
    ) -> Iterator[ReadResult]:
        """Like `read_stream` on `open_file()`, but skip an unreadable file with a warning."""
        try:
            with open_file() as stream:
                yield from self.read_stream(stream, file, container)
        except FatalSourceError:
            raise
        except Exception as error:
            yield SkippedInput("unreadable", file.context, describe_read_error(error, file.path))

    def read_stream(
        self, stream: IO[bytes], file: SourceFile, container: _Container | None = None
    ) -> Iterator[ReadResult]:
        """Yield the contents of `file`, which is open as `stream` and is inside any `container`."""
        head = stream.read(HEAD_BYTES)
        match detect_format(head, file, self._options):
            case FileFormat.MESSAGE:
                has_rest = len(head) == HEAD_BYTES and not file.context.is_sent_mail
                rest = stream.read(MAX_MESSAGE_BYTES - len(head)) if has_rest else b""
                yield from _read_message(head + rest, file)
            case FileFormat.MBOX:
                yield from read_mbox(mbox.split_mbox(head, stream), file)
            case FileFormat.TABLE:
                disk_path = container.path if container else file.path
                table_id = get_file_id(disk_path), file.path.removeprefix(disk_path)
                with open_seekable(stream, head) as seekable:
                    yield from self._row_reader.read_table(seekable, file, table_id)
            case FileFormat.COMPRESSED | FileFormat.ARCHIVE:
                with open_seekable(stream, head) as seekable:
                    yield from self._read_container(seekable, head, file, container)
            case FileFormat.EMPTY:
                # An empty mbox is normal, but an empty table suggests a failed export.
                is_table = file.basename.lower().endswith(TABLE_SUFFIXES)
                warning = f"{file.path}: the table is an empty file" if is_table else ""
                yield SkippedInput(EMPTY, file.context, warning)
            case FileFormat.UNSUPPORTED:
                yield _skip_unsupported(head, file)
            case FileFormat.BINARY:
                warning = f"{file.path}: neither a message nor a format that holds messages"
                yield SkippedInput(NOT_MAIL, file.context, warning)

    def _read_container(
        self, stream: IO[bytes], head: bytes, file: SourceFile, container: _Container | None
    ) -> Iterator[ReadResult]:
        if container is None:
            budget = DecompressionBudget(file.path, stream.seek(0, os.SEEK_END))
            container = _Container(file.path, budget)
            stream.seek(0)
        if container.depth >= 2 * archives.MAX_NESTED_ARCHIVES:
            raise LimitError(
                f"{file.path}: past the limit of {archives.MAX_NESTED_ARCHIVES} nested archives"
            )
        if module_name := archives.detect_compression(head):
            basename = re.sub(f"(?i)(?:{'|'.join(COMPRESSED_SUFFIXES)})$", "", file.basename)
            return self.read_stream(
                archives.open_decompressed(stream, module_name, container.budget),
                file._replace(basename=basename),
                container._replace(depth=container.depth + 1),
            )
        tree = archives.ArchiveTree(stream, head, file.path, container.budget)
        return self._read_members(
            tree, file, container._replace(depth=container.depth // 2 * 2 + 2)
        )

    def _read_members(
        self, tree: archives.ArchiveTree, archive: SourceFile, container: _Container
    ) -> Iterator[ReadResult]:
        selected = []
        for entry in walk_tree(
            tree, archive.path, archive.get_inner_context(), self._labelled_only
        ):
            if isinstance(entry, SkippedInput):
                yield entry
                continue
            directory, members = entry
            for name, member in members:
                if isinstance(file := directory.get_file(name), SkippedInput):
                    yield file
                elif member:
                    selected.append((member, file))
        # Seeking backwards in a compressed stream restarts it, so read in the archive's order.
        for member, file in sorted(selected, key=lambda pair: pair[0].offset):
            yield from self.read_or_skip(member.open, file, container)


def _skip_unsupported(head: bytes, file: SourceFile) -> SkippedInput:
    """Return a warning that names the format, or raise it if the user named `file`."""
    matches = (row[1:] for row in _UNSUPPORTED_FORMATS if re.match(row[0], head))
    name, advice = next(matches, _FASTTEXT_FORMAT)
    warning = f"{file.path}: {name} cannot be read; {advice}"
    if file.is_source:
        raise SourceError(warning)
    return SkippedInput(f"{name} cannot be read", file.context, warning)


def _is_piped_correction(file: SourceFile) -> bool:
    return file.path == STANDARD_INPUT and file.context.explicit_label is not None


def _read_message(data: bytes, file: SourceFile) -> Iterator[ReadResult]:
    is_correction = file.is_source
    if _is_piped_correction(file):
        from ..mail.concatenation import split_concatenated_messages

        if len(messages := split_concatenated_messages(data)) > 1:
            for number, piped_message in enumerate(messages, 1):
                yield RawMessage(
                    f"{file.path}:{number}", piped_message, file.context, is_correction
                )
            return
    if file.basename.endswith(".emlx"):
        data, flags = parse_emlx(data)
        context = file.context.enter_mailbox()
        yield _apply_flags(RawMessage(file.path, data, context, is_correction), flags)
    else:
        yield RawMessage(file.path, data, file.context, is_correction)


def read_mbox(
    messages: Iterator[tuple[int, bytes]], file: SourceFile, end: float = float("inf")
) -> Iterator[RawMessage | SkippedInput]:
    """Name the `messages` that `split_mbox` yields for `file`, up to the byte offset `end`."""
    first_messages = list(islice(messages, 2))
    if len(first_messages) != 1:
        selected = takewhile(lambda pair: pair[0] < end, chain(first_messages, messages))
        yield from number_mbox_messages((data for _, data in selected), file, is_file_start=True)
        return
    # A single message often has an envelope too, in corpora and in pipes. It gets no number.
    context, data = file.get_inner_context(), first_messages[0][1]
    if file.in_mail_store:
        context = context.enter_mailbox()
    if context != file.context or file.in_mail_store:
        context = context._replace(folder=file.path)
    message = RawMessage(file.path, data, context, is_correction=file.is_source)
    if _is_piped_correction(file):
        yield message
    else:
        yield _apply_flags(message, parse_mbox_flags(data, is_first=True))


def number_mbox_messages(
    messages: Iterable[bytes], file: SourceFile, is_file_start: bool
) -> Iterator[RawMessage | SkippedInput]:
    """Name consecutive `messages` of the mbox `file` as `PATH:1`, `PATH:2` and so on."""
    context = file.get_inner_context().enter_mailbox()._replace(folder=file.path)
    for number, data in enumerate(messages, 1):
        message = RawMessage(f"{file.path}:{number}", data, context, file.path == STANDARD_INPUT)
        yield _apply_flags(message, parse_mbox_flags(data, is_first=is_file_start and number == 1))


def _apply_flags(message: RawMessage, flags: StoredFlags) -> RawMessage | SkippedInput:
    """Skip `message` if it is deleted, or else add its `flags` to its context."""
    context = message.context
    if flags.is_deleted:
        return SkippedInput(DELETED, context)
    if flags.is_read and not flags.kind:
        return message
    context = context._replace(kind=flags.kind or context.kind, flags=MessageFlags(flags.is_read))
    return message._replace(context=context)
