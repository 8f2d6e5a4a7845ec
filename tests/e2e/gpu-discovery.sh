#!/usr/bin/env bash
# GPUs are found through NVML or gres.conf, and each task is told its own as CUDA will number them.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
# shellcheck source=tests/gpu/lib.sh
source "$HARNESS/../../gpu/lib.sh"
on_g1() { srun -p gpu -w g1 "$@"; }
# shellcheck disable=SC2016
each_task() { on_g1 -l "$@" sh -c 'echo $SLURM_STEP_GPUS $CUDA_VISIBLE_DEVICES' | sort | paste -sd' '; }

use_four_gpus
start_cluster GresTypes=gpu,shard,mps \
  'NodeName=s1 NodeAddr=127.0.0.31 CPUs=8 RealMemory=8000 Gres=gpu:4,shard:8' \
  'NodeName=s2 NodeAddr=127.0.0.32 CPUs=8 RealMemory=8000 Gres=gpu:4,mps:800' \
  'PartitionName=shared Nodes=s[1-2]'
devices=$(slurmd -G -N g1)
expect_equal 'Index=0 File=/dev/nvidia3 Links=-1,2,0,0 UUID=GPU-a
Index=1 File=/dev/nvidia2 Links=2,-1,0,0 UUID=GPU-b
Index=2 File=/dev/nvidia0 Links=0,0,-1,2 UUID=GPU-c
Index=3 File=/dev/nvidia1 Links=0,0,2,-1 UUID=GPU-d' \
  "$(sed -E 's/^slurmd: Gres Name=gpu Type=A100 Count=1 //; s/ (ID=7696487|(Cores|CoreCnt|Bus)=\S+)//g' <<<"$devices")"
expect_match ' Gres=gpu:nvidia_a100-sxm4-40gb:4$' slurmd -C
expect_output $'0,1\nPCI_BUS_ID' on_g1 --gres=gpu:A100:2 printenv CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER
expect_status 1 on_g1 --gres=gpu:1 printenv ROCR_VISIBLE_DEVICES

expect_output '0: 0,1 0,1 1: 2,3 2,3' each_task -n2 --gpus-per-task=2
expect_output '0: 3 3 1: 0 0 2: 3 3' each_task -n3 --gres=gpu:4 --gpu-bind=map_gpu:3,0
expect_output '0: 0,2 0,2 1: 1 1' each_task -n2 --gres=gpu:4 --gpu-bind=mask_gpu:0x5,0x2
expect_output '0: 0 0 1: 0 0 2: 1 1 3: 1 1' each_task -n4 --gres=gpu:2 --gpu-bind=single:2
expect_match '^gpu-bind: usable_gres=0x8; bit_alloc=0xF; .*global_list=3; local_list=3$' \
  bash -c 'srun -p gpu --gres=gpu:4 --gpu-bind=verbose,map_gpu:3 true 2>&1'
expect_match 'names no GPU' bash -c 'srun -p gpu --gres=gpu:2 --gpu-bind=map_gpu:7 true 2>&1'
expect_output $'2\n0' srun -p shared --gres=shard:2 printenv SLURM_SHARDS_ON_NODE CUDA_VISIBLE_DEVICES
expect_output $'25\n0' srun -p shared --gres=mps:50 printenv CUDA_MPS_ACTIVE_THREAD_PERCENTAGE CUDA_VISIBLE_DEVICES

# gres.conf numbers GPUs by their files, which is not CUDA's order.
mkdir "$TOP/dev"
touch "$TOP"/dev/nvidia{0,1,2,3} "$TOP"/dev/renderD{128,129,130,131}
cat >"$CLUSTER/gres.conf" <<END
NodeName=g1 Name=gpu Type=A100 File=$TOP/dev/nvidia[0-1] Cores=0-7
NodeName=g1 Name=gpu Type=A100 File=$TOP/dev/nvidia[2-3] Cores=8-15
NodeName=g2 AutoDetect=off Name=gpu File=$TOP/dev/renderD[128-131]
END
kill -HUP "$(daemon_pid g1)"
is_renumbered() { [[ $(each_task -n4 --gpus-per-task=1) == '0: 0 2 1: 1 3 2: 2 1 3: 3 0' ]]; }
until_true is_renumbered
expect_output '0: 0,1 2,3 1: 2,3 0,1' each_task -n2 -c8 -m block:block --gres=gpu:4 --gpu-bind=closest
scontrol reconfigure
# shellcheck disable=SC2016
is_amd() { [[ $(srun -p gpu -w g2 --gres=gpu:2 sh -c 'echo $ROCR_VISIBLE_DEVICES/$CUDA_VISIBLE_DEVICES') == 0,1/ ]]; }
until_true is_amd
drover down --dir "$CLUSTER" >/dev/null

printf 'Name=gpu File=nvidia0\nName=gpu Fiel=/dev/nvidia1\n' >"$CLUSTER/gres.conf"
expect_error "gres.conf:1: File: 'nvidia0' is not a full path" start_daemons
expect_error 'gres.conf:2: Fiel: unknown setting' start_daemons

# A personal cluster divides the host's GPUs and MIG instances among its nodes.
use_gpus 'uuid=GPU-b name=NVIDIA_A100 minor=0 bus=3b mig=3g.20gb,1g.5gb' 'uuid=GPU-a name=Tesla_T4 minor=1 bus=18'
drover up --dir "$TOP/own" --nodes 2 >/dev/null
export SLURM_CONF=$TOP/own/slurm.conf
expect_output $'GPU-a,MIG-b-0' srun -w node1 --gres=gpu:2 printenv CUDA_VISIBLE_DEVICES
expect_output MIG-b-1 srun --gres=gpu:nvidia_a100_1g.5gb:1 printenv CUDA_VISIBLE_DEVICES
expect_match 'File=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap21,/dev/nvidia-caps/nvidia-cap22 ' slurmd -G -N node2
expect_error 'not available' srun -w node2 --gres=gpu:2 true
