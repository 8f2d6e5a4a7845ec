#!/usr/bin/env bash
# A node and a login host that have only munged get their configuration from the controller.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
command -v munged >/dev/null || skip 'this test needs MUNGE'
# shellcheck source=tests/e2e/lib/hosts.sh
source "$HARNESS/hosts.sh"

SITE=$TOP/site
CACHE=/run/slurm/conf
put() { on head tee "${@:2}" "$SITE/$1" >/dev/null; }
reconfigure() { on head env SLURM_CONF="$SITE/slurm.conf" scontrol reconfigure; }
start_controller() { on head slurmctld -f "$SITE/slurm.conf"; }
fetching() { on "$1" "$2" --conf-server head --slurm-user user2 -L "$CLUSTER/log/$1.log"; }
user() { on login setpriv --reuid=user1 --regid=user1 --init-groups "$@"; }
stop() {
  local pid
  pid=$(on "$1" cat "/run/$2.pid")
  kill -KILL "$pid"
  until_true has_ended "$pid"
}

install -d -o user2 "$CLUSTER/log"
printf '10.77.0.%s\n' '1 head' '11 n1' '20 login' >>"$TOP/etc/hosts"
cat >"$TOP/slurm.conf" <<CONF
ClusterName=bare
SlurmctldHost=head
SlurmUser=user2
AuthType=auth/munge
SlurmctldLogFile=$CLUSTER/log/slurmctld.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
KillWait=1 DefMemPerCPU=10 GresTypes=gpu
Include $SITE/parts/%c-nodes.conf
CONF
unset SLURM_CONF
make_head
join n1 11
join login 20
for host in head n1 login; do start_munged "$host" munge.key; done
for host in n1 login; do on "$host" rm "$SITE/slurm.conf"; done
on head mkdir "$SITE/parts"
put parts/bare-nodes.conf <<<$'NodeName=n1 CPUs=4 RealMemory=1000 Gres=gpu:1\r\ninclude partitions.conf\r'
put partitions.conf <<<'PartitionName=all Nodes=ALL Default=YES'
put gres.conf <<<'AutoDetect=off'
put cgroup.conf <<<'ConstrainCores=no'
put slurmdbd.conf <<<'StoragePass=secret'
put drover.key <<<'a secret too'
start_controller

expect_error 'is not HOST[:PORT]' on n1 slurmd --conf-server head:http
expect_error 'enable_configless' fetching n1 slurmd
put slurm.conf -a <<<'SlurmctldParameters=enable_configless'
reconfigure
fetching n1 slurmd
fetching login sackd
expect_equal $'bare-nodes.conf\ncgroup.conf\ngres.conf\npartitions.conf\nslurm.conf' \
  "$(on n1 ls "$CACHE" | sed -E 's/^[0-9a-f]{8}-//' | sort)"
expect_output "$CACHE/slurm.conf"$'\nall' user srun sh -c 'printenv SLURM_CONF && sinfo -h -o %R'
expect_output 0 user srun --gres=gpu:1 printenv CUDA_VISIBLE_DEVICES

# Companions follow a reconfigure too, but never a bad one.
put gres.conf <<<$'AutoDetect=off\nName=gpu File=/dev/null Flags=amd_gpu_env'
on head rm "$SITE/cgroup.conf"
reconfigure
until_true user srun --gres=gpu:1 printenv ROCR_VISIBLE_DEVICES
expect_status 1 on n1 test -e "$CACHE/cgroup.conf"
until_true on login grep amd_gpu_env "$CACHE/gres.conf"

put cgroup.conf <<<'ConstrainCores=maybe'
expect_error 'cgroup.conf:1: ConstrainCores' reconfigure
expect_status 1 on n1 test -e "$CACHE/cgroup.conf"
on head rm "$SITE/cgroup.conf"

# With the controller away the agent starts from its copy, and catches up when that is back.
job=$(user sbatch --parsable -o spanned --wrap 'echo before; until [ -e enough ]; do sleep 0.05; done')
await_file spanned
stop head slurmctld
stop n1 slurmd
fetching n1 slurmd
put partitions.conf -a <<<'PartitionName=more Nodes=n1'
start_controller
for host in n1 login; do until_true on "$host" grep more "$CACHE/partitions.conf"; done
touch enough
has_completed() { [[ $(user squeue -h -t all -j "$job" -o %T) == COMPLETED ]]; }
until_true has_completed
! grep -q 'differs' "$CLUSTER/log/slurmctld.log" || fail 'a fetched copy was called stale'
