#!/usr/bin/env bash
# Three clusters on hosts of their own, under random partitions, delays, pauses and kills of their
# controllers: each job runs exactly once. JOBS=10000 is the full size. SEED=N repeats the choices.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/hosts.sh
source "$HARNESS/hosts.sh"
jobs=${JOBS:-240}
seed=${SEED:-$RANDOM}
RANDOM=$seed
echo "seed $seed"
clusters=(a b c)
declare -A address=([a]=10.77.0.11 [b]=10.77.0.12 [c]=10.77.0.13)
at() { on "$1" env SLURM_CONF="$TOP/$1.conf" "${@:2}"; }

mkdir "$CLUSTER/log"
touch "$TOP/slurm.conf"
(umask 077 && head -c 64 /dev/urandom >"$TOP/drover.key")
(umask 077 && printf '%s\n' AuthType=auth/slurm DroverKeyFile=drover.key DbdHost=head SlurmUser=root \
  DroverStorageFile=accounts.db "LogFile=$CLUSTER/log/slurmdbd.log" PidFile=/run/slurmdbd.pid \
  >"$TOP/slurmdbd.conf")
make_head
on head env SLURM_CONF="$TOP/slurm.conf" slurmdbd
for name in "${clusters[@]}"; do
  cat >"$TOP/$name.conf" <<END
ClusterName=$name
SlurmctldHost=$name(${address[$name]})
SlurmUser=root
AuthType=auth/slurm
DroverKeyFile=drover.key
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=10.77.0.1
StateSaveLocation=$TOP/state-$name
SlurmctldPidFile=$TOP/$name.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile=$CLUSTER/log/slurmctld-$name.log
SlurmdLogFile=$CLUSTER/log/slurmd-$name.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MaxJobCount=100000
MessageTimeout=30
MinJobAge=2
NodeName=$name NodeAddr=${address[$name]} CPUs=4 Features=on-$name
PartitionName=main Nodes=ALL Default=YES
END
  join "$name" "${address[$name]##*.}"
  at "$name" slurmctld
  at "$name" slurmd
done
until_true at a sacctmgr -i add federation all clusters=a,b,c
for name in "${clusters[@]}"; do at a sacctmgr -iQ modify cluster "$name" set "features=is-$name"; done
is_synced() { [[ $(at "$1" scontrol show federation | grep -c 'Yes/Yes Synced:Yes') == 2 ]]; }
for name in "${clusters[@]}"; do until_true is_synced "$name"; done

cat >job.sh <<'END'
#!/bin/sh
echo "$TOKEN${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID} $((SLURM_JOB_ID >> 26)) $SLURM_CLUSTER_NAME" >>ran
sleep 0.2
END
touch ran expected

# Of each ten jobs, five are an array, one fits only on one sibling, each in turn, and one may not run here.
submit_from() {
  local here=$1 others=("$2" "$3") round token
  batch() { until at "$here" env TOKEN="$token" sbatch -Q -o /dev/null "$@" job.sh; do sleep 1; done; }
  for ((round = $4; round < jobs / 10; round += 3)); do
    token=$round-array && batch --array=1-5 && printf "${token}_%s\n" 1 2 3 4 5
    token=$round-fits && batch --constraint="on-${others[round % 2]}" && echo "$token"
    token=$round-list && batch --cluster-constraint="!is-$here" && echo "$token"
    for token in "$round"-plain{1,2,3}; do batch && echo "$token"; done
    ((jobs > 1000)) || sleep 2 # So that a small run, too, lasts for some faults.
  done >>expected 2>>refusals
}
submit_from a b c 0 &
submitters=($!)
submit_from b c a 1 &
submitters+=($!)
submit_from c a b 2 &
submitters+=($!)

# Without netem, a link that is slow and has a long queue. Without that, a controller is paused.
delay=()
for choice in 'tbf rate 32kbit burst 2kb latency 2s' 'netem delay 200ms 150ms loss 5%'; do
  read -ra words <<<"$choice"
  on a tc qdisc add dev eth0 root "${words[@]}" 2>/dev/null || continue
  on a tc qdisc del dev eth0 root
  delay=("${words[@]}")
done
declare -A faults
# Each lasts for up to 2 s, and now and then long enough for a link to be given up.
inflict() {
  local one=${clusters[RANDOM % 3]} two=${clusters[RANDOM % 3]} length=$((RANDOM % 2)).$((RANDOM % 10))
  local pid kind=$1
  pid=$(<"$TOP/$one.pid")
  ((RANDOM % 6)) || length=7.5
  [[ $kind != delay || -n ${delay[*]} ]] || kind=pause
  [[ $one != "$two" ]] || two=$([[ $one == a ]] && echo b || echo a)
  faults[$kind]=$((${faults[$kind]:-0} + 1))
  case $kind in
    kill)
      kill -KILL "$pid"
      until_true has_ended "$pid"
      sleep "0.$((RANDOM % 10))"
      at "$one" slurmctld
      sleep 1
      ;;
    partition)
      on "$one" ip route add blackhole "${address[$two]}"
      sleep "$length"
      on "$one" ip route del blackhole "${address[$two]}"
      ;;
    delay)
      on "$one" tc qdisc add dev eth0 root "${delay[@]}"
      sleep "$length"
      on "$one" tc qdisc del dev eth0 root
      ;;
    pause)
      kill -STOP "$pid"
      sleep "$length"
      kill -CONT "$pid"
      ;;
  esac
}

is_submitting() { local pid && for pid in "${submitters[@]}"; do has_ended "$pid" || return 0; done && false; }
kinds=(kill partition delay kill pause)
deadline=$((SECONDS + 150 + jobs / 5))
for ((turn = 0; SECONDS < deadline; turn++)); do
  is_submitting || (($(wc -l <ran) < $(wc -l <expected))) || break
  inflict "${kinds[turn % 5]}"
done

wait "${submitters[@]}"

# Once every record is gone, nothing can start any more.
has_no_record() { local rows && rows=$(at "$1" squeue --local -a -h -t all) && [[ -z $rows ]]; }
for name in "${clusters[@]}"; do until_true has_no_record "$name"; done
expect_equal "$(sort expected)" "$(cut -d' ' -f1 ran | sort)" 'not each job ran exactly once'
# A job that only a sibling may run is refused while that is out of reach. Nothing else is.
refused=$(grep -c 'submission failed' refusals || true)
expect_equal "$refused" "$(grep -c 'did not answer' refusals || true)" "refusals: $(<refusals)"
expect_equal $((jobs / 10 * 10)) "$(wc -l <ran)" 'the jobs do not add up'
completed() { at a sacct --federation -anXP -S now-1day -o state | sort | uniq -c | xargs; }
is_delivered() { [[ -z $(completed 2>&1 >/dev/null) ]]; }
until_true is_delivered
expect_output "$(wc -l <ran) COMPLETED" completed
expect_equal 6 "$(cut -d' ' -f2,3 ran | grep -vE '1 a|2 b|3 c' | sort -u | wc -l)" \
  'not every cluster ran jobs of each sibling'
echo "$(wc -l <ran) jobs ran once each, $(grep -cvE ' (1 a|2 b|3 c)$' ran) of them on a sibling;" \
  "$refused submissions were tried again; faults: ${faults[*]@K}"
