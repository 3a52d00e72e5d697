"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "analyses",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("course"),
    )
    op.create_table(
        "courses",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("head", sa.BigInteger(), nullable=False),
        sa.Column("stamp", sa.BigInteger(), nullable=False),
        sa.Column("responses", sa.BigInteger(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "deletions", sa.Column("id", sa.Integer(), primary_key=True, autoincrement=False)
    )
    op.create_table(
        "events",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("received", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("course", "sequence"),
    )
    op.create_table(
        "items",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("label", sa.Text()),
        sa.Column("domain", sa.Text()),
        sa.Column("subject", sa.Text()),
        sa.Column("title", sa.Text()),
        sa.Column("url", sa.Text()),
        sa.Column("retired", sa.Boolean()),
        sa.PrimaryKeyConstraint("course", "number"),
    )
    op.create_table(
        "keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("courses", sa.JSON()),
        sa.Column("group", sa.Text()),
        sa.Column("learner", sa.Text()),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("expires", sa.BigInteger()),
        sa.Column("revoked", sa.BigInteger()),
        sa.Column("parent", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("digest"),
    )
    op.create_index(op.f("ix_keys_expires"), "keys", ["expires"])
    op.create_table(
        "learners",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("label", sa.Text()),
        sa.Column("name", sa.Text()),
        sa.Column("features", sa.JSON()),
        sa.PrimaryKeyConstraint("course", "number"),
    )
    op.create_table(
        "memberships",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("learner", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("course", "learner", "name"),
    )
    op.create_index("memberships_by_group", "memberships", ["course", "name"])
    op.create_table(
        "responses",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("received", sa.BigInteger(), nullable=False),
        sa.Column("timestamp", sa.BigInteger()),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.Column("learner", sa.Integer(), nullable=False),
        sa.Column("item", sa.Integer(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column(
            "id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False
        ),
        sa.Column("skills", sa.Text()),
        sa.Column("features", sa.Text()),
        sa.Column("probability", sa.Double(), nullable=False),
        sa.Column("mean", sa.Double(), nullable=False),
        sa.Column("sd", sa.Double(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("removed", sa.BigInteger()),
        sa.PrimaryKeyConstraint("course", "sequence"),
    )
    op.create_index("responses_by_id", "responses", ["course", "id"], unique=True)
    op.create_index(
        "responses_by_learner", "responses", ["course", sa.text("(sequence >> 17)"), "learner"]
    )
    op.create_index(
        "responses_removed",
        "responses",
        ["course", "removed"],
        sqlite_where=sa.text("removed IS NOT NULL"),
        postgresql_where=sa.text("removed IS NOT NULL"),
    )
    op.create_table(
        "runs",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("requested", sa.BigInteger(), nullable=False),
        sa.Column("started", sa.BigInteger()),
        sa.Column("finished", sa.BigInteger()),
        sa.Column("version", sa.Integer()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("course", "number"),
    )
    op.create_table(
        "skills",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("label", sa.Text()),
        sa.PrimaryKeyConstraint("course", "number"),
    )
    op.create_table(
        "snapshot_parts",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("course", "token", "part"),
    )
    op.create_table(
        "snapshots",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.Column("checksum", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("course"),
    )
    op.create_table(
        "statements",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.Column("result", sa.Text()),
        sa.Column("verb", sa.Text()),
        sa.Column("time", sa.BigInteger()),
        sa.PrimaryKeyConstraint("course", "id"),
    )
    op.create_index("statements_by_result", "statements", ["course", "result"])
    op.create_table(
        "tombstones",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("course", "digest"),
    )
    op.create_table(
        "versions",
        sa.Column("course", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created", sa.BigInteger(), nullable=False),
        sa.Column("cutoff", sa.BigInteger(), nullable=False),
        sa.Column("responses", sa.BigInteger(), nullable=False),
        sa.Column("priors", sa.JSON(), nullable=False),
        sa.Column("scores", sa.JSON(), nullable=False),
        sa.Column("promoted", sa.Boolean(), nullable=False),
        sa.Column("weights", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("course", "number"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Compressing these would take far longer than writing them, some under a course's lock.
        for table, column in (
            ("analyses", "arrays"),
            ("snapshot_parts", "data"),
            ("versions", "weights"),
        ):
            op.execute(f"ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL")
