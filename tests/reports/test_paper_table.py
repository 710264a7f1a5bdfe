"""The paper table says the same, and says it right, as HTML and as LaTeX."""

import html
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from comparisons import comparison, grid
from hypothesis import given
from hypothesis import strategies as st

import rrecpy as rr
from rrecpy.reports.paper import write_paper_table

SIZES = {"sparse": 900, "dense": 2500}
LABELS = ["pop_50% & <b>", "a$b$", "[x] --y", r"*\input{z} #~^|", 'two\n\n"lines"']


def html_cells(styler):
    """Each cell's text, after B if the page's styles make it bold, or U if they underline it."""
    page, marks = styler.to_html(), {}
    for selectors, rule in re.findall(r"([^{}]*)\{([^}]*)\}", page.partition("</style>")[0]):
        mark = "B" * ("font-weight: bold" in rule) + "U" * ("underline" in rule)
        marks |= dict.fromkeys(re.findall(r"#(\w+)", selectors), mark)
    found = re.findall(r'<td id="(\w+)"[^>]*>(?:<(strong|u)>)?(.*?)(?:</\2>)?</td>', page)
    assert [marks.get(name, "") for name, _, _ in found] == [
        {"strong": "B", "u": "U", "": ""}[tag] for _, tag, _ in found
    ]
    return [marks.get(name, "") + text for name, _, text in found]


def latex_cells(styler):
    """The same, read from the LaTeX."""
    body = styler.to_latex().split("\\hline\n", 2)[2]
    for command, plain in (r"\textbf", "B"), (r"\underline", "U"), (r"\scriptsize ", ""), (r"\pm", "±"):
        body = body.replace(command, plain)
    rows = [line.split(" & ")[styler.index.nlevels :] for line in body.splitlines()]
    return [re.sub(r"[\\{}$^]", "", cell).strip() for row in rows for cell in row]


def cells(table, **options):
    styler = rr.paper_table(table, **options)
    assert html_cells(styler) == latex_cells(styler)
    return html_cells(styler)


def caption(table):
    return html.unescape(re.search("<caption>(.*)</caption>", rr.paper_table(table).to_html())[1])


def test_the_best_is_bold_the_second_underlined_and_differences_starred():
    table = comparison({"a": 0.1, "b": 0.31236, "c": 0.3, "d": -0.2}, p_values=[0.049, None, 0.05, 0.9])
    assert cells(table) == ["0.1000*", "B0.3124", "U0.3000", "-0.2000"]
    table.attrs["confidence"] = 0.9
    assert cells(table, digits=2) == ["0.10*", "B0.31", "U0.30*", "-0.20"]


def test_ties_share_a_mark_and_less_can_be_better():
    table = comparison(dict(zip("abcde", [2, 1, 1, 3, 2], strict=True)), lower_is_better=True, p_values=1.0)
    assert cells(table, digits=0) == ["U2", "B1", "B1", "3", "U2"]


def test_large_values_have_fewer_decimals():
    assert cells(comparison({"a": 312.3456, "b": 9.0})) == ["B312.35", "U9.00*"]


def test_a_fallback_and_the_spread_show_with_their_meaning():
    plain = comparison({"a": 0.3, "b": 0.2, "c": 0.1})
    table = plain.assign(fallback=[0, 0.00004, 1], spread=[0.01, np.nan, 0.02])
    assert cells(table, digits=2) == ["B0.30 ±0.01", "U0.20* (0.004%)", "0.10* ±0.02 (100%)"]
    for word in "fallback", "repeats":
        assert word in caption(table)
        assert word not in caption(plain)


@given(st.dictionaries(st.sampled_from(["dataset", "metric", "group"]), st.integers(1, 4), min_size=1))
def test_every_value_is_under_its_own_labels_in_any_layout(sizes):
    names = [name for name in ("dataset", "metric", "group") if name in sizes]
    table = grid(["z", "y", "x"], **{name: [f"{name} {9 - n}" for n in range(sizes[name])] for name in names})
    styler = rr.paper_table(table)
    marked, expected = iter(cells(table)), {}
    for key, row in table.iterrows():
        mark = {1: "B{:.4f}", 2: "U{:.4f}*", 3: "{:.4f}*"}[row["rank"]]
        expected[frozenset(key)] = mark.format(row["mean"])
    found = {
        frozenset(np.hstack([row, column])) - {"nDCG@10"}: next(marked)
        for row in styler.index
        for column in styler.columns
    }
    assert found == expected
    assert len(styler.columns) <= 6
    assert list(styler.index.get_level_values(-1)[:3]) == ["z", "y", "x"]


def test_what_was_not_measured_is_a_dash():
    table = grid(["a", "b"], dataset=["x", "y"]).iloc[:3].assign(mean=[np.nan, 0.2, 0.1], p_value=np.nan)
    assert cells(table, digits=1) == ["-", "B0.1", "B0.2", "-"]


