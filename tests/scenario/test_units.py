import pytest
from hypothesis import given
from hypothesis import strategies as st

from fogsim.importers.units import BANDWIDTH, DIMENSIONS, FREQUENCY, LENGTH, POWER, RATE, RATIO, SIZE, TIME


@pytest.mark.parametrize(
    ("dimension", "texts", "value"),
    [
        (FREQUENCY, ["3.8 GHz", "3.8ghz", "3800 MHZ", "3.8e9 Hz", " 3.8\u00a0GHz "], 3.8e9),
        (SIZE, ["128 GB", "128 gigabytes", "1024 Gb", "1024 GBIT"], 1.024e12),
        (SIZE, ["32 GiB"], 2**38),
        (SIZE, ["50 kB", "50 KB", "400 kb", "0.4 Mbit", "50000 bytes"], 4e5),
        (BANDWIDTH, ["2 Mbps", "2 mbps", "2 Mbit/s", "2Mb/s", "250 kB/s", "250 kBps"], 2e6),
        (TIME, ["200 ms", ".2s", "200 MS", "200000 µs", "0.2 seconds"], 0.2),
        (TIME, ["1 h", "60 min", "1 Hour"], 3600),
        (RATE, ["30/min", "0.5/s", "0.5 Hz", "30 per minute", "1800 / h"], 0.5),
        (RATIO, ["10 dB", "10db"], 10),
        (POWER, ["30 dBm", "1000 mW"], 1),
        (LENGTH, ["500 m", "0.5 km"], 500),
        (TIME, ["0", "0 ms"], 0),
    ],
)
def test_equivalent_quantities_parse_equal(dimension, texts, value):
    assert [dimension.parse(text) for text in texts] == [value] * len(texts)


@pytest.mark.parametrize(
    ("dimension", "text", "cause"),
    [
        (SIZE, "5 mb", "ambiguous; write Mb or MB"),
        (BANDWIDTH, "5 MBPS", "ambiguous"),
        (POWER, "5 mw", "ambiguous"),
        (SIZE, "5 Mbps", "measures a bandwidth"),
        (TIME, "5 m", "measures a distance"),
        (TIME, "1,5 s", "decimal comma"),
        (TIME, "1 500 ms", "thousands"),
        (TIME, "5", "has no unit"),
        (RATIO, "0", "has no unit"),
        (FREQUENCY, "3 GHs", "did you mean 'GHz'"),
        (TIME, "soon", "is not a time"),
        (TIME, "1e999 s", "too large"),
    ],
)
def test_invalid_quantity_is_rejected(dimension, text, cause):
    with pytest.raises(ValueError, match=cause):
        dimension.parse(text)


@given(st.sampled_from([dimension for dimension in DIMENSIONS if dimension.units]), st.floats(0, 1e20))
def test_format_and_parse_round_trip(dimension, value):
    assert dimension.parse(dimension.format(value)) == value
