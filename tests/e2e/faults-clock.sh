#!/usr/bin/env bash
# The clocks of the controller and of a node jump, both ways, while jobs run and wait.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/faults/lib.sh
source "$HARNESS/../../faults/lib.sh"

# set_clock NAME HOURS: each daemon has its own, which an agent's supervisors share.
set_clock() { ln -s -- $(($2 * 3600)) "$TOP/clock.new" && mv -T "$TOP/clock.new" "$TOP/clock-$1"; }
launch() { LD_PRELOAD=$BUILD/stand-in/libshifted_clock.so CLOCK_SHIFT=$TOP/clock-$1 "${@:2}"; }
prepare_cluster MinJobAge=3600
start_all

# Jobs that were waiting when the clock went back do not wait for it to catch up.
for away in no yes; do
  blocker=$(job gated 0 -N2 --exclusive)
  until_true has_begun "$blocker"
  waiting=$(job short 0)
  [[ $away == no ]] || kill_daemon slurmctld
  set_clock slurmctld "$([[ $away == no ]] && echo -2 || echo -4)"
  [[ $away == no ]] || start_daemon slurmctld
  # Which has the scheduler's queues made afresh.
  sacctmgr -iQ add account "$away"
  touch "go-$blocker"
  await "$waiting" COMPLETED
done

# This one ends hours before it began.
doomed=$(job endless 0)
until_true has_begun "$doomed"
set_clock slurmctld -6
excuse cancel "$doomed"
scancel "$doomed"
await_empty

# Limits and begin times are by the clock. No node is given up for the silence that never was.
limited=$(job endless 0 -t 60)
later=$(job short 0 --begin=now+1hour)
until_true has_begun "$limited"
excuse timeout "$limited"
set_clock slurmctld +2
until_true has_finished "$later"
await_empty

start_load
for ((round = 0; round < ${ROUNDS:-1}; round++)); do
  for jump in 'n1 +3' 'slurmctld -1' 'n1 -72' 'slurmctld +720' 'n2 +9600' 'slurmctld +0'; do
    set_clock "${jump% *}" "${jump#* }"
    await_progress 4
  done
  # Its host seems to have booted at another time.
  restart_daemon n1
done
stop_load
audit
