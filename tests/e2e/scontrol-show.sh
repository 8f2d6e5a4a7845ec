#!/usr/bin/env bash
# What scontrol shows, and how it reads its commands.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# Host lists need no cluster.
expect_output $'n08\nn09\nn10\nlogin' scontrol show hostname 'n[08-10],login'
expect_output $'a1\na2' env SLURM_JOB_NODELIST='a[1-2]' scontrol show hostnames
expect_output 'n[3,1-2]' scontrol show hostlist n3,n1,n2
printf 'n10\nn2,n9\n' >hosts
expect_output 'n[2,9-10]' scontrol show hostlistsorted "$PWD/hosts"
expect_error "Invalid hostlist" scontrol show hostnames 'n[1-99999999999]'

start_cluster 'PartitionName=tuned Nodes=c1 MaxNodes=1 DefMemPerCPU=100 OverTimeLimit=5 DenyAccounts=a'
expect_output "No jobs in the system" scontrol show job
expect_output "No job steps in the system" scontrol show step
expect_output "No reservations in the system" scontrol show res
expect_output "Slurmctld(primary) at ctl is UP" scontrol ping
expect_match '^MinJobAge += 300 sec$' scontrol show config
expect_match '^slurm [0-9]+\.[0-9]+\.' scontrol version

expect_output "\
PartitionName=tuned
   AllowGroups=ALL DenyAccounts=a AllowQos=ALL
   AllocNodes=ALL Default=NO QoS=N/A
   DefaultTime=NONE DisableRootJobs=NO ExclusiveUser=NO GraceTime=0 Hidden=NO
   MaxNodes=1 MaxTime=UNLIMITED MinNodes=0 LLN=NO MaxCPUsPerNode=UNLIMITED
   Nodes=c1
   PriorityJobFactor=1 PriorityTier=1 RootOnly=NO ReqResv=NO OverSubscribe=NO
   OverTimeLimit=5 PreemptMode=OFF
   State=UP TotalCPUs=8 TotalNodes=1 SelectTypeParameters=NONE
   JobDefaults=(null)
   DefMemPerCPU=100 MaxMemPerNode=UNLIMITED
   TRES=cpu=8,mem=16000M,node=1,billing=8" scontrol show partition tuned
expect_equal "" "$(scontrol show part -o | tr ' ' '\n' | grep -vE '^[A-Za-z]+=.+' || true)" "a word is not Key=Value"
expect_output 'TRES=cpu=32,mem=125G,node=2,billing=32,gres/gpu=8' field partition gpu TRES

job=$(submit -J $'two\nlines' -p gpu -w g1 -n2 --gres=gpu:1 --mem=2G -t 90 -o 'out-%j' --wrap 'srun sleep 100')
until_true scontrol show step "$job.0"
expect_output "\
JobName=two?lines
JobState=RUNNING
TimeLimit=01:30:00
NodeList=g1
NumCPUs=2
MinMemoryNode=2G
StdOut=$PWD/out-$job" field job "$job" JobName JobState TimeLimit NodeList NumCPUs MinMemoryNode StdOut
expect_match 'Nodes=g1 .* Mem=2048 GRES=gpu:A100:1\(IDX:0\)$' scontrol -d show job "$job"
expect_equal 1 "$(scontrol show job "$job" -o | wc -l)"
expect_output $'Tasks=2\nName=sleep' field step "$job.0" Tasks Name
expect_output $'State=MIXED\nAllocTRES=cpu=2,mem=2G,gres/gpu=1' field node g1 State AllocTRES
expect_equal 2 "$(scontrol -o show nodes 'c[1-2]' | wc -l)"
expect_output "scontrol: Nodes are ready for job $job"$'\nexit 0' try scontrol wait_job "$job"
expect_output "batch script for job $job written to slurm-$job.sh" scontrol write batch_script "$job"
expect_output "srun sleep 100" tail -n 1 "slurm-$job.sh"

expect_output "\
scontrol: ping
Slurmctld(primary) at ctl is UP
scontrol: !!
Slurmctld(primary) at ctl is UP
scontrol: quit" scontrol <<<$'ping\n!!\nquit\nping'

expect_error "slurm_load_jobs error: Invalid job id specified" scontrol show job 7
expect_error "Node nowhere not found" scontrol show node nowhere
expect_error "Partition nowhere not found" scontrol show partition nowhere
expect_error "invalid entity:things for keyword:show" scontrol show things
expect_error "invalid keyword: dance" scontrol dance
expect_error "too few arguments for keyword:hold" scontrol hold
expect_error "no backup controller is configured" scontrol takeover
expect_error "abort is not supported" scontrol abort

scancel "$job"
await_empty
controller=$(daemon_pid slurmctld)
scontrol shutdown
until_true has_ended "$controller"
expect_error "is DOWN" scontrol ping
expect_error "slurm_load_jobs error: Unable to contact slurm controller" squeue
