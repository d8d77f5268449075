"""Writing a file whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from model.errors import InputError


@contextmanager
def replacing(path: Path | str) -> Iterator[Path]:
    """Gives a scratch path to write to, which takes the place of `path` only if the block succeeds."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is a folder or a device: give the name of a file")
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        yield scratch
        if target.exists():
            scratch.chmod(target.stat().st_mode)
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
