#!/usr/bin/env bash
# Train and predict with Hadoop Streaming. Requires `hadoop` and `bearpipe` on the local PATH.
set -eo pipefail

exit_with_usage() {
    cat >&2 <<'END'
usage: job.sh workers TABLE LABEL MODEL [OPTIONS OF parse]     ship a local TABLE to many mappers
       job.sh shards INPUT LABEL MODEL [OPTIONS OF parse]      train on a table too large for one node
       job.sh predict MODEL INPUT OUTPUT [OPTIONS]             predict each row, with mappers only

INPUT (a file, directory or glob) and OUTPUT (a new directory) are on the cluster. MODEL is local.
The OPTIONS of predict are --no-features-out, and the table format options.

environment:
  ARCHIVE         the output of pack.sh, as a path or hdfs:// URL (default: bearpipe is on the nodes' PATH)
  WORKERS         mappers, for `workers` (default: 8)
  SHARDS          shards and reducers, for `shards` (default: 8)
  BUILD           options of build-models (default: --time 60s)
  CONTAINER_MB    memory per task, at least 2048 (default: 4096)
  HADOOP_OPTIONS  more generic options, such as -D mapreduce.job.queuename=models; these take precedence
  STREAMING_JAR   default: the one under HADOOP_HOME
  SCRATCH         parent of the jobs' temporary directory on the cluster (default: your home directory)
END
    exit 2
}

[[ $# -ge 4 && $1 =~ ^(workers|shards|predict)$ ]] || exit_with_usage
streaming_jar=${STREAMING_JAR:-$(ls "${HADOOP_HOME:?set HADOOP_HOME or STREAMING_JAR}"/share/hadoop/tools/lib/hadoop-streaming-*.jar)}
worker_count=${WORKERS:-8} shard_count=${SHARDS:-8} container_mb=${CONTAINER_MB:-4096}
table_options=("${@:5}")
read -ra hadoop_options <<< "${HADOOP_OPTIONS:-}"

# Java and bearpipe share a container, and by default Java would take four fifths of it. Its heap must hold a
# few of the longest lines, which are summaries of tens of megabytes. Python's overhead is additional to -g.
heap_mb=768
# YARN limits virtual memory too, of which Java would reserve a gigabyte for classes.
java_options="-Xmx${heap_mb}m -XX:CompressedClassSpaceSize=128m"
read -ra build_options <<< "-g $(((container_mb - heap_mb - 768) * 3 / 4))M ${BUILD:---time 60s}"

local_directory=$(mktemp -d)
cluster_directory=
remove_temporary_directories() {
    rm -rf "$local_directory"
    [[ -z $cluster_directory ]] || hadoop fs -rm -r -f -skipTrash "$cluster_directory" > /dev/null
}
trap remove_temporary_directories EXIT
cp "$(dirname "$0")/task.sh" "$local_directory/bear-task"

# run_job NAME OPTION...: every task receives the files $local_directory/bear-*, and the archive as bear-env.
run_job() {
    declare -p table_options build_options shard_count > "$local_directory/bear-settings"
    local files=("$local_directory"/bear-*) settings=(-D "mapreduce.job.name=bearpipe $1")
    shift
    for phase in map reduce; do
        settings+=(-D "mapreduce.$phase.memory.mb=$container_mb" -D "mapreduce.$phase.java.opts=$java_options")
    done
    # The default lets fetched lines fill most of the heap.
    settings+=(-D mapreduce.reduce.shuffle.input.buffer.percent=0.3)
    while [[ $1 == -D ]]; do
        settings+=("$1" "$2")
        shift 2
    done
    hadoop jar "$streaming_jar" "${settings[@]}" "${hadoop_options[@]}" \
        -files "$(IFS=,; echo "${files[*]}")" ${ARCHIVE:+-archives "$ARCHIVE#bear-env"} "$@" >&2
}

# Only a file's first split has the header, so the schema is inferred locally, from the start of one file.
infer_schema() {
    local first_file
    first_file=$(hadoop fs -ls -C "$1" | awk -F/ '$NF !~ /^[_.]/ && !found++')
    shift
    # Not a pipeline, since parse stops reading early and hadoop then exits with an error.
    bearpipe parse --schema-only "$@" < <(hadoop fs -text "$first_file" 2> /dev/null) \
        > "$local_directory/bear-schema"
}

create_cluster_directory() {
    cluster_directory=${SCRATCH:+$SCRATCH/}bearpipe-${local_directory##*.}
    hadoop fs -mkdir -p "$cluster_directory"
}

# run_merge_job MODEL OPTION...: the final job of both training modes. The options name its input.
run_merge_job() {
    local model=$1
    shift
    run_job select "$@" -combiner "bash bear-task merge" -reducer "bash bear-task select" \
        -numReduceTasks 1 -output "$cluster_directory/model"
    # A job succeeds even if its reducer has no input, so validate the model before replacing the existing one.
    hadoop fs -cat "$cluster_directory/model/part-*" | bearpipe select --resave - -s "$model"
}

train_on_workers() {
    local table=$1 label=$2 model=$3
    bearpipe parse -l "$label" "${table_options[@]}" "$table" |
        bearpipe offset-analyse > "$local_directory/bear-table"
    create_cluster_directory
    seq -f "%.0f/$worker_count" 0 $((worker_count - 1)) | hadoop fs -put - "$cluster_directory/workers"
    run_merge_job "$model" -D stream.map.input.ignoreKey=true \
        -inputformat org.apache.hadoop.mapred.lib.NLineInputFormat -input "$cluster_directory/workers" \
        -mapper "bash bear-task build-worker"
}

train_on_shards() {
    local input=$1 label=$2 model=$3
    infer_schema "$input" -l "$label" "${table_options[@]}"
    create_cluster_directory
    # A summary's size is independent of its split's, and one reducer reads them all, so use splits of 1 GB.
    run_job summarise -D mapreduce.input.fileinputformat.split.minsize=$((1 << 30)) \
        -input "$input" -output "$cluster_directory/layout" \
        -mapper "bash bear-task summarise" -reducer "bash bear-task combine" -numReduceTasks 1
    hadoop fs -cat "$cluster_directory/layout/part-*" > "$local_directory/bear-layout"
    run_job "build shards" -input "$input" -output "$cluster_directory/shards" \
        -mapper "bash bear-task partition" -reducer "bash bear-task build-shard" -numReduceTasks "$shard_count"
    run_merge_job "$model" -input "$cluster_directory/shards" -mapper cat
}

predict_rows() {
    local model=$1 input=$2 output=$3 read_options=()
    bearpipe select --resave "$model" > "$local_directory/bear-model"
    # The other options describe the table format, which parse also needs.
    for option in "${table_options[@]}"; do
        [[ $option == --no-features-out ]] || read_options+=("$option")
    done
    infer_schema "$input" "${read_options[@]}"
    # Without keyonlytext, each line would gain a tab.
    run_job predict -D stream.map.output=keyonlytext -input "$input" -output "$output" \
        -mapper "bash bear-task predict" -numReduceTasks 0
}

case $1 in
    workers) train_on_workers "$2" "$3" "$4" ;;
    shards) train_on_shards "$2" "$3" "$4" ;;
    predict) predict_rows "$2" "$3" "$4" ;;
esac
