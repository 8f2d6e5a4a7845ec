# shellcheck shell=bash
# Separate hosts, for after needs_root. Each is a network, mount and host name namespace with a /run,
# a /var/spool and a $TOP/site of its own, into which $TOP/slurm.conf is copied.
#
#   make_head          The host `head`, 10.77.0.1, with the bridge that joins them.
#   join HOST NUMBER   Another, 10.77.0.NUMBER.
#   on HOST COMMAND...
#   start_munged HOST KEY [VARIABLE=VALUE...]   In place of any that runs there.
unshare --net ip link add probe type veth 2>/dev/null || skip 'this test needs network namespaces'

declare -A holder
on() { nsenter --target "${holder[$1]}" --net --mount --uts --wd="$WORK" "${@:2}"; }
is_sleeping() { [[ $(<"/proc/$1/comm") == sleep ]]; }

make_host() {
  local folder
  mkdir -p "$TOP/site"
  unshare --net --mount --uts sleep infinity &
  holder[$1]=$!
  disown
  until_true is_sleeping $!
  on "$1" hostname "$1"
  on "$1" ip link set lo up
  for folder in /run /var/spool "$TOP/site"; do on "$1" mount -t tmpfs -o mode=755 tmpfs "$folder"; done
  on "$1" cp "$TOP/slurm.conf" "$TOP/site"
}

make_head() {
  make_host head
  on head ip link add bridge0 type bridge
  on head ip address add 10.77.0.1/24 dev bridge0
  on head ip link set bridge0 up
}

join() {
  make_host "$1"
  on head ip link add "to-$1" type veth peer name eth0 netns "${holder[$1]}"
  on head ip link set "to-$1" master bridge0 up
  on "$1" ip address add "10.77.0.$2/24" dev eth0
  on "$1" ip link set eth0 up
}

munged_pid() { on "$1" cat /run/munge/munged.pid; }

stop_munged() {
  local pid
  pid=$(munged_pid "$1" 2>/dev/null) || return 0
  kill -KILL "$pid"
  until_true has_ended "$pid"
  on "$1" rm -r /run/munge
}

start_munged() {
  [[ -e $TOP/$2 ]] || (umask 077 && head -c 128 /dev/urandom >"$TOP/$2")
  stop_munged "$1"
  on "$1" mkdir /run/munge
  on "$1" env "${@:3}" munged --force --key-file="$TOP/$2" --log-file=/run/munge/log --seed-file=/run/munge/seed
}
