#!/usr/bin/env bash
# scrontab as users meet it, and requeueing by exit code.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
printf '#!/bin/sh\necho "$*" >>%s/mails\n' "$WORK" >mailer
chmod 755 mailer
TZ=XXX-5:30 start_cluster ScronParameters=enable,explicit_scancel RequeueExit=3-4 RequeueExitHold=9 "MailProg=$WORK/mailer"
home=$CLUSTER/home/user1
id_of() { squeue -h -n "$1" -o %i; }
restarts_are() { [[ $(field job "$1" Restarts) == "Restarts=$2" ]]; }

expect_error 'no crontab for user1' as user1 scrontab -l
cat >table <<'END'
WORD=hello
#SCRON -J yearly -t 5 --mail-type=END
#SCRON -o cron.log --open-mode=append
@yearly echo $WORD $USER $PWD $SLURM_JOB_ID ${SECRET:-clean}
#SCRON -J other
0 0 29 feb * true
END
SECRET=1 as user1 scrontab table
expect_output "$(cat table)" as user1 scrontab -l
job=$(id_of yearly)
# New Year by the controller's zone, as a user in UTC sees it.
expect_match '^BeginTime [0-9]{4}-12-31T18:30:00$' squeue -h -j "$job" -o '%r %S'
expect_match 'CronJob=Yes CrontabSpec="@yearly"' scontrol show job "$job"
expect_match "recurs by its owner's scrontab" drover why "$job"

for run in 1 2; do
  as user1 scontrol update job "$job" StartTime=now
  until_true restarts_are "$job" "$run"
  kill_daemon slurmctld
  TZ=XXX-5:30 start_daemons
  expect_match '^BeginTime [0-9]{4}-12-31T18:30:00$' squeue -h -j "$job" -o '%r %S'
done
line="hello user1 $home $job clean"
expect_output "$line"$'\n'"$line" cat "$home/cron.log"
until_true grep -q 'Name=yearly Ended' mails
expect_output $'COMPLETED\nCOMPLETED' sacct -nXPD -j "$job" -s CD -S now-1hour -E now+1hour -o State

expect_error 'line 2: Invalid partition' as user1 scrontab - <<<$'#SCRON -p none\n@daily true'
expect_error 'line 1: the hour' as user1 scrontab <<<'0 24 * * * true'
expect_error 'standard input is empty' as user1 scrontab </dev/null
expect_error 'denied' as user2 scrontab -u user1 -l
expect_error 'denied' as user2 scrontab -u user1 -r
expect_output "$(cat table)" scrontab -u user1 -l

expect_error '--cron' as user1 scancel "$job"
expect_error '--cron' as user1 scancel --me
as user1 scancel --cron "$job"
await "$job" CANCELLED
expect_output "$(sed '2,4s/^/#DISABLED: /' table)" as user1 scrontab -l

mkdir -m 777 drafts
export TMPDIR=$PWD/drafts
other=$(id_of other)
EDITOR=true as user1 scrontab -e
expect_output "$other" id_of other
VISUAL="sed -i 's/^#DISABLED: //'" EDITOR=false as user1 scrontab -e
await "$other" CANCELLED
expect_output $'other\nyearly' squeue -h -S j -o %j
expect_output '' ls drafts
EDITOR='sed -i s/feb/never/' expect_error 'your edits are in' as user1 scrontab -e </dev/null
expect_match never cat drafts/*
as user1 scrontab -r
await_empty
scrontab -u user2 table
expect_output $'user2\nuser2' squeue -h -o %u
scrontab -u user2 -r
unset TMPDIR

# shellcheck disable=SC2016
job=$(as user1 sbatch --parsable --no-requeue --wrap 'case $SLURM_RESTART_COUNT in 1) exit 9 ;; 2) ;; *) exit 3 ;; esac')
has_restarted() { [[ $(field job "$job" Restarts) == Restarts=[1-9] ]]; }
until_true has_restarted
scontrol update job "$job" StartTime=now || true # Its pause may be over already.
await "$job" SPECIAL_EXIT
expect_output $'Reason=JobHeldUser\nExitCode=9:0' field job "$job" Reason ExitCode
as user1 scontrol update job "$job" StartTime=now
as user1 scontrol release "$job"
await "$job" COMPLETED
expect_output $'REQUEUED|3:0\nREQUEUED|9:0\nCOMPLETED|0:0' sacct -nXPD -j "$job" -o State,ExitCode
job=$(submit --wrap 'sleep 300')
await "$job" RUNNING
scontrol requeuehold State=SpecialExit "$job"
await "$job" SPECIAL_EXIT

write_config
scontrol reconfigure
expect_error 'scrontab is disabled' scrontab table
write_config RequeueExit=256
expect_error 'RequeueExit' scontrol reconfigure
