#!/usr/bin/env bash
# Prolog and Epilog, and the controller's: their order, their variables, and what waits for them.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/hooks.sh
source "$HARNESS/hooks.sh"

noted='echo "${SLURM_SCRIPT_CONTEXT} ${SLURMD_NODENAME:-ctl} ${0##*/}" >>"$SLURM_JOB_ID.log"
env >"$SLURM_JOB_ID.$SLURM_SCRIPT_CONTEXT"'
hook prolog.d/10 "$noted"
hook prolog.d/20 "$noted"
hook last "$noted; $(gate prolog.gate)"
hook epilog "$noted; $(gate 'epilog.$SLURMD_NODENAME')"
hook before "$noted; $(gate before.gate)"
hook after "$noted; $(gate after.gate)"
settings=("Prolog=$WORK/prolog.d/*" "Prolog=$WORK/last" "Epilog=$WORK/epilog"
  "PrologSlurmctld=$WORK/before" "EpilogSlurmctld=$WORK/after")
start_cluster "${settings[@]}"

# Each stage waits for the one before, and each runs once although every daemon is killed in it.
touch before.gate prolog.gate epilog.g1 after.gate
job=$(SECRET=mine LD_LIBRARY_PATH=/mine submit -p gpu -w g1 --exclusive --gres=gpu:2 -J 'a name' \
  --wrap 'echo script >>$SLURM_JOB_ID.log; exit 3')
await_file "$job.log"
expect_output CONFIGURING squeue -ht all -j "$job" -o %T
expect_match "waiting for the site's PrologSlurmctld" drover why "$job"
rm before.gate
until_true has_lines 4 "$job.log"
expect_output 'RUNNING Prolog' squeue -h -j "$job" -o '%T %r'
expect_match "waiting for the site's Prolog on g1" drover why "$job"
for name in slurmctld g1; do kill_daemon $name; done
start_daemons
rm prolog.gate
until_true has_lines 7 "$job.log"
expect_output COMPLETING squeue -h -j "$job" -o %T
expect_output completing sinfo -h -n g1 -o %T
expect_match "Epilog is still running on g1" drover why "$job"
next=$(submit -p gpu -w g1 --wrap true)
await_reason "$next" Resources
kill_daemon g1
start_daemons
expect_output PENDING squeue -h -j "$next" -o %T
rm epilog.g1
until_true sh -c "drover why $job | grep 'EpilogSlurmctld is still running'"
rm after.gate
await "$job" FAILED
await "$next" COMPLETED
expect_output 'prolog_slurmctld ctl before
prolog_slurmd g1 20
prolog_slurmd g1 10
prolog_slurmd g1 last
script' head -n 5 "$job.log"
expect_output $'epilog_slurmctld ctl after\nepilog_slurmd g1 epilog' sh -c "tail -n +6 $job.log | sort"
expect_output "$job"$'\n'"$job.batch" sacct -nP -j "$job" -o JobID

for line in "SLURM_JOB_ID=$job" "SLURM_JOB_USER=$USER" SLURM_JOB_PARTITION=gpu 'SLURM_JOB_NAME=a name' \
  SLURM_JOB_NODELIST=g1 SLURM_CLUSTER_NAME=lab "SLURM_CONF=$SLURM_CONF" "SLURM_JOB_WORK_DIR=$WORK"; do
  expect_output 4 sh -c 'cat "$1".*log_slurm* | grep -cxF "$2"' sh "$job" "$line"
done
expect_match '^CUDA_VISIBLE_DEVICES=0,1' cat "$job.prolog_slurmd"
expect_match '^SLURM_JOB_GPUS=0,1' cat "$job.epilog_slurmd"
expect_match '^SLURM_JOB_EXIT_CODE2=3:0$' cat "$job.epilog_slurmd"
expect_match '^SLURM_JOB_EXIT_CODE=768$' cat "$job.epilog_slurmctld"
expect_status 1 grep -E '^(SECRET|LD_LIBRARY_PATH|HOME)=' "$job".*log_slurm*

# A node is free once its own epilog has ended. Steps share one prolog.
touch epilog.c2
job=$(submit -N2 --exclusive --wrap 'srun true; srun true')
await "$job" COMPLETING
expect_output c1 srun -w c1 printenv SLURMD_NODENAME
expect_output completing sinfo -h -n c2 -o %T
rm epilog.c2
await "$job" COMPLETED
expect_output 2 grep -c last "$job.log"

# A job that is cancelled in its prolog never runs, and has its epilog only after that.
touch prolog.gate
job=$(submit --wrap 'touch ran')
until_true grep -q last "$job.log"
scancel "$job"
expect_output COMPLETING squeue -h -j "$job" -o %T
expect_status 1 grep epilog_slurmd "$job.log"
rm prolog.gate
await "$job" CANCELLED
expect_output 1 grep -c epilog_slurmd "$job.log"
[[ ! -e ran ]] || fail "a cancelled job ran"

# salloc waits for the prolog only with Alloc. srun always does, in silence.
reconfigure "Prolog=$WORK/last"
touch prolog.gate
expect_output started salloc -Q sh -c 'echo started; (sleep 0.3; rm prolog.gate) & srun test ! -e prolog.gate 2>&1'
reconfigure "${settings[@]}" PrologFlags=Contain,Serial
expect_match '^PrologFlags += Alloc,Contain,Serial$' scontrol show config
touch prolog.gate
salloc -N2 sh -c 'test ! -e prolog.gate && squeue -hs -j $SLURM_JOB_ID -o "%i %N" >steps' 2>said &
until_true grep -q 'Waiting for resource configuration' said
rm prolog.gate
wait $!
job=$(cut -d. -f1 steps)
expect_output "$job.extern c[1-2]" cat steps
await "$job" COMPLETED
expect_output "$job|COMPLETED"$'\n'"$job.extern|COMPLETED" sacct -nP -j "$job" -o JobID,State

# With Serial, a node's scripts never overlap.
hook lonely 'mkdir alone || touch overlapped; sleep 0.1; rmdir alone'
reconfigure "Prolog=$WORK/lonely" "Epilog=$WORK/lonely" PrologFlags=Serial
sbatch -QW -w c1 -a 1-4 --wrap true
[[ ! -e overlapped ]] || fail "scripts overlapped"

# Whenever a daemon is killed, each job has each part once, and in order.
hook count 'echo "$SLURM_JOB_ID $SLURM_SCRIPT_CONTEXT" >>counted'
reconfigure "Prolog=$WORK/count" "Epilog=$WORK/count" PrologFlags=Contain
array=$(submit -a 1-60 -o /dev/null --wrap 'echo "$SLURM_JOB_ID script" >>counted')
for moment in 5:c1 50:slurmctld 110:c2; do
  until_true has_lines "${moment%:*}" counted
  kill_daemon "${moment#*:}"
  start_daemons
done
await "$array" COMPLETED
expect_output '60 prolog_slurmd script epilog_slurmd' \
  awk '{ parts[$1] = parts[$1] " " $2 } END { for (id in parts) n[parts[id]]++; for (p in n) print n[p] p }' counted

# A reservation's are told its name.
hook reserved 'echo "${0##*/} $1" >>reservations'
cp reserved released
reconfigure "ResvProlog=$WORK/reserved" "ResvEpilog=$WORK/released"
scontrol create reservation reservationname=class start=now duration=10 nodes=g2 users="$USER" >/dev/null
await_file reservations
scontrol delete reservationname=class
until_true prints $'reserved class\nreleased class' cat reservations
