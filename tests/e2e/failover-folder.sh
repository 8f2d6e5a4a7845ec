#!/usr/bin/env bash
# Two controllers that share their StateSaveLocation, as a site has them with Slurm.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/failover.sh
source "$HARNESS/failover.sh"
logs() { until_true grep -E -- "$2" "$CLUSTER/log/$1.log"; }
set_everywhere() {
  local host
  for host in c1 c2 n1 n2 login; do echo "$1" | on "$host" tee -a "$SLURM_CONF" >/dev/null; done
}

lay_out folder AuthType=auth/slurm SlurmctldTimeout=8
# With a key of its own making, it could take the lead and serve nobody.
expect_error 'a backup controller needs the cluster' on c2 slurmctld
expect_error 'key: error' on c2 drover check
hand_out_key
expect_error 'This host (n1) is not a valid controller' on n1 slurmctld

# A backup can't tell a new folder from one that is not the primary's.
start_controller c2
logs c2 'cannot lead: the primary has never run in StateSaveLocation'
expect_error 'it cannot lead' on c2 scontrol takeover
expect_output $'Slurmctld(primary) at c1 is DOWN\nSlurmctld(backup) at c2 is UP' on c2 scontrol ping
start_site
expect_output $'Slurmctld(primary) at c1 is UP\nSlurmctld(backup) at c2 is UP' user scontrol ping
expect_match '^SlurmctldHost\[1\] += c2$' user scontrol show config
expect_output 'slurmctld ' on c2 scontrol show daemons
on c2 drover check >checked 2>&1 || true
expect_match 'backup controller 1' cat checked
expect_match 'c1 leads, and answers this host' cat checked
begin_load

# The standby relays for its host, as whoever asks.
expect_error 'Invalid user id' on c2 setpriv --reuid=user1 --regid=user1 --init-groups scontrol update NodeName=n1 Comment=x
on c2 scontrol update NodeName=n1 Comment=through-c2
expect_match 'Comment=through-c2' user scontrol show node n1

# A primary that is started again takes the lead back, and the backup stands by again.
play_round kill c1
expect_output $'c1\nc2\nc1' cat leaders
until_true grep c2 retired

expect_error 'only root and SlurmUser' user scontrol takeover
expect_error 'invalid backup controller index (2)' on login scontrol takeover 2
on login scontrol takeover
until_true leader_is c2
on login scontrol takeover
all_are_up || fail 'a controller ended with the takeover'

# One that wakes to find its lock broken must not touch the folder again.
paused=$(controller_pid c2)
strike pause c2
expect_output n1 user srun -w n1 hostname
until_true leader_is c1
mend pause c2
until_true has_ended "$paused"
logs c2 'ending at once'
start_controller c2
until_true all_are_up

# The standby follows `scontrol reconfigure`, and an administrator need not wait for the timeout.
set_everywhere SlurmctldTimeout=600
on login scontrol reconfigure
logs c2 'read .*slurm.conf again'
paused=$(controller_pid c1)
strike pause c1
on login scontrol takeover
until_true leader_is c2
mend pause c1
until_true has_ended "$paused"
start_controller c1
until_true leader_is c1

pid=$(controller_pid c1)
kill -TERM "$pid"
until_true has_ended "$pid"
until_true leader_is c2
expect_output $'Slurmctld(primary) at c1 is DOWN\nSlurmctld(backup) at c2 is UP' user scontrol ping

# A primary that comes back without its mount waits for that, and begins no empty cluster.
on c1 mount -t tmpfs -o "uid=$(id -u user2),mode=700" tmpfs "$CLUSTER/state"
start_controller c1
logs c1 'cannot lead: StateSaveLocation .* is empty here, but not at c2'
expect_error 'mount the shared folder' on login scontrol takeover 0
# Not even when the leader goes, for longer than a primary listens to the others.
pid=$(controller_pid c2)
kill -TERM "$pid"
until_true has_ended "$pid"
sleep 3
expect_output '' on c1 ls "$CLUSTER/state"
start_controller c2
until_true nodes_are_up
on c1 umount --lazy "$CLUSTER/state"
until_true leader_is c1

# Nor does one close the folder's files that is deposed, and then woken only to be stopped.
paused=$(controller_pid c1)
strike pause c1
on login scontrol takeover
until_true leader_is c2
: >"$CLUSTER/log/c1.log"
kill -TERM "$paused"
mend pause c1
until_true has_ended "$paused"
expect_match 'ending at once' cat "$CLUSTER/log/c1.log"
start_controller c1
until_true leader_is c1
end_load

# A host that reaches the controllers only at SlurmctldAddr follows that address.
on login ip route add unreachable 10.77.0.2/31
echo SlurmctldAddr=10.77.0.100 | on login tee -a "$SLURM_CONF" >/dev/null
kill -HUP "$(on login cat /run/drover/twin/sackd.pid)"
logs sackd 'read .*slurm.conf again'
on c1 ip address add 10.77.0.100/24 dev eth0
expect_output n1 user srun -w n1 hostname
on login ip route del unreachable 10.77.0.2/31

set_everywhere SlurmctldHost=c3
expect_error 'change only with a restart' on login scontrol reconfigure
pids=("$(controller_pid c1)" "$(controller_pid c2)")
on login scontrol shutdown slurmctld
for pid in "${pids[@]}"; do until_true has_ended "$pid"; done
expect_error 'at c2 is DOWN' on c1 scontrol ping
