#!/usr/bin/env bash
# Cloud nodes are resumed for jobs and suspended when idle, through restarts of the controller.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/lone_daemons.sh
source "$HARNESS/lone_daemons.sh"

# A node boots once the test has made its file may-boot-NODE, however often it is resumed.
program resume <<'SCRIPT'
cp "$SLURM_RESUME_FILE" resume.json
for node in $(scontrol show hostnames "$1"); do
  [[ $node != broken ]] && mkdir "booting-$node" || continue
  (until rm "may-boot-$node" 2>/dev/null; do sleep 0.05; done && rmdir "booting-$node" && slurmd -N "$node") &
done
echo "$1" >>resumed
wait
SCRIPT
program suspend <<'SCRIPT'
for node in $(scontrol show hostnames "$1"); do kill "$(<"../slurmd-$node.pid")"; done
echo "$1" >>suspended
SCRIPT
program resume-failed <<<'echo "$@" >>failed'
lone_config SuspendProgram=suspend ResumeProgram=resume ResumeFailProgram=resume-failed \
  ResumeTimeout=300 SuspendTimeout=300 SlurmctldParameters=cloud_reg_addrs \
  SchedulerParameters=requeue_delay=0 \
  'NodeName=k[1-2],broken,quick State=CLOUD CPUs=2 RealMemory=4000' \
  'PartitionName=cloud Nodes=k[1-2]' \
  'PartitionName=bad Nodes=broken,c1 ResumeTimeout=1' \
  'PartitionName=brief Nodes=quick SuspendTime=1 SuspendTimeout=1'
slurmctld
expect_output 'idle~' sinfo -h -p cloud -o %T
expect_output State=IDLE+CLOUD+POWERED_DOWN field node k1 State
expect_output 'broken,k[1-2],quick' sinfo -h -t powered_down -o %N

# A job waits for all its nodes, also through a restart, and its clock starts when they are up.
job=$(submit -p cloud -N2 --exclusive -t 10 -o both --wrap 'srun printenv SLURMD_NODENAME | sort')
await_node 'k[1-2]' 'allocated#'
expect_output CF squeue -h -j "$job" -o %t
await_file resumed
expect_output "k[1-2] $job cloud" python3 -c '
import json; r = json.load(open("resume.json")); print(r["all_nodes_resume"], r["jobs"][0]["job_id"], r["jobs"][0]["partition"])'
expect_match 'each of k\[1-2\] is powering up' drover why "$job"
kill_daemon slurmctld
slurmctld
until_true awk 'END { exit NR != 2 }' resumed
touch may-boot-k1
await_node k1 allocated
expect_output CONFIGURING squeue -h -j "$job" -o %T
expect_output $'NodeAddr=127.0.0.1\nNodeHostName=ctl' field node k1 NodeAddr NodeHostName
sleep 1
booted=$(date +%s)
touch may-boot-k2
await "$job" COMPLETED
expect_output $'k1\nk2' cat both
(($(date -d "$(sacct -nXP -j "$job" -o start)" +%s) >= booted)) || fail 'the boot counted as run time'

# Powering down waits for jobs. Of two nodes, the one that is up is used.
job=$(submit -p cloud -w k1 --exclusive --wrap 'until [ -e enough ]; do sleep 0.05; done')
await "$job" RUNNING
scontrol update NodeName=k1 State=POWER_DOWN
expect_output 'allocated!' sinfo -h -n k1 -p cloud -o %T
scontrol power down asap k1
expect_output 'draining!' sinfo -h -n k1 -p cloud -o %T
touch enough
await_node k1 'idle%'
await_file suspended
until_true logged slurmd-k1 'has stopped'
expect_match 'is powering down' drover why k1
scontrol update NodeName=k1 State=RESUME
expect_output $'State=IDLE+CLOUD+POWERED_DOWN\nNodeAddr=k1' field node k1 State NodeAddr
expect_output k2 srun -p cloud printenv SLURMD_NODENAME

# With --wait-all-nodes=0 the script starts on its first node. Its step waits for the rest.
scontrol update NodeName=k2 State=POWER_DOWN_FORCE
await_node k2 'idle%'
until_true logged slurmd-k2 'has stopped'
scontrol update NodeName=k2 State=RESUME
touch may-boot-k1
job=$(submit -p cloud -N2 --wait-all-nodes=0 -o early --wrap 'echo begun; srun -Q printenv SLURMD_NODENAME | sort')
await_file early
await_node k2 'mixed#'
touch may-boot-k2
await "$job" COMPLETED
expect_output $'begun\nk1\nk2' cat early

# srun and salloc wait, and an idle node goes down by itself.
touch may-boot-quick
expect_output quick srun -p brief printenv SLURMD_NODENAME
await_node quick 'idle~'
until_true logged slurmd-quick 'has stopped'
touch may-boot-quick
expect_match '^mixed$' salloc -p brief sinfo -h -p brief -o %T

# A node that does not come up is set down, and its job runs elsewhere.
job=$(submit -p bad -o elsewhere --wrap 'printenv SLURMD_NODENAME SLURM_RESTART_COUNT')
await_node broken 'down~'
await_file failed
expect_output broken cat failed
expect_output 'ResumeTimeout reached' sinfo -h -n broken -p bad -o %E
slurmd -N c1
await "$job" COMPLETED
expect_output $'c1\n1' cat elsewhere

scontrol update NodeName=broken NodeAddr=127.0.0.9 NodeHostName=vm9
expect_output $'NodeAddr=127.0.0.9\nNodeHostName=vm9' field node broken NodeAddr NodeHostName
expect_error '1 names or addresses for 2 nodes' scontrol update 'NodeName=k[1-2]' NodeAddr=127.0.0.9
expect_error 'Invalid user id' as user1 scontrol update NodeName=k1 State=POWER_DOWN
