import pytest

from tests.imap import account, dovecot

__all__ = ["account", "dovecot"]


@pytest.fixture
def swept_account(account):
    """An account with the sample mail, after its first sweep."""
    account.add_samples()
    account.run_sweep()
    return account
