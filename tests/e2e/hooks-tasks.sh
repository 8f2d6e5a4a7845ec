#!/usr/bin/env bash
# The hooks that run as the user: around each task, and around srun.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/hooks.sh
source "$HARNESS/hooks.sh"
needs_root

hook site-prolog 'echo "export FROM_SITE=a = b, for $SLURM_PROCID"; echo unset DROPPED; echo ignored
echo "export PID_SEEN=$SLURM_TASK_PID"; echo "export PATH=$PWD/more:$PATH"
[ -z "$SAY" ] || echo "print hello, $(id -un)"'
hook site-epilog 'echo "site $SLURM_PROCID $(id -un) $SLURM_SCRIPT_CONTEXT" >>$SLURM_JOB_ID.epilogs'
hook own-prolog 'echo "export FROM_USER=$FROM_SITE!"'
hook own-epilog 'echo "own $SLURM_PROCID" >>$SLURM_JOB_ID.epilogs'
hook around 'echo "$SLURM_SCRIPT_CONTEXT $(id -un) $*"'
hook more/found 'echo found'
hook node-prolog 'id -un >node-prolog.user'
start_cluster "TaskProlog=$WORK/site-prolog" "TaskEpilog=$WORK/site-epilog" "Prolog=$WORK/node-prolog"

job=$(SAY=1 DROPPED=1 as user1 sbatch -W --parsable --wrap 'echo "$FROM_SITE ${DROPPED:-gone} $((PID_SEEN - $$))"')
expect_output $'hello, user1\na = b, for 0 gone 0' cat "slurm-$job.out"
expect_output 'site 0 user1 epilog_task' cat "$job.epilogs"
expect_output root cat node-prolog.user

as user1 srun -l -n3 --task-prolog=own-prolog --task-epilog=own-epilog printenv FROM_USER >out
expect_output $'0: a = b, for 0!\n1: a = b, for 1!\n2: a = b, for 2!' sort out
expect_output $'own 1\nsite 1 user1 epilog_task' grep ' 1' $((job + 1)).epilogs
expect_output 6 grep -c . $((job + 1)).epilogs
expect_output found srun found

# The tasks' prologs run side by side: each of these waits for the others.
hook meet 'touch met.$SLURM_PROCID; until [ -e met.0 ] && [ -e met.1 ] && [ -e met.2 ]; do sleep 0.05; done'
srun -n3 -N1 --task-prolog=./meet true

hook broken 'exit 7'
expect_error 'TaskProlog failed status=7' srun --task-prolog=./broken touch ran
expect_error 'TaskProlog failed: cannot run' srun --task-prolog=./missing touch ran
[[ ! -e ran ]] || fail "a task ran after its prolog had failed"

# A task that is killed has its epilog too. The task's status stands.
job=$(submit --wrap 'trap "" TERM; echo up >up; sleep 1000')
await_file up
scancel "$job"
await "$job" CANCELLED
expect_output 'site 0 root epilog_task' cat "$job.epilogs"
expect_status 5 srun --task-epilog=./broken sh -c 'exit 5'

# An epilog can't keep the node, nor can what it leaves behind.
hook daemon 'setsid -f sh -c "echo \$\$ >daemon.pid; exec sleep 1000"; until [ -s daemon.pid ]; do sleep 0.05; done'
srun --task-epilog=./daemon true
has_ended "$(<daemon.pid)" || fail "an epilog's daemon outlived its step"
hook stuck 'sleep 1000'
around=("SrunProlog=$WORK/around" "SrunEpilog=$WORK/around")
reconfigure EpilogTimeout=1 "${around[@]}"
expect_output '' srun --prolog=none --epilog=none --task-epilog=./stuck true

reconfigure "${around[@]}"
expect_output $'prolog_srun user1 echo hi\nhi\nepilog_srun user1 echo hi' as user1 srun echo hi
expect_output $'found\nhi\nepilog_srun root echo hi' srun --prolog=more/found echo hi

hook endless 'exec sleep 1000'
reconfigure PrologTimeout=1
expect_match 'killed at its time limit' sh -c 'srun --prolog=./endless true 2>&1'
prolog_is_cut_short() { srun -t1 --task-prolog=./endless true 2>&1 | grep 'longer than PrologTimeout' >said || [[ -s said ]]; }
until_true prolog_is_cut_short
