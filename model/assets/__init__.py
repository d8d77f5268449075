"""Fitted constants and weights. README.md gives each one's origin, licence and the command that rebuilds it."""

from pathlib import Path

ASSETS = Path(__file__).parent
