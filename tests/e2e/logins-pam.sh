#!/usr/bin/env bash
# The PAM module, under a real sshd and under pamtester, on a host of its own.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/hosts.sh
source "$HARNESS/hosts.sh"
[[ -x /usr/sbin/sshd ]] || skip 'this test needs sshd'

user() { on head setpriv --reuid="$1" --regid="$1" --init-groups "${@:2}"; }
login() {
  on head ssh -F none -i "$TOP/id" -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
    -o LogLevel=info -n "$1@127.0.0.1" "${@:2}"
}
login_job() { login "$1" printenv SLURM_JOB_ID 2>/dev/null; }
is_in() { [[ $(login_job "$1") == "$2" ]]; }
# account USER ARGUMENTS [NEXT_MODULE]
account() {
  printf 'account [success=done ignore=ignore default=die] %s\naccount required %s\n' \
    "$BIN/pam_slurm_adopt.so service=probe $2" "${3:-pam_deny.so}" >"$TOP/pam/probe"
  on head pamtester probe "$1" acct_mgmt
}

mkdir "$TOP/pam" "$TOP/tmps"
cat >"$TOP/pam/sshd" <<PAM
auth required pam_permit.so
account required $BIN/pam_slurm_adopt.so
session required $BIN/pam_slurm_adopt.so
PAM
ssh-keygen -qt ed25519 -N '' -f "$TOP/id"
cat >"$TOP/sshd_config" <<CONF
ListenAddress 127.0.0.1
HostKey $TOP/id
AuthorizedKeysFile $TOP/id.pub
PidFile none
StrictModes no
UsePAM yes
CONF
mknod -m 666 "$TOP/gpu0" c 1 5
mknod -m 666 "$TOP/gpu1" c 1 7
cat >"$TOP/slurm.conf" <<CONF
ClusterName=logins SlurmctldHost=head(127.0.0.1) AuthType=auth/slurm
SlurmctldLogFile=$CLUSTER/log/slurmctld.log SlurmdLogFile=$CLUSTER/log/slurmd.log
SlurmdParameters=config_overrides KillWait=1 DefMemPerCPU=100 GresTypes=gpu PrologFlags=Contain
NodeName=head NodeAddr=127.0.0.1 CPUs=4 RealMemory=1000 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
CONF
export SLURM_CONF=$TOP/site/slurm.conf
make_host head
on head mount --bind "$TOP/pam" /etc/pam.d
on head mkdir /run/sshd
printf '%s\n' AutoDetect=off "Name=gpu File=$TOP/gpu[0-1]" | on head tee "$TOP/site/gres.conf" >/dev/null
on head /usr/sbin/sshd -D -f "$TOP/sshd_config" -E "$TOP/sshd.log" &
disown
on head slurmctld
on head slurmd

until_true grep listening "$TOP/sshd.log"
expect_error 'you have no active jobs on this node' login user1 true
first=$(user user1 sbatch --parsable --wrap 'sleep 600')
until_true is_in user1 "$first"
expect_error 'you have no active jobs on this node' login user2 true

# The module's arguments.
expect_error 'no active jobs' account user2 '' pam_permit.so
account user2 action_no_jobs=ignore pam_permit.so
expect_status 1 account user2 action_no_jobs=ignore
expect_status 1 account root ''
account root '' pam_permit.so
account root ignore_root=0
account user1 'nodename=head disable_x11=1 log_level=debug5'
expect_error 'no active jobs' account user1 nodename=other
expect_status 1 account user1 service=sshd

# Of several jobs, the newest. It needs no agent.
second=$(user user1 sbatch --parsable --wrap 'sleep 600')
until_true is_in user1 "$second"
expect_error 'more than one job' account user1 action_unknown=deny
agent=$(on head cat /run/slurmd.pid)
kill "$agent"
until_true has_ended "$agent"
expect_output "$second" login_job user1
on head slurmd

# The login ends with its job, here without cgroups.
login user1 "sleep 600 & echo \$! >$WORK/child; wait" 2>/dev/null &
session=$!
await_file child
user user1 scancel "$second"
expect_status 255 wait "$session"
until_true has_ended "$(<child)"
expect_output "$first" login_job user1
user user1 scancel "$first"
until_true eval '! login user1 true'
expect_output '' on head ls /run/drover-logins

# With cgroups, it has the job's fences, and what it leaves behind ends too.
on head sh -c "printf '%s\n' ConstrainDevices=yes ConstrainRAMSpace=yes >$TOP/site/cgroup.conf
  echo ProctrackType=proctrack/cgroup TaskPlugin=task/cgroup >>$SLURM_CONF"
on head scontrol reconfigure
on head srun grep -q job_ /proc/self/cgroup || skip 'the rest needs cgroups'
job=$(user user1 sbatch --parsable --gres=gpu:1 --wrap 'sleep 600')
until_true is_in user1 "$job"
expect_match "/job_$job.0/step_extern$" login user1 cat /proc/self/cgroup
expect_output 0 login user1 printenv CUDA_VISIBLE_DEVICES
login user1 head -c1 "$TOP/gpu0" >/dev/null
expect_error 'Operation not permitted' login user1 head -c1 "$TOP/gpu1"
login user1 "setsid sleep 600 >/dev/null 2>&1 & echo \$! >$WORK/orphan"
! has_ended "$(<orphan)" || fail 'it ended before its job'
user user1 scancel "$job"
until_true has_ended "$(<orphan)"

# It sees the job's private folders. /tmp is left out, since this test is there.
on head sh -c "echo AutoBasePath=true BasePath=/var/spool/private Dirs=/dev/shm >$TOP/site/job_container.conf
  echo JobContainerType=job_container/tmpfs >>$SLURM_CONF"
on head scontrol reconfigure
mark=/dev/shm/${TOP##*/}
job=$(user user1 sbatch --parsable -o marked --wrap "echo mine >$mark; echo done; sleep 600")
await_file marked
until_true is_in user1 "$job"
expect_output mine login user1 cat "$mark"
expect_status 1 on head test -e "$mark"
