#!/usr/bin/env bash
# A supervisor serves one user's runs in turn, and none of them sees anything of another.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
start_cluster
chmod 777 .

# run USER OPTION... prints a batch job's output.
run() { as "$1" sbatch -Q -W -w c1 -o "$1.out" "${@:2}" >/dev/null && cat "$1.out"; }

# What a job starts with. Its supervisor comes first.
cat >state.sh <<'END'
#!/bin/bash
echo $PPID
ulimit -Sn; umask; id -G; pwd; ls /proc/self/fd
grep -E '^(Uid|Gid|CapEff|CapPrm|SigBlk|SigIgn)' /proc/self/status
echo $(($(ps -o pgid= $$) == $$)) $((SLURM_TASK_PID == $$))
env | grep -vE '^SLURM_(JOB_?ID|TASK_PID|JOB_(START|END)_TIME)=' | sort
END
run user1 state.sh >first

# A supervisor waits only briefly, so a slow host may need several tries.
follows_other_run() {
  local earlier
  earlier=$(ulimit -Sn 99 && umask 077 && EARLIER=1 run user1 -D / -o "$WORK/user1.out" \
    --wrap 'echo $PPID; head -c 30M /dev/zero >/dev/null')
  run user1 state.sh >later
  [[ $(head -n 1 later) == "$earlier" ]]
}
until_true follows_other_run
expect_equal "$(tail -n +2 first)" "$(tail -n +2 later)" "what a later run starts with"
job=$(sacct -anPX -S now-1hour -o jobid | tail -n 1)
await_record "$job"
written=$(sacct -anP --noconvert -j "$job.batch" -o MaxDiskWrite)
((${written%%.*} < 1000000)) || fail "a run was charged for an earlier one's $written bytes"

other=$(run user2 --wrap 'echo $PPID')
[[ $other != "$(head -n 1 later)" ]] || fail "one supervisor served two users"
until_true has_ended "$other"

# A supervisor that is killed while it waits costs no job.
waiting=$(run user1 --wrap 'echo $PPID')
kill -KILL "$waiting" 2>/dev/null || true
until_true has_ended "$waiting"
expect_output again run user1 --wrap 'echo again'
