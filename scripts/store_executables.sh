#!/bin/sh
# usage: store_executables.sh MESHRUN DIRECTORY
# Saves the programs of tests/stored, for a release that brings a new version of the .mrx format.
# The files of a released version are never written again.
set -eu
meshrun=$(realpath "$1")
mkdir -p "$2"
directory=$(realpath "$2")
cd "$(dirname "$0")/../tests/stored/programs"

store() {
  name=$1
  shift
  "$meshrun" compile "$name.mlir" -o "$directory/$name.mrx" --no-cache \
    --target x86_64-linux-gnu "$@"
}

store plain
store sharded
store pipelined --pipeline pipeline.json
