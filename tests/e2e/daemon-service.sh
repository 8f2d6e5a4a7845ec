#!/usr/bin/env bash
# The daemons as system services: SlurmUser, folders, logs, notices to systemd, and a change of key.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/hosts.sh
source "$HARNESS/hosts.sh"

node_is_idle() { [[ $(on head sinfo -h -o %T) == idle ]]; }
has() { until_true grep -E -- "$2" "$1"; }
has_lines() { (($(grep -c -- "$2" "$1") >= $3)); }
new_key() { head -c 64 /dev/urandom | install -m 600 -o user2 /dev/stdin "$TOP/$1"; }
give() { on "$1" cp -p "$TOP/$2" "$site/$3"; }
stop() { kill "$1" && until_true has_ended "$1"; }

# hear HOST SOCKET FILE: appends each datagram to the file, as a line.
hear() {
  on "$1" python3 -c 'import os, socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
os.umask(0)
listener.bind(sys.argv[1])
while True: print(listener.recv(9999).decode().replace("\n", " "), flush=True)' "$2" >"$3" &
  disown
  until_true on "$1" test -S "$2"
}

site=$TOP/site logs=$CLUSTER/log/new
printf '10.77.0.%s\n' '1 head' '11 n1' >>"$TOP/etc/hosts"
cat >"$TOP/slurm.conf" <<CONF
ClusterName=wide
SlurmctldHost=head
SlurmUser=user2
AuthType=auth/slurm
SlurmctldLogFile=$logs/slurmctld.log
SlurmdLogFile=$logs/slurmd.log
SlurmctldPidFile=/run/made/slurmctld.pid
StateSaveLocation=/var/spool/state
SlurmctldSyslogDebug=info LogTimeFormat=rfc5424_ms
SlurmdParameters=config_overrides
KillWait=1 DefMemPerCPU=10
NodeName=n1 CPUs=4 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES
CONF
export SLURM_CONF=$site/slurm.conf
make_head
join n1 11
new_key first
for host in head n1; do give "$host" first slurm.key; done

# The head has a /dev of its own, for syslog's socket.
# shellcheck disable=SC2016
on head sh -ec 'mkdir /run/dev; mount -t tmpfs tmpfs /run/dev
  for file in null urandom; do touch /run/dev/$file; mount --bind /dev/$file /run/dev/$file; done
  mount --rbind /run/dev /dev'
hear head /dev/log syslog
hear head /run/notify ctld.notices
hear n1 /run/notify agent.notices

# Root starts it, with an empty state folder of root's and no others.
on head mkdir /var/spool/state
on head env NOTIFY_SOCKET=/run/notify slurmctld --systemd 2>/dev/null &
disown
has ctld.notices '^READY=1$'
on n1 env NOTIFY_SOCKET=/run/notify slurmd -D -s 2>/dev/null &
disown
has agent.notices '^READY=1$'
controller=$(on head cat /run/made/slurmctld.pid) agent=$(on n1 cat /run/slurmd.pid)
expect_output user2 ps -o user= -p "$controller"
expect_output $'user2\nuser2\nuser2' on head stat -c %U /var/spool/state "$logs" "$logs/slurmctld.log"
expect_output $'slurm.conf\nslurm.key' on head ls "$site"
expect_match '^\[[-0-9]{10}T[:0-9]{8}\.[0-9]{3}\+00:00\] serving cluster' cat "$logs/slurmctld.log"
has syslog '^<30>.* slurmctld\[[0-9]+\]: serving cluster wide'
until_true node_is_idle
job=$(on head sbatch --parsable --wrap 'echo started; until [ -e finish ]; do sleep 0.1; done; srun echo finished')
await_file "slurm-$job.out"

# logrotate. What a supervisor has to say goes to the new file too.
mv "$logs/slurmctld.log" "$logs/slurmd.log" "$CLUSTER/log"
kill -USR2 "$controller" "$agent"
until_true test -e "$logs/slurmctld.log" -a -e "$logs/slurmd.log"
on head sbatch -Q -o /dev/null/none --wrap true
has "$logs/slurmd.log" 'cannot start run'

# The key is changed under the job. Meanwhile, both keys work.
new_key second
give head first slurm.key.old
give head second slurm.key
kill -HUP "$controller"
has ctld.notices '^RELOADING=1 MONOTONIC_USEC=[0-9]+$'
until_true has_lines ctld.notices READY=1 2
has "$logs/slurmctld.log" 'slurm.conf again'
expect_output "$job" on n1 squeue -h -o %i -j "$job"
give n1 second slurm.key
kill -HUP "$agent"
until_true has_lines agent.notices READY=1 2
on head rm "$site/slurm.key.old"
stop "$controller"
has ctld.notices '^STOPPING=1$'

# Now it is started as Debian's unit does: as SlurmUser, who cannot write the pid file. Slurm's own
# state is left alone, and the files are in /etc/slurm-llnl.
on head sh -ec "chown root /run/made; install -d -o user2 /run/slurmctld
  cd /var/spool/state; mkdir hash.1; for file in job_state node_state clustername hash.1/job.1; do echo slurm >\$file; done
  mkdir -p /run/etc/up /run/etc/work; cp -a $site /run/etc/up/slurm-llnl; cp /etc/passwd /etc/group /etc/hosts /run/etc/up
  mount -t overlay -o lowerdir=/etc,upperdir=/run/etc/up,workdir=/run/etc/work overlay /etc
  [ ! -d /etc/slurm ] || mount -t tmpfs tmpfs /etc/slurm"
as_user() { on head env -u SLURM_CONF TEST="$TOP/" setpriv --reuid="$1" --regid="$1" --init-groups "${@:2}"; }
as_user user2 env INVOCATION_ID=1 NOTIFY_SOCKET=/run/notify slurmctld -D -s 2>console &
disown
until_true has_lines ctld.notices READY=1 3
has console 'slurmctld.pid: Permission denied; going on without it'
expect_output user1 as_user user1 srun id -un
touch finish
has "slurm-$job.out" '^finished$'
expect_output $'slurm\nslurm\nslurm\nslurm' on head sh -c 'cd /var/spool/state; cat job_state node_state clustername hash.1/job.1'

# The old key no longer opens anything.
give n1 first slurm.key
kill -HUP "$agent"
until_true has_lines agent.notices READY=1 3
expect_error 'different keys' on n1 squeue
