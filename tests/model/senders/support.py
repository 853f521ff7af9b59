"""Messages for the tests of sender rules."""

from tests.support import CASES, HAM, SAMPLE_MAIL_DIRECTORY, SPAM, write_files

SENDER_CASES = CASES / "senders"
AUTHSERV_ID = "mx.example.net"
BANK, MANAGER = "updates@ashgrove.example", "noor@tidewater.example"
REPLY_FIELD = "In-Reply-To: <kettle.2@example.net>"


def format_results(result, domain, authserv_id=AUTHSERV_ID):
    return f"Authentication-Results: {authserv_id}; dmarc={result} header.from={domain}"


def build_mail(sender, *fields, content=SPAM):
    """Return delivered mail from `sender`, with `fields` on top. By default its text is spam."""
    return "\n".join([*fields, "Received: by mx", f"From: {sender}", ""]).encode() + content


def build_failing_mail(address, *fields):
    return build_mail(
        address, format_results("fail", address.partition("@")[2]), *fields, content=HAM
    )


def build_passing_mail(address):
    return build_mail(address, format_results("pass", address.partition("@")[2]), content=HAM)


def train_senders(spam_filter, sources=(SAMPLE_MAIL_DIRECTORY,)):
    spam_filter.train(
        *sources, ham=SENDER_CASES / "ham", sent=SENDER_CASES / "sent", authserv_id=AUTHSERV_ID
    )
    return spam_filter


def get_reasons(spam_filter, *messages):
    return [verdict.reason for verdict in spam_filter.classify_many(messages)]


def write_maildir(directory):
    """Write the Maildir that release 0.2 learned for tests/fixtures/senders/maildir.db.xz."""
    sources = {
        "cur": SAMPLE_MAIL_DIRECTORY / "ham",
        ".Junk/cur": SAMPLE_MAIL_DIRECTORY / "spam",
        ".Archive/cur": SENDER_CASES / "ham",
        ".Sent/cur": SENDER_CASES / "sent",
    }
    files = {
        f"{name}/{path.stem}:2,S": path.read_bytes()
        for name, source in sources.items()
        for path in source.iterdir()
    }
    return write_files(directory, files)
