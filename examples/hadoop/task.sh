#!/usr/bin/env bash
# The entry point on the nodes. Streaming starts commands without a shell, so each mapper and reducer is a
# case below. job.sh distributes the bear-* files to the task's working directory.
set -eo pipefail
source ./bear-settings  # defines table_options, build_options and shard_count
export PATH=$PWD/bear-env/bin:$PATH
export POLARS_MAX_THREADS=1  # a container has one core, however many the node has

parse_split() {
    bearpipe parse --schema bear-schema "${table_options[@]}"
}

case $1 in
    build-worker)
        # Task indices do not follow the order of input lines, so each line holds its worker index.
        while read -r worker; do
            bearpipe build-models --worker "$worker" "${build_options[@]}" --lines bear-table < /dev/null
        done
        ;;
    summarise) parse_split | bearpipe offset-analyse --summarise --lines ;;
    combine) bearpipe offset-analyse --combine --lines ;;
    partition) parse_split | bearpipe offset-analyse --layout bear-layout --shards "$shard_count" --lines ;;
    build-shard) bearpipe build-models --layout bear-layout "${build_options[@]}" --lines ;;
    merge) bearpipe merge-updates --lines ;;
    select) bearpipe select --lines ;;
    predict) bearpipe predict ./bear-model --schema bear-schema --jobs 1 "${table_options[@]}" ;;
    *) echo "task.sh: unknown task '$1'" >&2; exit 2 ;;
esac
