"""The names that columns usually go by."""

import re
from typing import Any

from rrecpy.runtime.checks import plain

ROLES = ("user", "item", "rating", "timestamp")
# Among more columns than this, a lone "Score" or "Time" is more likely the title of an item.
FEW_COLUMNS = 12
USUAL_TOP_RATING = 10
# In fewer rows than this, a pattern in a column is often chance.
TELLING_ROWS = 6

_USERS = "customer|reviewer|visitor|member|person|rater|critic|client|cust|usr|profile|student|viewer"
_USERS += "|listener|reader|player|account|subscriber|respondent|participant"
_ITEMS = "movie|product|book|film|anime|game|business|track|song|joke|recipe|beer|article|video|news"
_ITEMS += "|restaurant|place|venue|hotel|course|app|show|podcast|content|artist|album"
_ID = "(ids?|idx|index|no|nr|num|number|key|code)"
# Where several columns could play a role, the one whose name is in the earliest tier does.
_TIERS = [
    ("user", f"user{_ID}|iduser"),
    ("user", "users?"),
    ("user", f"({_USERS}){_ID}|id({_USERS})|uid|steamid"),
    ("user", f"({_USERS})s?"),
    ("user", f"(user|{_USERS})(name|title)|u|login|reviewprofilename"),
    ("item", f"item{_ID}|iditem"),
    ("item", "items?"),
    ("item", f"({_ITEMS}){_ID}|id({_ITEMS})|iid|mid|isbn(10|13)?|asin|sku|stockcode|beerbeerid"),
    ("item", f"({_ITEMS})s?"),
    ("item", f"(item|{_ITEMS})(name|title)|i|title|parentasin"),
    ("rating", "ratings|(user|my|book|movie|item|product)?rating|ratingvalue"),
    ("rating", "(my|user|review)?score|stars?|(star|review|overall)rating|(review)?overall|rate|grade|preference|rui"),
    ("rating", "vote"),
    ("rating", "weight|count|plays|playcounts?|listencount|value|label|r"),
    ("timestamp", "timestamps?|unix(timestamp|time|reviewtime)|epoch|tstamp|ts"),
    ("timestamp", "datetime|ratedat|(rating|review)(date|time)|daterated|createdat|eventtime|invoicedate"),
    ("timestamp", "date"),
    ("timestamp", "time|t"),
]
_ROLE = re.compile("|".join(f"(?P<{role}_{tier}>{names})" for tier, (role, names) in enumerate(_TIERS)))
_KINDS = {
    "row label": r"|unnamed\d+|index|id|row|rowid|rownames?|name",
    "no role": "fold|partition|split|age|price|latitude|longitude|(date)?(day|month|year)|date(hour|minute|second)",
    "sign of a log": "(event|action|behaviou?r|interaction)(type|name)?|invoice(no|id)?|order(no|id|number)",
}
_ID_WORD = re.compile(r".*([\W_](id|Id|ID)|[a-z](Id|ID))|(transaction|session|order|category|genre|event|tag)id")


def _key(name: Any) -> str:
    # RecBole appends a type, as in user_id:token, and people append units, as in "Rating (1-5)".
    return plain(re.sub(r":(token|float)$|(?<=\w)\s*[(\[].*[)\]]$", "", str(name).strip()))


def ranked_role(name: Any) -> tuple[str | None, int]:
    """The role that a column name stands for, or None, and how weak a claim it has."""
    role, _, tier = str(found.lastgroup).partition("_") if (found := _ROLE.fullmatch(_key(name))) else (None, "", 0)
    return role, int(tier)


def role_of(name: Any) -> str | None:
    """The role that a column name stands for, or None."""
    return ranked_role(name)[0]


def role_of_series(names: list[str]) -> str | None:
    """What three or more names such as item1, item2 and item3 are the labels of, or None."""
    names = [name for name in names if not is_a("row label", name)]
    roles = {role_of(found[1]) if (found := re.fullmatch(r"([a-z]+)\d+", _key(name))) else None for name in names}
    return roles.pop() if len(names) > 2 and roles in ({"user"}, {"item"}) else None


def is_a(kind: str, name: str) -> bool:
    """Whether a name, or the lack of one, is of one of the other kinds of column."""
    return bool(re.fullmatch(_KINDS[kind], _key(name)))


def is_id(name: str) -> bool:
    """Whether a name ends in the word id."""
    return bool(_ID_WORD.fullmatch(name))
