"""Reads the files that people have into one person's signals."""

from isletguard.clients.records.account import Account
from isletguard.clients.records.options import ReadOptions
from isletguard.clients.records.person import Person, read_person

__all__ = ["Account", "Person", "ReadOptions", "read_person"]
