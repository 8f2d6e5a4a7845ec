#!/usr/bin/env bash
# Hosts with no configuration join with slurmd -Z under changing addresses, and leave no trace.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/hosts.sh
source "$HARNESS/hosts.sh"

for command in sbatch scancel scontrol sinfo squeue srun; do
  eval "$command() { on head '$BIN/$command' \"\$@\"; }"
done
node_is() { [[ $(sinfo -hN -n "$1" -o %T | sort -u) == "$2" ]]; }
agent() {
  on "$1" slurmd --conf-server 10.77.0.1 --key-file "$TOP/key" -L "$CLUSTER/log/$1.log" "${@:2}"
}
stop() {
  local pid
  pid=$(on "$1" cat "/run/$2.pid")
  kill -KILL "$pid"
  until_true has_ended "$pid"
}

mkdir "$CLUSTER/log"
processors=$(slurmd -C | grep -o 'SocketsPerBoard.*ThreadsPerCore=[0-9]*')
cat >"$TOP/slurm.conf" <<CONF
ClusterName=pods
SlurmctldHost=head(10.77.0.1)
AuthType=auth/slurm DroverKeyFile=$TOP/key
SlurmctldLogFile=$CLUSTER/log/slurmctld.log
SlurmctldParameters=enable_configless
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
MaxNodeCount=4 KillWait=1 ReturnToService=2 DefMemPerCPU=10 GresTypes=seat
NodeName=later1 State=FUTURE CPUs=999 RealMemory=100
NodeName=later2 State=FUTURE $processors RealMemory=100
NodeSet=blues Feature=blue
PartitionName=all Nodes=ALL Default=YES
PartitionName=blue Nodes=blues
CONF
export SLURM_CONF=$TOP/site/slurm.conf
make_head
join pod-0 11
join other 12
on head slurmctld

expect_error '--conf needs -Z' agent pod-0 --conf CPUs=2
expect_error 'CPUs' agent pod-0 -Z --conf CPUs=many
agent pod-0 -Z --conf 'CPUs=6 RealMemory=500 Feature=blue Gres=seat:3'
until_true node_is pod-0 idle
expect_output $'State=IDLE+DYNAMIC_NORM\nNodeAddr=10.77.0.11\nPartitions=all,blue\nCPUTot=6' \
  field node pod-0 State NodeAddr Partitions CPUTot
expect_output pod-0 srun -p blue --gres=seat:3 hostname

# It outlasts a reconfigure and a restart, with its job and what scontrol has changed.
job=$(submit --wrap 'until [ -e enough ]; do sleep 0.05; done')
await "$job" RUNNING
scontrol update NodeName=pod-0 Weight=7
scontrol reconfigure
stop head slurmctld
on head slurmctld
expect_output 'pod-0 7' sinfo -h -p blue -o '%N %w'
scontrol update NodeName=pod-0 State=DRAIN Reason=leaving
expect_error 'Requested nodes are busy' scontrol delete NodeName=pod-0
touch enough
await "$job" COMPLETED

# Its agent, which still runs, does not bring it back, even to a new controller.
scontrol delete NodeName=pod-0
until_true grep 'the node has been deleted' "$CLUSTER/log/pod-0.log"
stop head slurmctld
on head slurmctld
until_true grep 'was deleted; restart its slurmd' "$CLUSTER/log/pod-0.log"
expect_error 'not found' scontrol show node pod-0
expect_output TotalNodes=0 field partition blue TotalNodes
stop pod-0 slurmd

agent pod-0 -Z
until_true node_is pod-0 idle
expect_output "Partitions=all" field node pod-0 Partitions
stop pod-0 slurmd
agent other -Z -N pod-0 --conf 'CPUs=3 Feature=blue'
is_blue() { [[ $(sinfo -h -p blue -o %N) == "$1" ]]; }
until_true is_blue pod-0
expect_output other srun -p blue -c3 hostname
await_empty
expect_output $'NodeAddr=10.77.0.12\nNodeHostName=other' field node pod-0 NodeAddr NodeHostName
stop other slurmd

# What scontrol creates waits for its agent, and keeps the size that it was given.
expect_error 'State=FUTURE or State=CLOUD' scontrol create NodeName=made CPUs=2
expect_error 'MaxNodeCount=5' scontrol create 'NodeName=made[1-2]' State=FUTURE
expect_error 'already' scontrol create NodeName=pod-0 State=FUTURE
expect_error 'GresTypes' scontrol create NodeName=made State=FUTURE Gres=fpga:1
expect_error 'is not dynamic' scontrol delete NodeName=later1
scontrol create NodeName=made State=FUTURE CPUs=5 RealMemory=100 Features=blue
expect_output State=FUTURE+DYNAMIC_NORM field node made State
agent other -Z -N made
until_true node_is made idle
expect_output 5 srun -w made -c5 printenv SLURM_CPUS_ON_NODE
await_empty
scontrol create Reservation=held Nodes=made Users=root StartTime=now Duration=5 >/dev/null
expect_error 'in reservation held' scontrol delete NodeName=made,pod-0
scontrol delete Reservation=held
stop other slurmd

agent other -Z -N fifth
until_true grep 'set MaxNodeCount=5' "$CLUSTER/log/other.log"
stop other slurmd
scontrol delete NodeName=made,pod-0

expect_error 'and the feature green' agent pod-0 -Fgreen
agent pod-0 -F
until_true node_is later2 idle
expect_output 'later2' srun printenv SLURMD_NODENAME
await_empty
expect_output $'State=IDLE+DYNAMIC_FUTURE\nNodeAddr=10.77.0.11' field node later2 State NodeAddr
scontrol update NodeName=later2 State=FUTURE
expect_output $'State=FUTURE\nNodeAddr=later2' field node later2 State NodeAddr
