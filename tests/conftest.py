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


# One pass through each library: compiling both kernels, MPI, files, analysis, figures and roots.
LOWEST = (
    "test_a_wrong_job_is_refused",
    "test_a_job_as_people_type_it",
    "test_a_stored_file_opens_whole",
    "test_a_stored_run_goes_on[format-1/own-interrupted",
    "test_a_stored_run_goes_on[format-1/windows-interrupted",
    "test_plain_h5py_reads_the_file",
    "test_analysis_commands.py",
    "test_no_method_takes_a_minimum_for_a_root",
    "test_sum_rules",
    "test_the_summary_is_printed_once",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if any(name in item.nodeid for name in LOWEST):
            item.add_marker(pytest.mark.lowest)
        if item.get_closest_marker("long") and not config.getoption("--long"):
            item.add_marker(pytest.mark.skip(reason="needs --long"))


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the long statistical tests")
    parser.addoption("--kills", type=int, default=6, help="SIGKILLs in the fault test")
    parser.addoption("--cluster", action="store_true", help="also test on SLURM and on two hosts")
    parser.addoption("--python", action="append", default=[], help="another install to resume with")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path)
