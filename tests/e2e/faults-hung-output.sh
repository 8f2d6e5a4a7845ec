#!/usr/bin/env bash
# The file system of jobs' output hangs: one that never answers, as a dead file server, and one that
# is frozen for a while, where not even SIGKILL ends a writer. Other jobs are not held up.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/faults/lib.sh
source "$HARNESS/../../faults/lib.sh"
dead=$TOP/dead cold=$TOP/cold
mkdir "$dead"{1..4} "$cold"
let_go() {
  fsfreeze -u "$cold"
  umount -l "$cold" "$dead"{1..4}
} 2>/dev/null
trap 'status=$?; set +e; let_go; (exit $status); clean_up' EXIT
truncate -s 8M "$TOP/disk"
{ mkfs.ext4 -q "$TOP/disk" && mount -o loop "$TOP/disk" "$cold"; } 2>/dev/null ||
  skip 'this test needs to mount a loop device'
# Their servers only hold the descriptor. Each job has its own, or it would wait for another's lock.
[[ -w /dev/fuse ]] || skip 'this test needs FUSE'
for folder in "$dead"{1..4}; do
  exec 9<>/dev/fuse
  mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 dead "$folder" || skip 'this test needs FUSE'
  sleep infinity &
  disown
done
exec 9<&-
prepare_cluster
start_all

is_stuck() { [[ $(squeue -h -j "$1" -o %T) == RUNNING ]] && ! has_begun "$1"; }
has_step() { [[ -n $(squeue -hs -n "$1") ]]; }
end_by_scancel() {
  excuse cancel "$1"
  scancel "$1"
  (await "$1" CANCELLED) || fail "job $1 does not end:"$'\n'"$(what_hangs)"
}

# Jobs that can't open their files, or enter their folder, can still be signalled, asked and ended.
stuck=("$(job short 0 -w n1 -o "${dead}1/out")" "$(job short 0 -w n1 -i "${dead}2/in")"
  "$(job short 0 -w n1 -D "${dead}3/work")")
for id in "${stuck[@]}"; do until_true is_stuck "$id"; done
srun -Q -w n1 -J hung -l -o "${dead}4/out-%t" true 2>/dev/null &
srun=$!
until_true has_step hung
start_load
await "$(job short 0 -w n1)" COMPLETED
scontrol notify "${stuck[0]}" hello
scancel -s USR1 -b "${stuck[0]}"
sstat -j "${stuck[0]}.batch" >/dev/null
restart_daemon n1
for id in "${stuck[@]}" "$(squeue -h -n hung -o %i)"; do end_by_scancel "$id"; done
until_true has_ended "$srun"
stop_load
audit

# A job goes on once its file system does. One that was cancelled meanwhile costs its node a drain.
prepare_cluster UnkillableStepTimeout=2
scontrol reconfigure
patient=$(job loud 6 -w n1 -o "$cold/patient")
cancelled=$(job loud 0 -w n2 -o "$cold/cancelled")
await_file "$cold/patient"
await_file "$cold/cancelled"
fsfreeze -f "$cold"
both_wait() { (($(pgrep -c -r D -f "$CLUSTER/spool/.* loud") == 2)); }
until_true both_wait
await "$(job steps 0 -N2)" COMPLETED
end_by_scancel "$cancelled"
expect_output 'Kill task failed' reason_of_node n2
expect_output RUNNING squeue -h -j "$patient" -o %T
fsfreeze -u "$cold"
touch "go-$patient"
prepare_cluster
scontrol reconfigure
scontrol update NodeName=n2 State=RESUME
audit
