"""Random tables in random dialects, and a fuzzer of the reader that is built on them.

    python benchmarks/random_files.py [SECONDS] [SEED]

Sound files must read back equal. Damaged ones must give a result or an InputError.
"""

import io
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import twinbayes as tb
from twinbayes.io import delimited

WORDS = [
    "Bern",
    "São Paulo",
    "Lee, Ann",
    'a "big" one',
    "1 Main St\nSpringfield, IL",
    "x; y",
    "上海",
]
DATES = ["%Y-%m-%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y年%m月%d日"]
SCRAPS = [
    *(bytes([byte]) for byte in b'",;\t \n\r#\0\xff-%e('),
    b"Total",
    b"NA",
    b"1e999",
    b"9" * 400,
]


def random_column(rng, rows, decimal):
    """A column's values, and its cells as someone might type them."""
    marks = str.maketrans(".,", ",." if decimal == "," else ".,")
    match rng.choice(["number", "whole", "words", "date", "flag"]):
        case "number":
            values = (rng.normal(size=rows) * 10.0 ** rng.integers(5)).round(2)
            form = rng.choice(["{:.2f}", "{:,.2f}", "${:.2f}", "{:.2f} kg", "{:.8e}"])
            return values, [form.format(value).translate(marks) for value in values]
        case "whole":
            values = rng.integers(-50, 3000, rows)
            return values, list(map(str, values))
        case "words":
            cells = rng.choice(rng.choice(WORDS, 3), rows).tolist()
            return [" ".join(cell.split()) for cell in cells], cells
        case "date":
            values = pd.to_datetime(np.r_[19_750, rng.integers(15_000, 20_000, rows - 1)], unit="D")
            return values.as_unit("us"), list(values.strftime(str(rng.choice(DATES))))
    values = rng.random(rows) < 0.5
    return values, [str(value).upper() for value in values]


def random_file(rng):
    """A table with a column y, and the bytes of a file that holds it."""
    rows, separator = rng.choice([8, 30, 130]), rng.choice(list(",;\t| "))
    decimal, quote_all = (
        rng.choice([".", "."] if separator == "," else [".", ","]),
        rng.random() < 0.2,
    )
    y = rng.normal(5, 1, rows).round(2)
    columns = {"y": (y, [f"{value:.2f}".replace(".", decimal) for value in y])}
    for number in range(rng.integers(1, 5)):
        columns[f"{rng.choice(['x', 'floor area ', 'größe'])}{number}"] = random_column(
            rng, rows, decimal
        )
    columns = {name: columns[name] for name in rng.permutation(list(columns)).tolist()}
    table = pd.DataFrame({name: values for name, (values, _) in columns.items()})
    grid = [list(columns), *map(list, zip(*(cells for _, cells in columns.values()), strict=True))]
    if rng.random() < 0.5:
        table.loc[3, "y"] = np.nan
        grid[4][list(columns).index("y")] = rng.choice(["NA", "?", "#N/A"])

    def written(cell):
        plain = not quote_all and not {separator, '"', "\n"} & set(cell)
        return cell if plain else '"{}"'.format(cell.replace('"', '""'))

    gap = separator + " " * rng.choice([0, 0, 0, 2])
    text = "".join(gap.join(map(written, row)) + "\n" for row in grid)
    text = rng.choice(["", "", "Sales\n\n", "# made by hand, today\n"]) + text
    text += rng.choice(["", "", "\n\n", "\nSource: registry\n" * (separator != " ")])
    text = text.replace("\n", rng.choice(["\n", "\r\n"]))
    return table, text.encode(rng.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"]))


def damaged(rng, content):
    content = bytearray(content)
    for _ in range(rng.integers(1, 6)):
        at = rng.integers(min(len(content), rng.choice([40, 10**6])) + 1)
        scrap = SCRAPS[rng.integers(len(SCRAPS))] if rng.random() < 0.8 else rng.bytes(1)
        content[at : at + rng.choice([0, 1, len(scrap), 30])] = scrap
    return bytes(content[: rng.integers(len(content) + 1)] if rng.random() < 0.1 else content)


def stored(rng, table):
    """The bytes of the table as Parquet, a workbook or a Stata file."""
    write = rng.choice([table.to_parquet, table.to_excel, table.to_stata])
    write(buffer := io.BytesIO(), **({"version": 118} if write == table.to_stata else {}))
    return buffer.getvalue()


def fuzz(seconds=60, seed=0):
    outcomes, stop, whole = Counter(), time.process_time() + seconds, delimited.WHOLE_BYTES
    path = Path(tempfile.mkdtemp()) / "table"
    warnings.simplefilter("ignore")
    while time.process_time() < stop:
        rng = np.random.default_rng(seed := seed + 1)
        table, content = random_file(rng)
        sound = rng.random() < 0.3
        if not sound:
            content = damaged(rng, stored(rng, table) if rng.random() < 0.15 else content)
        path.write_bytes(content)
        delimited.WHOLE_BYTES, delimited.BLOCK_BYTES = rng.choice([0, whole]), 1000
        try:
            found = tb.read_table(path)
            if sound:
                pd.testing.assert_frame_equal(found, table, check_dtype=False)
            tb.Regression.from_formula("y ~ .", path)
            outcomes["read back equal" if sound else "damaged, and read"] += 1
        except Exception as error:
            refused = isinstance(error, tb.InputError) and not sound
            outcomes["damaged, and refused" if refused else "WRONG"] += 1
            if not refused:
                print(f"seed {seed}: {content[:150]!r}", *traceback.format_exception(error)[-2:])
    path.unlink()
    path.parent.rmdir()
    print(dict(outcomes))
    return outcomes["WRONG"]


if __name__ == "__main__":
    sys.exit(bool(fuzz(*map(int, sys.argv[1:]))))
