from app.store.database import Database


def test_a_held_lock_lets_postgres_clear_away_dead_rows(postgres):
    database = Database(postgres.new_database())
    query = "SELECT backend_xmin FROM pg_stat_activity WHERE datname = current_database() "
    query += "AND state = 'idle in transaction'"
    for _ in range(8):  # the driver prepares a statement that it has seen five times
        with database.try_lock(1) as is_held, database.connect() as connection:
            assert is_held
            assert connection.exec_driver_sql(query).all() == [(None,)]
    database.close()
