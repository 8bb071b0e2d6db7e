#!/usr/bin/env bash
# Pack bearpipe, its dependencies and its compiled kernels into one archive, for nodes that have only Python.
# Run it on the nodes' operating system, with their minor version of Python.
#
#   [PYTHON=python3.15] [CPU=x86-64-v3] pack.sh bearpipe.tar.gz
#
# Kernels are compiled for this machine's processor, and a node with another would compile them again in every
# task. CPU names a processor, as LLVM does, whose instructions all the nodes have.
set -euo pipefail
[[ $# -eq 1 ]] || { echo "usage: $0 ARCHIVE.tar.gz" >&2; exit 2; }
python=${PYTHON:-python3}
project_directory=$(cd "$(dirname "$0")/../.." && pwd)
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
mkdir -p "$temporary_directory/source" "$temporary_directory/root/bin"

# Install from a copy, since pip would leave a build directory in the project.
cp -R "$project_directory"/{bearpipe,bin,README.md,pyproject.toml,setup.cfg} "$temporary_directory/source"
"$python" -m pip install --quiet --target "$temporary_directory/root/packages" "$temporary_directory/source"

# The extraction directory is unknown until a task runs, so the launcher resolves paths relative to itself.
cat > "$temporary_directory/root/bin/bearpipe" <<END
#!/bin/sh
root=\$(dirname "\$0")/..
export PYTHONPATH="\$root/packages" BEARPIPE_CACHE="\$root/kernels"
${CPU:+export NUMBA_CPU_NAME=$CPU NUMBA_CPU_FEATURES=}
exec $("$python" -c 'import sys; print("python%d.%d" % sys.version_info[:2])') -S "\$root/packages/bin/bearpipe" "\$@"
END
chmod +x "$temporary_directory/root/bin/bearpipe"
"$temporary_directory/root/bin/bearpipe" compile
tar -caf "$1" -C "$temporary_directory/root" bin kernels packages
