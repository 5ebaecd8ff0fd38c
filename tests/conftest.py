import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("truth", "processes")

os.environ.update(
    OPENBLAS_NUM_THREADS="1",
    # The tests start more ranks than there are cores, perhaps as root in a container.
    MPIR_CVAR_ENABLE_HEAVY_YIELD="1",
    PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe",
    OMPI_MCA_rmaps_base_oversubscribe="1",
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
)
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--kills", type=int, default=6, help="SIGKILLs in the fault test")
    parser.addoption("--cluster", action="store_true", help="also test on SLURM and on two hosts")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
