"""Random sequences of operations on two models, against a reference model of the policy."""

import io
import os
import random
import time
from dataclasses import dataclass, replace

import pytest

from spamnb import SpamFilter
from spamnb.labels.policy import FolderKind, LabelOrigin, MessageFlags, label_message
from tests.model.support import export_model
from tests.support import SAMPLE_MAIL_DIRECTORY, generate_messages, run_spamnb, write_files

MESSAGES = generate_messages(6, words=12)
DIRECTORIES = {"inbox": "cur", "archive": ".Archive/cur", "junk": ".Junk/cur"}
OWN_VERDICT = b"X-Spam-Status: Yes, score=9.0 required=5.0 verdict=spam probability=0.9990\n"
KEYWORD_LETTERS = {None: "", "spam": "a", "ham": "b"}
MAILBOX_RANK, KEYWORD_RANK, ACTION_RANK = range(3)
DAY = 86400


@pytest.mark.parametrize(
    ("kind", "flags", "expected"),
    [
        ("INBOX", r"\Seen", ("ham", "MAILBOX")),
        ("INBOX", r"\Answered", ("ham", "MAILBOX")),
        ("INBOX", "", (None, "UNREAD")),
        ("PERSONAL", "", ("ham", "MAILBOX")),
        ("INBOX", "$NotJunk", ("ham", "KEYWORD")),
        ("INBOX", r"\Seen $JUNK", ("spam", "CONTRARY_KEYWORD")),
        ("INBOX", "$Junk $NotJunk", (None, "UNREAD")),
        ("INBOX", r"\Seen Junk", (None, "JUNK_FLAG")),
        ("INBOX", "NonJunk", (None, "UNREAD")),
        ("JUNK", "", ("spam", "MAILBOX")),
        ("JUNK", "$NotJunk", ("ham", "CONTRARY_KEYWORD")),
        ("EXCLUDED", "$Junk", (None, "DIRECTORY")),
        ("HAM", "$Junk", ("ham", "DIRECTORY")),
    ],
)
def test_folder_and_flags_give_the_label(kind, flags, expected):
    parsed = MessageFlags.from_imap_flags(flags.encode().split())
    assert label_message(FolderKind[kind], parsed) == (expected[0], LabelOrigin[expected[1]])


@dataclass(frozen=True)
class StoredMail:
    folder: str = "inbox"
    is_read: bool = False
    keyword: str | None = None
    has_own_verdict: bool = False


@dataclass(frozen=True)
class ReferenceRecord:
    label: str
    rank: int
    time: float
    seen: float
    # The Maildir in which training last found it, and whether that was in Junk.
    location: tuple | None = None


def find_reference_label(mail):
    if mail.keyword:
        return mail.keyword, KEYWORD_RANK
    if mail.folder == "junk":
        return None if mail.has_own_verdict else ("spam", MAILBOX_RANK)
    is_ham = mail.is_read or (mail.folder == "archive" and not mail.has_own_verdict)
    return ("ham", MAILBOX_RANK) if is_ham else None


