# shellcheck shell=bash
# A site as Slurm's guides set one up, with MUNGE, MariaDB and slurmdbd. Source it after harness.sh,
# in place of calling needs_root. The test goes on with a network and a /run of its own.
#
#   start_munge
#   start_database [grants]     Also after stop_database. Only with `grants` has it users, and
#                               passwords for them. Its socket is /run/mysqld/mysqld.sock.
#   stop_database [SIGNAL]
#   sql [OPTION...] STATEMENTS  As the database's root.
#   write_server_config [LINE...]
#   start_server                slurmdbd, which `kill_daemon slurmdbd` ends.
#   write_site_config [LINE...] As write_config, for slurmdbd and with fixed ports.
#   start_site [LINE...]        All of those, and then slurmctld and the agent of c1.
#   start_sibling [LINE...]     The cluster `far`, with node f1: `on_far COMMAND...`.
#   write_sibling_config [LINE...]
for program in munged mariadbd; do
  command -v "$program" >/dev/null || skip "this test needs $program"
done
if [[ -z ${SITE_HAS_NETWORK:-} ]]; then
  unshare --net true 2>/dev/null || skip 'this test needs root, and network namespaces'
  cd / && rm -rf "$TOP"
  # shellcheck disable=SC2154
  SITE_HAS_NETWORK=1 exec unshare --net bash "${harness_command[@]}"
fi
needs_root
unset SITE_HAS_NETWORK
ip link set lo up
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p "$CLUSTER/log"

start_munge() {
  mkdir -p /run/munge
  [[ -e $TOP/munge.key ]] || (umask 077 && head -c 128 /dev/urandom >"$TOP/munge.key")
  munged --force --key-file="$TOP/munge.key" --log-file="$TOP/munged.log" --seed-file=/run/munge/seed
}

sql() { mariadb --no-defaults --batch --skip-column-names "${@:1:$#-1}" -e "${*: -1}"; }

# shellcheck disable=SC2120
start_database() {
  local options=(--no-defaults --user=root --datadir="$TOP/db" --tmpdir=/run/mysqld
    --innodb-buffer-pool-size=16M --innodb-log-file-size=4M --innodb-log-buffer-size=2M
    --key-buffer-size=1M --aria-pagecache-buffer-size=1M)
  mkdir -p /run/mysqld "$TOP/db"
  if [[ ${1:-} != grants ]]; then
    options+=(--skip-grant-tables)
  elif [[ ! -d $TOP/db/mysql ]]; then
    mariadb-install-db "${options[@]}" --skip-test-db >"$TOP/mariadb.log" 2>&1
  fi
  setsid -f mariadbd "${options[@]}" --bind-address=127.0.0.1 --pid-file="$TOP/mariadb.pid" \
    </dev/null >>"$TOP/mariadb.log" 2>&1
  until_true sql 'SELECT 1'
}

# shellcheck disable=SC2120
stop_database() {
  local pid
  pid=$(<"$TOP/mariadb.pid")
  kill "-${1:-KILL}" "$pid"
  until_true has_ended "$pid"
}

# The name of its pid file lets kill_daemon find it.
# shellcheck disable=SC2120
write_server_config() {
  (umask 077 && printf '%s\n' AuthType=auth/munge DbdHost=ctl SlurmUser=root StorageUser=root \
    StorageType=accounting_storage/mysql "LogFile=$CLUSTER/log/slurmdbd.log" \
    "PidFile=$CLUSTER/slurmd-slurmdbd.pid" "$@" >"$CLUSTER/slurmdbd.conf")
}

start_server() {
  [[ -e $CLUSTER/slurmdbd.conf ]] || write_server_config
  slurmdbd
}

write_site_config() {
  write_config AuthType=auth/munge AccountingStorageType=accounting_storage/slurmdbd \
    SlurmctldPort=6817 MessageTimeout=60 "$@"
}

node_is_idle() { [[ $(sinfo -h -n "$1" -o %t) == idle ]]; }

# shellcheck disable=SC2120
start_site() {
  write_site_config "$@"
  start_munge
  start_database
  start_server
  slurmctld
  slurmd -N c1
  until_true node_is_idle c1
}

on_far() { SLURM_CONF=$CLUSTER/far/slurm.conf "$@"; }

write_sibling_config() {
  mkdir -p "$CLUSTER/far/log"
  {
    grep -vE '^(NodeName|PartitionName)' "$SLURM_CONF" |
      sed "s|$CLUSTER|$CLUSTER/far|; s/^ClusterName=.*/ClusterName=far/; s/=6817$/=6827/"
    printf '%s\n' 'NodeName=f1 NodeAddr=127.0.0.31 CPUs=8 RealMemory=16000' \
      'PartitionName=cpu Nodes=f1 Default=YES' "$@"
  } >"$CLUSTER/far/slurm.conf.new"
  mv "$CLUSTER/far/slurm.conf"{.new,}
}

# shellcheck disable=SC2120
start_sibling() {
  write_sibling_config "$@"
  on_far slurmctld
  on_far slurmd -N f1
  until_true on_far node_is_idle f1
}
