import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import create_engine

from db.store import Store


@pytest.fixture(scope="session")
def postgres():
    """The URL of a PostgreSQL server that listens on a socket in a folder of its own."""
    if not shutil.which("pg_config"):
        pytest.skip("PostgreSQL is not installed")
    programs = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    if not (programs / "initdb").exists():
        pytest.skip("the PostgreSQL server is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-k {folder} -h ''", "start")
        yield f"postgresql+psycopg://postgres@/postgres?host={folder}"
        run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.sqlite"
    url = request.getfixturevalue("postgres")
    engine = create_engine(url)
    with engine.begin() as connection:
        connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    engine.dispose()
    return url


@pytest.fixture
def store(url, tmp_path):
    store = Store(tmp_path / "data", tmp_path / "scratch", url)
    yield store
    store.database.close()
