import sys

from sparsight.cli.main import main

sys.exit(main())
