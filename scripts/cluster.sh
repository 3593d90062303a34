#!/usr/bin/env bash
# Runs a command beside a whole cluster, with containers and Services. Needs root. Pods run on `node`; the second node,
# `spare`, is in no group and takes only those that tolerate its taint.
#
#   scripts/cluster.sh IMAGE_ARCHIVE COMMAND...
#   scripts/cluster.sh --check    says whether this machine can
#
# The cluster has its own network, mounts and process ids, and ends with the command. It has no way
# out, so its images are the archive, localhost/sleep:1, and valet.tar in the folder VALET_RELEASED if that is set.
# The command finds its kubeconfig in KUBECONFIG and VALET_TEST_CLUSTER. A kubelet that ends is started again;
# node.pid beside the kubeconfig names the first node's.
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
node_ip=10.244.0.1
isolate=(unshare --net --mount --pid --fork --mount-proc --kill-child)

die() {
  echo "cluster.sh: $*" >&2
  exit 1
}

check() {
  ((EUID == 0)) || die "a kubelet needs root"
  for command in containerd ctr runc busybox nft ip openssl; do
    command -v $command >/dev/null ||
      die "$command is missing; on Debian: apt-get install containerd runc busybox-static nftables iproute2 openssl"
  done
  "${isolate[@]}" sh -c 'ip link add probe type bridge && nft add table probe' ||
    die "this machine allows no private network with a bridge and nftables"
}

private_mounts() {
  local setting file
  mount -n --make-rprivate /
  mount -n -t tmpfs tmpfs /run
  mount -n -t tmpfs tmpfs /var/log
  mkdir "$work/lib"
  mount -n --bind "$work/lib" /var/lib
  # The kubelet sets kernel parameters of the whole host, unless it reads the values that it wants.
  for file in /proc/sys/vm /proc/sys/kernel; do
    mount -n --bind -o ro $file $file
  done
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    file=$(mktemp -p /run)
    echo "${setting#*=}" >"$file"
    mount -n --bind "$file" "/proc/sys/${setting%=*}"
  done
  mount -n --make-rshared /
}

private_network() {
  ip link set lo up
  # With an address of its own, the bridge keeps it when pods come and go.
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip address add $node_ip/24 dev cni0
  ip link set cni0 up
  ip route add default dev cni0
}

start() {
  "$@" >"$work/$1.log" 2>&1 &
}

await() {
  local deadline=$((SECONDS + 180))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "gave up waiting for: $*"
    sleep 0.5
  done
}

