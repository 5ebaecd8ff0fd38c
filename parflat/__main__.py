import sys

from parflat.cli import main

sys.exit(main())
