"""Times the proof of one update in CPU milliseconds, and prints a Markdown table."""

import argparse
import secrets
import time

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from benchmarks.markdown_tables import print_markdown
from isletguard.fl.vdaf.field import FIELD64
from isletguard.fl.vdaf.fingerprints import KEY, key_share
from isletguard.fl.vdaf.pine import Pine
from isletguard.fl.vdaf.prio3 import ReportOutput
from isletguard.fl.vdaf.reports import helper_part, make_report, verify_as_helper, verify_as_leader
from isletguard.fl.vdaf.statement import Cosine, UpdateStatement, quantize

REPEATS = 21


def measure(dimension: int) -> list[str]:
    """Return the row for a chain of updates, each proved against the one before, signed and sealed."""
    device_key, helper_key = Ed25519PrivateKey.generate(), X25519PrivateKey.generate()
    keys = secrets.token_bytes(32), device_key.public_key()
    change = np.random.default_rng(0).normal(size=dimension)
    halves = [key_share(secrets.token_bytes(32), dimension) for _ in range(2)]
    outputs = [{KEY: ReportOutput(key, bytes(32))} for key in (FIELD64.sum(halves), *halves)]
    statement, times = UpdateStatement(dimension, fingerprinted=True), []
    for _ in range(1 + REPEATS):
        marks = [time.process_time()]
        vdaf = Pine(statement, outputs[0])
        report, own = make_report(vdaf, quantize(change), b"", helper_key.public_key(), device_key)
        marks.append(time.process_time())
        leader = verify_as_leader(Pine(statement, outputs[1]), report, b"", *keys)
        marks.append(time.process_time())
        helper = verify_as_helper(
            Pine(statement, outputs[2]), helper_part(vdaf, report), b"", *keys, helper_key
        )
        helper_share = helper.finish(leader.verifier_share)
        marks.append(time.process_time())
        for held, output in zip(
            outputs, (own, leader.finish(helper.verifier_share), helper_share), strict=True
        ):
            held["previous"] = output
        statement = UpdateStatement(dimension, (Cosine("previous", at_least=0),), fingerprinted=True)
        times.append(np.diff(marks))
    device_ms, _, helper_ms = 1000 * np.median(times[1:], axis=0)
    sizes_kb = len(report) / 1000, len(leader.verifier_share) / 1000
    return [f"{each:,.0f}" for each in (dimension, device_ms, helper_ms, *sizes_kb)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "weights", type=int, nargs="*", default=[4_000, 19_000, 200_000], help="sizes of models"
    )
    header = "Weights", "Member proves, ms", "Helper verifies, ms", "Report, kB", "Verifier share, kB"
    print_markdown("proof-cost", header, map(measure, parser.parse_args().weights), text_columns=0)


if __name__ == "__main__":
    main()
