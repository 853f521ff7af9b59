"""Filtering live mail: the pipe filter, the spamd server and the IMAP sweep."""
