"""Keeping the users and items that have enough ratings."""

from dataclasses import replace

from rrecpy.data.ratings import Ratings, checked_ratings
from rrecpy.data.soundness import sound_ratings
from rrecpy.runtime.checks import naming_mistakes, whole_number


@naming_mistakes
def k_core(data: Ratings, users: int, items: int | None = None) -> Ratings:
    """The largest part of the data in which every user has at least `users` ratings, and every item `items`.

    Dropping a user can leave an item short, and the other way round, so it repeats until nothing changes.

    Parameters
    ----------
    data : Ratings
    users : int
    items : int, optional
        As many as `users` by default.

    Returns
    -------
    Ratings

    References
    ----------
    Seidman (1983). Network structure and minimum degree. Social Networks.

    Examples
    --------
    >>> import rrecpy as rr
    >>> d = rr.define_data([("ann", "Up"), ("ann", "Jaws"), ("bob", "Up"), ("bob", "Jaws"), ("cy", "Up")])
    >>> rr.k_core(d, 2).users.tolist()
    ['ann', 'bob']
    """
    data = checked_ratings(data)
    users = whole_number("users", users, 0)
    items = users if items is None else whole_number("items", items, 0)
    rows, size = sound_ratings(data).rows, -1
    while len(rows.values) != size:
        size, has_user, has_item = len(rows.values), rows.lengths(), rows.column_totals(len(data.items))[0]
        rows = rows.where(rows.spread(has_user >= users) & (has_item >= items)[rows.indices])
    if not size:
        raise ValueError(f"No users with {users} ratings are left on items with {items}. Lower users= or items=.")
    core = data[has_user > 0, has_item > 0]
    note = f"The core with {users} ratings a user and {items} an item: {core.size:,} of {data.size:,} ratings."
    return replace(core, notes=(*data.notes, note))
