#!/usr/bin/env bash
# drover why: its causes, and that what it says to type does start the job.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
start_cluster MinJobAge=2 AccountingStorageEnforce=limits,qos
sacctmgr -i add account lab >/dev/null
sacctmgr -i add user "$USER" account=lab >/dev/null
export SBATCH_ACCOUNT=lab

says() {
  [[ -z ${SHOW:-} ]] || { echo "\$ drover why $1" && drover why "$1" && echo; }
  local pattern
  for pattern in "${@:2}"; do expect_match "$pattern" drover why "$1"; done
}
# follow JOB WORD: types the suggestion that has that word.
follow() {
  expect_match 'would start it now' drover why "$1"
  eval "$(drover why "$1" | grep -m1 "^    scontrol .*$2")"
  await "$1" RUNNING
}
clear_queue() { scancel -u "$USER" && await_empty; }
has_left() { ! scontrol show job "$1"; }
nap=(--wrap 'exec sleep 600')

# shellcheck disable=SC2016
failed=$(submit --array=1-3 --wrap 'exit $((SLURM_ARRAY_TASK_ID == 2 ? 127 : 0))')
unlaunched=$(submit -o /dev/null/out --wrap true)
held=$(submit --hold "${nap[@]}")
says "$held" "^Job $held is waiting: it is on hold"
follow "$held" release
says "$held" "^Job $held is running on c[12]" 'time limit is 1 h'
twin=$(submit -J $'a\e[31m\xff' "${nap[@]}")
twin=$(submit -J $'a\e[31m\xff' -d "singleton,afterok:$held" --begin=now+1hour "${nap[@]}")
says "$twin" 'named .a\?\[31m\?. must end' "job $held must succeed, and is running" '^Also, its begin time is in'
array=$(submit --array=1-2%1 "${nap[@]}")
await "${array}_1" RUNNING
says "$array" 'may run 1 task at a time' '2 tasks: 1 waiting, 1 running'
follow "${array}_2" ArrayTaskThrottle
for job in "$failed" "$unlaunched"; do until_true is_recorded "$job"; done
clear_queue

sacctmgr -i modify account lab set GrpTRES=gres/gpu=3 >/dev/null
first=$(submit -p gpu --gres=gpu:2 "${nap[@]}")
limited=$(submit -p gpu --gres=gpu:3 "${nap[@]}")
says "$limited" 'account lab allows 3 GPUs \(GrpTRES\), with 2 GPUs in use' "$USER has 2 GPUs \(job $first\)"
drover why --json "$limited" >answer.json
for line in '"cause": "limit"' '"reason": "AssocGrpGRES"' '"used": 2' '"starts_now": true'; do
  expect_match "$line" cat answer.json
done
follow "$limited" Gres=gpu:1
sacctmgr -i modify account lab set GrpTRES=gres/gpu=-1 >/dev/null
clear_queue

# A limit counts all the components of a job.
sacctmgr -i modify account lab set GrpTRES=cpu=6 >/dev/null
parts=$(submit -n4 : -n4 "${nap[@]}")
says "$parts" 'components together ask for 8 CPUs, but account lab allows 6 CPUs'
expect_output $'AssocGrpCpuLimit\nAssocGrpCpuLimit' squeue -h -j "$parts" -o %r
clear_queue
sacctmgr -i modify account lab set GrpTRES=cpu=-1 GrpJobs=1 >/dev/null
says "$(submit -n1 : -n1 "${nap[@]}")" 'together ask for 2 jobs, but account lab allows 1 job'
clear_queue
sacctmgr -i modify account lab set GrpJobs=-1 >/dev/null
sacctmgr -i modify qos normal set MaxTRESPU=cpu=6 Flags=DenyOnLimit >/dev/null
expect_error QOSMaxCpuPerUserLimit sbatch -n4 : -n4 "${nap[@]}"
await "$(submit -n3 : -n3 "${nap[@]}")" RUNNING
sacctmgr -i modify qos normal set MaxTRESPU=cpu=-1 >/dev/null
clear_queue

submit -w c1 -c8 -t 30 "${nap[@]}" >/dev/null
wide=$(submit -N2 -c8 "${nap[@]}")
small=$(submit -t 120 "${nap[@]}")
says "$wide" 'short of free CPUs' '1 with room \(c2\)' 'first in line' 'should start on c\[1-2\] in (29|30) min' 'Partition=gpu'
says "$small" "promised to your job $wide" '1 job is ahead'
says c2 "^Node c2 is idle, and promised to your job $wide"
follow "$small" TimeLimit
parts=$(submit -p gpu : -p cpu -w c1 "${nap[@]}")
says "$parts" "^Job $parts\+1 is waiting" 'one of the 2 components'
says "$parts+0" 'not for all'
clear_queue

scontrol create reservation ReservationName=fix StartTime=now+20minutes Duration=60 Nodes='c[1-2]' \
  Users=root Flags=maint >/dev/null
late=$(submit "${nap[@]}")
says "$late" 'will be reserved for maintenance \(fix\), starting in (19|20) min'
says c1 '^Node c1 takes only jobs that end within'
follow "$late" TimeLimit
scontrol update NodeName=g1 State=DRAIN Reason='bad fan'
says g1 '^Node g1 is drained.*bad fan' "set by $USER" State=RESUME
says "$(submit -p gpu -w g1 "${nap[@]}")" 'that it needs are drained' '1 ruled out' 'ReqNodeList=$'
scontrol create reservation ReservationName=brief StartTime=now Duration=30 Nodes=g2 Users="$USER" >/dev/null
cut_short=$(submit -p gpu --reservation=brief "${nap[@]}")
await "$cut_short" RUNNING
says "$cut_short" 'ends with its reservation brief, so it has [0-9]+ min'

until_true has_left "$failed"
until_true has_left "$held"
says "$failed" "^Job ${failed}_2 failed: .*code 127" '2 completed, 1 failed'
says "${failed}_3" 'completed successfully'
says "$unlaunched" 'could not be launched: .*/dev/null'
says "$held" "was cancelled by $USER"

# Questions that arrive together take turns.
seq 20 | xargs -P 10 -I{} drover why c1 >answers
expect_output 20 grep -c '^Node c1' answers
expect_error "there is no job 99" drover why 99
expect_error "there is no node" drover why nowhere
expect_error "no step" drover why "$late.0"
expect_error "give one job id" drover why