def test_the_caption_states_protocols_test_and_baseline():
    table = grid(["a", "b"], dataset=["x", "y", "z"], group=[1, 2])
    protocols = {"x": "Five folds.", "y": "A holdout.", "z": "Five folds."}
    table.attrs |= {"protocols": protocols, "test": "permutation", "confidence": 0.99, "baseline": "b"}
    assert caption(table).startswith("x and z: Five folds. y: A holdout. ")
    assert "from b with p < 0.01 (two-sided paired permutation test" in caption(table)
    assert "within each data set and group" in caption(table)
    assert caption(table.loc[["y"]]).startswith("A holdout. The best")
    assert "from the best with p < 0.05 (two-sided paired t test" in caption(grid(["a", "b"], group=[1, 2]))


def awkward():
    table = grid(LABELS, dataset=LABELS[:4], metric=LABELS[:2]).assign(fallback=0.1, spread=0.01)
    table.attrs |= {"baseline": LABELS[0], "protocols": dict(zip(LABELS, LABELS, strict=True))}
    return table


def test_labels_stay_text():
    styler = rr.paper_table(awkward())
    page, latex = styler._repr_html_(), styler.to_latex()
    assert set(LABELS) <= {html.unescape(text) for text in re.findall(r"<th [^>]*>([^<]*)</th>", page)}
    assert "<b>" not in page
    assert "mathjax_ignore" in page
    assert r"pop\_50\% \& \textless{}b\textgreater{}" in latex
    assert r"a\$b\$" in latex
    assert not re.search(r"&amp|&lt|(?<!\\)[%#_]|\\input|font-weight", latex)


def test_it_is_still_a_styler_with_pandas_options():
    styler = rr.paper_table(comparison({"a": 0.2, "b": 0.1}))
    assert isinstance(styler, type(pd.DataFrame().style))
    styler.format(precision=1).relabel_index(["A$^2$", "B"])
    latex = styler.to_latex(caption=r"\emph{Ours}", label="tab:ours", hrules=True)
    for part in r"\caption{\emph{Ours}}", r"\label{tab:ours}", r"\toprule", r"A$^2$ & \textbf{0.2000}":
        assert part in latex
    assert "hline" not in latex + styler.to_html()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles_without_packages(tmp_path):
    write_paper_table(awkward(), tmp_path / "table.tex")
    rows_first = rr.paper_table(comparison(dict(zip(LABELS, range(5), strict=True)))).to_latex()
    document = rf"\documentclass{{article}}\begin{{document}}\input{{table}}{rows_first}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    run = subprocess.run(["pdflatex", "-interaction=batchmode", "paper.tex"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 0, (tmp_path / "paper.log").read_text()


def test_a_real_comparison_is_written_by_the_names_ending(tmp_path):
    e = rr.eval_model(rr.sample_ratings(60, 50, 900), 2, seed=1)
    table = rr.compare(e, {"Größe": "global_average", "b": "persmean"}, metric="RMSE")
    for name in "t.tex", "t.html":
        write_paper_table(table, tmp_path / name)
    latex, page = ((tmp_path / name).read_text(encoding="utf-8") for name in ("t.tex", "t.html"))
    assert rf"\textbf{{{table['mean'].min():.4f}}}" in latex
    assert '<meta charset="utf-8">' in page
    assert all(word in text for word in ("Größe", "RMSE", "60 users") for text in (latex, page))
    with pytest.raises(ValueError, match=r"\.tex or \.html"):
        write_paper_table(table, tmp_path / "t.pdf")


def test_data_sets_with_their_own_activity_groups_leave_no_gaps():
    splits = {name: rr.holdout(rr.sample_ratings(80, 90, size), seed=1, repeats=2) for name, size in SIZES.items()}
    table = rr.compare(splits, ["global_average", "bias"], metric=["RMSE", "MAE"], groups="activity")
    styler = rr.paper_table(table)
    assert styler.data.shape == (len(table) // 2, 2)
    for (dataset, metric, group, algorithm), row in table.iterrows():
        cell = styler.data.at[(dataset, group, algorithm), metric]
        assert re.search(rf"{row['mean']:.4f}\*? ±{row['spread']:.4f}", cell)
    assert styler.to_latex().count("hline") == 2 + len(table) // 4


def test_the_caption_names_sampled_negatives_and_the_rrecsys_convention():
    data = rr.sample_ratings(60, 50, 900)
    sampled = rr.with_protocol(rr.holdout(data, seed=1), negatives=9)
    text = caption(rr.compare(sampled, ["popular", "random"], metric="recall@2", positive_threshold=4))
    assert text.count("9 sampled negatives") == 1
    assert "Convention" not in text
    replayed = rr.eval_model(data, 2, seed=1, convention="rrecsys")
    assert "rrecsys" in caption(rr.compare(replayed, ["user_average", "item_average"], metric="RMSE"))


def test_mistakes_name_the_remedy(monkeypatch):
    table = comparison({"a": 0.2, "b": 0.1})
    for wrong in None, table.reset_index(), table.iloc[:0], table[["mean"]], pd.concat([table, table]):
        with pytest.raises(ValueError, match="that compare returns"):
            rr.paper_table(wrong)
    with pytest.raises(ValueError, match="attrs"):
        rr.paper_table(pd.DataFrame(table.to_dict("list"), table.index))
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match=r"pip install jinja2.*\[paper\]"):
        rr.paper_table(table)
