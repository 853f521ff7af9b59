"""An IMAP client, for reading an account as a source and for `spamnb sweep`."""

from .address import Address
from .source import read_folders

__all__ = ["Address", "read_folders"]
