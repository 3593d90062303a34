#!/usr/bin/env bash
# Packs programs into an image from scratch, as an OCI archive, with no container engine.
#
#   scripts/image.sh ARCHIVE NAME:TAG PROGRAM...
#
# The programs go to /usr/bin, and the last one runs by default. One that is linked dynamically
# brings its libraries, so that tests can use a debug build. The same programs give the same bytes.
# IMAGE_ARGS gives the default program arguments, as JSON strings with commas between.
set -euo pipefail

if (($# < 3)); then
  echo "usage: $0 ARCHIVE NAME:TAG PROGRAM..." >&2
  exit 2
fi
archive=$1 name=$2
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/root/usr/bin" "$work/layout/blobs/sha256" "$(dirname "$archive")"

for program in "$@"; do
  install -m 755 "$program" "$work/root/usr/bin/"
  for library in $(ldd "$program" 2>/dev/null | grep -o '/[^ ]*' || true); do
    install -D -m 755 "$library" "$work/root$library"
  done
done
# The ELF header's machine field.
case $(od -An -tx1 -j18 -N1 "$program") in
  *3e) arch=amd64 ;;
  *b7) arch=arm64 ;;
  *) echo "$program is for neither amd64 nor arm64" >&2 && exit 1 ;;
esac

pack() {
  tar --create --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX "$@"
}

digest() {
  sha256sum <"$1" | cut -d' ' -f1
}

# Stores standard input as a blob of this media type, and prints the fields of its descriptor.
blob() {
  local file sum
  file=$(mktemp -p "$work")
  cat >"$file"
  sum=$(digest "$file")
  printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%d' "$1" "$sum" "$(wc -c <"$file")"
  mv "$file" "$work/layout/blobs/sha256/$sum"
}

pack -C "$work/root" . >"$work/layer.tar"
layer=$(gzip --no-name <"$work/layer.tar" | blob layer.v1.tar+gzip)
config=$(
  blob config.v1+json <<JSON
{"os":"linux","architecture":"$arch",
 "config":{"User":"65532:65532","Env":["PATH=/usr/bin"],"Cmd":["/usr/bin/${program##*/}"${IMAGE_ARGS:+,$IMAGE_ARGS}]},
 "rootfs":{"type":"layers","diff_ids":["sha256:$(digest "$work/layer.tar")"]}}
JSON
)
manifest=$(
  blob manifest.v1+json <<JSON
{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{$config},"layers":[{$layer}]}
JSON
)
cat >"$work/layout/index.json" <<JSON
{"schemaVersion":2,"manifests":[{$manifest,"platform":{"os":"linux","architecture":"$arch"},
 "annotations":{"io.containerd.image.name":"$name","org.opencontainers.image.ref.name":"$name"}}]}
JSON
echo '{"imageLayoutVersion":"1.0.0"}' >"$work/layout/oci-layout"
pack -C "$work/layout" blobs index.json oci-layout >"$archive"
echo "$archive: $name for $arch, $(wc -c <"$archive") bytes"
