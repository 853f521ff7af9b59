"""Read labelled messages from files, directories, mailboxes, archives, tables and IMAP."""
