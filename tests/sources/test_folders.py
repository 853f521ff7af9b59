import base64
import re

import pytest

from spamnb import read_sources
from spamnb.labels.policy import FolderKind
from spamnb.sources.folders import (
    NAMES_BY_KIND,
    decode_folder_name,
    get_folder_kind,
    get_label_for_move,
    get_name_kind,
)
from tests.sources.support import read_labels, read_training_labels, write_copies
from tests.support import (
    CASES,
    HAM,
    SPAM,
    build_mbox,
    write_files,
)


@pytest.mark.parametrize(
    ("directory", "label"),
    [
        *((name, "spam") for name in ("SPAM", "Junk", "spam_2", "Junk E-mail", "a/spam/2024")),
        *((name, "ham") for name in ("Ham", "INBOX", "easy_ham", "hard-ham-1", "not_spam")),
        *((name, None) for name in ("Trash", "Sent Items", "Inbox/Drafts", "Spam research")),
        *((name, None) for name in ("spamassassin", "hamlet", "normal")),
    ],
)
def test_directory_name_gives_the_label(tmp_path, directory, label):
    assert read_labels(write_files(tmp_path, {f"{directory}/1": HAM})) == {"1": label}


def test_parent_of_both_classes_gives_no_label(tmp_path):
    write_files(tmp_path, {"spam/notes": HAM, "spam/spam/s": SPAM, "spam/normal/h": HAM})
    assert read_labels(tmp_path / "spam") == {"notes": None, "s": "spam", "h": "ham"}


def encode_utf7(name):
    def encode_match(match):
        return f"&{base64.b64encode(match[0].encode('utf-16-be'), b'+,').decode().rstrip('=')}-"

    return re.sub(r"[^ -~]+", encode_match, name.replace("&", "&-"))


JUNK_NAMES = (
    "Спам,Courrier indésirable,Spamverdacht,Bulk,Junk-E-Mail,INBOX.Spam,迷惑メール,Skräppost"
)
JUNK_NAMES += (
    ",Correo no deseado,Posta indesiderata,Ongewenste e-mail,Lixo Eletrônico,垃圾邮件,스팸함"
)
TRASH_SENT_OR_DRAFTS_NAMES = (
    "Papierkorb,Gelöschte Elemente,Éléments envoyés,Корзина,Prullenbak,Itens Enviados,Kosz"
)
TRASH_SENT_OR_DRAFTS_NAMES += (
    ",INBOX.Trash,Trash.Inbox,Trash.Archive,Deleted Messages,sent-mail-2024,已发送,Bozze"
)
SUSPECT_NAMES = (
    "Spam research,Probably junk,LearnSpam,Quarantine,Phishing,Возможно спам,INBOX.Viruses"
)
SUSPECT_NAMES += ",Werbung,Müll,Scams,Spamordner,MissedSpam,Junkbox,Quarantäne,Verdächtig"


@pytest.mark.parametrize("encode_name", [encode_utf7, str, str.upper])
@pytest.mark.parametrize(
    ("names", "label", "label_with_ham_option"),
    [
        (JUNK_NAMES + ",Junk.Archive", "spam", None),
        (TRASH_SENT_OR_DRAFTS_NAMES, None, None),
        (SUSPECT_NAMES, None, None),
        ("Archive,Archives.2024,Archiv,Архив,Not Junk", "ham", "ham"),
        ("Work,R&D,Büro,INBOX.Work,Müller,Bewerbungen,Coronavirus,Junkers,Scampi", "ham", "ham"),
    ],
    ids=range(5),
)
def test_maildir_folder_name_gives_the_label(
    tmp_path, encode_name, names, label, label_with_ham_option
):
    names = names.split(",")
    write_files(
        tmp_path, {f".{encode_name(name)}/cur/{name}": HAM for name in names} | {"cur/1": HAM}
    )
    assert {read_training_labels(tmp_path).get(name) for name in names} == {label}
    assert {read_training_labels(ham=tmp_path).get(name) for name in names} == {
        label_with_ham_option
    }


def test_decode_folder_name_decodes_modified_utf7():
    assert decode_folder_name("&U,BTFw-/&ZeVnLIqe-") == "台北/日本語"  # from RFC 3501
    assert decode_folder_name("R&-D") == "R&D"
    assert decode_folder_name("Q&A-list") == "Q&A-list"


def test_every_listed_name_has_its_kind():
    kinds = {name: kind for kind, names in NAMES_BY_KIND.items() for name in names.split(",")}
    assert [name for name, kind in kinds.items() if get_name_kind(name.title()) is not kind] == []
    assert (
        get_folder_kind("[Gmail]/Bin") is get_folder_kind("INBOX.Trash", ".") is FolderKind.EXCLUDED
    )
    assert get_folder_kind("Work") is FolderKind.PERSONAL


def test_archive_folder_is_ham_in_any_mail_store(tmp_path):
    write_copies(tmp_path, "Inbox Archives.sbd/2024", build_mbox(HAM))
    assert read_training_labels(tmp_path) == {"Inbox": "ham", "2024": "ham"}


def test_explicit_label_overrides_any_class(tmp_path):
    assert read_training_labels(spam=write_copies(tmp_path / "ham", "1"), any_class=True) == {
        "1": "spam"
    }


def test_any_class_labels_by_top_directory(tmp_path):
    write_files(tmp_path, {"glass/1": HAM, "trash/old/2": HAM})
    expected = {"1": "glass", "2": "trash"}
    assert read_labels(tmp_path, any_class=True) == expected
    assert read_labels(tmp_path / "glass", any_class=True) == {"1": "glass"}


def test_gmail_labels_restrict_the_ham_option():
    assert len(list(read_sources(ham=CASES / "gmail_takeout.mbox").read_labelled())) == 2


@pytest.mark.parametrize(
    ("label", "folders"),
    [
        ("ham", "INBOX|Archive|INBOX.Work|Lists/python.org|Rechnungen|Not spam"),
        ("ham", "Müller|M&APw-ller|Bewerbungen|Coronavirus|Junkers|Scampi|Bulkowski|冠状病毒"),
        ("ham", "Fraudeau|Roskilde|Gewerbung|Trashigang|Unblocked|Mullins|Antivirus licences"),
        (None, "Werbung|Probably junk|ProbablyJunk|Scams|Virus|Müll"),
        ("spam", "Junk|Spam|INBOX.Junk|[Gmail]/Spam|Junk/2024|Courrier ind&AOk-sirable|Спам"),
        (None, "Trash|INBOX.Trash|INBOX/Papierkorb|Trash.Work|[Gmail]/Bin|Deleted Messages"),
        (None, "Corbeille|Papelera|Cestino|Удалённые|ゴミ箱|已删除|Sent|Drafts|Spam research"),
    ],
)
def test_label_follows_from_the_destination_folder(label, folders):
    assert [name for name in folders.split("|") if get_label_for_move(name) != label] == []
