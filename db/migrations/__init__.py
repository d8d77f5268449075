"""Alembic revisions, applied whenever the store opens."""
