"""The chart of `compare`'s table."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rrecpy.reports.axes import new_figure, titled
from rrecpy.reports.compared import Key, blocks_of, only_metric, percent, remarks_on
from rrecpy.runtime.checks import naming_mistakes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_COLUMNS = 4


@naming_mistakes
def compare_chart(table: pd.DataFrame, *, ax: "Axes | Sequence[Axes] | None" = None) -> "Axes | Figure":
    """Draw each algorithm's mean and interval, the best at the top, with its p-value against the baseline.

    Each data set, metric and group has a panel, and the algorithms are in the order of their mean rank. The groups
    of one data set and metric share a scale.

    Parameters
    ----------
    table : pandas.DataFrame
        From `compare`.
    ax : matplotlib.axes.Axes, or one for each panel, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.axes.Axes, or the matplotlib.figure.Figure if there are several panels
        Either is saved by ``.figure.savefig(path)``.

    Examples
    --------
    >>> import rrecpy as rr
    >>> e = rr.eval_model(rr.sample_ratings(), seed=1)
    >>> rr.compare_chart(rr.compare(e, ["item_average", "als"], metric="RMSE")).get_xlabel()
    'RMSE'
    """
    blocks = blocks_of(table, "compare_chart")
    order = table["rank"].groupby("algorithm", sort=False).mean().sort_values(kind="stable").index[::-1]
    panels: list[Any] = _new_panels(list(blocks), len(order)) if ax is None else list(np.ravel(np.array(ax, object)))
    if len(panels) != len(blocks):
        raise ValueError(f"The table needs {len(blocks)} panels, and ax= has {len(panels)}. Pass as many, or none.")
    scales: dict[Key, Axes] = {}
    for panel, (key, block) in zip(panels, blocks.items(), strict=True):
        labels = dict(zip(table.index.names, key, strict=False))
        metric = str(labels.pop("metric", only_metric(table)))
        x_label = ", ".join([metric, *remarks_on(table, labels.get("dataset"))])
        titled(panel, ", ".join(map(str, labels.values())), x_label, "")
        _draw_block(panel, block, order)
        if ax is None:
            panel.tick_params(labelleft=panel.get_subplotspec().is_first_col())
            if (first := scales.setdefault((labels.get("dataset"), metric), panel)) is not panel:
                panel.sharex(first)
                panel.autoscale(axis="x")
    heading = f"Mean and {100 * table.attrs['confidence']:g}% interval" if "confidence" in table.attrs else ""
    if len(panels) > 1:
        if ax is None:
            panels[0].figure.suptitle(f"{heading} over users" if heading else "")
        return panels[0].figure
    users = f" over {table.attrs['users']:,} users" if "users" in table.attrs else ""
    panels[0].set_title(": ".join(filter(None, [panels[0].get_title(), heading and heading + users])))
    return panels[0]


def _new_panels(keys: list[Key], algorithms: int) -> "list[Axes]":
    """The innermost level runs across the page."""
    rows = Counter(key[:-1] for key in keys)
    columns = min(max(rows.values()), _MOST_COLUMNS)
    places: list[int] = []
    for length in rows.values():
        start = -(-(places[-1] + 1) // columns) * columns if places else 0
        places += range(start, start + length)
    height = places[-1] // columns + 1
    figure = new_figure(max(6.4, 1.2 + 3.3 * columns), 0.4 + height * (0.9 + 0.4 * algorithms))
    return [figure.add_subplot(height, columns, place + 1) for place in places]


def _draw_block(ax: "Axes", block: pd.DataFrame, order: pd.Index) -> None:
    rows, means = order.get_indexer(block.index), block["mean"]
    ax.errorbar(means, rows, xerr=[means - block["low"], block["high"] - means], fmt="o", capsize=3)
    ax.set_yticks(range(len(order)), [str(label) for label in order], parse_math=False)
    ax.set_ylim(-0.6, len(order) - 0.4)
    ax.locator_params(axis="x", nbins=5)
    for row, p, fallback in zip(rows, block["p_value"], block["fallback"], strict=True):
        note = "baseline" if np.isnan(p) else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        note += f"\n{percent(fallback)} fallback" if fallback > 0 else ""
        ax.text(1.02, row, note, transform=ax.get_yaxis_transform(), va="center", color="dimgray", size="small")
