#!/usr/bin/env bash
# scontrol reconfigure with a job running: nodes, ports and logs change, and stale copies are named.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/lone_daemons.sh
source "$HARNESS/lone_daemons.sh"

port_is() { [[ $(field node "$1" Port) == "Port=$2" ]]; }
settings=('NodeName=n1 NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000 Port=7001' 'PartitionName=new Nodes=n1')
lone_config
slurmctld
slurmd -N c1
running=$(submit -w c1 --wrap "srun sh -c 'echo >begun; until [ -e enough ]; do sleep 0.05; done'")
await_file begun

lone_config "${settings[@]}"
scontrol reconfigure
slurmd -N n1
expect_output n1 srun -p new printenv SLURMD_NODENAME

lone_config "${settings[@]}" KillWait=soon 'NodeName=n2 CPUs=many'
expect_error 'KillWait' scontrol reconfigure
kill -HUP "$(daemon_pid slurmctld)"
until_true logged slurmctld 'keeping the old configuration'
expect_output n1 srun -p new printenv SLURMD_NODENAME

# Both kinds of port move, and so do the logs. The agents find the controller again after a restart.
settings=("${settings[@]/7001/7002}" SlurmctldPort=7000 "SlurmdLogFile=$CLUSTER/log/later-%n.log"
  "SlurmctldLogFile=$CLUSTER/log/later.log")
lone_config "${settings[@]/CPUs=2/CPUs=4}"
scontrol reconfigure
until_true port_is n1 7002
until_true test -e "$CLUSTER/log/later-c1.log"
kill_daemon slurmctld
slurmctld
expect_output 4 srun -p new -c4 printenv SLURM_CPUS_ON_NODE
logged later-n1 'registered as node n1' || fail 'the agent has not moved its log'

echo 'Name=gpu Count=lots' >"$CLUSTER/gres.conf"
scontrol reconfigure
until_true logged later 'node n1: keeping the old list of devices'
rm "$CLUSTER/gres.conf"

# Comments and blanks are no difference.
mkdir "$TOP/copy"
{ echo '# Copied.' && sed 's/^KillWait=2/KillWait=9/; s/ Sockets/   Sockets/' "$SLURM_CONF"; } >"$TOP/copy/slurm.conf"
cp -p "$CLUSTER/drover.key" "$TOP/copy"
slurmd -N c2 -f "$TOP/copy/slurm.conf"
until_true logged later "node c2: only the controller's slurm.conf:20 has: KillWait=2"
until_true logged later "node c2: only the node's slurm.conf:21 has: KillWait=9"
expect_output 2 grep -c 'only the' "$CLUSTER/log/later-c2.log"
await_node c2 idle

# Partitions that scontrol makes outlast a restart, and a reconfigure only with KeepPartInfo.
scontrol create PartitionName=made Nodes=ALL MaxTime=5 Default=YES
expect_error 'Duplicate partition' scontrol create PartitionName=made
expect_error 'there is no node' scontrol create PartitionName=other Nodes=nowhere
expect_error 'MaxTime' scontrol create PartitionName=other MaxTime=soon
expect_error "job $running is in it" scontrol delete PartitionName=cpu
scontrol delete PartitionName=gpu
kill_daemon slurmctld
slurmctld
expect_output $'cpu\nnew\nmade*' sinfo -h -o %P
expect_output made srun printenv SLURM_JOB_PARTITION
scontrol update PartitionName=new State=DOWN MaxTime=7
lone_config "${settings[@]}" ReconfigFlags=KeepPartInfo
scontrol reconfigure
expect_output $'cpu up 1-00:00:00\ngpu up infinite\nnew down 7:00\nmade* up 5:00' sinfo -h -o '%P %a %l'
orphan=$(submit -H --wrap true)
lone_config "${settings[@]}" ReconfigFlags=KeepPartState
scontrol reconfigure
expect_output $'cpu* up 1-00:00:00\ngpu up infinite\nnew down infinite' sinfo -h -o '%P %a %l'
scontrol release "$orphan"
drover why "$orphan" >/dev/null
scontrol update JobId="$orphan" Partition=cpu
await "$orphan" COMPLETED

lone_config "${settings[@]:2}"
scontrol reconfigure
expect_error 'not found' scontrol show node n1
touch enough
await "$running" COMPLETED
