#!/usr/bin/env bash
# A cluster that has only MUNGE, with a munged on each host and no daemon on the login host.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/hosts.sh
source "$HARNESS/hosts.sh"
faketime=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1)
[[ -e $faketime ]] || skip 'this test needs libfaketime'

user() { on login setpriv --reuid=user1 --regid=user1 --init-groups "$@"; }
node_is() { [[ $(on head sinfo -h -n "$1" -o %T) == "$2" ]]; }
job_is() { [[ $(on head squeue -h -t all -j "$1" -o %T) == "$2" ]]; }
logs() { until_true grep -E -- "$2" "$CLUSTER/log/$1.log"; }
both_log() { logs slurmctld "$1" && logs slurmd-n2 "$1"; }

printf '10.77.0.%s\n' '1 head' '11 n1' '12 n2' '20 login' >>"$TOP/etc/hosts"
# No AuthType, which means MUNGE.
cat >"$TOP/slurm.conf" <<CONF
ClusterName=wide
SlurmctldHost=head
SlurmUser=user2
SlurmctldLogFile=$CLUSTER/log/slurmctld.log
SlurmdLogFile=$CLUSTER/log/slurmd-%h.log
SlurmdParameters=config_overrides
KillWait=1 DefMemPerCPU=10
NodeName=n[1-2] CPUs=4 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES AllocNodes=login,n1
CONF
export SLURM_CONF=$TOP/site/slurm.conf
make_head
join n1 11
join n2 12
join login 20

on head slurmctld
logs slurmctld 'munged is not answering on head'
expect_error 'munged is not answering on login' user sinfo
for host in head n1 login; do start_munged "$host" one; done
on n1 slurmd
until_true node_is n1 idle
expect_output slurm.conf on head ls "$TOP/site"
expect_match '^AuthType += auth/munge$' user scontrol show config

# Commands dial by themselves, and are who MUNGE says.
job=$(user sbatch --parsable --wrap 'echo started; until [ -e finish ]; do sleep 0.1; done; srun echo finished')
await_file "slurm-$job.out"
expect_output 'user1 user1' user squeue -h -j "$job" -o '%u %g'
expect_output user1 user srun -w n1 id -un
expect_output n1 user salloc -Q -w n1 srun hostname
expect_error 'Invalid user id' user scontrol shutdown
on login scontrol update NodeName=n1 Comment=by-root
expect_match 'Comment=by-root' user scontrol show node n1

# A plain user is neither an agent nor a controller.
cat "$TOP/slurm.conf" - >"$TOP/own.conf" <<CONF
SlurmdLogFile=$WORK/own.log SlurmdSpoolDir=$WORK/spool SlurmdPidFile=$WORK/own.pid
SlurmctldLogFile=$WORK/own.log StateSaveLocation=$WORK/state SlurmctldPidFile=$WORK/ownctld.pid
DroverSocketDir=$WORK/sockets
CONF
user slurmd -N n2 -f "$TOP/own.conf"
until_true grep 'a daemon must run as root or SlurmUser, and that at 10.77.0.20 runs as user1' own.log
! node_is n2 idle || fail "a user's agent was accepted"
kill "$(<own.pid)"
sed -i 's/^SlurmctldHost=.*/SlurmctldHost=login/' "$TOP/own.conf"
user slurmctld -f "$TOP/own.conf"
sed 's/^SlurmctldHost=.*/SlurmctldHost=login/; s/=wide/=other/' "$TOP/slurm.conf" >"$TOP/misled.conf"
expect_error 'runs as uid 61001, which is neither root nor SlurmUser' on n1 env SLURM_CONF="$TOP/misled.conf" sinfo
kill "$(<ownctld.pid)"

# Both ends tell a munged that is down, a wrong key and a wrong clock apart.
on n2 slurmd
both_log 'munged is not answering on n2'
start_munged n2 two
both_log 'wrong MUNGE key'
expect_error 'wrong MUNGE key' on n2 squeue
start_munged n2 one LD_PRELOAD="$faketime" FAKETIME=-1h
both_log 'wrong clock: the MUNGE credential is expired, since head is 3[56].. seconds ahead'
start_munged n2 one LD_PRELOAD="$faketime" FAKETIME=+1h
both_log 'wrong clock: the MUNGE credential is from the future, since head is 3[56].. seconds behind'
! node_is n2 idle || fail 'a node was accepted without proof'
start_munged n2 one
until_true node_is n2 idle

# While the controller waits for a munged that hangs, it goes on scheduling.
kill -STOP "$(munged_pid head)"
touch waited
user squeue >waited &
waiter=$!
on head scontrol update PartitionName=all AllocNodes=ALL
expect_output n2 on head srun -w n2 hostname
expect_output '' cat waited
kill -CONT "$(munged_pid head)"
wait "$waiter" || user squeue >waited
expect_match JOBID cat waited

# The MUNGE key is changed under the running job, and old connections end with the controller.
for host in head n1 n2 login; do start_munged "$host" two; done
controller=$(on head cat /run/slurmctld.pid)
kill "$controller"
until_true has_ended "$controller"
on head slurmctld
touch finish
until_true job_is "$job" COMPLETED
expect_output $'started\nfinished' cat "slurm-$job.out"

# AuthInfo names another socket.
on login mv /run/munge /run/elsewhere
on login sh -c "echo AuthInfo=socket=/run/elsewhere/munge.socket.2,ttl=30 >>$SLURM_CONF"
expect_output n1 user srun -w n1 hostname
