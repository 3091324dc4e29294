"""Reads the files that people have into one person's signals."""

from clients.records.account import Account
from clients.records.options import ReadOptions
from clients.records.person import Person, read_person

__all__ = ["Account", "Person", "ReadOptions", "read_person"]
