"""The folders that the nightly job keeps in a mart's."""

INBOX, ARCHIVE, REJECTED, OUTBOX = "inbox", "archive", "rejected", "outbox"
REASON = ".reason.txt"
"""Ends the name of the note beside a rejected file."""
