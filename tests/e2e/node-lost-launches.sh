#!/usr/bin/env bash
# What fails on a node before a run has begun costs the job nothing.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/lone_daemons.sh
source "$HARNESS/lone_daemons.sh"
mkdir -p "$CLUSTER/log"
lone_config KillWait=1
write_far_config
slurmctld
unshare --mount slurmd -N c1
await_node c1 idle
spawner() { pgrep -P "$(daemon_pid c1)" -x drover-step; }
in_agents_mounts() { nsenter --target "$(daemon_pid c1)" --mount "$@"; }

# OpenSSL can't be loaded at the node's first step, and later can.
library=$(realpath "$(ldd "$BIN/drover" | awk '/libssl/ { print $3 }')")
in_agents_mounts mount --bind /dev/null "$library"
expect_output near srun -w c1 echo near
in_agents_mounts umount "$library"
expect_output far env SLURM_CONF="$FAR_CONF" timeout 30 srun -w c1 echo far

# The spawner dies with launches in its queue. A signal that one of them was sent still comes.
pid=$(spawner)
kill -STOP "$pid"
killed=$(submit -w c1 --no-requeue --wrap 'sleep 600')
await "$killed" RUNNING
scancel -b -s KILL "$killed"
job=$(submit -w c1 --no-requeue --wrap 'echo once >>ran')
until_true compgen -G "$CLUSTER/spool/c1/*/runs/$job.*.sock"
kill -KILL "$pid"
await "$job" COMPLETED
expect_output once cat ran
await "$killed" FAILED

# A run that did begin is not launched again, even if its record has been removed.
job=$(submit -w c1 --no-requeue --wrap 'trap "echo \$PPID >supervisor" USR1; echo began >>twice
  for _ in $(seq 6000); do sleep 0.1; done')
await_file twice
scancel -b -s USR1 "$job"
await_file supervisor
rm "$CLUSTER"/spool/c1/*/runs/"$job".0.batch
kill -KILL "$(<supervisor)"
await "$job" NODE_FAIL
expect_output began cat twice

# The agent dies before it has passed srun on, and comes back on another port.
kill -STOP "$(daemon_pid c1)"
timeout 30 srun -w c1 echo again >said &
has_caller() { [[ $(ss -Hxl src "$CLUSTER/sockets/c1.srun" | awk '{ print $3 }') == 1 ]]; }
until_true has_caller
kill_daemon c1
slurmd -N c1
wait $!
expect_output again cat said

# A node that can make no supervisor gives the run up.
cp -a "$BIN/drover" "$TOP/slurmd"
printf '#!/bin/sh\nexec dd bs=1 count=1 status=none\n' | install /dev/stdin "$TOP/drover-step"
kill_daemon c1
"$TOP/slurmd" -N c1
job=$(submit -w c1 --no-requeue --wrap true)
await "$job" NODE_FAIL
