from .estimator import BinaryMaximalCauses as BinaryMaximalCauses
from .selection import Selection as Selection
from .selection import select_causes as select_causes
