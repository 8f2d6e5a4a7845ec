# For the scripts that `run` starts inside the rig. Each has a Kubernetes namespace of its own.
# shellcheck shell=bash
set -Eeuo pipefail

PROJECT=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
# The rig's address, where its pods reach servers that a test starts.
export PROJECT HOST_ADDRESS=10.77.0.1
SPACE=$(basename "$0" .sh)-$$
WORK=/run/rig/$SPACE
CLUSTER=
mkdir -p "$WORK"
cd "$WORK"

k() { kubectl --namespace "$SPACE" "$@"; }
# Whether the operator may do that: yes or no.
may() { kubectl auth can-i --as system:serviceaccount:drover-system:drover "$@" 2>/dev/null || true; }
step() { echo "[${SECONDS} s] $*"; }

fail() {
  trap - ERR
  set +e
  echo "FAILED: $*" >&2
  ((BASH_SUBSHELL == 0)) || exit 1
  exec >&2
  k get slurmclusters,pods -o wide
  k get events | grep -v Normal | tail -n 10
  k logs -l app.kubernetes.io/managed-by=drover-operator --prefix --tail 8
  kubectl -n drover-system logs deploy/drover --tail 20
  exit 1
}
trap '((BASH_SUBSHELL != 0)) || fail "status $? from $BASH_COMMAND, lines $LINENO ${BASH_LINENO[*]}"' ERR

# expect EXPECTED COMMAND...: it succeeds, and prints exactly that.
expect() {
  local output
  output=$("${@:2}") || fail "status $? from: ${*:2}"$'\n'"$output"
  [[ $output == "$1" ]] || fail "${*:2}"$'\n'"expected: $1"$'\n'"got: $output"
}

# expect_error TEXT COMMAND...: it fails, and TEXT is in what it prints.
expect_error() {
  local output
  if output=$("${@:2}" 2>&1); then fail "no error from: ${*:2}"$'\n'"$output"; fi
  [[ $output == *"$1"* ]] || fail "no \"$1\" in the error from: ${*:2}"$'\n'"$output"
}

# eventually PATTERN COMMAND...: polls until what it prints matches the shell pattern.
eventually() {
  local deadline=$((SECONDS + ${PATIENCE:-120})) output
  # shellcheck disable=SC2053
  until output=$("${@:2}" 2>&1) && [[ $output == $1 ]]; do
    ((SECONDS < deadline)) || fail "gave up on: ${*:2}"$'\n'"expected: $1"$'\n'"got: $output"
    sleep 0.5
  done
}

# new_space: also makes $WORK/shared, for a claim or a volume.
new_space() {
  kubectl create namespace "$SPACE" >/dev/null
  install -d -m 1777 shared
}

# add_claim NAME FOLDER: a claim that is made before its volume is available waits 15 s for a retry.
add_claim() {
  kubectl apply -f - >/dev/null <<END
{apiVersion: v1, kind: PersistentVolume, metadata: {name: $SPACE-$1},
 spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: $2}}}
END
  eventually Available kubectl get persistentvolume "$SPACE-$1" -o 'jsonpath={.status.phase}'
  k apply -f - >/dev/null <<END
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: $1}, spec: {volumeName: $SPACE-$1,
 storageClassName: "", accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}
END
}

# manifest NAME SPEC
manifest() { echo "{apiVersion: slinky.schedmd.com/v1alpha1, kind: SlurmCluster, metadata: {name: $1}, spec: $2}"; }
change() { k patch slurmcluster "$CLUSTER" --type merge -p "spec: $1" >/dev/null; }
status() { k get slurmcluster "$CLUSTER" -o "jsonpath={.status$1}"; }
condition() { status ".conditions[?(@.type==\"$1\")].$2"; }
# await_ready SECONDS
await_ready() { k wait --for condition=Ready --timeout "$1s" "slurmcluster/$CLUSTER" >/dev/null; }

login() { timeout 180 kubectl --namespace "$SPACE" exec "deploy/$CLUSTER-login" -- "$@"; }
sorted() { "$@" | sort; }
pods_of() { k get pods -l "drover/pool=$1" -o 'jsonpath={.items[*].metadata.name}'; }
pod_field() { k get pod "$1" -o "jsonpath={$2}"; }
nodes() { login sinfo -hN -o '%N %T' "$@"; }
# evict POD [DELETE-OPTIONS]: through the API, as a descheduler does.
evict() {
  echo "{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$1\"},
    \"deleteOptions\": {${2:-}}}" | kubectl create --raw "/api/v1/namespaces/$SPACE/pods/$1/eviction" -f -
}
# is_replaced POD UID: prints yes once another pod runs under its name.
is_replaced() { [[ $(pod_field "$1" .metadata.uid) != "$2" && $(pod_field "$1" .status.phase) == Running ]] && echo yes; }
operator_pods() { kubectl -n drover-system "$1" pods -l app.kubernetes.io/name=drover-operator "${@:2}"; }
operator_metrics() {
  timeout 10 busybox wget -qO- "http://$(operator_pods get -o 'jsonpath={.items[0].status.podIP}'):8080/metrics"
}
drain_reason() { login sinfo -hN -n "$1" -o %E; }

# hold_job NAME OPTION...: submits a job that runs until `release NAME`, and prints its id.
hold_job() {
  login sbatch --parsable "${@:2}" --wrap "echo started >>$1.log; until [ -e $1.go ]; do sleep 0.2; done"
}
await_start() { eventually started cat "shared/$1.log"; }
release() { touch "shared/$1.go"; }
# await_completion NAME ID: it ran once, to its end.
await_completion() {
  eventually COMPLETED login sacct -nXP -j "$2" -o state
  expect started cat "shared/$1.log"
}

delete_cluster() {
  k delete slurmcluster "$CLUSTER" >/dev/null
  eventually "" k get all,configmaps,secrets,poddisruptionbudgets -o name -l app.kubernetes.io/managed-by
}
