# shellcheck shell=bash
# What the tests of faults share: two nodes, a load whose jobs write down what they really do, and
# the checks. Source it straight after the harness. SEED=N repeats the choices, if not their timing.
#
#   prepare_cluster [LINE...]   Nodes n1 and n2, with GPUs, licences and, where possible, cgroups.
#   start_daemon NAME           slurmctld, n1 or n2. A test may redefine `launch NAME COMMAND...`.
#   start_all                   Starts them, and notes what they hold when they are at rest.
#   job KIND CODE [OPTION...]   Submits a job.sh that exits with CODE, and prints its id.
#   start_load, stop_load       A stream of scripts, arrays, steps, sruns and cancellations.
#   await_progress COUNT        Until that many more tasks have begun.
#   excuse WORD...              Tells audit.py of something that may cost a job its run.
#   audit                       Waits for the queue to empty, and checks every job and resource.
FAULTS=$HARNESS/../../faults
# shellcheck source=tests/e2e/lib/lone_daemons.sh
source "$HARNESS/lone_daemons.sh"
# shellcheck source=tests/e2e/lib/hooks.sh
source "$HARNESS/hooks.sh"
seed=${SEED:-$RANDOM}
RANDOM=$seed
echo "seed $seed"
daemons=(slurmctld n1 n2)
mkdir -p "$CLUSTER/log"
cp "$FAULTS/job.sh" .
touch accepted deeds excuses
write_far_config

# shellcheck disable=SC2120
prepare_cluster() {
  local memory
  memory=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
  lone_config Licenses=seat:3 DefMemPerCPU=500 KillWait=1 MessageTimeout=60 MaxBatchRequeue=1000 \
    SchedulerParameters=requeue_delay=0 "$@"
  sed -i '/^NodeName=[cg]/d; /^PartitionName=[cg]pu/d' "$SLURM_CONF"
  cat >>"$SLURM_CONF" <<END
NodeName=n[1-2] NodeAddr=${ADDRESSES:-127.0.0.[11-12]} Port=[6818-6819] CPUs=8 RealMemory=8000 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
END
  [[ -w $memory/cgroup.procs ]] || return 0
  printf '%s\n' TaskPlugin=task/cgroup ProctrackType=proctrack/cgroup >>"$SLURM_CONF"
  echo ConstrainRAMSpace=yes >"$CLUSTER/cgroup.conf"
}

launch() { "${@:2}"; }
start_daemon() { if [[ $1 == slurmctld ]]; then launch "$1" slurmctld; else launch "$1" slurmd -N "$1"; fi; }
restart_daemon() { kill_daemon "$1" && start_daemon "$1"; }
excuse() { echo "$*" >>excuses; }

# A job's name is its own, so that one which was made twice shows.
job() {
  local name=$BASHPID-$SRANDOM id
  id=$(submit -J "$name" -o /dev/null "${@:3}" job.sh "$1" "$2") || return
  echo "$name $id ${*:3}" >>accepted
  echo "$id"
}

submit_one_of_each() {
  local id
  job short 0 && job long $((RANDOM % 4)) --gres=gpu:1 && job steps 0 -N2 || return
  job short $((RANDOM % 2)) --array=1-3%2 && job litter 0 -L seat || return
  id=$(job long 0 --no-requeue) && job short 0 -d "afterany:$id" || return
  id=$(job endless 0 --gres=gpu:1) && excuse cancel "$id" || return
  # Its status is not judged, since its supervisors may be killed. What the history says of it is.
  SLURM_CONF=$FAR_CONF srun -Q -N2 -J "$BASHPID-$SRANDOM" -o /dev/null ./job.sh long 0 </dev/null >/dev/null 2>&1 &
  sleep 0.3
  scancel -Q "$id"
}

start_load() {
  rm -f enough
  (
    until [[ -e enough ]]; do
      if (($(squeue -h | wc -l) < 20)); then submit_one_of_each >/dev/null || exit; else sleep 0.3; fi
    done
    wait
  ) 2>>"$CLUSTER/log/load" &
  load=$!
}

stop_load() {
  touch enough
  until_true has_ended "$load"
  wait "$load" || fail "a command of the load failed"
}

tasks_begun() { grep -c ^begin deeds || true; }
more_begun_than() { (($(tasks_begun) > $1)); }
await_progress() { until_true more_begun_than $(($(tasks_begun) + $1 - 1)); }
has_begun() { grep -q "^begin [^ ]* [^ ]* $1 " deeds; }
has_finished() { grep -q "^end [^ ]* [^ ]* $1 " deeds; }

# What grows with a leak. Databases and the log's files are left out, since they are opened on demand.
holdings() {
  local name pid folder
  for name in "${daemons[@]}"; do
    find "/proc/$(daemon_pid "$name")/fd" -type l -printf "$name holds %l\n" |
      sed "\|$CLUSTER/state/[^ ]*\$|d; s/:\[[0-9]*\]//"
  done
  for pid in $(own_processes); do sed 's/^/runs /' "/proc/$pid/comm" 2>/dev/null || true; done |
    grep -vxE 'runs (bash|grep|sed|sort|comm)' || true
  # An agent keeps a bounded number of empty folders for later scripts.
  find "$CLUSTER/spool" -mindepth 1 ! \( -type d -name 'spare[0-9]*' \)
  sed -n 's/.*jobs get cgroups (v.) in //p' "$CLUSTER"/log/slurmd-n?.log | sort -u |
    while read -r folder; do [[ ! -d $folder ]] || find "$folder" -type d; done
  scontrol -o show node | grep -oE '(CPUAlloc|AllocMem|AllocTRES)=[^ ]*'
  scontrol -o show licenses
}
leaks() { comm -13 "$TOP/at-rest" <(holdings | sort); }
leaks_nothing() { [[ -z $(leaks) ]]; }
await_no_leak() { (until_true leaks_nothing) || fail "leaked:"$'\n'"$(leaks)"; }

take_everything() {
  await_node n1 idle
  await_node n2 idle
  timeout "${PATIENCE:-100}" srun -Q -J everything -N2 -c8 --mem=8000 --gres=gpu:2 -L seat:3 true ||
    fail "a job can't have the whole cluster"
  await_empty
}

start_all() {
  local name
  for name in "${daemons[@]}"; do start_daemon "$name"; done
  take_everything
  until_true prints '' find "$CLUSTER/spool" -name '[0-9]*'
  # Supervisors wait a moment for another run, and then only the spawners are left.
  until_true prints 2 pgrep -cf "^[^ ]*drover-step n[12] $CLUSTER/"
  holdings | sort >"$TOP/at-rest"
}

what_hangs() {
  squeue -o '%i %T %r %N %j'
  squeue -s
  ps -o pid,ppid,stat,wchan:20,args -p "$(own_processes | paste -sd,)"
  find "$CLUSTER/spool" -name '[0-9]*'
  tail excuses
}

audit() {
  (await_empty) || fail "jobs hang:"$'\n'"$(what_hangs)"
  take_everything
  await_no_leak
  SLURM_TIME_FORMAT=%s sacct -nPD -S 2001-01-01 -E 2100-01-01 \
    -o JobName,JobID,JobIDRaw,Restarts,State,ExitCode,Start,End,NTasks,NodeList >history
  python3 "$FAULTS/audit.py" || fail "the history is not what happened"
}
