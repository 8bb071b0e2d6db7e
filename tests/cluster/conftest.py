import os

# These tests need the environment that tests/cluster/run sets up.
collect_ignore_glob = [] if "BEARPIPE_ARCHIVE" in os.environ else ["test_*.py"]
