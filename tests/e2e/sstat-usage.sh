#!/usr/bin/env bash
# What sstat shows of running steps, and sacct of the same steps afterwards.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster JobAcctGatherFrequency=0

# between LOW HIGH COMMAND...: the command prints one number in that range.
between() {
  local value
  value=$("${@:3}")
  [[ $value =~ ^[0-9]+$ && $value -ge $1 && $value -le $2 ]] || fail "$value from: ${*:3}"
}
live() { sstat -nP --noconvert -j "$1" -o "$2"; }
past() { sacct -nP --noconvert -j "$1" -o "$2"; }
mib=$((1 << 20))

# Task 1 has two children that hold 40 MiB each. Task 0 only computes.
cat >task.sh <<'END'
hold() { dd if=/dev/zero bs=40M count=1 status=none | { head -c 1 >"held$1"; read -r _ <gate; }; }
if [ "$SLURM_PROCID" = 1 ]; then
  hold 1 &
  hold 2
  wait
else
  sh -c 'until read -r ns _ </proc/$$/schedstat && [ "$ns" -ge 1000000000 ]; do i=0; while [ $i -lt 9999 ]; do i=$((i + 1)); done; done'
  echo $$ >computed
  read -r _ <gate
fi
END
mkfifo gate
exec 3<>gate
job=$(submit -N2 -n2 --wrap 'srun sh task.sh' 3>&-)
for file in held1 held2 computed; do await_file $file; done

expect_output "$job.0|2|c[1-2]|c2|1|c2|1" \
  live "$job" JobID,NTasks,Nodelist,MaxRSSNode,MaxRSSTask,MinCPUNode,MinCPUTask
between $((80 * mib)) $((130 * mib)) live "$job" MaxRSS
between $((40 * mib)) $((70 * mib)) live "$job" AveRSS
between $((80 * mib)) $((81 * mib)) live "$job" MaxDiskRead
expect_match '^cpu=00:00:0[0-9],energy=0,fs/disk=[0-9]+,mem=[0-9.]+[KM],pages=[0-9]+,vmem=[0-9.]+[KM]$' \
  sstat -nP "$job" -o TRESUsageInTot
expect_output "$job.batch"$'\n'"$job.0" sstat -anP "$job" -o jobid
between 1 $((200 * mib)) live "$job.batch" MaxRSS
expect_match "^$job\\.0\\|c1\\|$(<computed)\$" sstat -inP "$job"
expect_match '^JobID {9}MaxVMSize {2}MaxVMSizeNode ' sstat "$job"
expect_match '^Nodelist +NTasks +Pids +ReqCPUFreq' sstat -e

expect_match "StepId=$job.7 not found running" try sstat "$job.7"
expect_match "couldn't get steps for job 5" try sstat 5
expect_error 'Invalid field requested: "State"' sstat "$job" -o State
expect_error "You didn't give me any jobs" sstat

# A node that does not answer is left out.
kill -STOP "$(daemon_pid c2)"
try live "$job" JobID,MaxRSSNode >partial
kill -CONT "$(daemon_pid c2)"
expect_match 'no figures from c2' cat partial
expect_match "^$job\\.0\\|c1\$" cat partial

printf '\n\n\n' >&3
await_record "$job"
expect_output 'c2|1|c2|1' past "$job.0" MaxRSSNode,MaxRSSTask,MinCPUNode,MinCPUTask
between $((80 * mib)) $((130 * mib)) past "$job.0" MaxRSS
expect_match '^00:0(0\.9|[1-9])' past "$job.0" TotalCPU
expect_match '^80\.[0-9]{2}M$' sacct -nP -j "$job.0" -o MaxDiskRead

# A short peak is seen though no sample was taken, and bytes go to the task that moved them.
job=$(submit -n2 --wrap 'srun sh -c "dd if=/dev/zero of=/dev/null bs=\$((SLURM_PROCID * 59 + 1))M count=1"')
await_record "$job"
between $((60 * mib)) $((90 * mib)) past "$job.0" MaxRSS
between $((60 * mib)) $((61 * mib)) past "$job.0" MaxDiskWrite
expect_output '1|1|energy=c1,fs/disk=c1|fs/disk=0' \
  past "$job.0" MaxRSSTask,MaxDiskWriteTask,TRESUsageOutMaxNode,TRESUsageOutMinTask

job=$(submit --array=1-2 -o 'up%a' --wrap 'echo up; exec sleep 100')
await_file up1
await_file up2
first=$(squeue -h -j "${job}_1" -o %A)
expect_output "$job.batch"$'\n'"$first.batch" live "$job.batch" JobID
expect_output "$first.batch" live "${job}_1.batch" JobID
scancel "$job"

# Only a sample shows virtual memory.
sampled=$(submit --acctg-freq=task=1 --wrap 'sleep 3')
unsampled=$(submit --wrap 'sleep 3')
await_record "$sampled"
between 1 $((1 << 62)) past "$sampled.batch" MaxVMSize
expect_output 0 past "$unsampled.batch" MaxVMSize
