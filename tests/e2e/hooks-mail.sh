#!/usr/bin/env bash
# MailProg with --mail-type, and JobCompType's file and script.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/e2e/lib/hooks.sh
source "$HARNESS/hooks.sh"

hook mail 'env >mail.env; (IFS="|"; echo "$*") | sed -E "s/[0-9]{2}:[0-9]{2}:[0-9]{2}/T/" >>mails'
settings=("MailProg=$WORK/mail" MailDomain=example.org)
start_cluster "${settings[@]}" JobCompType=jobcomp/filetxt "JobCompLoc=$WORK/records/done"
me=$USER@example.org

# Mail keeps its order, so a last one shows that no other is to come.
expect_mails() {
  local last
  last=$(submit -H --mail-type=END --mail-user=last --wrap true)
  scancel "$last"
  until_true grep -q '|last@' mails
  expect_output "$1" sed '$d; s/^-s|Slurm //' mails
  rm mails
}

job=$(submit -J 'my job' --mail-type=all --mail-user=a@b.c,d --wrap 'exit 3')
await "$job" FAILED
until_true has_lines 2 mails
for line in SLURM_JOB_MAIL_TYPE=Failed SLURM_JOB_STATE=FAILED SLURM_JOB_EXIT_CODE_MAX=3 "SLURM_JOB_ID=$job"; do
  expect_match "^$line\$" cat mail.env
done
srun --mail-type=END,FAIL true
await $((job + 1)) COMPLETED
sbatch -QW --mail-type=FAIL --wrap true
sbatch -QW --mail-type=END,NONE --wrap true
expect_mails "Job_id=$job Name=my job Began, Queued time T|a@b.c,d@example.org
Job_id=$job Name=my job Failed, Run time T, FAILED, ExitCode 3|a@b.c,d@example.org
Job_id=$((job + 1)) Name=true Ended, Run time T, COMPLETED, ExitCode 0|$me"

array=$(submit -W -a 1-3 --mail-type=ALL --wrap 'exit $((SLURM_ARRAY_TASK_ID - 1))' || true)
task=$(submit -W -a 7 --mail-type=END,ARRAY_TASKS --wrap true)
never=$(submit -d "afterok:$array" --mail-type=INVALID_DEPEND --wrap true)
expect_mails "Array Summary Job_id=${array}_* ($array) Name=wrap Began|$me
Array Summary Job_id=${array}_* ($array) Name=wrap Failed, Mixed, ExitCode [0-2]|$me
Array Task Job_id=${task}_7 ($task) Name=wrap Ended, Run time T, COMPLETED, ExitCode 0|$me
Job_id=$never Name=wrap Invalid dependency|$me"
scancel "$never"

job=$(submit --wrap 'sleep 1000')
await "$job" RUNNING
scontrol update job "$job" MailType=REQUEUE MailUser=other
expect_output $'MailUser=other\nMailType=REQUEUE' field job "$job" MailUser MailType
requeued=$job
scontrol requeuehold "$job"
await "$job" PENDING
scancel "$job"
late=$(submit --mail-type=TIME_LIMIT_50,TIME_LIMIT_80,TIME_LIMIT_90,TIME_LIMIT --wrap 'sleep 1000')
await "$late" RUNNING
scontrol update job "$late" EndTime=now+3
await "$late" TIMEOUT
expect_mails "Job_id=$job Name=wrap Requeued, Run time T|other@example.org
$(for part in '50% of ' '80% of ' '90% of ' ''; do echo "Job_id=$late Name=wrap Reached ${part}time limit, Run time T|$me"; done)"

# No address can be an option, a file or a command, and no name a header.
for address in -Ssendmail=x '|cmd' /tmp/file 'a -b' $'a\nBcc:b'; do
  expect_match 'no mail will be sent' try sbatch -W --mail-type=END --mail-user="$address" --wrap true
done
expect_error 'not a mail address' scontrol update job "$job" MailUser=-x
expect_error 'not an event' sbatch --mail-type=SOON --wrap true
job=$(submit -W -J $'x\nBcc: y' --mail-type=END --wrap true)
expect_mails "Job_id=$job Name=x?Bcc: y Ended, Run time T, COMPLETED, ExitCode 0|$me"

# The records have waited for their folder, through a crash. One was half written.
expect_output 1 grep -c 'wait until JobCompLoc can be written' "$CLUSTER/log/slurmctld.log"
kill_daemon slurmctld
cp -a "$CLUSTER/state" state.before
mkdir records
printf 'JobId=1000' >records/done
start_daemons
attempts=$({ squeue -ht all -o %A && echo "$requeued"; } | sort)
ids() { sed -n 's/^JobId=\([0-9]*\) .*/\1/p' records/done | sort; }
until_true prints "$attempts" ids
time='[0-9T:-]{19}'
expect_match "^JobId=100001 UserId=$USER\([0-9]+\) GroupId=\S+ Name=my job JobState=FAILED Partition=cpu TimeLimit=60 \
StartTime=$time EndTime=$time NodeList=c1 NodeCnt=1 ProcCnt=1 WorkDir=$WORK ReservationName= \
Tres=cpu=1,mem=1000M,node=1,billing=1 Account=\S* QOS=\S* WcKey= Cluster=lab SubmitTime=$time \
EligibleTime=$time DerivedExitCode=0:0 ExitCode=3:0 \$" cat records/done
expect_match "ArrayJobId=$array ArrayTaskId=2 " cat records/done

# A crash after the writing, and before the log says so, repeats none.
kill_daemon slurmctld
rm -r "$CLUSTER/state"
mv state.before "$CLUSTER/state"
start_daemons
job=$(submit -W --wrap true)
until_true prints "$attempts"$'\n'"$job" ids

hook record 'echo "$JOBID $JOBSTATE $EXITCODE $NODES $BATCH $LIMIT $USERNAME" >>recorded'
reconfigure MailProg=/no/such/mail JobCompType=jobcomp/script "JobCompLoc=$WORK/record"
job=$(submit -W -w c2 --mail-type=ALL --wrap true)
until_true prints "$job COMPLETED 0:0 c2 yes 60 $USER" cat recorded
# Mail that a crash made the controller send again comes before this.
until_true grep -q 'no mail is sent: MailProg' "$CLUSTER/log/slurmctld.log"
rm -f mails
reconfigure "${settings[@]}"
expect_mails ''
expect_output 1 grep -c 'no mail is sent: MailProg /no/such/mail' "$CLUSTER/log/slurmctld.log"
