import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twinbayes as tb
from twinbayes.io.lines import runs_of_lines


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.text("a,é漢\r\n", max_size=60),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    st.integers(0, 4),
    st.integers(1, 9),
    st.integers(1, 5),
)
def test_runs_hold_the_lines_that_python_reads(text, encoding, skip, size, tail):
    stored = text.encode(encoding)
    expected = "".join(io.TextIOWrapper(io.BytesIO(stored), encoding).readlines()[skip:])
    *earlier, (last, is_last) = runs_of_lines(io.BytesIO(stored), encoding, skip, size, tail)
    assert is_last
    assert all(not ends and run[-1:] in (b"\n", b"") for run, ends in earlier)
    assert b"".join([*(run for run, _ in earlier), last]).decode() == expected


def test_a_late_byte_that_is_not_utf8_is_named(saved, stream):
    rows = b"".join(b"%d.5,town%d,%d.25\n" % (n, n % 3, n % 7) for n in range(600))
    path = saved(b"x,town,y\n" + rows + b"1.5,Z\xfcrich,2.5\n" + rows)
    stream()
    with pytest.raises(tb.InputError, match=r"0xfc.*--encoding"):
        tb.Regression.from_formula(
            "y ~ x + town", tb.open_table(path, tb.ReadOptions(encoding="utf-8"))
        )


def test_a_footer_too_long_to_skip_is_refused(saved, stream):
    path = saved("x,y\n" + "".join(f"{n}.5,{n % 7}.25\n" for n in range(3000)))
    stream()
    assert len(tb.read_table(path, footer_rows=100)) == 2900
    with pytest.raises(tb.InputError, match="rows can be skipped"):
        tb.read_table(path, footer_rows=2000)
