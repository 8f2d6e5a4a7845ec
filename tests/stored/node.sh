# shellcheck shell=bash
# The site of lib.sh, with all that makes a host keep small records of its own: GPUs, private folders,
# containers, a lease and `drover up`. Source it straight after the harness.
#
#   settle_in_node [SETTING...]    Writes the settings, in an empty $SITE. These are job_container.conf's.
#   leave_node                     Stops the cluster with `drover down`.
#   in_container OPTION... SCRIPT  As user1.
#   node_answers                   What the commands say of the cache.
# shellcheck disable=SC2034
# shellcheck source=tests/stored/lib.sh
source "$HARNESS/../../stored/lib.sh"
# shellcheck source=tests/gpu/lib.sh
source "$HARNESS/../../gpu/lib.sh"
# shellcheck source=tests/e2e/lib/registry.sh
source "$HARNESS/registry.sh"
needs_image_tools
as user1 bwrap --ro-bind / / true 2>/dev/null || skip "this test needs bubblewrap and user namespaces"
[[ $(stat -f -c %T "$TOP") != @(overlayfs|nfs) ]] || skip "this test needs a /tmp that an overlay can write to"

# The record of `drover up` names files in this folder.
mkdir /run/lab
mount --bind "$CLUSTER" /run/lab
CLUSTER=/run/lab SLURM_CONF=/run/lab/slurm.conf
# The standby never comes. At its address, the primary would otherwise find itself.
ip route add unreachable 127.0.0.2 table local
# The images have no programs, which keeps them small.
install "$(command -v busybox)" /run/busybox
GPU_A='uuid=GPU-a name=NVIDIA_A100 minor=1 bus=18 links=3b,switch'
GPU_B='uuid=GPU-b name=NVIDIA_A100 minor=0 bus=3b links=18'

# shellcheck disable=SC2120
settle_in_node() {
  settle_in folder
  echo 'SlurmctldHost=standby(127.0.0.2) ReturnToService=2 JobContainerType=job_container/tmpfs' >>"$SLURM_CONF"
  echo "AutoBasePath=true BasePath=$SITE/private Dirs=/dev/shm,$SITE/scratch $*" >"$CLUSTER/job_container.conf"
  echo "CacheFolder=$SITE/cache Mounts=/run/busybox:/bin/sh" >"$CLUSTER/containers.conf"
  mkdir "$SITE"/{cache,scratch}
  # Before Linux 6.6, a tmpfs cannot hold an overlay's attributes.
  install -d "$TOP/cache"
  mount --bind "$TOP/cache" "$SITE/cache"
}

leave_node() {
  drover down --dir "$SITE/up" >/dev/null
  umount "$SITE/cache"
  rm -r "$TOP/cache"
}

in_container() { by user1 srun -Q -w n1 "${@:1:$#-1}" /bin/sh -c "${*: -1}"; }

node_answers() {
  # A container's size is measured when it is listed.
  by user1 TZ=UTC drover images -P -w n1 | awk -F'|' -v OFS='|' '$2 == "container" { $4 = "" } 1'
}
