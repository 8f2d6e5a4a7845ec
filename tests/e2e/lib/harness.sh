# shellcheck shell=bash
# What every end-to-end test stands on. A test is run as `bash tests/e2e/NAME.sh BIN_DIR`:
#
#   # shellcheck source=tests/e2e/lib/harness.sh
#   source "$(dirname "$0")/lib/harness.sh"
#   start_cluster KillWait=1
#   job=$(submit --wrap 'echo hi')
#   await "$job" COMPLETED
#   expect_output hi cat "slurm-$job.out"
#
# It runs under `set -euo pipefail` in an empty folder, $WORK, with the commands on its PATH, and
# passes if it reaches its end. However it ends, its processes and files are removed.
#
#   needs_root               Comes first. Skips the test without root. With root, the test goes on
#                            in private mount and host name namespaces, on a host named ctl that
#                            has user1 and user2 (ids 61001, 61002): `as user1 COMMAND...`.
#   start_cluster [LINE...]  Starts lib/slurm.conf's cluster in $CLUSTER, with these lines added. A
#                            setting given again replaces the earlier one.
#   write_config [LINE...]   Only writes $SLURM_CONF.
#   start_daemons            Starts those that are not running, and waits for them.
#   kill_daemon NAME [SIG]   NAME is slurmctld or a node. Waits for it to go. KILL by default.
#   daemon_pid NAME
#
#   expect_equal EXPECTED ACTUAL [WHAT]
#   expect_output EXPECTED COMMAND...     It succeeds, and prints exactly that.
#   expect_match REGEX COMMAND...         It succeeds, and a line that it prints matches.
#   expect_status STATUS COMMAND...
#   expect_error TEXT COMMAND...          It fails, and TEXT is in what it prints.
#   fail MESSAGE, skip REASON
#
# waits.sh has submit, await, await_reason, await_file, await_empty, await_record, until_true,
# field and try. Logs are in $CLUSTER/log; their ends are shown when a test fails. KEEP=1 keeps $TOP.
set -Eeuo pipefail

HARNESS=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
BIN=$(readlink -f "${1:?give the folder of the commands, such as build/bin}")
# For the tests that install the build, and those that keep a download between runs.
BUILD=$(dirname "$BIN")
REAL_CACHE=${REAL_CACHE:-${XDG_CACHE_HOME:-${HOME:-/root}/.cache}}
export BUILD REAL_CACHE
harness_command=("$(readlink -f "$0")" "$BIN" "${@:2}")
# shellcheck source=tests/e2e/lib/waits.sh
source "$HARNESS/waits.sh"

skip() {
  echo "SKIPPED: $*"
  exit 77
}

fail() {
  local depth=1
  while [[ ${BASH_SOURCE[depth]} == "${BASH_SOURCE[0]}" ]]; do depth=$((depth + 1)); done
  echo "FAILED at ${BASH_SOURCE[depth]##*/}:${BASH_LINENO[depth - 1]}: $*" | tee "$TOP/failure" >&2
  exit 1
}

on_error() { [[ $- != *e* || $BASH_SUBSHELL != 0 ]] || fail "status $1 from: $BASH_COMMAND"; }

expect_equal() {
  [[ $1 != "$2" ]] || return 0
  diff -u --label expected --label got <(printf '%s\n' "$1") <(printf '%s\n' "$2") >&2 || true
  fail "${3:-the values differ}"
}

expect_output() {
  local output
  output=$("${@:2}") || fail "status $? from: ${*:2}"$'\n'"$output"
  expect_equal "$1" "$output" "unexpected output from: ${*:2}"
}

expect_match() {
  local output
  output=$("${@:2}") || fail "status $? from: ${*:2}"$'\n'"$output"
  grep -qE -- "$1" <<<"$output" || fail "no line matches /$1/ from: ${*:2}"$'\n'"$output"
}

expect_status() {
  local status=0
  "${@:2}" || status=$?
  ((status == $1)) || fail "status $status, not $1, from: ${*:2}"
}

expect_error() {
  local output
  if output=$("${@:2}" 2>&1); then fail "no error from: ${*:2}"$'\n'"$output"; fi
  [[ $output == *"$1"* ]] || fail "no \"$1\" in the error from: ${*:2}"$'\n'"$output"
}

