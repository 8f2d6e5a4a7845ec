#!/bin/bash
# Runs as a service of the guest that package-systemd.sh boots.
set -Eeuo pipefail
[[ $(</etc/hostname) == guest ]]
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl --no-pager -n 30 -u "slurm*" -u munge' ERR
# shellcheck source=tests/e2e/lib/waits.sh
source /root/waits.sh
main_pid() { systemctl show --value -p MainPID "$1"; }

[[ $(stat -fc %T /sys/fs/cgroup) == cgroup2fs ]]
# Each has told systemd that it is ready, or this would not have started.
[[ $(systemctl is-active munge slurmctld slurmd slurmrestd | uniq) == active ]]
[[ $(ps -o user= -p "$(main_pid slurmctld)") == slurm ]]

cd /tmp
mkfifo -m 666 go
job=$(submit --uid user1 -o out --wrap 'cat /proc/self/cgroup; read line <go; srun id -un')
await_file out
[[ $(<out) == 0::/system.slice/drover-guest-*.scope/*/step_batch ]]

agent=$(main_pid slurmd)
systemctl restart slurmd
[[ $(main_pid slurmd) != "$agent" ]]
in_state "$job" RUNNING
systemctl reload slurmctld slurmd slurmrestd

# slurmrestd has a dynamic user, and answers on loopback.
[[ $(ps -o uid= -p "$(main_pid slurmrestd)") -ge 61184 ]]
export "$(scontrol token)"
exec {api}<>/dev/tcp/127.0.0.1/6820
printf 'GET /slurm/v0.0.43/jobs/state HTTP/1.0\r\nX-SLURM-USER-TOKEN: %s\r\n\r\n' "$SLURM_JWT" >&"$api"
[[ $(cat <&"$api") == *"\"job_id\":\"$job\""* ]]

# An upgrade replaces the programs and restarts the daemons.
controller=$(main_pid slurmctld)
dpkg --force-unsafe-io --install /root/drover.deb >/dev/null
[[ $(main_pid slurmctld) != "$controller" ]]
in_state "$job" RUNNING

echo >go
await "$job" COMPLETED
[[ $(tail -n 1 out) == user1 ]]
journal=$(journalctl --quiet -u 'slurm*')
[[ $journal == *'slurmd has stopped'* && $journal != *'Failed with result'* ]]
