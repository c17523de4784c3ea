"""One small model of each kind in each format version. They show that old files still open: never write them again."""

from pathlib import Path

FOLDER = Path(__file__).with_name("fixtures")
VERSION_1 = {kind: FOLDER / f"{kind}-v1.npz" for kind in ("causes", "dictionary", "network", "objects")}
