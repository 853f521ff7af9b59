"""Filter a mail account that is accessible only by IMAP.

A sweep has two phases. `scanner` and `flags` compare the folders with the `state` file, and record
in each message's `history` whether it is to be trained on, classified or moved. `sweeper` then does
that work. Every step is idempotent, so a sweep may be interrupted at any point.
"""
