import sys

from hyperswath.cli import main

sys.exit(main())
