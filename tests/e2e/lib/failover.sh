# shellcheck shell=bash
# A cluster with two controllers, c1 and c2, the nodes n1 and n2 and the host login, for after
# needs_root. The host head only joins them.
#
#   lay_out folder|etcd [LINE...]   Writes slurm.conf and makes the hosts. With etcd, it also starts
#                                   three members on the hosts e1, e2 and e3.
#   start_site                      Starts the daemons, with a key file.
#   user COMMAND...                 As user1, on login.
#   leader                          The controller that last took over.
#   take_over INDEX                 Has that controller lead, once it is able to.
#   strike kill|pause|cut HOST      Its controller or member. `mend` with the same words undoes it.
#   begin_load, end_load            Long jobs, and a steady stream of short ones. The latter checks
#                                   that all were accepted and ran once.
#   play_round kill|pause|cut HOST  Strikes, waits for service, mends, and adds a line to $WORK/rounds.
#   play_etcd_rounds COUNT          Each kind of blow in turn, at the leader and at a member.
# shellcheck source=tests/e2e/lib/hosts.sh
source "$HARNESS/hosts.sh"

declare -A number=([c1]=2 [c2]=3 [c3]=4 [n1]=11 [n2]=12 [login]=20 [e1]=31 [e2]=32 [e3]=33) member_pid
controllers=(c1 c2)
endpoints=http://10.77.0.31:2379,http://10.77.0.32:2379,http://10.77.0.33:2379

user() { on login setpriv --reuid=user1 --regid=user1 --init-groups "$@"; }
now_ms() { echo $((${EPOCHREALTIME/./} / 1000)); }
leader() { tail -n 1 "$WORK/leaders"; }
leader_is() { [[ $(leader) == "$1" ]]; }
leader_is_not() { ! leader_is "$1"; }
take_over() { until_true on login scontrol takeover "$1" && until_true leader_is "${controllers[$1]}"; }
controller_pid() { on "$1" cat /run/slurmctld.pid; }
all_are_up() { [[ $(user scontrol ping | grep -c 'is UP$') == "${#controllers[@]}" ]]; }
nodes_are_up() { [[ $(user sinfo -h -N -o %T | grep -cxE 'idle|mixed|allocated') == 2 ]]; }
queue_is_drained() { local left && left=$(user squeue -h) && [[ -z $left ]]; }
ask_etcd() { on head env ETCDCTL_API=3 etcdctl --endpoints="$endpoints" "$@"; }

start_controller() { on "$1" slurmctld -L "$CLUSTER/log/$1.log"; }

start_member() {
  local url=http://10.77.0.${number[$1]}
  nsenter --target "${holder[$1]}" --net etcd --name "$1" --data-dir "$TOP/$1" --pre-vote \
    --listen-client-urls "$url:2379" --advertise-client-urls "$url:2379" \
    --listen-peer-urls "$url:2380" --initial-advertise-peer-urls "$url:2380" \
    --initial-cluster e1=http://10.77.0.31:2380,e2=http://10.77.0.32:2380,e3=http://10.77.0.33:2380 \
    >>"$CLUSTER/log/$1.log" 2>&1 &
  member_pid[$1]=$!
  disown
}

# Sets $target. There is none during an election, and two may claim it just after.
find_leading_member() {
  target=$(ask_etcd endpoint status | awk -F ', ' '$5 == "true" { print "e" substr($1, 17, 1) }') &&
    [[ $target == e? ]]
}

lay_out() {
  local host hosts=("${controllers[@]}" n1 n2 login) state="StateSaveLocation=$CLUSTER/state"
  if [[ $1 == etcd ]]; then
    command -v etcd etcdctl >/dev/null || skip 'this test needs etcd'
    hosts+=(e1 e2 e3) state="StateSaveLocation=/var/spool/slurmctld DroverEtcdEndpoints=$endpoints"
  fi
  install -d -o user2 "$CLUSTER/log"
  install -m 666 /dev/null "$WORK/leaders"
  install -m 666 /dev/null "$WORK/retired"
  printf '#!/bin/sh\nhostname >>%s\n' "$WORK/leaders" | install /dev/stdin "$TOP/on"
  printf '#!/bin/sh\nhostname >>%s\n' "$WORK/retired" | install /dev/stdin "$TOP/off"
  {
    printf 'SlurmctldHost=%s\n' "${controllers[@]}"
    cat <<CONF
ClusterName=twin SlurmUser=user2 $state
SlurmctldPrimaryOnProg=$TOP/on SlurmctldPrimaryOffProg=$TOP/off
SlurmdLogFile=$CLUSTER/log/slurmd-%h.log SlurmdParameters=config_overrides
KillWait=1 DefMemPerCPU=10
NodeName=n[1-2] CPUs=8 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES
CONF
    printf '%s\n' "${@:2}"
  } >"$TOP/slurm.conf"
  export SLURM_CONF=$TOP/site/slurm.conf
  echo "10.77.0.1 head" >>"$TOP/etc/hosts"
  make_head
  for host in "${hosts[@]}"; do
    echo "10.77.0.${number[$host]} $host" >>"$TOP/etc/hosts"
    join "$host" "${number[$host]}"
  done
  [[ $1 == etcd ]] || return 0
  for host in e1 e2 e3; do start_member "$host"; done
  until_true ask_etcd endpoint health
}

