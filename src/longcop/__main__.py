"""The entry point of `python -m longcop`."""

from longcop._cli import main

raise SystemExit(main())
