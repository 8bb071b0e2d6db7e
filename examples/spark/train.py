"""Train on Spark, by piping the lines that Hadoop Streaming would carry. The executors need bearpipe on PATH.

bearpipe parse -l price train.csv | bearpipe offset-analyse > train.rec
spark-submit train.py train.rec price 8 --time 60s
"""

import os
import shlex
import subprocess
import sys

from pyspark import RDD, SparkContext, SparkFiles


def pipe_lines(lines: RDD, command: str) -> RDD:
    # By default `pipe` passes no environment, and ignores a command that fails.
    return lines.pipe(command, env={"PATH": os.environ["PATH"]}, checkCode=True)


def train_model(binned_path: str, model_path: str, worker_count: int, build_options: list[str]) -> None:
    with SparkContext(appName="bearpipe") as spark:
        spark.addFile(binned_path)

        def format_arguments(worker_index: int) -> str:
            table_path = SparkFiles.get(os.path.basename(binned_path))  # differs per executor
            return shlex.join(["--worker", f"{worker_index}/{worker_count}", *build_options, table_path])

        argument_lines = spark.parallelize(range(worker_count), worker_count).map(format_arguments)
        model_lines = pipe_lines(argument_lines, "xargs -L 1 bearpipe build-models --lines")
        (model_line,) = pipe_lines(model_lines.repartition(1), "bearpipe select --lines").collect()
    subprocess.run(
        ["bearpipe", "select", "--resave", "-", "-s", model_path], input=model_line, text=True, check=True
    )


if __name__ == "__main__":
    train_model(sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4:])
