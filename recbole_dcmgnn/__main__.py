"""`python -m recbole_dcmgnn` is the same program as `recbole-dcmgnn`."""

import sys

from recbole_dcmgnn.cli.main import main

sys.exit(main())
