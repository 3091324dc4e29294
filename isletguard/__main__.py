"""`python -m isletguard` is the `isletguard` command."""

from isletguard.cli import main

main()
