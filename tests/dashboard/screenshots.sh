#!/usr/bin/env bash
# screenshots.sh BIN_DIR FOLDER [SECONDS]: keeps a made-up cluster busy for that long, and saves a
# picture of every page, light and dark. Both folders are absolute. docs/dashboard.png is
# overview-dark.png. The daemons and jobs are real; the GPUs are the tests' stand-ins.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/../e2e/lib/harness.sh"
# shellcheck source=tests/dashboard/lib.sh
source "$HARNESS/../../dashboard/lib.sh"
# shellcheck source=tests/gpu/lib.sh
source "$HARNESS/../../gpu/lib.sh"
needs_root
needs_browser
folder=${2:?give the folder for the pictures} seconds=${3:-300}
RANDOM=7

declare -A account_of=([ada]=vision [chen]=vision [imani]=language [noor]=language [olga]=genomics [tomas]=climate)
users=(ada chen imani noor olga tomas)
for i in "${!users[@]}"; do
  echo "${users[i]}:*:6200$i:6200$i::$WORK:/bin/bash" >>"$TOP/etc/passwd"
  echo "${users[i]}:x:6200$i:" >>"$TOP/etc/group"
done

# Each GPU node has readings of its own, so their agents start one by one.
describe_gpus() {
  local gpu lines=()
  for gpu in {0..7}; do
    lines+=("uuid=GPU-$gpu name=NVIDIA_H100 minor=$gpu bus=1$gpu busy=$((RANDOM % 9 ? 72 + RANDOM % 28 : RANDOM % 30)) used=$((20000 + RANDOM % 20000))")
  done
  use_gpus "${lines[@]}"
  export STAND_IN_NVML=$TOP/gpus-$1
  mv "$TOP/gpus" "$STAND_IN_NVML"
}
write_config ClusterName=aurora PriorityWeightFairshare=10000 PriorityWeightAge=1000 PriorityCalcPeriod=0:10
sed -i '/^NodeName/d; /^PartitionName/d' "$SLURM_CONF"
cat >>"$SLURM_CONF" <<CONF
NodeName=gpu0[1-8] NodeAddr=127.0.0.[21-28] Sockets=2 CoresPerSocket=32 RealMemory=524288 Gres=gpu:h100:8 Features=ib
NodeName=cpu0[1-8] NodeAddr=127.0.0.[41-48] Sockets=2 CoresPerSocket=32 RealMemory=262144
PartitionName=train Nodes=gpu0[1-6] MaxTime=3-0
PartitionName=infer Nodes=gpu0[7-8] MaxTime=12:00:00
PartitionName=batch Nodes=cpu0[1-6] MaxTime=7-0 Default=YES
PartitionName=debug Nodes=cpu0[7-8] MaxTime=2:00:00
CONF
describe_gpus gpu01
start_daemons
for node in gpu0{2..8}; do
  kill_daemon "$node" TERM
  describe_gpus "$node"
  start_daemons
done
STAND_IN_NVML=$TOP/gpus-gpu04 set_gpu GPU-5 xid=79
scontrol update NodeName=cpu06 State=DRAIN Reason='replace DIMM B2'
scontrol create reservation ReservationName=firmware StartTime=now+3hours Duration=60 Nodes=gpu08 Users=root Flags=MAINT >/dev/null
{
  sacctmgr -i add account ai fairshare=60
  sacctmgr -i add account vision,language parent=ai fairshare=30
  sacctmgr -i add account genomics fairshare=25
  sacctmgr -i add account climate fairshare=15
  for user in "${users[@]}"; do sacctmgr -i add user "$user" account="${account_of[$user]}"; done
} >/dev/null

submit_some_job() {
  local user=${users[RANDOM % 6]} gpus=$((1 << RANDOM % 4)) cpus=$((8 << RANDOM % 3)) shape
  local models=(vit-large llama-finetune diffusion-xl whisper-eval reward-model clip-ablation)
  local codes=(bwa-align variant-call ocean-model downscale tokenize ensemble-run)
  if ((RANDOM % 6 < 1)) || [[ ${account_of[$user]} == @(genomics|climate) ]]; then
    shape=(-J "${codes[RANDOM % 6]}" -c "$cpus" --mem-per-cpu=3G -p batch -t $((30 + RANDOM % 200)))
    ((RANDOM % 4)) || shape+=(-p debug -t $((20 + RANDOM % 90)))
  else
    shape=(-J "${models[RANDOM % 6]}" --gres="gpu:$gpus" -c $((gpus * 6)) --mem=$((gpus * 40))G -p train -t $((40 + RANDOM % 140)))
    ((RANDOM % 4)) || shape+=(-p infer)
  fi
  as "$user" sbatch -Q "${shape[@]}" "${@:2}" --wrap "sleep $1"
}

cat >train.sbatch <<'SCRIPT'
#!/bin/bash
srun -J prepare -n1 true
for ((step = 100; ; step += 100)); do
  printf 'step %5d | loss %d.%03d | lr 3.0e-04 | %d tokens/s\n' $step $((1 + 900 / (step + 300))) $((RANDOM % 1000)) $((41000 + RANDOM % 900))
  sleep 3
done
SCRIPT
running=$(as ada sbatch --parsable -J vit-pretrain -p train --gres=gpu:4 -c 24 --mem=160G -t 150 train.sbatch)
began=$SECONDS
while ((SECONDS - began < seconds)); do
  # Short jobs come in waves, and long ones fill the cluster towards the end.
  for ((i = (SECONDS - began) * 6 / seconds % 2 ? 2 : 9; i > 0; i--)); do
    submit_some_job $((RANDOM % seconds < SECONDS - began ? 3600 : seconds / 8 + RANDOM % (seconds / 4)))
  done
  sleep $((seconds / 40 + 1))
done
submit_some_job 3600 --array=1-24%2
submit_some_job 3600 --dependency="afterok:$running"
submit_some_job 3600 --hold
waiting=$(as ada sbatch --parsable -J vit-scale-up -p train -N2 --gres=gpu:8 -c 48 -t 120 --wrap 'sleep 3600')
start_web as ada
browse screenshots.py "$folder" "$running" "$waiting"
