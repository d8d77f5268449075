"""The wheel's list of files. `make test-install` installs a real one."""

import shutil
import subprocess
import sys
import zipfile

import pytest

SHIPPED = ("app", "db", "model", "training", "biofacenet.py")
METADATA = ("pyproject.toml", "requirements.txt", "README.md", "LICENSE")


def test_a_wheel_holds_every_tracked_file_of_the_packages_and_no_other(request, tmp_path):
    root = request.config.rootpath
    if not (root / ".git").exists():
        pytest.skip("only a clone knows its tracked files")
    tracked = set(subprocess.check_output(["git", "ls-files", *SHIPPED], cwd=root, text=True).splitlines())
    for name in [*tracked, "app.py", "tests/conftest.py", "app/stray.sqlite"]:  # empty, since only their names count
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for name in METADATA:
        shutil.copy(root / name, tmp_path)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)

    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == tracked
