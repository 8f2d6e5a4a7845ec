#!/usr/bin/env bash
# squeue's columns, order, filters and errors.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster

year=$(date +%Y)
running=$(submit -J a-rather-long-name -w c1 -c4 --mem=1536 -t 30 -A physics --wrap 'srun -n1 -J inner sleep 100')
held=$(submit -H -J held -p gpu -N2 --gres=gpu:2 --comment=why --wrap true)
failed=$(submit -J failed --wrap 'exit 3')
await "$running" RUNNING
await "$failed" FAILED

expect_output "\
             JOBID PARTITION     NAME     USER ST       TIME  NODES NODELIST(REASON)
            $held       gpu     held $(printf %8.8s "$USER") PD       0:00      2 (JobHeldUser)" squeue -j "$held"
expect_output "$running|RUNNING|30:00|1|4|1.50G|c1|c1|physics|None" squeue -h -j "$running" -o '%i|%T|%l|%D|%C|%m|%N|%B|%a|%r'
expect_output "UNLIMITED|UNLIMITED|N/A|N/A|n/a|why|gres/gpu:2|0" squeue -h -j "$held" -o '%l|%L|%S|%e|%B|%k|%b|%Q'
expect_output "1536M" squeue -h --noconvert -j "$running" -o %m
expect_output "cpu=4,mem=1.50G,node=1,billing=4" squeue -h -j "$running" -O tres-alloc:
expect_output "(NonZeroExitCode) 3:0" squeue -h -t F -O 'ReasonList: ,exit_code:'
expect_output $'\x1eJOBID\x1fST\n\x1e'"$held"$'\x1fPD' squeue -j "$held" -o $'\x1e%i\x1f%t'
expect_equal "$(squeue -o %all | head -n 1 | tr -cd '|')" "$(squeue -h -j "$held" -o %all | tr -cd '|')"
expect_match '^[A-Z][a-z]{2} [A-Z][a-z]{2} [0-9]{2} [0-9:]{8} [0-9]{4}$' squeue -l
expect_output $'CLUSTER: lab\nNAME\nheld' squeue -M lab -p gpu -o %j
expect_match "^($year|$(date +%Y))\$" env SLURM_TIME_FORMAT=%Y squeue -h -j "$held" -o %V

# Order and filters
names() { squeue -h -o %j "$@" | paste -sd ' '; }
expect_output "a-rather-long-name held" names
expect_output "failed a-rather-long-name held" names -t all
expect_output "failed held a-rather-long-name" names -t all -S -i
expect_output "held" names --me -t pending
expect_output "held" names -t PD,CF,RF,RH,RQ,SE
expect_output "" names -t CF
expect_output "a-rather-long-name" names -u "$USER" -p cpu -A physics -w 'c[1-2]' -q normal
expect_output "" names -n held -p cpu
expect_output "" names -R some-reservation
expect_output "" names -j "$failed"
expect_output "held" names --start
expect_output "held" env SQUEUE_PARTITION=gpu SQUEUE_FORMAT=%j squeue -h
expect_output "PD" env SQUEUE_FORMAT=%j squeue -h -p gpu -O StateCompact:

# One unknown id is an error; several never are.
expect_error "slurm_load_jobs error: Invalid job id specified" squeue -j 7
expect_output "" names -j 7,7
expect_output "held" names --jobs="$held,$held,7"
expect_output "held" names --job "$held"

# Steps
has_step() { [[ $(squeue -h -s "$running.0" -o %j) == inner ]]; }
until_true has_step
expect_output "$running.0 inner c1"$'\n'"$running.batch batch c1" squeue -h -s -j "$running" -o '%i %j %N'

# A job that waits in two partitions
both=$(submit -H -p gpu,cpu --wrap true)
expect_output $'cpu\ngpu' squeue -h -P -j "$both" -o %P

# Users' text stays on its line and away from the terminal.
odd=$(submit -H -J $'a\nb\e[2J' --comment=$'c\rd' --wrap true)
expect_output 'a?b?[2J|c?d' squeue -h -j "$odd" -o '%j|%k'

expect_error "Invalid job state specified: asleep" squeue -t asleep
expect_error "Invalid job id: x" squeue -j x
expect_error "Invalid node name nowhere" squeue -w nowhere
expect_error "Invalid sort specification" squeue -S 1
expect_error "incompatible" squeue -o %i -O Name
expect_error "Unrecognized option: stray" squeue stray
expect_error "--yaml is not supported" squeue --yaml
expect_error "No cluster 'far'" squeue -M far
expect_match "Invalid job format specification: bogus" try squeue -O bogus
