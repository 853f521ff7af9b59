from tests.imap import account, dovecot

__all__ = ["account", "dovecot"]
