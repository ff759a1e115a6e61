"""A project's laboratory, a batch's survey, the search for jobs, and the clock of retention."""

import sqlalchemy as sa
from alembic import op

from unsmear_worker.search_text import search_text

revision = "0002"
down_revision = "0001"

_JOBS_AT_ONCE = 5000


def upgrade() -> None:
    op.add_column("projects", sa.Column("laboratory_name", sa.Text))
    op.add_column("projects", sa.Column("laboratory_address", sa.Text))
    op.add_column("batches", sa.Column("survey", sa.JSON))
    op.add_column("jobs", sa.Column("search_text", sa.Text))
    op.add_column("jobs", sa.Column("result_unpacked_size", sa.BigInteger))
    op.create_table(
        "believed_time",
        sa.Column("id", sa.Integer, autoincrement=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("doubted_seconds", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_believed_time"),
    )
    _fill_jobs(op.get_bind())


def _fill_jobs(connection: sa.Connection) -> None:
    page = sa.text(
        "SELECT id, labels, measurement_name FROM jobs WHERE id > :after ORDER BY id LIMIT :most"
    ).columns(labels=sa.JSON)
    fill = sa.text("UPDATE jobs SET search_text = :text WHERE id = :id")
    after = ""
    while jobs := connection.execute(page, {"after": after, "most": _JOBS_AT_ONCE}).all():
        texts = [{"id": id, "text": search_text(labels, name)} for id, labels, name in jobs]
        if texts := [row for row in texts if row["text"]]:
            connection.execute(fill, texts)
        after = jobs[-1].id
