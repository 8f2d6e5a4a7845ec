#!/usr/bin/env bash
# scontrol reboot, cancel_reboot and sbatch --reboot. A reboot here is a restart of slurmd with -b.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/lone_daemons.sh
source "$HARNESS/lone_daemons.sh"

program reboot <<'SCRIPT'
echo "${SLURMD_NODENAME:-controller} $*" >>reboots
SCRIPT
boot() {
  kill_daemon "$1"
  slurmd -b -N "$1"
}
reboots_are() { [[ $(cat reboots) == "$1" ]]; }
await_reboot() { until_true reboots_are "$1" && rm reboots; }

lone_config
slurmctld
slurmd -N c1
slurmd -N c2
await_node 'c[1-2]' idle
expect_error "RebootProgram isn't defined" scontrol reboot c1
expect_error 'needs RebootProgram' sbatch --reboot --wrap true
settings=("RebootProgram=\"$CLUSTER/reboot -r now\"" ReturnToService=0)
lone_config "${settings[@]}" ResumeTimeout=300
scontrol reconfigure
expect_error 'only administrators' as user1 sbatch --reboot --wrap true
expect_error 'Missing node list' scontrol reboot ASAP
expect_error 'Invalid state' scontrol reboot nextstate=sideways c1

job=$(submit -w c1 --wrap 'until [ -e enough ]; do sleep 0.05; done')
await "$job" RUNNING
scontrol reboot c1
expect_output 'mixed@' sinfo -h -n c1 -p cpu -o %T
scontrol reboot ASAP c1
expect_output 'draining@ Reboot ASAP' sinfo -h -n c1 -p cpu -o '%T %E'
scontrol cancel_reboot c1
expect_output 'mixed none' sinfo -h -n c1 -p cpu -o '%T %E'

# The request outlasts the controller, and the program runs once.
scontrol reboot ASAP reason=kernel c1
kill_daemon slurmctld
slurmctld
touch enough
await_reboot 'c1 -r now'
expect_output 'reboot^ kernel : reboot issued' sinfo -h -n c1 -p cpu -o '%T %E'
expect_match 'is rebooting' drover why c1
expect_error 'already in progress' scontrol cancel_reboot c1
kill_daemon slurmctld
slurmctld
until_true bash -c "(( \$(grep -c 'registered as' $CLUSTER/log/slurmd-c1.log) == 3 ))"
boot c1
await_node c1 idle
[[ ! -e reboots ]] || fail 'the node was rebooted twice'

scontrol reboot nextstate=DOWN reason=repair c2
await_reboot 'c2 -r now'
boot c2
await_node c2 down
expect_output 'repair : reboot issued : reboot complete' sinfo -h -n c2 -p cpu -o %E
scontrol reboot nextstate=RESUME c2
await_reboot 'c2 -r now'
boot c2
await_node c2 idle

job=$(submit --reboot -w c1 -o fresh --wrap 'printenv SLURM_CPUS_ON_NODE')
await_reboot 'c1 -r now'
expect_output $'JobState=CONFIGURING\nReboot=1' field job "$job" JobState Reboot
boot c1
await "$job" COMPLETED
expect_output 8 cat fresh

lone_config "${settings[@]}" ResumeTimeout=2 SlurmctldParameters=reboot_from_controller
scontrol reconfigure
scontrol reboot 'c[1-2]'
await_reboot 'controller -r now c1,c2'
await_node 'c[1-2]' down
expect_output 'reboot timed out' sinfo -h -p cpu -o %E