hand_out_key() {
  local host
  (umask 077 && head -c 64 /dev/urandom >"$TOP/key")
  for host in "${controllers[@]}" n1 n2 login; do on "$host" install -m 600 "$TOP/key" "$TOP/site/drover.key"; done
}

start_site() {
  local host
  [[ -e $TOP/key ]] || hand_out_key
  on c1 test -s /run/slurmctld.pid || start_controller c1
  until_true leader_is c1
  for host in "${controllers[@]:1}"; do on "$host" test -s /run/slurmctld.pid || start_controller "$host"; done
  for host in n1 n2; do on "$host" slurmd; done
  on login sackd -D -f "$SLURM_CONF" 2>"$CLUSTER/log/sackd.log" &
  disown
  until_true nodes_are_up
  until_true all_are_up
}

process_on() { if [[ $1 == e? ]]; then echo "${member_pid[$1]}"; else controller_pid "$1"; fi; }

strike() {
  local pid
  pid=$(process_on "$2")
  case $1 in
    kill) kill -KILL "$pid" ;;
    pause) kill -STOP "$pid" ;;
    # Its link stays up, so neither end is told.
    cut) on head ip link set "to-$2" nomaster ;;
  esac
}

mend() {
  case $1:$2 in
    kill:e?) start_member "$2" ;;
    kill:c?) start_controller "$2" ;;
    pause:*) kill -CONT "$(process_on "$2")" ;;
    cut:*) on head ip link set "to-$2" master bridge0 ;;
  esac
}

# Each line of `submitted` has the job's name, sbatch's status, and when that began and ended.
submit_steadily() {
  local count=0 began status
  until [[ -e stop-stream ]]; do
    began=$(now_ms) status=0 count=$((count + 1))
    user sbatch -J "short$count" -o /dev/null --wrap "echo short$count >>ran" >/dev/null 2>>complaints || status=$?
    echo "short$count $status $began $(now_ms)" >>submitted
    sleep 0.1
  done
}

begin_load() {
  # shellcheck disable=SC2016
  local task='echo $SLURM_JOB_NAME $(hostname) >>began; until [ -e finish ]; do sleep 0.5; done; echo done'
  long_job=$(user sbatch --parsable -J batch -N2 -o long.out --wrap "srun sh -c '$task'")
  user srun -J live -N2 sh -c "$task" >live.out 2>&1 &
  live_pid=$!
  until_true awk 'END { exit NR != 4 }' began
  submit_steadily &
  stream_pid=$!
  await_file ran
}

stop_stream() {
  touch stop-stream
  wait "$stream_pid"
}

end_load() {
  [[ -e stop-stream ]] || stop_stream
  expect_equal '' "$(awk '$2 != 0' submitted)$(<complaints)" 'sbatch failed or complained'
  expect_match ' Restarts=0 ' user scontrol show job "$long_job"
  touch finish
  wait "$live_pid" || fail "srun failed: $(<live.out)"
  until_true queue_is_drained
  expect_output $'done\ndone' cat live.out
  expect_output $'done\ndone' cat long.out
  expect_output $'batch n1\nbatch n2\nlive n1\nlive n2' sort began
  expect_equal "$(cut -d ' ' -f 1 submitted | sort)" "$(sort ran)" 'jobs were lost or ran twice'
  expect_equal "$({ echo batch && echo live && cat ran; } | sed 's/$/|COMPLETED/' | sort)" \
    "$(user sacct -nDXP -S now-1day -o jobname,state | grep -E '^(short[0-9]+|batch|live)\|' | sort)" \
    'the history is wrong'
}

stream_has_passed() { (($(tail -n 1 submitted | cut -d ' ' -f 3) > $1)); }

# Its line has the blow, the host, and the milliseconds until a job was accepted, until that had
# started, and of the longest sbatch before all was well again.
play_round() {
  local struck accepted probe=probe$((++rounds_played))
  struck=$(now_ms)
  strike "$1" "$2"
  user sbatch -J "$probe" -o "$probe" --wrap 'date +%s%3N' >/dev/null
  accepted=$(now_ms)
  await_file "$probe"
  # A member's loss may show only once a lease has run out.
  if [[ $2 == e? ]]; then until_true stream_has_passed $((struck + 3000)); else until_true leader_is_not "$2"; fi
  mend "$1" "$2"
  [[ $2 != e? ]] || until_true ask_etcd endpoint health
  [[ $1:$2 != kill:c1 ]] || until_true leader_is c1
  until_true all_are_up
  until_true stream_has_passed "$(now_ms)"
  echo "$1 $2 $((accepted - struck)) $(($(<"$probe") - struck))" \
    "$(awk -v from="$struck" '$4 >= from && $4 - $3 > most { most = $4 - $3 } END { print most + 0 }' submitted)" >>rounds
}
rounds_played=0

# The members that matter most are etcd's own leader, and the one that controllers ask first.
play_etcd_rounds() {
  local round target blows=(pause kill cut)
  for ((round = 0; round < $1; round++)); do
    if ((round % 2 == 0)); then
      target=$(leader)
    elif ((round / 6 % 2 == 0)); then
      until_true find_leading_member
    else
      target=e1
    fi
    play_round "${blows[round / 2 % 3]}" "$target"
  done
}
