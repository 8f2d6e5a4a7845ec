#!/usr/bin/env bash
# The controller, agents, spawners and supervisors are killed at random under load. KILLS=1000 is
# the full size.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/faults/lib.sh
source "$HARNESS/../../faults/lib.sh"
kills=${KILLS:-18}
prepare_cluster
start_all

# Supervisors are forks of the spawner.
helpers_of() { pgrep -f "^[^ ]*drover-step $1 $CLUSTER/" || true; }
spawner_of() { pgrep -P "$(daemon_pid "$1")" -x drover-step || true; }
is_stopped() { ! grep -qsE '^State:\s+[RSD]' "/proc/$1/status"; }

# It is stopped first, so that the run whose record it holds is the one that it dies with.
kill_supervisor() {
  local pids pid run
  mapfile -t pids < <(helpers_of "$1" | grep -vx "$(spawner_of "$1")")
  ((${#pids[@]} > 0)) || return
  pid=${pids[RANDOM % ${#pids[@]}]}
  # Not a fork that is about to become a task. The spawner of an earlier agent will do.
  [[ $(ps -o sid= -p "$pid") -eq $pid ]] || return
  kill -STOP "$pid" 2>/dev/null || return
  until_true is_stopped "$pid"
  run=$(find "/proc/$pid/fd" -lname "$CLUSTER/spool/*/runs/[0-9]*" -printf '%l\n' 2>/dev/null) || true
  run=${run##*/}
  [[ -z $run ]] || excuse run "${run% (deleted)}"
  kill -KILL "$pid" 2>/dev/null
}

kill_spawner() {
  local pid
  pid=$(spawner_of "$1")
  [[ -n $pid ]] && kill -KILL "$pid"
}

# Daemons stay down for a few kills, so that each is also killed while others are away.
declare -A down killed
revive() { start_daemon "$1" && unset "down[$1]"; }
victims=(slurmctld supervisor agent slurmctld supervisor agent supervisor spawner)
start_load
for ((count = 0, turn = 0; count < kills; turn++)); do
  node=n$((RANDOM % 2 + 1)) kind=${victims[turn % 8]}
  sleep "0.$((RANDOM % 3))$((RANDOM % 10))"
  case $kind in
    supervisor | spawner) "kill_$kind" "$node" || continue ;;
    *)
      name=$([[ $kind == agent ]] && echo "$node" || echo slurmctld)
      [[ -z ${down[$name]:-} ]] || revive "$name"
      kill_daemon "$name"
      down[$name]=1
      ;;
  esac
  count=$((count + 1)) killed[$kind]=$((${killed[$kind]:-0} + 1))
  for name in "${!down[@]}"; do ((RANDOM % 3 == 0)) || revive "$name"; done
  ((${#down[@]} > 0 || count % 4 > 0)) || await_progress 2
done
for name in "${!down[@]}"; do revive "$name"; done
await_progress 5
stop_load
audit
echo "killed: ${killed[*]@K}"

# The audit can fail.
cp history whole
tamper() { sed "$1" whole >history && python3 "$FAULTS/audit.py"; }
expect_error 'an accepted job was lost' tamper "/|$(head -n 1 accepted | cut -d' ' -f2)[|.]/d"
expect_error untrue tamper 's/|CANCELLED[^|]*|0:0|/|COMPLETED|0:0|/'
grep -m1 ^begin deeds >first && cat first >>deeds
expect_error 'ran 2 times' tamper ''
