# shellcheck shell=bash
# Hosts that have only a clean Debian root and the package. It comes after harness.sh and needs_root.
#
#   install_package [PACKAGE...]  Builds the package and installs it, with these of Debian's, in the
#                                 root that all later hosts start from.
#   make_host NAME                Has its own files, network, name and processes.
#   on NAME COMMAND...            Runs it there as root, with a plain environment.
#   put NAME PATH [MODE]          Writes standard input to a file there.
#   connect HUB HOST...           Puts them on one network, on which their names resolve.

unshare --net ip link add probe type veth 2>/dev/null || skip 'this test needs network namespaces'
command -v debootstrap >/dev/null || skip 'debootstrap is not installed'
[[ -e $BUILD/cmake_install.cmake ]] || skip "$BIN is not in a CMake build"
CLEAN_ROOT=$(XDG_CACHE_HOME=$REAL_CACHE "$HARNESS/../../package/clean-root") || fail 'debootstrap failed'
LAYERS=$CLEAN_ROOT
declare -A first_process

on() {
  nsenter --target "${first_process[$1]}" --net --mount --uts --pid \
    env -i HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin "${@:2}"
}

put() { on "$1" install -D -m "${3:-644}" /dev/stdin "$2"; }

# Its mounts are seen in no other namespace, so removing $TOP can't reach the real /dev or /sys.
be_host() {
  set -e
  local root=$TOP/hosts/$1
  mkdir -p "$root"/{upper,work,merged}
  mount -t overlay -o "lowerdir=$2,upperdir=$root/upper,workdir=$root/work,index=off" overlay "$root/merged"
  cd "$root/merged"
  mount -t proc proc proc
  mount --rbind /sys sys
  mount -t tmpfs -o mode=755 tmpfs run
  mount -t tmpfs -o mode=755 tmpfs dev
  cp -a /dev/{null,zero,full,random,urandom,tty,fd,stdin,stdout,stderr} dev
  mkdir -m 1777 dev/shm
  mkdir -p home
  mount --bind "$CLUSTER/home" home
  mount --bind "$CLUSTER/log" mnt
  hostname "$1"
  ip link set lo up
  pivot_root . media
  umount --lazy /media
  # As the first process, it has to collect the orphans.
  exec /bin/bash -c ': >/run/booted; sleep infinity & wait'
}

make_host() {
  mkdir -p "$CLUSTER/log"
  TOP=$TOP CLUSTER=$CLUSTER unshare --net --mount --uts --pid --kill-child \
    bash -c "$(declare -f be_host); be_host ${1@Q} ${LAYERS@Q}" 2>"$CLUSTER/log/host-$1" &
  local launcher=$!
  disown
  until_true pgrep -P $launcher
  first_process[$1]=$(pgrep -P $launcher)
  until_true test -e "/proc/${first_process[$1]}/root/run/booted"
}

stop_host() {
  kill -KILL "${first_process[$1]}"
  until_true has_ended "${first_process[$1]}"
}

install_package() {
  PACKAGE=$("$HARNESS/../../../scripts/make-package" "$BUILD" "$TOP")
  make_host image
  put image /root/drover.deb <"$PACKAGE"
  on image apt-get install -y --no-install-recommends -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-unsafe-io \
    /root/drover.deb "$@" >"$CLUSTER/log/apt" 2>&1
  on image useradd --no-user-group --no-log-init --uid 61001 --home-dir /home/user1 --shell /bin/bash -K UID_MAX=65000 user1
  stop_host image
  rm "$CLUSTER/log/apt"
  LAYERS=$TOP/hosts/image/upper:$LAYERS
}

connect() {
  local host number=0 names='127.0.0.1 localhost'
  on "$1" ip link add bridge0 type bridge
  on "$1" ip link set bridge0 up
  for host; do
    ip link add eth0 netns "${first_process[$host]}" type veth peer name "to-$host" netns "${first_process[$1]}"
    on "$1" ip link set "to-$host" master bridge0 up
    number=$((number + 1))
    on "$host" ip address add "10.77.0.$number/24" dev eth0
    on "$host" ip link set eth0 up
    names+=$'\n'"10.77.0.$number $host"
  done
  for host; do put "$host" /etc/hosts <<<"$names"; done
}

# What munge.service does. Installing munge has made one key, which all hosts inherit.
start_munge() {
  on "$1" install -d -o munge -g munge /run/munge
  on "$1" setpriv --reuid=munge --regid=munge --clear-groups munged
}

as_user() { on "$1" env -C /home/user1 HOME=/home/user1 setpriv --reuid=user1 --regid=users --clear-groups "${@:2}"; }

# An agent removes its cgroups as it stops.
stop_daemon() {
  local pid
  pid=$(on "$1" cat "$2")
  on "$1" kill "$pid"
  until_true on "$1" test ! -e "/proc/$pid"
}
