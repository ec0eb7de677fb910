import numpy as np
import pytest

from fogsim.records.schema import HOP
from fogsim.results.collection import hop_log


@pytest.mark.parametrize("node_count", [128, 129, 40_000])
@pytest.mark.parametrize("row_count", [0, 127, 128, 1000])
def test_columns_match_stable_sort(monkeypatch, node_count, row_count):
    monkeypatch.setattr(hop_log, "_BLOCK_LENGTH", 50)
    rng, records, log = np.random.default_rng(1), np.zeros(row_count, HOP), hop_log.HopLog(node_count)
    records["task"], records["sent"] = rng.integers(300, size=row_count), rng.random(row_count)
    records["source"] = node_count - 1 - rng.integers(5, size=row_count)
    for batch in np.array_split(records, 37):
        log.append_batch(batch)
    columns, order = log.take_columns({"row": np.arange(row_count)}), np.argsort(records["task"], kind="stable")
    assert columns["row"].tolist() == order.tolist()
    assert {key: columns[key].tolist() for key in HOP.names} == {key: records[key][order].tolist() for key in HOP.names}
