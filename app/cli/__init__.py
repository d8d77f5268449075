"""The `biofacenet` command. Each command imports what it needs when it runs, which keeps start-up short."""

import importlib
import pkgutil
import sys

import typer

from model.errors import InputError

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@cli.callback()
def about() -> None:
    """Melanin, haemoglobin, shading and gloss from one face photo. Not a medical device."""


for found in pkgutil.iter_modules(__path__):
    module = importlib.import_module(f"{__name__}.{found.name}")
    if hasattr(module, "commands"):
        cli.add_typer(module.commands)


def main() -> None:
    try:
        cli()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
