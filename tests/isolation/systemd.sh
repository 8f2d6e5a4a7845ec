#!/usr/bin/env bash
# Jobs outlive a restart of the agent's service. Only for the guest, under boot-systemd.sh.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/../e2e/lib/harness.sh"
[[ $(hostname) == guest ]] || skip "this test starts services, so it runs only in the guest"
# shellcheck source=tests/isolation/lib.sh
source "$HARNESS/../../isolation/lib.sh"
one_node CPUs=2
sed -i 's/^SlurmctldHost=ctl/SlurmctldHost=guest/' "$SLURM_CONF"
cgroup_conf Constrain{Cores,RAMSpace}=yes
systemd-run --quiet --unit=lab --service-type=oneshot --remain-after-exit -p DefaultDependencies=no \
  -p "StandardOutput=file:$TOP/up" "$BIN/drover" up --dir "$CLUSTER" --config "$SLURM_CONF" ||
  fail "$(<"$TOP/up")"

mkfifo go
job=$(submit -o out --wrap 'cat /proc/self/cgroup; read line <go; srun cat /proc/self/cgroup')
await_file out
agent=$(daemon_pid n1)
expect_match 'lab.service$' cat "/proc/$agent/cgroup"
systemctl restart lab
has_ended "$agent" || fail "the agent was not restarted"
expect_output RUNNING squeue -h -j "$job" -o %T
echo >go
await "$job" COMPLETED
{ read -r script && read -r step; } <out
[[ $script == 0::/system.slice/drover-n1-*.scope/*/step_batch ]] || fail "the job ran in $script"
expect_equal "${script%batch}0" "$step"

systemctl stop lab
until_true sh -c '! ls -d /sys/fs/cgroup/system.slice/drover-*'