class Account:
    """A Maildir and its model, with the reference state of both."""

    def __init__(self, directory, base, generator):
        self.directory, self.path, self.random = directory, directory / "model.db", generator
        self.mail = [StoredMail(has_own_verdict=generator.random() < 0.3) for _ in MESSAGES]
        self.records, self.backup_records = {}, None
        SpamFilter(self.path, base=base).learn([], [])

    @property
    def model(self):
        return SpamFilter(self.path)

    def change_mail(self, other):
        index = self.random.randrange(len(MESSAGES))
        field, values = self.random.choice(
            [
                ("folder", list(DIRECTORIES)),
                ("folder", list(DIRECTORIES)),
                ("is_read", [True, True, False]),
                ("keyword", list(KEYWORD_LETTERS)),
            ]
        )
        self.mail[index] = replace(self.mail[index], **{field: self.random.choice(values)})

    def train(self, other):
        maildir, files = self.directory / "Maildir", {"cur/.keep": ""}
        for path in maildir.glob("**/cur/*"):
            path.unlink()
        for index, mail in enumerate(self.mail):
            directory = DIRECTORIES[mail.folder]
            name = f"{index}:2,{'S' * mail.is_read}{KEYWORD_LETTERS[mail.keyword]}"
            files[f"{directory}/{name}"] = OWN_VERDICT * mail.has_own_verdict + MESSAGES[index]
            files[f"{directory[:-3]}dovecot-keywords"] = "0 $Junk\n1 $NotJunk\n"
        self.model.train(write_files(maildir, files))

        for index, mail in enumerate(self.mail):
            record, found = self.records.get(index), find_reference_label(mail)
            is_junk, now = mail.folder == "junk", time.time()
            if record and record.location == (maildir, not is_junk):
                record = ReferenceRecord("spam" if is_junk else "ham", ACTION_RANK, now, now)
            elif found and (
                not record
                or found[1] > record.rank
                or (found[1] == record.rank and found[0] != record.label)
            ):
                record = ReferenceRecord(*found, now, now)
            if record:
                self.records[index] = replace(record, seen=now, location=(maildir, is_junk))

    def correct(self, other):
        index, label = self.random.randrange(len(MESSAGES)), self.random.choice(["spam", "ham"])
        if self.random.random() < 0.5:
            self.model.learn(MESSAGES[index], label)
        else:
            arguments = "--moved-to", "Junk" if label == "spam" else "Müller", "--model", self.path
            run_spamnb("train", *arguments, "-", input=MESSAGES[index])
        self.records[index] = ReferenceRecord(label, ACTION_RANK, time.time(), time.time())

    def merge(self, other):
        if self.random.random() < 0.5:
            self.model.merge(other.path)
        else:
            self.model.import_(io.StringIO(export_model(other.model)))
        for index, theirs in other.records.items():
            ours = self.records.get(index, theirs)
            winner = max(theirs, ours, key=lambda record: (record.rank, record.time))
            self.records[index] = replace(winner, seen=max(ours.seen, theirs.seen))

    def rebuild_from_export(self, other):
        export = export_model(self.model)
        self.path.unlink()
        self.model.import_(io.StringIO(export))

    def back_up(self, other):
        self.model.backup(self.directory / "backup.db")
        self.backup_records = dict(self.records)

    def restore(self, other):
        if self.backup_records is not None:
            self.model.restore(self.directory / "backup.db")
            self.records = dict(self.backup_records)

    def prune(self, other):
        days = self.random.randrange(3, 30) + 0.5
        self.model.prune(days)
        oldest = time.time() - days * DAY
        self.records = {i: record for i, record in self.records.items() if record.seen >= oldest}


OPERATIONS = ["change_mail"] * 8 + ["train"] * 5 + ["correct", "merge"] * 2
OPERATIONS += ["rebuild_from_export", "back_up", "restore", "prune"]


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 12))]
)
def test_operations_agree_with_the_reference_policy(seed, tmp_path, monkeypatch):
    generator, base, now = random.Random(seed), tmp_path / "base.db", time.time()
    monkeypatch.setattr(time, "time", lambda: now)
    SpamFilter(base).train(SAMPLE_MAIL_DIRECTORY)
    accounts = [Account(tmp_path / name, base, generator) for name in "ab"]
    for step in range(100):
        now += DAY
        account, other = generator.sample(accounts, 2)
        getattr(account, operation := generator.choice(OPERATIONS))(other)
        if operation != "change_mail":
            expected = {index: record.label for index, record in account.records.items()}
            labels = enumerate(map(account.model.label_of, MESSAGES))
            assert {index: label for index, label in labels if label} == expected, (step, operation)
    for account in accounts:
        info = account.model.info()
        assert (info["integrity"], info["base"]) == ("ok", os.fspath(base))