needs_root() {
  ((EUID == 0)) || skip "this test needs root"
  if [[ -z ${HARNESS_IN_NAMESPACES:-} ]]; then
    unshare --mount --uts true 2>/dev/null || skip "this test needs to make namespaces"
    cd / && rm -rf "$TOP"
    HARNESS_IN_NAMESPACES=1 exec unshare --mount --uts bash "${harness_command[@]}"
  fi
  unset HARNESS_IN_NAMESPACES
  hostname ctl
  mkdir "$TOP/etc"
  grep -v '^user[12]:' /etc/passwd >"$TOP/etc/passwd"
  grep -v '^user[12]:' /etc/group >"$TOP/etc/group"
  echo '127.0.0.1 localhost ctl' >"$TOP/etc/hosts"
  local i file
  for i in 1 2; do
    echo "user$i:*:6100$i:6100$i::$CLUSTER/home/user$i:/bin/bash" >>"$TOP/etc/passwd"
    echo "user$i:x:6100$i:" >>"$TOP/etc/group"
    install -d -o "6100$i" -g "6100$i" "$CLUSTER/home/user$i"
  done
  for file in passwd group hosts; do mount --bind "$TOP/etc/$file" "/etc/$file"; done
  # The checkout may be in a folder that other users cannot enter.
  if ! as user1 test -x "$BIN/drover"; then
    cp -a "$BIN" "$TOP/bin"
    chmod -R a+rX "$TOP/bin"
    BIN=$TOP/bin PATH=$TOP/bin:$PATH
  fi
}

# shellcheck disable=SC2120
write_config() {
  { cat "$HARNESS/slurm.conf" && printf '%s\n' "$@"; } |
    sed "s|@DIR@|$CLUSTER|g; s|@USER@|$USER|" >"$SLURM_CONF.new"
  # A job's srun or an agent may read it at any moment.
  mv "$SLURM_CONF.new" "$SLURM_CONF"
  # The cluster's imagined GPUs must not be matched against a host's real ones.
  if [[ -e /dev/nvidiactl && -z ${REAL_GPUS:-} && ! -e $CLUSTER/gres.conf ]]; then
    echo AutoDetect=off >"$CLUSTER/gres.conf"
  fi
}

# Writes $FAR_CONF, with which commands see no agent on their host, and so dial nodes' ports with TLS.
write_far_config() {
  export FAR_CONF=$CLUSTER/far/slurm.conf
  mkdir -p "$CLUSTER/far"
  ln -sf "$CLUSTER/sockets/controller.sock" "$CLUSTER/far"
  printf 'Include %s\nDroverSocketDir=%s\n' "$SLURM_CONF" "$CLUSTER/far" >"$FAR_CONF"
}

start_daemons() { drover up --dir "$CLUSTER" --config "$SLURM_CONF" >/dev/null; }

# shellcheck disable=SC2120
start_cluster() {
  write_config "$@"
  start_daemons
}

daemon_pid() {
  if [[ $1 == slurmctld ]]; then cat "$CLUSTER/slurmctld.pid"; else cat "$CLUSTER/slurmd-$1.pid"; fi
}

# Where nothing reaps orphans, an ended process stays on as a zombie.
has_ended() { ! grep -qsE '^State:\s+[^ZX[:space:]]' "/proc/$1"/task/*/status; }

kill_daemon() {
  local pid
  pid=$(daemon_pid "$1")
  kill "-${2:-KILL}" "$pid"
  until_true has_ended "$pid"
}

# Whatever this test started has $TOP, a name that nothing else has, in its environment or arguments.
own_processes() {
  local file
  for file in $(grep -lsaF "$TOP/" /proc/[0-9]*/{environ,cmdline} || true); do
    file=${file#/proc/}
    [[ ${file%/*} == "$$" ]] || echo "${file%/*}"
  done
}

clean_up() {
  local status=$? log leftovers
  set +e
  trap - EXIT
  if ((status != 0 && status != 77)); then
    for log in "$CLUSTER"/log/*; do
      [[ ! -s $log ]] || { echo "--- ${log##*/}" && tail -n 6 "$log"; } >&2
    done
    [[ ! -s $TOP/failure ]] || head -n 1 "$TOP/failure" >&2
  fi
  cd / || exit
  timeout 20 drover down --dir "$CLUSTER" >/dev/null 2>&1
  mapfile -t leftovers < <(own_processes && jobs -p)
  ((${#leftovers[@]} == 0)) || kill -KILL "${leftovers[@]}" 2>/dev/null
  if [[ -n ${KEEP:-} ]]; then echo "kept $TOP" >&2; else chmod -R u+rwX "$TOP" && rm -rf "$TOP"; fi
  exit "$status"
}

umask 022
TOP=$(mktemp -d /tmp/drover-test-XXXXXXXX)
CLUSTER=$TOP/lab
WORK=$CLUSTER/work
trap clean_up EXIT
trap 'exit 143' INT TERM HUP
trap 'on_error $?' ERR
chmod 755 "$TOP"
mkdir -p "$WORK" "$CLUSTER/home/self"
chmod 777 "$WORK"
cd "$WORK"

# A test must not see the cluster, the job or the preferences of whoever runs it.
unset "${!SLURM@}" "${!SBATCH_@}" "${!SRUN_@}" "${!SALLOC_@}" "${!SQUEUE_@}" "${!SINFO_@}" \
  "${!SACCT_@}" "${!SCANCEL_@}" "${!SCONTROL_@}" "${!LC_@}" DROVER_CONF XDG_STATE_HOME TMPDIR
USER=$(id -un)
export USER HOME=$CLUSTER/home/self LANG=C.UTF-8 TZ=UTC SLURM_CONF=$CLUSTER/slurm.conf
export PATH=$BIN:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
