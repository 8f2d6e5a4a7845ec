#!/usr/bin/env bash
# The controller's disk and a node's fill up under load, and the jobs that were under way end.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/faults/lib.sh
source "$HARNESS/../../faults/lib.sh"
mkdir -p "$CLUSTER/state" "$CLUSTER/spool/n1"
mount -t tmpfs -o size=32m,mode=700 none "$CLUSTER/state"
mount -t tmpfs -o size=1m,mode=755 none "$CLUSTER/spool/n1"
trap 'status=$?; set +e; umount -l "$CLUSTER/state" "$CLUSTER/spool/n1"; (exit $status); clean_up' EXIT
prepare_cluster
start_all
fill() { expect_error 'No space left' dd if=/dev/zero of="$1/filler" bs=4k oflag=append conv=notrunc; }

# The log has room ahead of its end, so the databases are the first to fail, and jobs go on.
first=$(job gated 3)
until_true has_begun "$first"
start_load
fill "$CLUSTER/state"
until_true logged slurmctld 'the history falls behind'
rm "$CLUSTER/state/filler"
until_true logged slurmctld 'the history has caught up'

# The controller stops when it can't store a job. Its sbatch waits, and the running jobs go on.
controller=$(daemon_pid slurmctld)
fill "$CLUSTER/state"
BALLAST=$(printf '%0100000d' 0) MORE=$(printf '%0100000d' 0) MOST=$(printf '%0100000d' 0) job short 0 >large &
waiting=$!
until_true has_ended "$controller"
expect_match "cannot write $CLUSTER/state/.*No space left" cat "$CLUSTER/log/slurmctld.log"
expect_output '' cat large
touch "go-$first"
until_true has_finished "$first"

# Whether or not it gets far on the full disk, it damages nothing.
if ! slurmctld 2>refusal; then
  expect_match 'No space left|disk is full|I/O error' cat refusal
elif controller=$(daemon_pid slurmctld 2>/dev/null); then
  kill -KILL "$controller" 2>/dev/null || true
  until_true has_ended "$controller"
fi
rm "$CLUSTER/state/filler"
start_daemon slurmctld
wait "$waiting" || fail "the sbatch that waited for the controller failed"
stop_load
audit

# On a full spool, a job's end still gets through its agent's restart. The node takes no new job.
first=$(job gated 4 -w n1)
until_true has_begun "$first"
fill "$CLUSTER/spool/n1"
kill_daemon n1
touch "go-$first"
until_true has_finished "$first"
start_daemon n1
await "$first" FAILED
# The files of its run go only afterwards, and would leave room.
until_true prints "$CLUSTER/spool/n1/filler" leaks
fill "$CLUSTER/spool/n1"
excuse launch n1
second=$(job short 0 -w n1)
await_node n1 drained
rm "$CLUSTER/spool/n1/filler"
scontrol update NodeName=n1 State=RESUME
await "$second" COMPLETED
audit
