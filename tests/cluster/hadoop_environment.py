"""Hadoop in local mode or as a mini cluster. Each provides the environment variables for `hadoop`."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.shell import build_environment

_JVM_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
_STARTUP_TIMEOUT_SECONDS = 180
_PORTS = {"nnport": 8020, "rmport": 8032, "jhsport": 10020}  # unused in `run`'s network namespace


def _write_configuration(directory, settings):
    """Write the site files to `directory`, and return the client's environment variables."""
    jar_directory = Path(os.environ["HADOOP_JARS"])
    settings = {"hadoop.tmp.dir": directory, "mapreduce.client.completion.pollinterval": 200, **settings}
    properties = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>" for name, value in settings.items()
    )
    # Each component's defaults would override the settings of an earlier file.
    for component in ("core", "hdfs", "mapred", "yarn"):
        (directory / f"{component}-site.xml").write_text(f"<configuration>{properties}</configuration>")
    return {
        "PATH": f"{Path(__file__).parent / 'bin'}:{build_environment()['PATH']}",
        "HADOOP_CONF_DIR": str(directory),
        "HADOOP_TMP": str(directory),
        "STREAMING_JAR": str(next(jar_directory.glob("hadoop-streaming-*.jar"))),
    }


def configure_local_mode(directory):
    return _write_configuration(directory, {"mapreduce.jobtracker.staging.root.dir": directory / "staging"})


@contextmanager
def start_mini_cluster(directory):
    """Run HDFS and YARN on one node that has memory for two tasks and enforces their limits."""
    classpath = f"{os.environ['HADOOP_JARS']}/*"
    environment = _write_configuration(
        directory,
        {
            "fs.defaultFS": f"hdfs://localhost:{_PORTS['nnport']}",
            "dfs.replication": 1,
            "mapreduce.framework.name": "yarn",
            "mapreduce.jobhistory.address": f"localhost:{_PORTS['jhsport']}",
            "mapreduce.application.classpath": classpath,
            "mapreduce.admin.map.child.java.opts": _JVM_OPTIONS,
            "mapreduce.admin.reduce.child.java.opts": _JVM_OPTIONS,
            "yarn.app.mapreduce.am.command-opts": f"-Xmx512m {_JVM_OPTIONS}",
            "yarn.application.classpath": classpath,
            "yarn.resourcemanager.hostname": "localhost",
            "yarn.minicluster.control-resource-monitoring": "true",
            "yarn.minicluster.yarn.nodemanager.resource.memory-mb": 10240,
            "yarn.nodemanager.disk-health-checker.enable": "false",
        },
    )
    command = ["hadoop", "org.apache.hadoop.mapreduce.MiniHadoopClusterManager", "-format"]
    command += [argument for name, port in _PORTS.items() for argument in (f"-{name}", str(port))]
    with open(directory / "server.log", "wb") as log:
        process = subprocess.Popen(
            [*command, "-writeDetails", "started"],
            cwd=directory,
            env=build_environment(**environment),
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + _STARTUP_TIMEOUT_SECONDS
        while not (directory / "started").exists():
            assert process.poll() is None and time.monotonic() < deadline, (
                directory / "server.log"
            ).read_text()
            time.sleep(0.2)
        yield environment
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
