#!/usr/bin/env bash
# Each mapper writes a file in MODEL.work. A rerun builds only what is missing, so more WORKERS extend the model.
#
#   [WORKERS=2] [JOBS=cores] [BUILD='--time 10s'] train.sh TABLE LABEL MODEL [OPTIONS OF parse]
set -euo pipefail
[[ $# -ge 3 ]] || { echo "usage: $0 TABLE LABEL MODEL [OPTIONS OF parse]" >&2; exit 2; }
table=$1 label=$2 model=$3
shift 3
export WORK_DIRECTORY=$model.work WORKERS=${WORKERS:-2} BUILD=${BUILD:---time 10s}

# create_if_missing FILE COMMAND...: unless FILE exists, write the output of COMMAND to it atomically.
create_if_missing() (
    file=$1
    shift
    [[ -e $file ]] && exit
    trap 'rm -f "$file.part"' EXIT
    "$@" > "$file.part" && mv "$file.part" "$file"
)

bin_table() {
    bearpipe parse -l "$label" "$@" "$table" | bearpipe offset-analyse
}

run_mapper() {
    read -ra build_options <<< "$BUILD"
    create_if_missing "$WORK_DIRECTORY/worker-$1.rec" \
        bearpipe build-models --worker "$1/$WORKERS" "${build_options[@]}" "$WORK_DIRECTORY/binned.rec"
}

mkdir -p "$WORK_DIRECTORY"
settings="$table $label $* $BUILD"
settings_file=$WORK_DIRECTORY/settings
if [[ ! -e $settings_file || $table -nt $settings_file || $(< "$settings_file") != "$settings" ]]; then
    rm -f "$WORK_DIRECTORY"/*.rec
    echo "$settings" > "$settings_file"
fi
create_if_missing "$WORK_DIRECTORY/binned.rec" bin_table "$@"

export -f create_if_missing run_mapper
seq 0 $((WORKERS - 1)) | xargs -n 1 -P "${JOBS:-$(getconf _NPROCESSORS_ONLN)}" bash -c 'run_mapper "$1"' bash

bearpipe merge-updates "$WORK_DIRECTORY"/worker-*.rec | bearpipe select -s "$model"
