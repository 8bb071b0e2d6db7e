#!/usr/bin/env bash
# Many mappers write into one reducer's pipe.
#
#   [WORKERS=2] [BUILD='--time 10s'] train.sh TABLE LABEL MODEL [OPTIONS OF parse]
set -euo pipefail
[[ $# -ge 3 ]] || { echo "usage: $0 TABLE LABEL MODEL [OPTIONS OF parse]" >&2; exit 2; }
table=$1 label=$2 model=$3 worker_count=${WORKERS:-2}
shift 3
read -ra build_options <<< "${BUILD:---time 10s}"

binned_table=$(mktemp)
trap 'rm -f "$binned_table"' EXIT
bearpipe parse -l "$label" "$@" "$table" | bearpipe offset-analyse > "$binned_table"

# `wait` succeeds even if a mapper fails. `select` detects the missing worker, and saves no model.
{
    for ((worker = 0; worker < worker_count; worker++)); do
        bearpipe build-models --worker "$worker/$worker_count" "${build_options[@]}" "$binned_table" &
    done
    wait
} | bearpipe merge-updates | bearpipe select -s "$model"
