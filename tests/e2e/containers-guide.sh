#!/usr/bin/env bash
# What a GPU site's guide has its users type, against a private registry that stands in for NVIDIA's.
# shellcheck disable=SC2016
if [[ -z ${OWN_NETWORK:-} ]] && unshare --net true 2>/dev/null; then
  OWN_NETWORK=1 exec unshare --net bash "$0" "$@"
fi
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
[[ -n ${OWN_NETWORK:-} ]] || skip "this test needs a network namespace"
# shellcheck source=tests/containers/lib.sh
source "$HARNESS/../../containers/lib.sh"
needs_containers
ip link set lo up
echo '127.0.0.1 nvcr.io' >>/etc/hosts
start_registry 127.0.0.1:80

make_driver
PATH=$PATH:$DRIVER/bin
image=$TOP/image
new_rootfs "$image"
add_libraries "$image" /bin/true
install -D "$TOP/cuda-program" "$image/usr/local/cuda/compiled"
add_script "$image" usr/local/cuda/bin/nvcc \
  'if [ "$1" = --version ]; then echo release 11.2; else cp /usr/local/cuda/compiled "$3"; fi'
add_script "$image" usr/bin/make 'echo nvcc main.cu -o prog' 'nvcc main.cu -o prog'
push_image nvidia/cuda:11.2.2-devel-ubuntu20.04 "$image" \
  --config.env=PATH=/usr/local/cuda/bin:/usr/bin:/bin --config.env=NVIDIA_VISIBLE_DEVICES=all \
  --config.env=NVIDIA_DRIVER_CAPABILITIES=compute,utility

containers_conf PlainHttpRegistries=nvcr.io "DriverFolders=$DRIVER/lib,$DRIVER/bin"
write_config
sed -i 's/ Default=YES//; s/^PartitionName=gpu.*/& Default=YES/' "$SLURM_CONF"
start_daemons

expect_match PartitionName=gpu user scontrol show partition gpu
expect_match PartitionName=cpu user scontrol show partition cpu
expect_output 'No devices found.' user srun -p gpu nvidia-smi -L
expect_output 'GPU 0: A100' user srun -p gpu --gres=gpu:A100:1 nvidia-smi -L
expect_match 'GPU 3: A100' user srun -p gpu --gres=gpu:A100:4 nvidia-smi -L
command -v nvcc >/dev/null || expect_error 'execve(): nvcc: No such file' user srun -p gpu nvcc --version

first=(srun --container-name=cuda-11.2.2 --container-image='nvcr.io/nvidia/cuda:11.2.2-devel-ubuntu20.04' nvcc --version)
expect_error .credentials user "${first[@]}"
save_login "$HOME1" nvcr.io
expect_output 'release 11.2' both user "${first[@]}"
pulls=$(pulls_of nvidia/cuda)
((pulls > 0)) || fail "the registry served nothing"
expect_output 'release 11.2' both user srun --container-name=cuda-11.2.2 nvcc --version
expect_output / user srun --container-name=cuda-11.2.2 pwd
expect_output "$HOME1" user srun --container-workdir="${PWD}" --container-name=cuda-11.2.2 pwd

user mkdir matmul
cd matmul
expect_output 'nvcc main.cu -o prog' user srun --container-workdir="${PWD}" --container-name=cuda-11.2.2 make
await_empty # srun returns a moment before its GPUs are free.
expect_output 'driver 450.1, GPUs 0, size 30720' \
  user srun --container-workdir="${PWD}" --container-name=cuda-11.2.2 --gres=gpu:A100:1 ./prog 0 $((1024 * 30)) 1
expect_output user1 stat -c %U prog
await_empty
expect_output $'GPU 0: A100\nGPU 1: A100' user srun --container-name=cuda-11.2.2 --gres=gpu:A100:2 nvidia-smi -L

cat >job.slurm <<'END'
#!/bin/bash
#SBATCH -p gpu # A comment
#SBATCH --gres=gpu:A100:1
#SBATCH -J matmul
#SBATCH -o matmul-%j.out
#SBATCH -e matmul-%j.err
pwd
srun --container-workdir=${PWD} --container-name=cuda-11.2.2 make
srun --container-workdir=${PWD} --container-name=cuda-11.2.2 ./prog 0 $((1024*30)) 1
END
await_empty
job=$(user sbatch job.slurm)
await "${job##* }" COMPLETED
expect_output "$PWD"$'\nnvcc main.cu -o prog\ndriver 450.1, GPUs 0, size 30720' cat "matmul-${job##* }.out"
expect_output '' cat "matmul-${job##* }.err"
expect_equal "$pulls" "$(pulls_of nvidia/cuda)" "the image was pulled again"

# On another node the name gives the same image, even after its tag has moved.
add_script "$image" usr/local/cuda/bin/nvcc 'echo release 99'
push_image nvidia/cuda:11.2.2-devel-ubuntu20.04 "$image"
expect_output 'release 11.2' user srun -p cpu -w c1 --container-name=cuda-11.2.2 nvcc --version 2>"$TOP/note"
expect_match 'cuda-11.2.2 is on g[12], so c1 has a fresh copy of nvcr.io' cat "$TOP/note"

# Only a terminal is told of a pull's progress.
expect_match '^drover: ' user script -qefc \
  'srun -p cpu -w c2 --container-image=nvcr.io/nvidia/cuda:11.2.2-devel-ubuntu20.04 true' /dev/null

# A directive keeps its #, with or without a backslash.
for hash in '#' '\#'; do
  printf '%s\n' '#!/bin/sh' "#SBATCH --container-image=nvcr.io${hash}nvidia/cuda:11.2.2-devel-ubuntu20.04 # Why" \
    'test -e /usr/local/cuda/compiled' | user sbatch -Q -W -p cpu
done

expect_error 'no container named' as user2 srun --container-name=cuda-11.2.2 true
expect_error nvidia/nothing user srun --container-image=nvcr.io/nvidia/nothing true
await_empty
expect_output idle sh -c 'sinfo -h -o %T | sort -u'
expect_status 1 grep -rqF "$REGISTRY_PASSWORD" "$CLUSTER"/{log,state}
