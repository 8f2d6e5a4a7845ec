#!/usr/bin/env bash
# `drover up --config` starts only what is missing, and the daemons obey their signals.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"

up() { drover up --dir "$CLUSTER" --config "$SLURM_CONF"; }
pids() { for name in "$@"; do daemon_pid "$name"; done; }
log=$CLUSTER/log/slurmctld.log

write_config KilWait=3 'PartitionName=late Nodes=c9'
expect_error "did you mean KillWait?" up
expect_error "no NodeName line defines 'c9'" up
expect_output '' find "$CLUSTER" -name '*.pid' -o -name drover.key

# When one daemon cannot start, its error reaches the terminal and none is left behind.
write_config BurstBufferType=lua
mkdir "$CLUSTER/spool"
touch "$CLUSTER/spool/g2"
expect_error "node g2: cannot make the folder $CLUSTER/spool/g2" up
expect_output '' find "$CLUSTER" -name '*.pid' -o -name '*.sock'
rm "$CLUSTER/spool/g2"

chmod 644 "$CLUSTER/drover.key"
expect_error "chmod 600 $CLUSTER/drover.key" up
chmod 600 "$CLUSTER/drover.key"

# A stale pid file fools no one, even if it names a live process.
echo $$ >"$CLUSTER/slurmctld.pid"
start_daemons
expect_output idle sinfo -h -o %T
expect_match 'slurm.conf:[0-9]+: BurstBufferType=lua is not yet in effect' cat "$log"
expect_error 'running already' slurmd -N c1
expect_error 'add --config' drover up --dir "$CLUSTER"

job=$(submit -w c1 --wrap 'echo up; until [ -e go ]; do sleep 0.05; done; exit 3')
await_file "slurm-$job.out"
untouched=$(pids c2 g1 g2)
kill -KILL "$(daemon_pid slurmctld)" "$(daemon_pid c1)"
start_daemons
expect_equal "$untouched" "$(pids c2 g1 g2)" 'a running agent was replaced'
expect_output RUNNING squeue -h -j "$job" -o %T
touch go
await "$job" FAILED

mv "$log" "$log.1"
kill -USR2 "$(daemon_pid slurmctld)"
until_true test -e "$log"
write_config MaxArraySize=lots
kill -HUP "$(daemon_pid slurmctld)"
until_true grep 'keeping the old configuration' "$log"
write_config MaxArraySize=77
kill -HUP "$(daemon_pid slurmctld)"
until_true sh -c 'scontrol show config | grep -E "^MaxArraySize += 77$"'

kill_daemon c2 TERM
[[ ! -e $CLUSTER/sockets/c2.sock && ! -e $CLUSTER/slurmd-c2.pid ]] || fail 'c2 left its files'

# With no controller to ask and no slurm.conf to read, the pid files are enough.
agents=$(pids c1 g1 g2)
kill_daemon slurmctld
rm "$SLURM_CONF"
expect_match 'has stopped' drover down --dir "$CLUSTER"
for pid in $agents; do has_ended "$pid" || fail "agent $pid outlived drover down"; done
expect_output '' ls "$CLUSTER/sockets"

# Another site's file: hosts that are not here, one port for all, and no %n.
cat >"$SLURM_CONF" <<CONF
ClusterName=site
ControlMachine=controller
SlurmUser=nobody-of-this-host
SlurmctldPort=0 SlurmdPort=0 FastSchedule=2
DroverSocketDir=sockets
StateSaveLocation=site/state
SlurmdPidFile=site/slurmd.pid
SlurmdSpoolDir=site/spool
NodeName=controller,worker[1-2] CPUs=2 RealMemory=1000
PartitionName=debug Nodes=ALL Default=YES
CONF
start_daemons
srun -N3 printenv SLURMD_NODENAME | sort >nodes
expect_output $'controller\nworker1\nworker2' cat nodes
[[ -s $CLUSTER/site/slurmd-worker2.pid ]] || fail 'the agents do not have a pid file each'
expect_match "^SlurmdSpoolDir += $CLUSTER/site/spool/%n$" scontrol show config
expect_match "^SlurmdLogFile += $CLUSTER/log/slurmd-%n.log$" scontrol show config

# A key beside a site's file would turn that site's own daemons from MUNGE.
drover down --dir "$CLUSTER" >/dev/null
rm "$CLUSTER/drover.key"
mkdir "$CLUSTER/etc"
mv "$SLURM_CONF" "$CLUSTER/etc"
SLURM_CONF=$CLUSTER/etc/slurm.conf
((EUID != 0)) || chown 61001 "$CLUSTER"
start_daemons
expect_output worker1 srun -w worker1 printenv SLURMD_NODENAME
expect_output "$CLUSTER/drover.key" find "$CLUSTER" -name drover.key
