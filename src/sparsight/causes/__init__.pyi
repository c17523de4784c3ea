from .cause_model import CauseModel as CauseModel
from .maximal_causes import BinaryMaximalCauses as BinaryMaximalCauses
from .results import RankedCells as RankedCells
from .selection import Selection as Selection
from .selection import select_causes as select_causes
