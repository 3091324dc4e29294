import ast
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from isletguard.flower.weight_records import record_of, weights_of


def test_threads_never_parse_two_headers_at_once(monkeypatch):
    weights = {f"layer{index}": np.full((index, 3), index, np.float32) for index in range(1, 4)}
    parse, inside, counts = ast.literal_eval, [], []

    def slow_parse(header):
        inside.append(header)
        time.sleep(0.002)
        counts.append(len(inside))
        return parse(inside.pop(inside.index(header)))

    monkeypatch.setattr(ast, "literal_eval", slow_parse)
    with ThreadPoolExecutor(4) as threads:
        copies = list(threads.map(weights_of, [record_of(weights)] * 8))
    assert set(counts) == {1}
    np.testing.assert_equal(copies, [weights] * 8)
