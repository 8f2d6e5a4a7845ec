#!/usr/bin/env bash
# All-reduces of MPICH and Open MPI over four hosts, each a network, mount and host name namespace.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/mpi/programs.sh
source "$HARNESS/../../mpi/programs.sh"
needs_root
unshare --net ip link add probe type veth 2>/dev/null || skip 'this test needs network namespaces'
build_all_reduce mpich openmpi

declare -A holder
on() { nsenter --target "${holder[$1]}" --net --mount --uts --wd="$WORK" "${@:2}"; }
user() { on head setpriv --reuid=user1 --regid=user1 --init-groups env HOME="$WORK" "$@"; }
is_sleeping() { [[ $(<"/proc/$1/comm") == sleep ]]; }
all_idle() { [[ $(user sinfo -h -o '%D %T') == '4 idle' ]]; }

make_host() {
  unshare --net --mount --uts sleep infinity &
  holder[$1]=$!
  disown
  until_true is_sleeping $!
  on "$1" sh -ec "hostname $1; ip link set lo up; mount -t sysfs sysfs /sys
    for folder in /run /var/spool; do mount -t tmpfs -o mode=755 tmpfs \$folder; done"
}

mkdir "$CLUSTER/log"
printf '10.77.0.%s\n' '1 head' '11 n1' '12 n2' '13 n3' '14 n4' >>"$TOP/etc/hosts"
export SLURM_CONF=$TOP/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=wide
SlurmctldHost=head
AuthType=auth/slurm
SlurmctldLogFile=$CLUSTER/log/slurmctld.log
SlurmdLogFile=$CLUSTER/log/slurmd-%h.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
KillWait=1 DefMemPerCPU=200
NodeName=n[1-4] CPUs=4 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES
CONF

make_host head
on head sh -ec 'ip link add bridge0 type bridge; ip address add 10.77.0.1/24 dev bridge0
  ip link set bridge0 up; slurmctld'
for i in 1 2 3 4; do
  make_host "n$i"
  on head ip link add "to-n$i" up master bridge0 type veth peer name eth0 netns "${holder[n$i]}"
  on "n$i" sh -ec "ip address add 10.77.0.1$i/24 dev eth0; ip link set eth0 up; slurmd"
done
until_true all_idle

# Open MPI's ranks talk over TCP. MPICH's are left the shared memory that these hosts have in common,
# since over UCX's TCP it can hang in MPI_Finalize, under its own launcher too.
for pair in mpich:pmi2 openmpi:pmix; do
  mpi=${pair%:*}
  expect_output 'size 4 sum 6 nodes 0 1 2 3' user srun -N4 --mpi="${pair#*:}" "./$mpi"
  expect_output 'size 8 sum 28 nodes 0 1 2 3 0 1 2 3' user srun -N4 --ntasks-per-node=2 -m cyclic "./$mpi"

  expect_output 'size 4 sum 6 nodes 0 1 2 3' user salloc -Q -N4 --ntasks-per-node=1 "mpiexec.$mpi" "./$mpi"
  user sbatch -Q --wait -N2 --ntasks-per-node=2 -o "$mpi.out" --wrap "mpirun.$mpi ./$mpi"
  expect_output 'size 4 sum 6 nodes 0 0 2 2' cat "$mpi.out"
  OMPI_MCA_rmaps_base_oversubscribe=1 \
    expect_output 'size 2 sum 1 nodes 0 0' user srun -n1 -c2 "mpirun.$mpi" -n 2 "./$mpi"
done
