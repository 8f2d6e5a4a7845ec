# For tests with the stand-in NVML. Source it after the harness, and call use_gpus after needs_root.
# shellcheck shell=bash
stand_in=$BUILD/stand-in/libnvidia-ml.so.1

# use_gpus LINE...: the daemons started from now on find these GPUs. See stand_in_nvml.cc.
use_gpus() {
  [[ -e $stand_in ]] || skip "the stand-in NVML is built only with the tests"
  ! compgen -G '/dev/nvidia[0-9]*' >/dev/null || skip "this host's own GPUs would be taken for the stand-ins"
  [[ -e $TOP/lib ]] || install -D "$stand_in" "$TOP/lib/libnvidia-ml.so.1"
  export LD_LIBRARY_PATH=$TOP/lib STAND_IN_NVML=$TOP/gpus
  printf '%s\n' "$@" >"$STAND_IN_NVML.new"
  mv "$STAND_IN_NVML.new" "$STAND_IN_NVML"
}

# Four A100s whose indices, minor numbers and places on the bus all differ. a is first on the bus.
use_four_gpus() {
  use_gpus 'uuid=GPU-c name=NVIDIA_A100-SXM4-40GB minor=0 bus=86 cpus=8-15 links=af,switch' \
    'uuid=GPU-a name=NVIDIA_A100-SXM4-40GB minor=3 bus=18 cpus=0-7 links=3b,3b' \
    'uuid=GPU-d name=NVIDIA_A100-SXM4-40GB minor=1 bus=af cpus=8-15 links=86,switch,switch' \
    'uuid=GPU-b name=NVIDIA_A100-SXM4-40GB minor=2 bus=3b cpus=0-7 links=18,18'
}

# set_gpu UUID KEY=VALUE
set_gpu() { sed -i -E "/uuid=$1 /{s/ ${2%%=*}=[^ ]*//; s/\$/ $2/}" "$STAND_IN_NVML"; }
