"""The names that columns usually go by."""

import re
from typing import Any

from rrecpy.runtime.checks import plain

ROLES = ("user", "item", "rating", "timestamp")
# Among more columns than this, a lone "Score" or "Time" is more likely the title of an item.
FEW_COLUMNS = 12
USUAL_TOP_RATING = 10

_USERS = "user customer reviewer visitor member person rater critic client cust usr profile student viewer"
_USERS += " listener reader player account subscriber"
_ITEMS = "item movie product book film anime game business track song joke recipe beer article video news"
_ITEMS += " restaurant place venue hotel course app show podcast content artist album"
_ID_ENDINGS = ("id", "ids", "idx", "index", "no", "nr", "num", "number", "key", "code")


def _tiers(nouns: str, *, ids: str, labels: str) -> list[set[str]]:
    """The first noun before the others, and for each an id before a bare noun before a name."""
    first, *others = nouns.split()

    def forms(words: list[str], endings: tuple[str, ...]) -> set[str]:
        return {word + ending for word in words for ending in endings}

    return [
        forms([first], _ID_ENDINGS) | {f"id{first}"},
        forms([first], ("", "s")),
        forms(others, _ID_ENDINGS) | {f"id{noun}" for noun in others} | set(ids.split()),
        forms(others, ("", "s")),
        forms([first, *others], ("name", "title")) | set(labels.split()),
    ]


def _words(*tiers: str) -> list[set[str]]:
    return [set(tier.split()) for tier in tiers]


# Where several columns could play a role, the one in the earliest tier does.
_TIERS = {
    "user": _tiers(_USERS, ids="uid steamid", labels="u login"),
    "item": _tiers(_ITEMS, ids="iid mid isbn isbn10 isbn13 asin sku stockcode", labels="i title parentasin"),
    "rating": _words(
        "rating ratings userrating myrating bookrating movierating itemrating productrating ratingvalue",
        "score myscore userscore stars star starrating overall rate grade preference reviewscore "
        "reviewoverall reviewrating overallrating rui",
        "vote",
        "weight count plays playcount playcounts listencount value label r",
    ),
    "timestamp": _words(
        "timestamp timestamps unixtimestamp unixtime unixreviewtime epoch tstamp ts",
        "datetime ratedat ratingdate ratingtime daterated reviewdate reviewtime createdat eventtime invoicedate",
        "date",
        "time t",
    ),
}
_RANKED = {name: (role, rank) for role, tiers in _TIERS.items() for rank, tier in enumerate(tiers) for name in tier}
_ROW_LABEL = re.compile(r"|unnamed\d+|index|id|row|rowid|rownames?|name")
_OTHER = re.compile(
    r"fold|partition|split|year|month|day|age|price|latitude|longitude|date(day|month|year|hour|minute|second)"
)
_LOG = re.compile(r"(event|action|behaviou?r|interaction)(type|name)?|invoice(no|id)?|order(no|id|number)")
_ID_WORD = re.compile(r".*([\W_](id|Id|ID)|[a-z](Id|ID))|(transaction|session|order|category|genre|event|tag)id")
_NUMBERED = re.compile(r"([a-z]+)\d+")


def _key(name: Any) -> str:
    # RecBole appends a type, as in user_id:token, and people append units, as in "Rating (1-5)".
    return plain(re.sub(r":(token|float)$|(?<=\w)\s*[(\[].*[)\]]$", "", str(name).strip()))


def ranked_role(name: Any) -> tuple[str | None, int]:
    """The role that a column name stands for, or None, and how weak a claim it has."""
    return _RANKED.get(_key(name), (None, 0))


def role_of(name: Any) -> str | None:
    """The role that a column name stands for, or None."""
    return ranked_role(name)[0]


def role_of_series(names: list[str]) -> str | None:
    """What three or more names such as item1, item2 and item3 are the labels of, or None."""
    names = [name for name in names if not is_row_label(name)]
    roles = {role_of(found[1]) if (found := _NUMBERED.fullmatch(_key(name))) else None for name in names}
    return roles.pop() if len(names) > 2 and roles in ({"user"}, {"item"}) else None


def is_row_label(name: str) -> bool:
    """Whether a name, or the lack of one, marks a column that labels or numbers the rows."""
    return bool(_ROW_LABEL.fullmatch(_key(name)))


def is_other(name: str) -> bool:
    """Whether a name is known to be no user, item, rating or timestamp."""
    return bool(_OTHER.fullmatch(_key(name)))


def marks_a_log(name: str) -> bool:
    """Whether a name is that of a kind of event or of an order, which only a log of interactions has."""
    return bool(_LOG.fullmatch(_key(name)))


def is_id(name: str) -> bool:
    """Whether a name ends in the word id."""
    return bool(_ID_WORD.fullmatch(name))
