#!/usr/bin/env bash
# Fetches pinned tools into .tools/, once, and prints the folder that holds them.
#
#   scripts/tools.sh COMMAND...
#
# They come from conda-forge where micromamba, mamba or conda is installed, and otherwise from their
# makers' releases, checked against the checksums published there.
#
#   K8S                 the minor version of Kubernetes, 1.30 to 1.34
#   VALET_TOOLS_DIR     another folder than .tools
#   VALET_TOOLS_MIRROR  fetch releases from MIRROR/HOST/PATH in place of https://HOST/PATH
set -euo pipefail

die() {
  echo "tools.sh: $*" >&2
  exit 1
}

case ${K8S:=1.34} in
  1.30) kubernetes=1.30.3 ;;
  1.31) kubernetes=1.31.4 ;;
  1.32) kubernetes=1.32.3 ;;
  1.33) kubernetes=1.33.4 ;;
  1.34) kubernetes=1.34.3 ;;
  *) die "K8S=$K8S is not pinned: choose 1.30, 1.31, 1.32, 1.33 or 1.34" ;;
esac
case $(uname -sm) in
  "Linux x86_64") arch=amd64 ;;
  "Linux aarch64") arch=arm64 ;;
  *) die "Kubernetes releases its servers for Linux only, and this is $(uname -sm)" ;;
esac

# Sets where a command comes from: its conda package and version, the URLs of its release and of
# that release's checksums, and the name of its file in either.
describe() {
  local base
  file=$1
  case $1 in
    kube-apiserver | kube-controller-manager | kube-scheduler | kubelet | kube-proxy | kubectl)
      package=kubernetes-server version=$kubernetes
      case $1 in
        kubectl) package='kubernetes-client' ;;
        kubelet | kube-proxy) package='kubernetes-node' ;;
      esac
      url=dl.k8s.io/release/v$version/bin/linux/$arch/$1 sums=$url.sha256
      ;;
    etcd)
      package=etcd version=3.4.16
      base=github.com/etcd-io/etcd/releases/download/v$version
      url=$base/etcd-v$version-linux-$arch.tar.gz sums=$base/SHA256SUMS
      ;;
    helm | helm3)
      package=kubernetes-helm version=4.2.0 file=helm
      [[ $1 == helm ]] || version=3.19.0
      url=get.helm.sh/helm-v$version-linux-$arch.tar.gz sums=$url.sha256sum
      ;;
    bridge | host-local | loopback)
      package=cni-plugins version=1.3.0
      base=github.com/containernetworking/plugins/releases/download/v$version
      url=$base/cni-plugins-linux-$arch-v$version.tgz sums=$url.sha256
      ;;
    prometheus | promtool)
      package=prometheus version=2.34.0
      # conda-forge's prometheus comes without promtool.
      [[ $1 == prometheus ]] || package='' version=2.42.0
      base=github.com/prometheus/prometheus/releases/download/v$version
      url=$base/prometheus-$version.linux-$arch.tar.gz sums=$base/sha256sums.txt
      ;;
    actionlint)
      package=actionlint version=1.7.12
      base=github.com/rhysd/actionlint/releases/download/v$version/actionlint_$version
      url=${base}_linux_$arch.tar.gz sums=${base}_checksums.txt
      ;;
    opa) package=opa version=1.17.0 url='' sums='' ;;
    shellcheck) package=shellcheck version=0.11.0 url='' sums='' ;;
    *) die "no tool is called $1" ;;
  esac
}

download() {
  local from=${VALET_TOOLS_MIRROR:-https:/}/$1
  curl --fail --silent --show-error --location --retry 3 --output "$2" "$from" ||
    die "cannot download $from"
}

from_release() {
  local home=$1 asset=${url##*/} expected actual
  download "$url" "$home/$asset"
  download "$sums" "$home/checksums"
  # Either a bare checksum, or lines of a checksum and a file's name.
  expected=$(awk -v asset="$asset" '{ sub(/^.*[*\/]/, "", $2) } $2 == "" || $2 == asset { print $1; exit }' "$home/checksums")
  actual=$(sha256sum <"$home/$asset" | cut -d' ' -f1)
  if [[ $actual != "$expected" ]]; then
    rm -rf "$home"
    die "$asset has the checksum $actual, but its makers publish ${expected:-none}"
  fi
  case $asset in
    *.tar.gz | *.tgz) tar -xzf "$home/$asset" -C "$home" --no-same-owner && rm "$home/$asset" ;;
    *) chmod +x "$home/$asset" ;;
  esac
}

# Links the command into $bin, last of all, so that an interrupted fetch counts for nothing.
fetch() {
  local home found
  if [[ -n $conda && -n $package ]]; then
    home=$root/conda/$package-$version
  elif [[ -z $package || -z $url ]] && found=$(command -v "$1"); then
    # A linter that lacks one of the two sources may come from the system.
    [[ $found -ef $bin/$1 ]] || ln -sf "$found" "$bin/$1"
    return
  elif [[ -n $url ]]; then
    home=$root/releases/$version-${url##*/}
  else
    die "$1 publishes no checksums: install it with your package manager"
  fi
  if [[ ! -e $home/.complete ]]; then
    echo "Fetching $1 $version" >&2
    rm -rf "$home"
    if [[ $home == "$root"/conda/* ]]; then
      "$conda" create --yes --quiet --prefix "$home" --override-channels --channel conda-forge \
        "$package=$version" >&2 || die "$conda cannot install $package $version"
    else
      mkdir -p "$home"
      from_release "$home"
    fi
    touch "$home/.complete"
  fi
  found=$(find "$home" -maxdepth 3 -name "$file" ! -type d -perm -u+x -print -quit)
  [[ -n $found ]] || die "$home holds no $file"
  ln -sfr "$found" "$bin/$1"
}

(($#)) || die "name the commands to fetch, such as: kubectl helm"
root=${VALET_TOOLS_DIR:-$(cd "$(dirname "$0")/.." && pwd)/.tools}
bin=$root/k8s-$K8S
mkdir -p "$bin"
conda=''
[[ -n ${VALET_TOOLS_MIRROR:-} ]] || conda=$(command -v micromamba || command -v mamba || command -v conda || true)

# Tests ask for tools side by side.
exec 9>"$root/lock"
flock 9
for command in "$@"; do
  describe "$command"
  [[ -x $bin/$command && $(readlink "$bin/$command") == *"$version"* ]] || fetch "$command"
done
echo "$bin"
