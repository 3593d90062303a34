#!/usr/bin/env bash
# Fails unless the crates and the chart have the version that a release's tag names.
#
#   scripts/check-version.sh TAG    from the repository's root
set -euo pipefail

if (($# != 1)); then
  echo "usage: $0 TAG" >&2
  exit 2
fi
tag=$1 version=${1#v} status=0

expect() {
  if ! grep -qFx -- "$2" "$1"; then
    echo "check-version.sh: the tag is $tag, but $1 lacks the line: $2" >&2
    status=1
  fi
}

expect Cargo.toml "version = \"$version\""
expect charts/valet/Chart.yaml "version: $version"
expect charts/valet/Chart.yaml "appVersion: $version"
exit $status
