"""Describes the layout of NSL-KDD's files, which have no header (Tavallaee et al., 2009)."""

from collections.abc import Sequence
from dataclasses import replace

from isletguard.records.tables import Header

FEATURES = (
    "duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "land", "wrong_fragment",
    "urgent", "hot", "num_failed_logins", "logged_in", "num_compromised", "root_shell", "su_attempted",
    "num_root", "num_file_creations", "num_shells", "num_access_files", "num_outbound_cmds",
    "is_host_login", "is_guest_login", "count", "srv_count", "serror_rate", "srv_serror_rate",
    "rerror_rate", "srv_rerror_rate", "same_srv_rate", "diff_srv_rate", "srv_diff_host_rate",
    "dst_host_count", "dst_host_srv_count", "dst_host_same_srv_rate", "dst_host_diff_srv_rate",
    "dst_host_same_src_port_rate", "dst_host_srv_diff_host_rate", "dst_host_serror_rate",
    "dst_host_srv_serror_rate", "dst_host_rerror_rate", "dst_host_srv_rerror_rate",
)  # fmt: skip
LABEL = "label"
# It tells how many of 21 classifiers got the row right, so it is no feature. Copies give it these names.
DIFFICULTY = ("difficulty", "difficulty_level", "difficulty_score", "level", "last_flag")
TRAINING_FILE, TEST_FILE = "KDDTrain+.txt", "KDDTest+.txt"
_COLUMNS = (*FEATURES, LABEL, DIFFICULTY[0])


def implied_header(lines: Sequence[Header]) -> Header | None:
    """Return the header that an NSL-KDD file lacks, or None if the lines are not NSL-KDD's.

    It is placed above the first connection, so an ARFF file's preamble is passed over.
    """
    connections = [each for each in lines if each.keys[1:2] in (("tcp",), ("udp",), ("icmp",))]
    if not any(len(FEATURES) < each.filled <= len(_COLUMNS) for each in connections):
        return None
    # A damaged row that comes before them is still a row, not a title.
    rows = [each for each in lines if each.separator == connections[0].separator and len(each.keys) > 2]
    first = next((each for each in rows if each.keys[0].isdigit()), connections[0])
    return replace(first, line=min(first.line, connections[0].line) - 1, names=_COLUMNS)
