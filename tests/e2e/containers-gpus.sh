#!/usr/bin/env bash
# Which of the GPU driver's files a container gets, from the driver's folders or from a CDI file.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/containers/lib.sh
source "$HARNESS/../../containers/lib.sh"
needs_containers
make_driver
new_rootfs "$TOP/image"
add_libraries "$TOP/image" /bin/true
cp "$TOP/cuda-program" "$TOP/image/bin"
mksquashfs "$TOP/image" base.sqsh -quiet -no-progress
mkdir "$TOP"/{cdi,dev}
touch "$TOP"/dev/nvidia{0,1,2,3}
echo "NodeName=g[1-2] AutoDetect=off Name=gpu Type=A100 File=$TOP/dev/nvidia[0-3]" >"$CLUSTER/gres.conf"
containers_conf "CdiFolders=$TOP/cdi" "DriverFolders=$DRIVER/lib,$DRIVER/bin"
start_cluster
# srun returns a moment before its GPUs are free.
inside() { await_empty && user srun -p gpu -w g1 --container-image=base.sqsh "$@"; }
driver_files() { inside "$@" sh -c 'ls /.drover/driver 2>/dev/null | xargs'; }

expect_output '' driver_files
expect_output 'libcuda.so.1 libnvidia-ml.so.1 nvidia-smi' driver_files --gpus=1
expect_output 'nvidia0 nvidia1' inside --gpus=2 sh -c "ls $TOP/dev | xargs"
expect_output 'driver 450.1, GPUs none, size 0' inside --gpus=1 env -i /bin/cuda-program
NVIDIA_VISIBLE_DEVICES=void expect_output '' driver_files --gpus=1
NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=video expect_output libnvcuvid.so.1 driver_files
NVIDIA_VISIBLE_DEVICES=all expect_output 'No devices found.' inside nvidia-smi -L
NVIDIA_DRIVER_CAPABILITIES=all expect_match 'libcuda.*libnvcuvid' driver_files --gpus=1
NVIDIA_DRIVER_CAPABILITIES=magic expect_error 'no capability' driver_files --gpus=1
expect_match ' /.drover/node/[0-9]+ ro,' inside --gpus=1 grep "$DRIVER/bin" /proc/self/mountinfo

cat >"$TOP/cdi/nvidia.yaml" <<END
---
cdiVersion: 0.5.0
kind: nvidia.com/gpu
containerEdits:
  env: [NVIDIA_VISIBLE_DEVICES=void, FROM_CDI=all]
  hooks:
  - hookName: createContainer
    path: /usr/bin/nvidia-cdi-hook
    args: [nvidia-cdi-hook, create-symlinks, --link, "libcuda.so.1::/opt/driver/libcuda.so"]
  mounts:
  - {hostPath: $DRIVER/lib/libcuda.so.450.1, containerPath: /opt/driver/libcuda.so.450.1, options: [ro, bind]}
  - {hostPath: $DRIVER/bin/nvidia-smi, containerPath: /usr/bin/nvidia-smi, options: [ro, bind]}
  - {hostPath: /run/absent-daemon/socket, containerPath: /run/absent-daemon/socket}
devices:
- name: "0"
  containerEdits: {env: [FIRST=yes]}
- name: "1"
  containerEdits: {env: [SECOND=yes]}
END
expect_output 'libcuda.so libcuda.so.1 libcuda.so.450.1 nvidia-smi' driver_files --gpus=1
expect_match '^driver 450.1' inside --gpus=1 cuda-program
expect_output 'all yes' inside --gpus=1 sh -c 'test -e /opt/driver/libcuda.so && echo $FROM_CDI $FIRST $SECOND'
rm "$DRIVER/lib/libcuda.so.450.1"
expect_error 'nvidia.yaml does not match' inside --gpus=1 true
echo '  ]' >>"$TOP/cdi/nvidia.yaml"
expect_error 'nvidia.yaml, line 19' inside --gpus=1 true
inside true
