"""Folders, results and feedback."""

import sqlalchemy as sa
from alembic import op

revision = "001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "folders",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("visitor", sa.Text, nullable=False, index=True),
        sa.Column("kept", sa.Boolean, nullable=False),
        sa.Column("size_bytes", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.DateTime, index=True),
    )
    op.create_table(
        "results",
        sa.Column("id", sa.Text, sa.ForeignKey("folders.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("visitor", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("created", sa.DateTime, nullable=False),
        sa.Column("opened", sa.DateTime, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.Column("edit", sa.JSON, nullable=False),
        sa.Index("ix_results_visitor_created", "visitor", "created"),
        sa.Index("ix_results_visitor_opened", "visitor", "opened"),
    )
    op.create_table(
        "feedback",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("visitor", sa.Text, nullable=False, index=True),
        sa.Column("result_id", sa.Text, sa.ForeignKey("results.id", ondelete="SET NULL"), index=True),
        sa.Column("attachment_id", sa.Text, sa.ForeignKey("folders.id", ondelete="SET NULL"), index=True),
        sa.Column("created", sa.DateTime, nullable=False, index=True),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("comment", sa.Text, nullable=False),
        sa.Column("estimated_ita", sa.Double, nullable=False),
        sa.Column("reported_tone", sa.Text),
        sa.Column("measured_lab", sa.JSON),
        sa.Column("tone", sa.Text, nullable=False),
        sa.Column("marks", sa.LargeBinary),
        sa.Column("size_bytes", sa.Integer, nullable=False),
    )
    op.create_table(
        "ratings",
        sa.Column("feedback_id", sa.Text, sa.ForeignKey("feedback.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("map", sa.Text, primary_key=True),
        sa.Column("score", sa.Integer, nullable=False),
    )
    op.create_table(
        "tags",
        sa.Column("feedback_id", sa.Text, sa.ForeignKey("feedback.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
    )
