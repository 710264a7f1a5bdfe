"""Charts of data and results, on Matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rrecpy.data.describe import col_ratings, num_ratings, row_ratings
from rrecpy.data.ratings import Ratings
from rrecpy.runtime.checks import import_extra, one_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 25
_ITEM_MEASURES = {"TP_count": "hits, over all folds", "rec_counts": "lists that hold the item, per fold"}


def histogram(data: Ratings, *, ax: "Axes | None" = None) -> "Axes":
    """Draw how often each rating occurs.

    Parameters
    ----------
    data : Ratings
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rrecpy as rr
    >>> len(rr.histogram(rr.sample_ratings()).patches)
    5
    """
    title = f"{num_ratings(data):,} ratings"
    counts = pd.Series(data.rows.values).value_counts().sort_index()
    ax = _axes(ax, title, "rating", "number of ratings")
    if len(counts) > _MOST_BARS:
        ax.hist(counts.index, _MOST_BARS, weights=counts, edgecolor="white")
    else:
        ax.bar(counts.index, counts, width=0.8 * np.diff(counts.index).min(initial=np.ptp(counts.index) or 1))
        ax.set_xticks(counts.index, [f"{rating:g}" for rating in counts.index])
    ax.yaxis.set_major_formatter(_plain_number)
    return ax


def data_chart(data: Ratings, x: str = "items", *, ax: "Axes | None" = None) -> "Axes":
    """Draw the long tail: the number of ratings of each item or user, from the most to the fewest.

    Parameters
    ----------
    data : Ratings
    x : {"items", "users"}
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rrecpy as rr
    >>> rr.data_chart(rr.sample_ratings(), "users").get_xlabel()
    'users, by number of ratings'
    """
    x = one_of("x", x, ("items", "users"))
    counts = np.sort((col_ratings if x == "items" else row_ratings)(data).to_numpy())[::-1]
    ranks, head = np.arange(1, len(counts) + 1), int(np.searchsorted(counts.cumsum(), counts.sum() / 2)) + 1
    title = f"{head:,} of {len(counts):,} {x} ({head / len(counts):.0%}) have half of the ratings"
    ax = _axes(ax, title, f"{x}, by number of ratings", "number of ratings")
    (line,) = ax.plot(ranks, counts)
    ax.fill_between(ranks[:head], counts[:head], color=line.get_color(), alpha=0.25, linewidth=0)
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_formatter(_plain_number)
    return ax


def eval_chart(table: pd.DataFrame, y: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """Draw how an algorithm's lists depend on popularity.

    Parameters
    ----------
    table : pandas.DataFrame
        From ``eval_rec(..., by="item")``, for hits or recommendation counts by item popularity; or from
        ``eval_rec(..., by="rank")``, for the mean popularity at each rank.
    y : {"TP_count", "rec_counts"}, optional
        For a table by item; the hits by default.
    ax : matplotlib.axes.Axes, optional
        Draw several algorithms on the same axes to compare them.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rrecpy as rr
    >>> e = rr.eval_model(rr.sample_ratings(), seed=1)
    >>> by_item = rr.eval_rec(e, "ease", positive_threshold=4, top_n=10, by="item")
    >>> rr.eval_chart(by_item, "rec_counts").get_xlabel()
    'items, from most to least rated'
    """
    columns = set(getattr(table, "columns", ()))
    if "rec_popularity" not in columns and not columns >= {*_ITEM_MEASURES, "popularity"}:
        raise ValueError('eval_chart draws the table of eval_rec(..., by="item") or eval_rec(..., by="rank").')
    if table.index.nlevels > 1:
        raise ValueError("The table has several list lengths. Pick one, such as table.loc[10].")
    label = table.attrs.get("algorithm", "lists")
    if "rec_popularity" in columns:
        one_of("y, for a table by rank,", y or "rec_popularity", ("rec_popularity",))
        ax = _axes(ax, "Popularity of the listed items", "rank in the list", "mean number of training ratings")
        ax.plot(table.index, table["rec_popularity"], marker="o", markersize=4, label=label)
        ax.locator_params(axis="x", integer=True)
        ax.update_datalim([(1, 0)])
    else:
        y = one_of("y", y or "TP_count", _ITEM_MEASURES)
        values = table.sort_values("popularity", ascending=False, kind="stable")[y]
        title = "Hits by item popularity" if y == "TP_count" else "Recommendations by item popularity"
        ax = _axes(ax, title, "items, from most to least rated", _ITEM_MEASURES[y])
        ax.plot(np.arange(1, len(values) + 1), values, ".", markersize=4, alpha=0.7, label=label)
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter(_plain_number)
    ax.autoscale_view()
    lines = list(ax.get_lines())
    for text in ax.legend(lines, [str(line.get_label()) for line in lines], frameon=False).get_texts():
        text.set_parse_math(False)
    return ax


def compare_chart(table: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """Draw each algorithm's mean and interval, the best at the top, with its p-value against the baseline.

    Parameters
    ----------
    table : pandas.DataFrame
        From `compare`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import rrecpy as rr
    >>> e = rr.eval_model(rr.sample_ratings(), seed=1)
    >>> rr.compare_chart(rr.compare(e, ["item_average", "als"], metric="RMSE")).get_xlabel()
    'RMSE'
    """
    if not set(getattr(table, "columns", ())) >= {"mean", "low", "high", "p_value", "rank"}:
        raise ValueError("compare_chart draws the table that compare returns.")
    about, table = table.attrs, table.sort_values("rank", ascending=False)
    metric = about.get("metric", "mean") + (f"@{about['top_n']}" if about.get("top_n") else "")
    title = f"Mean and {about['confidence']:.0%} interval over {about['users']:,} users" if "users" in about else ""
    ax, rows = _axes(ax, title, metric, "", height=1.3 + 0.4 * len(table)), np.arange(len(table))
    ax.errorbar(
        table["mean"],
        rows,
        xerr=[table["mean"] - table["low"], table["high"] - table["mean"]],
        fmt="o",
        capsize=3,
    )
    ax.set_yticks(rows, [str(label) for label in table.index], parse_math=False)
    ax.set_ylim(-0.6, len(table) - 0.4)
    for row, p in zip(rows, table["p_value"], strict=True):
        verdict = "baseline" if np.isnan(p) else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        ax.text(1.02, float(row), verdict, transform=ax.get_yaxis_transform(), va="center", color="dimgray")
    return ax


def _axes(ax: "Axes | None", title: str, x_label: str, y_label: str, height: float = 3.6) -> "Axes":
    if ax is None:
        ax = import_extra("matplotlib.pyplot", "charts").subplots(figsize=(6.4, height), layout="constrained")[1]
    ax.set(title=title, xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _plain_number(value: float, _: Any) -> str:
    return f"{value:,.10g}"
