#!/usr/bin/env bash
# What the controllers of a federation do for a job: plugins, dependencies, arrays and changes.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
drover up --dir "$CLUSTER" --clusters a,b >/dev/null
members=$CLUSTER/federation
ln -s "$members/a/log" "$CLUSTER/log"
export SLURM_CONF=$members/a/slurm.conf
on_b() { SLURM_CONF=$members/b/slurm.conf "$@"; }
prints() { [[ $("${@:2}") == "$1" ]]; }
finds() { "${@:2}" | grep -q "$1"; }
echo MinJobAge=1 | tee -a "$SLURM_CONF" >>"$members/b/slurm.conf"
scontrol reconfigure
on_b scontrol reconfigure

# A job that only the sibling fits. It is requeued and changed from its origin.
job=$(submit -w b-node1 --open-mode=append --wrap 'echo "run ${SLURM_RESTART_COUNT:-0}"; sleep 1000')
await_file "slurm-$job.out"
scontrol update job "$job" comment=changed
expect_output changed on_b squeue --local -h -j "$job" -o %k
scontrol requeuehold "$job"
until_true prints 'JobHeldUser changed' squeue --local -h -j "$job" -o '%r %k'
expect_match 'on hold' on_b drover why "$job"
on_b scontrol update job "$job" starttime=now
on_b scontrol release "$job"
until_true grep -q 'run 1' "slurm-$job.out"
expect_error 'Invalid node name' sbatch -w nowhere --wrap true
expect_match 'on nodes b-node1' sh -c 'sbatch --test-only -w b-node1 --wrap true 2>&1'

# A cancel reaches a cluster that was away. Other changes say that it is.
controller=$(<"$members/b/slurmctld.pid")
kill -STOP "$controller"
scancel "$job"
expect_error 'cluster b does not answer' scontrol update job "$job" comment=again
expect_error 'b did not answer' sbatch -w b-node1 --wrap true
kill -CONT "$controller"
until_true finds CANCELLED sacct -M b -nXP -j "$job" -o state
until_true finds 'Yes/Yes Synced:Yes' scontrol show federation

# A dependency on a job of the sibling's that ran here, and has left both queues.
first=$(on_b submit -w a-node1 --wait --wrap true)
until_true prints '' squeue --sibling -a -h -t all -n wrap
on_ok=$(submit -d "afterok:$first" --wrap 'echo ok')
on_failure=$(submit -d "afternotok:$first" --wrap true)
await_file "slurm-$on_ok.out"
await_reason "$on_failure" DependencyNeverSatisfied
# One that the sibling does not know is refused, as on one cluster.
expect_error "there is no job $((first + 1000))" sbatch -d "afterok:$first:$((first + 1000))" --wrap true
expect_error "there is no job ${first}_3" sbatch -d "afternotok:${first}_3" --wrap true
expect_error 'Job dependency problem' scontrol update job "$on_failure" "Dependency=afterok:$((first + 1000))"
sbatch -Q --wait -d "afterany:$((first + 1000))" --wrap true
on_b scancel "$on_failure"

# An array spreads, and is cancelled as a whole from either side.
array=$(submit --exclusive --array=1-4 --wrap 'echo "$SLURM_CLUSTER_NAME"; sleep 1000')
await_file "slurm-${array}_1.out"
await_file "slurm-${array}_2.out"
expect_output $'a\nb' sort "slurm-${array}"_[12].out
on_b scancel "$array"
until_true prints '' squeue --sibling -h

# The sibling's job_submit.lua judges what it is offered.
cat >"$members/b/job_submit.lua" <<'END'
function slurm_job_submit(job, partitions, uid)
  if string.find(job.script, "forbidden") then return slurm.ERROR end
  job.comment = "seen by b"
  return slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
END
echo JobSubmitPlugins=lua >>"$members/b/slurm.conf"
on_b scontrol reconfigure
filler=$(submit -w a-node1 --exclusive --wrap 'sleep 1000')
refused=$(submit --wrap 'echo forbidden')
taken=$(submit --wrap 'sleep 1000')
until_true prints 'RUNNING seen by b' on_b squeue --local -h -j "$taken" -o '%T %k'
expect_match "Cluster b can't run it" drover why "$refused"
scancel "$filler" "$taken"
await_file "slurm-$refused.out"
until_true prints 'a|COMPLETED' sacct -nXP -j "$refused" -o cluster,state
