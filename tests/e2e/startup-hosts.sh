#!/usr/bin/env bash
# slurmctld, two slurmd and sackd on four hosts, each a network, mount and host name namespace with
# a /run, a /var/spool and a configuration folder of its own. They share only the key, slurm.conf and $WORK.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/hosts.sh
source "$HARNESS/hosts.sh"

user() { on login setpriv --reuid=user1 --regid=user1 --init-groups "$@"; }
node_is() { [[ $(user sinfo -h -n "$1" -o %T) == "$2" ]]; }
job_is() { [[ $(user squeue -h -t all -j "$1" -o '%T %N') == "$2"* ]]; }

give_key() { on head cat "$TOP/site/drover.key" | on "$1" install -m 600 /dev/stdin "$TOP/site/drover.key"; }

install -d -o user2 "$CLUSTER/log"
printf '10.77.0.%s\n' '1 head' '11 n1' '12 n2' '20 login' >>"$TOP/etc/hosts"
cat >"$TOP/slurm.conf" <<CONF
ClusterName=wide
SlurmctldHost=head
SlurmUser=user2
AuthType=auth/slurm
SlurmctldLogFile=$CLUSTER/log/slurmctld.log
SlurmdLogFile=$CLUSTER/log/slurmd-%h.log
SlurmdParameters=config_overrides
SlurmdTimeout=10 KillWait=1 ReturnToService=2 DefMemPerCPU=10
NodeName=n[1-2] CPUs=4 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES
CONF
export SLURM_CONF=$TOP/site/slurm.conf

make_head
join n1 11
join n2 12
join login 20

on head slurmctld
controller=$(on head cat /run/slurmctld.pid)
expect_output user2 ps -o user= -p "$controller"
expect_output '600 root' on head stat -c '%a %U' "$TOP/site/drover.key"
expect_error 'running already' on head slurmctld -D
expect_error 'has no node on host head' on head slurmd
expect_error 'This host (n1) is not a valid controller' on n1 slurmctld
expect_error 'copy the key file' on n1 slurmd

give_key n1
give_key login
on n1 slurmd
on login sackd -D -f "$SLURM_CONF" 2>"$CLUSTER/log/sackd.log" &
disown
until_true node_is n1 idle

# A host with another key is neither a node nor a way in for commands.
head -c 64 /dev/urandom | on n2 install -m 600 /dev/stdin "$TOP/site/drover.key"
on n2 slurmd -N n2
until_true grep 'no link to the controller' "$CLUSTER/log/slurmd-n2.log"
expect_error 'the two ends have different keys' on n2 sbatch --wrap true
expect_output '' user squeue -h -t all
! node_is n2 idle || fail 'a node with the wrong key was accepted'
give_key n2
kill -HUP "$(on n2 cat /run/slurmd.pid)"
until_true node_is n2 idle

# shellcheck disable=SC2016
user srun -N2 sh -c 'echo $(hostname) $(id -un)' | sort >hosts
expect_output $'n1 user1\nn2 user1' cat hosts

# A node that falls silent goes down. One of its jobs moves, and the other may not.
# shellcheck disable=SC2016
script='echo $$ >"$SLURM_JOB_NAME-$(hostname)"; exec sleep 600'
on head scontrol update NodeName=n1 State=DRAIN Reason=later
moves=$(user sbatch --parsable -J moves --wrap "$script")
stays=$(user sbatch --parsable -J stays --no-requeue --wrap "$script")
await_file moves-n2
await_file stays-n2
on head scontrol update NodeName=n1 State=RESUME
on head ip link set to-n2 down
until_true node_is n2 'down*'
until_true job_is "$stays" NODE_FAIL
until_true job_is "$moves" 'RUNNING n1'

# When it is back, what it still ran is ended.
on head ip link set to-n2 up
until_true has_ended "$(<moves-n2)"
until_true has_ended "$(<stays-n2)"
until_true node_is n2 idle
user scancel "$moves"
until_true job_is "$moves" CANCELLED

# Having dropped root, the controller can still take its socket away and be started again.
kill -TERM "$controller"
until_true has_ended "$controller"
expect_status 1 on head test -e /run/drover/wide/controller.sock
on head slurmctld
expect_output n1 user srun -w n1 hostname
