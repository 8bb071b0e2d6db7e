"""Detecting Hadoop Streaming."""

import os


def is_hadoop_task() -> bool:
    return "mapreduce_task_id" in os.environ or "mapred_task_id" in os.environ
