#!/usr/bin/env bash
# Changing jobs and partitions; holding, suspending and requeueing.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster

job=$(submit -H -t 30 --wrap true)
show() { squeue -h -j "$job" -o "$1"; }
scontrol update job "$job" timel=1:00:00 NAME=renamed comment='two words' Partition=gpu
expect_output "1:00:00|renamed|two words|gpu" show '%l|%j|%k|%P'
scontrol update JobId="$job" TimeLimit+=10
scontrol update JobName=renamed TimeLimit=-5
expect_output "1:05:00" show %l
scontrol update JobId="$job" NumNodes=2 MinMemoryNode=2048 Features=big Nice=7
expect_output "2|2G|big|7" show '%D|%m|%f|%y'

# A refused update changes nothing.
expect_error "Invalid partition name specified for job $job" scontrol update JobId="$job" Name=other Partition=nowhere
expect_error "Invalid TimeLimit value" scontrol update JobId="$job" Name=other TimeLimit=soon
expect_error "Update of this parameter is not supported: Colour=red" scontrol update JobId="$job" Name=other Colour=red
expect_error "Update of this parameter is not supported: Name+=s" scontrol update JobId="$job" Name+=s
expect_output renamed show %j
expect_error "No changes specified" scontrol update JobId="$job"
expect_error "Invalid job id specified for job 7" scontrol update JobId=7 Name=other
expect_error "No jobs with name 'nobody'" scontrol update JobName=nobody Comment=x
expect_error "No valid entity" scontrol update Colour=red
expect_error "Job is pending execution for job $job" scontrol suspend "$job"

scontrol hold Name=renamed
expect_output JobHeldAdmin show %r
scontrol uhold "$job"
expect_output JobHeldUser show %r
scontrol release "$job"
await "$job" COMPLETED
expect_error "Job has already finished for job $job" scontrol hold "$job"

# A suspended job's processes stop, and its CPUs are free for others.
job=$(submit -w c1 -c8 --mem=100 -o out --open-mode=append --wrap 'echo started; echo $$ >pid; exec sleep 100')
await_file pid
is_stopped() { grep -q '^State:.T' "/proc/$(<pid)/status"; }
is_going() { ! is_stopped; }
expect_error "Job is not suspended for job $job" scontrol resume "$job"
expect_error "Job is no longer pending execution for job $job" scontrol update JobId="$job" NumTasks=2
scontrol suspend "$job"
expect_output "S c1" show '%t %R'
until_true is_stopped
await "$(submit -w c1 --wrap true)" COMPLETED
scontrol resume "$job"
expect_output R show %t
until_true is_going

scontrol notify "$job" save your work
until_true grep 'save your work' out

scontrol requeuehold "$job"
await "$job" PENDING
expect_output $'Priority=0\nRestarts=1' field job "$job" Priority Restarts
scontrol update JobId="$job" StartTime=now
scontrol release "$job"
started_twice() { [[ $(grep -c '^started' out) == 2 ]]; }
until_true started_twice
scancel "$job"

scontrol update PartitionName=cpu maxt=2:00:00 Nodes+=g1 State=DRAIN
expect_output "drain 2:00:00 c[1-2],g1" sinfo -h -p cpu -o '%a %l %N'
scontrol update partition=cpu nodes-='c[1-2]'
expect_output g1 sinfo -h -p cpu -o %N
expect_error "Invalid partition name specified" scontrol update PartitionName=nowhere State=UP
expect_error "Invalid input: State=asleep" scontrol update PartitionName=cpu State=asleep
scontrol reconfigure
expect_output "up 1-00:00:00 c[1-2]" sinfo -h -p cpu -o '%a %l %N'
