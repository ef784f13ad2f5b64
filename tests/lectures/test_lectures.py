import os
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pytest

import twinbayes as tb
from twinbayes.lectures import write_lectures


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lectures")
    (folder / "03_two_coins.py").write_text("# a student's own work")
    own = plt.figure().number
    path = write_lectures(folder)
    assert own in plt.get_fignums()
    plt.close(own)
    return path


def test_page_has_the_published_numbers_and_a_figure_for_each_script(page):
    html = page.read_text(encoding="utf-8")
    for number in ("0.010843866711638", "0.014141848222515", "N(0.5, 0.5)", "y ~ N(1, 3)"):
        assert number in html
    assert html.count('<img src="data:') == len(list(page.parent.glob("*.py"))) == 17
    assert re.findall(r"(?:equals the lasso|same as one fit): (\w+)", html) == ["True", "True"]
    assert not re.search(r'(src|href)="(?!data:|#)', html)


def test_an_edited_script_is_left_alone(page):
    assert (page.parent / "03_two_coins.py").read_text() == "# a student's own work"
    assert page.read_text(encoding="utf-8").count("was left as it is") == 1
    with pytest.raises(tb.InputError, match="cannot make the folder"):
        write_lectures(page)


def test_a_saved_script_runs_by_itself(page):
    command, environment = [sys.executable, "08_two_points.py"], os.environ | {"PYTHONUTF8": "1"}
    output = subprocess.check_output(command, cwd=page.parent, env=environment, text=True)
    assert "at x = 2, y ~ N(1, 3)" in output


def test_plots_draw_the_result_on_the_given_axis():
    left, right = plt.Figure().subplots(2)
    coin = tb.solve(tb.Coin(3, 2, likelihood="geometric"))
    assert tb.plots.counts({"$a$": coin.predictive()}, left) is left
    k, masses = left.lines[0].get_data()
    np.testing.assert_allclose(masses, coin.predictive().pmf(k))
    assert left.get_legend().get_texts()[0].get_text() == r"\$a\$"

    basis = tb.Radial(4)
    assert len(tb.plots.basis(basis, np.linspace(0, 1, 9), right).lines) == 4
    assert not hasattr(basis, "states_")
    with pytest.raises(tb.InputError, match="Beta prior"):
        tb.plots.coin(tb.solve(tb.Coin(1, 1, tb.Fixed(0.5))), right)
