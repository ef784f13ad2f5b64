import base64
import io
import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import twinbayes as tb
from twinbayes.cli import main
from twinbayes.reports import rendering

FORMULA = "stack_loss ~ air_flow + water_temp"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tb.datasets.stackloss().to_csv("days.csv", index=False)
    return tmp_path


def loaded(code):
    """The heavy libraries that some code imports."""
    heavy = {"pymc", "arviz", "matplotlib", "sklearn", "numpy"}
    script = (
        f"import sys\ntry: {code}\nfinally: print(*{heavy} & set(sys.modules), file=sys.stderr)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, check=True, text=True
    )
    return set(done.stderr.split()) & heavy


def test_heavy_libraries_load_only_when_needed():
    run = "__import__('twinbayes.cli').cli.main"
    assert not loaded("import twinbayes")
    assert not loaded(f"{run}(['--help'])")
    assert loaded(f"{run}(['fit', 'days.csv', {FORMULA!r}, '--predict', 'days.csv'])") == {"numpy"}
    assert loaded(f"{run}(['compare', 'days.csv', {FORMULA!r}, 'stack_loss ~ 1'])") == {"numpy"}


def test_every_public_name_imports():
    assert all(getattr(tb, name) for name in tb.__all__)
    assert all(getattr(tb.plots, name) for name in tb.plots.__all__)


def test_the_main_job(folder):
    done = subprocess.run(
        [sys.executable, "-m", "twinbayes", "analyze"], capture_output=True, check=True
    )
    assert b"PASS" in done.stdout
    assert b"Brownlee" in done.stdout
    page = (folder / "twinbayes-report.html").read_text(encoding="utf-8")
    headings = re.findall("<h2.*?>(.*?)</h2>", page)
    assert headings[0] == "What was found"
    assert {"Does the model fit the data?", "Do the twins agree?"} < set(headings)
    assert not re.search(r'(src|href)="(?!data:|#)', page)


def test_column_names_stay_text(folder):
    name = "<script>alert(1)</script> $\\bad{$ 温度"
    tb.datasets.stackloss().rename(columns={"air_flow": name}).to_csv("odd.csv", index=False)
    assert main(["analyze", "odd.csv", "stack_loss ~ .", "--report", "odd.html"]) == 0
    page = (folder / "odd.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $\\bad{$ 温度" in page
    images = [
        ElementTree.fromstring(base64.b64decode(b)) for b in re.findall('base64,(.*?)"', page)
    ]
    assert any("温度" in text for image in images for text in image.itertext())


def test_json_is_alone_on_standard_output(folder, capsys):
    table = tb.datasets.stackloss().astype(float)
    table.loc[3, "air_flow"] = np.nan
    table.to_csv("gaps.csv", index=False)
    assert main(["fit", "gaps.csv", FORMULA, "--json", "--predict", "gaps.csv"]) == 0
    out, err = capsys.readouterr()
    result, exact = json.loads(out), tb.solve(tb.Regression.from_formula(FORMULA, table.dropna()))
    assert (result["rows"], result["dropped_rows"], result["predictions"][3]["mean"]) == (
        20,
        1,
        None,
    )
    assert result["summary"]["weights[air_flow]"]["mean"] == pytest.approx(exact.weights[0])
    assert "air_flow" in err

    assert main(["analyze", "gaps.csv", FORMULA, "--json", "--report", "report.json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report == json.loads((folder / "report.json").read_text(encoding="utf-8"))
    assert (report["schema_version"], report["verdict"]) == (1, "pass")


def test_predictions_are_written_back(folder, capsys):
    assert main(["fit", "days.csv", FORMULA, "--predict", "days.csv", "--probability", "0.8"]) == 0
    printed = pd.read_csv(io.StringIO(capsys.readouterr().out))
    days = tb.datasets.stackloss()
    law = tb.solve(tb.Regression.from_formula(FORMULA, days)).predictive(days)
    assert printed.iloc[:, :4].equals(days)
    assert pytest.approx(np.array(law.interval(0.8))) == printed.iloc[:, -2:].to_numpy().T
    (folder / "new.csv").write_text("air_flow,water_temp\n60,20\n")
    assert main(["fit", "days.csv", FORMULA, "--predict", "new.csv", "--out", "out.csv"]) == 0
    assert pd.read_csv("out.csv").shape == (1, 6)


@pytest.mark.parametrize(
    ("formulas", "shown"),
    [
        ([FORMULA, "stack_loss ~ acid_conc"], FORMULA),
        (["stack_loss ~ poly(air_flow, {size})"], "probability"),
        (["stack_loss ~ ."], "acid_conc"),
    ],
)
def test_compare(formulas, shown, capsys):
    assert main(["compare", "days.csv", *formulas]) == 0
    assert shown in capsys.readouterr().out
    assert main(["compare", "days.csv", *formulas, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["kind"] == "comparison"


def test_a_check_that_does_not_pass_exits_with_1(folder):
    (folder / "line.csv").write_text("x,y\n1,3\n2,5\n3,7\n4,9\n5,11\n")
    assert main(["analyze", "line.csv", "y ~ x"]) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["analyze", "absent.csv", FORMULA], "absent.csv"),
        (["analyze", "days.csv"], "a formula must follow"),
        (["analyze", "days.csv", "stack_loss ~ airflow"], "airflow"),
        (["analyze", "days.csv", "stack_loss ~ +* ("], "formula"),
        (["analyze", "empty.csv", "y ~ x"], "no rows"),
        (["analyze", "infinite.csv", "y ~ x"], "infinite"),
        (["analyze", "days.csv", FORMULA, "--report", "days.csv"], "saved as .html or .json"),
        (["analyze", "days.csv", FORMULA, "--report", "no/where.html"], "folder does not exist"),
        (["analyze", "days.csv", FORMULA, "--seed", "-1"], "seed"),
        (
            ["fit", "days.csv", FORMULA, "--predict", "empty.csv", "--out", "days.csv"],
            "is an input",
        ),
        (["fit", "days.csv", FORMULA, "--save", "days.csv"], "is an input"),
        (["fit", "days.csv", FORMULA, "--population"], "needs --predict"),
        (["fit", "days.csv", FORMULA, "--separator", ";"], "cut at ';' (--separator)"),
        (["fit", "days.csv", FORMULA, "--probability", "90"], "between 0 and 1"),
        (["compare", "days.csv", FORMULA, "log(stack_loss) ~ air_flow"], "data"),
    ],
)
def test_bad_input_exits_with_2_and_loses_nothing(arguments, cause, folder, capsys):
    (folder / "empty.csv").write_text("x,y\n")
    (folder / "infinite.csv").write_text("x,y\n1,2\ninf,3\n4,4\n")
    (folder / "twinbayes-report.html").write_text("kept")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(arguments) == 2
    out, err = capsys.readouterr()
    assert not out
    assert cause in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_failure_while_rendering_leaves_the_old_report(folder, monkeypatch):
    report = tb.validate(tb.Coin(3, 4), seed=0)
    assert "<iframe sandbox" in report._repr_html_()
    old = report.save("report.html").read_bytes()
    monkeypatch.setattr(rendering, "as_page", lambda *_, **__: "\ud800 cannot be encoded")
    with pytest.raises(UnicodeEncodeError):
        report.save("report.html")
    assert (folder / "report.html").read_bytes() == old
    assert {path.name for path in folder.iterdir()} == {"days.csv", "report.html"}
