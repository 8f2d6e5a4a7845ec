# shellcheck shell=bash
# The site in which stored data is made and opened again. Source it straight after the harness.
# Its paths, users and boot are the same each time, since jobs and the spool name them.
#
#   settle_in FORM   FORM is folder, etcd, slurmdbd or federation. Writes the settings, in an empty $SITE.
#   by USER COMMAND  In a fixed environment. `queue USER OPTION...` submits a job so.
#   answers FORM     What the commands say, without what depends on the time of asking.
# shellcheck disable=SC2034
STORED=$(readlink -f "$HARNESS/../../stored")
# shellcheck source=tests/e2e/lib/site.sh
source "$HARNESS/site.sh"
# shellcheck source=tests/e2e/lib/etcd.sh
source "$HARNESS/etcd.sh"
SITE=/run/site
ETCD=http://127.0.0.1:2379
echo 00000000-0000-4000-8000-000000000000 >"$TOP/boot_id"
mount --bind "$TOP/boot_id" /proc/sys/kernel/random/boot_id || skip "this test needs to stand in for the boot's id"
ln -s "$BIN" /run/bin
sed "s|$CLUSTER/home/user.|$SITE/work|" /etc/passwd >"$TOP/passwd" && cat "$TOP/passwd" >/etc/passwd
(umask 077 && head -c 64 /dev/urandom >/run/drover.key)

# So that its times are in the past wherever it is opened.
ln -s -- $(($(date -d '2025-01-06 12:00' +%s) - EPOCHSECONDS)) "$TOP/shift"
in_the_past=(env "LD_PRELOAD=$BUILD/stand-in/libshifted_clock.so" "CLOCK_SHIFT=$TOP/shift")
# Nothing of the environment of whoever runs this is stored.
by() { as "$1" env -i PATH=/run/bin:/usr/bin:/bin SLURM_CONF=/run/slurm.conf WORD=kept "${@:2}"; }
queue() { by "$1" sbatch --parsable "${@:2}"; }
ln -s "$SLURM_CONF" /run/slurm.conf

settle_in() {
  cd /
  rm -rf "$SITE"
  install -d -m 777 "$SITE/work"
  cd "$SITE/work" || return
  cat >"$SLURM_CONF" <<END
ClusterName=stored SlurmctldHost=ctl(127.0.0.1) SlurmUser=root AuthType=auth/slurm
DroverKeyFile=/run/drover.key StateSaveLocation=$SITE/state SlurmdSpoolDir=$SITE/spool
SlurmctldPidFile=$CLUSTER/slurmctld.pid SlurmdPidFile=$CLUSTER/slurmd-%n.pid
SlurmctldLogFile=$CLUSTER/log/slurmctld.log SlurmdLogFile=$CLUSTER/log/slurmd-%n.log
SlurmdParameters=config_overrides ProctrackType=proctrack/linuxproc TaskPlugin=task/none
SelectType=select/cons_tres SelectTypeParameters=CR_Core_Memory DefMemPerCPU=100
MessageTimeout=60 MinJobAge=0 KillWait=1 MaxNodeCount=10 SchedulerParameters=requeue_delay=0
PriorityType=priority/multifactor PriorityDecayHalfLife=0 PriorityUsageResetPeriod=NONE
GresTypes=gpu AccountingStorageTRES=gres/gpu,license/seat Licenses=seat:4 ScronParameters=enable
AccountingStorageEnforce=limits,qos TrackWCKey=yes JobAcctGatherType=jobacct_gather/linux
NodeName=n1 NodeAddr=127.0.0.1 CPUs=8 RealMemory=8000 Gres=gpu:A100:2 Features=big
NodeName=n2 CPUs=4 RealMemory=4000
PartitionName=main Nodes=n[1-2] Default=YES
PartitionName=cron Nodes=n1
END
  case $1 in
    etcd) echo "DroverEtcdEndpoints=$ETCD DroverEtcdParameters=lease_ms=4500" ;;
    slurmdbd | federation) echo AccountingStorageType=accounting_storage/slurmdbd ;;
  esac >>"$SLURM_CONF"
  write_server_config AuthType=auth/slurm DroverKeyFile=/run/drover.key TrackWCKey=yes
}

# The member's name and addresses are etcd's defaults, as they are for `etcdctl snapshot restore`.
start_lone_etcd() {
  etcd --data-dir "$TOP/etcd" --listen-client-urls "$ETCD" --advertise-client-urls "$ETCD" \
    >"$CLUSTER/log/e1.log" 2>&1 &
  member_pids[1]=$!
  disown
  until_true etcdctl --endpoints "$ETCD" endpoint health
}

has_server() { [[ $1 == slurmdbd || $1 == federation ]]; }

stop_all() {
  kill_daemon slurmctld
  case $1 in
    etcd) stop_member 1 && rm -r "$TOP/etcd" ;;
    slurmdbd | federation) kill_daemon slurmdbd && stop_database && rm -r "$TOP/db" ;;
  esac
}

show() { echo "\$ $*" && "$@"; }

answers() {
  local id fields=JobID,JobName,User,Account,QOS,WCKey,State,ExitCode,Restarts,Submit,Start,End
  show squeue -p main -t all -S i -o '%i|%j|%u|%a|%q|%w|%T|%r|%N|%C|%m|%b|%W|%l|%y|%E|%v|%k|%V|%Z'
  show sacct -aDP -S 2025-01-01 -E 2100-01-01 -r main \
    -o "$fields,NodeList,AllocTRES,MaxRSS,TotalCPU,Comment,SubmitLine"
  show sacctmgr -P show associations format=Account,User,ParentName,Share,MaxJobs,GrpTRES,QOS
  show sacctmgr -P show users withcoord format=User,DefaultAccount,AdminLevel,Coordinators
  show sacctmgr -P show qos format=Name,Priority,MaxWall,MaxTRESPU
  show sacctmgr -P show wckeys format=WCKey,User
  show sacctmgr -P show transactions format=Time,Action,Actor,Where
  show sacctmgr -P show events start=2025-01-01 event=node format=NodeName,Start,End,Reason
  [[ $1 != federation ]] || show sacctmgr -P show federation
  [[ $1 != federation ]] || show squeue -p main -S i -O JobID,Origin,SiblingsViable
  show sreport -nP -t seconds cluster UserUtilizationByAccount users=user1 start=2025-01-01 end=2025-02-01
  show sshare -P -U -u user1 -o Account,User,RawShares,RawUsage
  show sinfo -N -o '%N|%P|%l|%f|%w|%E'
  show scontrol -o show reservations
  show scontrol -o show licenses
  show scrontab -u user2 -l
  for id in $(squeue -h -p main -t all -n 'ballast,early' -S i -o %i); do
    echo "script of $id: $(scontrol write batch_script "$id" - | sha256sum)"
  done
}
