"""Reads the exports of sensors, pumps and diabetes apps into one person's signals."""

from isletguard.records.cohorts import each_person
from isletguard.records.import_report import ImportReport
from isletguard.records.options import ReadOptions
from isletguard.records.person import Person, read_attack_free, read_person

__all__ = ["ImportReport", "Person", "ReadOptions", "each_person", "read_attack_free", "read_person"]
