"""What `convention="rrecsys"` swaps in: the folds, algorithms, lists and metrics of rrecsys 0.9.7.3.1.

The faults are reproduced on purpose, so that a ported script can be checked against what R printed.
"""

from rrecpy.evaluation.convention import CONVENTIONS
from rrecpy.models.model import MODELS
from rrecpy.replay.model import RrecsysModel
from rrecpy.replay.rules import RrecsysConvention
from rrecpy.replay.seeding import RSeeding
from rrecpy.splits.seeding import SEEDINGS

SEEDINGS[RSeeding.convention] = RSeeding
CONVENTIONS[RSeeding.convention] = RrecsysConvention()
MODELS[RSeeding.convention] = RrecsysModel
