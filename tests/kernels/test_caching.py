import os
import subprocess
import sys

from hyperswath_kernels.caching import _is_ours

SCRIPT = """
import numpy
from hyperswath_kernels import hashing
hashing.hash_keys(numpy.arange(3), 0)
print(sum(hashing._hash_all.on_cpu.stats.cache_misses.values()))
"""


def test_workers_without_a_home_compile_once_between_them(tmp_path):
    (tmp_path / "file").touch()
    kept = {
        name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    environment = kept | {"HOME": str(tmp_path / "file" / "home"), "TMPDIR": str(tmp_path)}
    workers = [
        subprocess.Popen([sys.executable, "-c", SCRIPT], env=environment, stdout=subprocess.PIPE)
        for _ in "ab"
    ]
    assert sorted(int(worker.communicate()[0]) for worker in workers) == [0, 1]
    assert list(tmp_path.glob("hyperswath-kernels-*/**/*.nbc"))


def test_a_folder_that_others_can_write_is_not_trusted(tmp_path):
    assert _is_ours(tmp_path / "cache")
    (tmp_path / "cache").chmod(0o777)
    assert not _is_ours(tmp_path / "cache")
