#!/usr/bin/env bash
# The controller's writes and syncs fail, or stop half way. ROUNDS=N has each do so N times.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/faults/lib.sh
source "$HARNESS/../../faults/lib.sh"
strace -o /dev/null true 2>/dev/null || skip 'this test needs strace'
prepare_cluster
start_all
state=$CLUSTER/state
newest() { find "$state" -name "$1-[0-9]*" | sort | tail -n 1; }

# sabotage CALLS FILE: has those system calls of the controller's on that file fail from now on.
sabotage() {
  controller=$(daemon_pid slurmctld)
  rm -f attached
  strace -f -o /dev/null -p "$controller" -P "$2" -e "trace=$1" -e "inject=$1:error=EIO" 2>attached &
  saboteur=$!
  until_true grep -q attached attached
}
relent() {
  kill "$saboteur" 2>/dev/null || true
  wait "$saboteur" || true
}
await_stop() {
  until_true has_ended "$controller"
  expect_match "$1" cat "$CLUSTER/log/slurmctld.log"
  : >"$CLUSTER/log/slurmctld.log"
  start_daemon slurmctld
}

# tear KIND: has the kernel cut that file's next write short, at a limit on the size of the controller's
# files. The limit ends the controller at any other file too, so it may take several tries.
tear() {
  local end try
  for ((try = 0; try < 20; try++)); do
    await_empty
    sacct -j 1 >/dev/null
    controller=$(daemon_pid slurmctld)
    end=$(perl -0777 -ne 's/\0+\z//; print length' "$(newest "$1")")
    : >"$CLUSTER/log/slurmctld.log"
    prlimit --pid "$controller" --core=0 --fsize=$((end + 50 + RANDOM % 500))
    # Content is written before the log, and only if it is new.
    [[ $1 == log ]] || word=$SRANDOM$(printf '%01000d' 0)
    WORD=$word job short 0 "--comment=$(printf '%01000d' 0)" >/dev/null &
    until_true has_ended "$controller"
    start_daemon slurmctld
    wait $! || fail "the sbatch whose write was torn failed"
    ! grep -qE "cutting off [0-9]+ bytes of an unfinished write .*/$1-" "$CLUSTER/log/slurmctld.log" || return 0
  done
  fail "no write of the $1 was torn"
}

for ((round = 0; round < ${ROUNDS:-1}; round++)); do
  start_load
  # After a failed sync the bytes are there all the same, so the retry must find its answer.
  for call in pwrite64 fdatasync; do
    for kind in log content; do
      sabotage "$call" "$(newest "$kind")"
      WORD=$SRANDOM job short 0 >/dev/null &
      await_stop "cannot (write|sync) $state/$kind-.*Input/output error"
      wait $! || fail "an sbatch failed"
      relent
    done
  done

  sabotage pwrite64 "$state/history.db-wal"
  until_true logged slurmctld 'the history falls behind'
  await_progress 3
  expect_error 'the history is behind' sacct
  # What the history has missed is only in the log now.
  restart_daemon slurmctld
  relent

  sabotage pwrite64 "$state/directory.db-wal"
  expect_error 'I/O error' sacctmgr -i add account "a$round"
  relent
  expect_output '' sacctmgr -nP show account "a$round" format=account
  sacctmgr -iQ add account "a$round"
  stop_load

  tear content
  tear log
done
audit
