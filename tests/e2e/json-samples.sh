#!/usr/bin/env bash
# The work behind Slurm's samples in tests/json gives the same documents here.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
start_cluster
cd "$CLUSTER/home/user1"

# like SAMPLE 'KEYS WHOSE VALUES MAY DIFFER' COMMAND ARGUMENT...
like() {
  local keys
  read -ra keys <<<"${2//$'\n'/ }"
  as user1 "$3" --json=v0.0.43 "${@:4}" </dev/null | sed "s|$CLUSTER|/srv/lab|g" >"$WORK/$1.json"
  python3 "$HARNESS/compare_json.py" "$HARNESS/../../json/$1.json" slurm.version slurm.release \
    last_update.number "${keys[@]}" <"$WORK/$1.json" || fail "$1 differs from Slurm's"
}

as user1 sbatch -W -J 'done' --wrap 'srun true' >/dev/null
await_record 100001
as user1 sbatch -Q -J train -p gpu --gres gpu:2 --wrap 'sleep 600'
as user1 sbatch -Q -H -a 1-3 --wrap true
await 100002 RUNNING

like ping latency scontrol ping
like partition cluster scontrol show partition cpu
like node 'architecture boot_time.number cluster_name cpu_load free_mem.number last_busy.number port
  operating_system slurmd_start_time.number version' scontrol show node g1
like sinfo 'port cluster load free.minimum.number free.maximum.number hostnames addresses' sinfo -p gpu
like squeue 'last_backfill.number accrue_time.number eligible_time.number end_time.number
  start_time.number submit_time.number last_sched_evaluation.number allocating_node jobs.flags
  priority.number max_nodes.number' squeue
like sacct 'elapsed eligible time.end time.start planned.number submission seconds microseconds
  jobs.flags priority.number qosreq steps.tres.requested steps.tres.consumed' sacct -j 100001
like sshare 'shares.shares' sshare
like sdiag statistics sdiag

# What differs from run to run must still agree with the text.
cd "$WORK"
expect_output "$(SLURM_TIME_FORMAT=%s squeue -h -j 100002 -o '%V %S %Q')" \
  jq -r '.jobs[0] | "\(.submit_time.number) \(.start_time.number) \(.priority.number)"' squeue.json
expect_output "$(SLURM_TIME_FORMAT=%s sacct -nPX -j 100001 -o submit,start,end,elapsedraw)" \
  jq -r '.jobs[0].time | "\(.submission)|\(.start)|\(.end)|\(.elapsed)"' sacct.json
expect_output "$(sacct -nP -j 100001.batch --noconvert -o maxrss)" \
  jq '.jobs[0].steps[0].tres.requested.max[] | select(.type == "mem").count' sacct.json
expect_output '[5,2,1,3,1]' \
  jq -c '.statistics | [.jobs_submitted, .jobs_started, .jobs_completed, .jobs_pending, .jobs_running]' sdiag.json
expect_output 'root ASSOCIATION cpu' jq -r '.shares.shares[0] | "\(.name) \(.type[0]) \(.tres.usage[0].name)"' sshare.json