control_plane() {
  local token ca=$work/certs/apiserver.crt
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
  cat >"$KUBECONFIG" <<YAML
{"apiVersion": "v1", "kind": "Config", "current-context": "test",
 "clusters": [{"name": "test", "cluster": {"server": "https://$node_ip:6443", "certificate-authority": "$ca"}}],
 "users": [{"name": "test", "user": {"token": "$token"}}],
 "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}
YAML
  # etcd 3.4 refuses to start on arm64 without this.
  if [[ $(uname -m) == aarch64 ]]; then export ETCD_UNSUPPORTED_ARCH=arm64; fi
  start etcd --data-dir=etcd --unsafe-no-fsync
  start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --advertise-address=$node_ip \
    --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
    --service-account-issuer=https://kubernetes.default.svc --token-auth-file=tokens.csv \
    --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16 --enable-aggregator-routing \
    --kubelet-preferred-address-types=InternalIP
  await kubectl get --raw /readyz
  start kube-scheduler --kubeconfig="$KUBECONFIG" --secure-port=0 --leader-elect=false
  start kube-controller-manager --kubeconfig="$KUBECONFIG" --secure-port=0 --leader-elect=false \
    --use-service-account-credentials --root-ca-file="$ca" --flex-volume-plugin-dir="$work/volume-plugins"
}

keep_kubelet() {
  while true; do
    kubelet --config="$1.yaml" --root-dir="/var/lib/$1" --hostname-override="$1" --kubeconfig="$KUBECONFIG" \
      --node-ip=$node_ip "${@:2}" &
    echo $! >"$1.pid"
    wait $! || sleep 1
  done
}

# Each kubelet has a containerd of its own, since it ends the containers that it does not know.
node() {
  local fill="s|@TOOLS@|$tools|; s|@WORK@|$work|; s|@NODE@|$1|" ctr=(ctr --address "/run/$1/containerd.sock")
  sed "$fill" "$scripts/cluster/containerd.toml" >"$1.toml"
  sed "$fill" "$scripts/cluster/kubelet.yaml" >"$1.yaml"
  mkdir "/var/log/$1"
  containerd --config "$1.toml" >"$1-containerd.log" 2>&1 &
  await "${ctr[@]}" version
  for archive in "${archives[@]}"; do
    "${ctr[@]}" --namespace k8s.io images import "$archive" >/dev/null
  done
  keep_kubelet "$@" >"$1-kubelet.log" 2>&1 &
}

nodes() {
  local archives=(sleep.tar)
  cp "$scripts/cluster/pods.conflist" .
  IMAGE_ARGS='"sleep","2147483647"' "$scripts/image.sh" sleep.tar localhost/sleep:1 "$(command -v busybox)" >/dev/null
  node spare --port=10260 --register-with-taints=spare:NoSchedule --node-labels=nags.kube-valet.io/protected=true
  archives+=("$image" ${VALET_RELEASED:+"$VALET_RELEASED/valet.tar"})
  node node
  start kube-proxy --kubeconfig="$KUBECONFIG" --hostname-override=node --oom-score-adj=0 \
    --proxy-mode=nftables --feature-gates=NFTablesProxyMode=true --conntrack-max-per-core=0 \
    --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
  await kubectl wait --for=condition=Ready node/node node/spare
  await kubectl get serviceaccount default
}

show_logs() {
  tail -n 8 "$work"/*.log | cut -c 1-300 >&2
  kubectl get pods --all-namespaces --output wide --request-timeout=5s >&2 || true
}

# Control groups belong to no namespace, so those of the containers are removed by hand.
cgroups() {
  find /sys/fs/cgroup -depth -type d \( -path '*/k8s.io*' -o -path '*/kubepods*' \)
}

remove_cgroups() {
  cgroups | { grep -vxFf "$work/cgroups" || true; } | xargs -r rmdir
}

clean_up() {
  # After a signal the cluster may still be there, and its control groups busy for a moment more.
  if [[ -s $work/pid ]]; then kill -KILL "$(<"$work/pid")" 2>/dev/null || true; fi
  await remove_cgroups
  rm -rf "$work"
}

case ${1:-} in
  '') die "usage: cluster.sh IMAGE_ARCHIVE COMMAND..." ;;
  --check) check ;;
  --inside)
    work=$2 tools=$3 image=$4
    shift 4
    export PATH=$tools:$PATH KUBECONFIG=$work/kubeconfig KUBECACHEDIR=$work/cache
    export VALET_TEST_CLUSTER=$KUBECONFIG
    unset {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
    trap '(($? == 0)) || show_logs' EXIT
    private_mounts
    private_network
    pushd "$work" >/dev/null
    control_plane
    nodes
    popd >/dev/null
    "$@"
    ;;
  *)
    check
    tools=$("$scripts/tools.sh" etcd kube-{apiserver,scheduler,controller-manager,proxy} kubelet kubectl helm helm3 \
      bridge host-local loopback)
    image=$(realpath -e "$1")
    work=$(mktemp -d)
    cgroups >"$work/cgroups"
    trap clean_up EXIT
    # If this script is killed, so is unshare, and with it every process of the cluster.
    status=0
    (
      echo $BASHPID >"$work/pid"
      exec setpriv --pdeathsig KILL "${isolate[@]}" "$0" --inside "$work" "$tools" "$image" "${@:2}"
    ) || status=$?
    rm "$work/pid"
    exit $status
    ;;
esac
