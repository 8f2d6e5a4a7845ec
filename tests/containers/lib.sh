# shellcheck shell=bash
# What the tests of containers share. It comes after harness.sh and needs_root.
# shellcheck source=tests/e2e/lib/registry.sh
source "$HARNESS/registry.sh"
unset "${!PYXIS_@}" "${!NVIDIA_@}" "${!ENROOT_@}" {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY

HOME1=$CLUSTER/home/user1
user() { as user1 "$@"; }
both() { "$@" 2>&1; }

needs_containers() {
  needs_image_tools
  command -v bwrap >/dev/null || skip "this test needs bwrap"
  user unshare --user true 2>/dev/null || skip "this test needs users to make user namespaces"
  cd "$HOME1" || exit
}

containers_conf() { printf '%s\n' "$@" >"$CLUSTER/containers.conf"; }
cache_on() { echo "$CLUSTER/spool/$1/drover-$1/containers/61001"; }

# add_script FOLDER PATH LINE...
add_script() {
  printf '%s\n' '#!/bin/sh' "${@:3}" | install -D /dev/stdin "$1/$2"
}

# add_libraries FOLDER PROGRAM...: copies what those programs load.
add_libraries() {
  ldd "${@:2}" | grep -oE '\s/\S+' | sort -u | xargs cp -L --parents -t "$1"
}

# archive_image FILE FOLDER [OPTION...]: as build_image, into an OCI archive.
archive_image() {
  build_image "${@:2}"
  tar -cf "$1" -C "${BUILT%:*}" .
  chmod a+r "$1"
}

# Stand-ins for NVIDIA's driver in $DRIVER, and $TOP/cuda-program, which needs its libcuda.
make_driver() {
  local name
  DRIVER=$TOP/driver
  mkdir -p "$DRIVER"/{bin,lib}
  for name in libcuda libnvidia-ml libnvcuvid; do
    cc -shared -fPIC -Wl,-soname,$name.so.1 -xc - -o "$DRIVER/lib/$name.so.450.1" \
      <<<'const char* version(void) { return "450.1"; }'
    ln -s $name.so.450.1 "$DRIVER/lib/$name.so.1"
  done
  cc -xc - -xnone "$DRIVER/lib/libcuda.so.1" -o "$TOP/cuda-program" <<'END'
#include <stdio.h>
#include <stdlib.h>
const char* version(void);
int main(int count, char** words) {
  const char* gpus = getenv("CUDA_VISIBLE_DEVICES");
  printf("driver %s, GPUs %s, size %s\n", version(), gpus ? gpus : "none", count > 2 ? words[2] : "0");
}
END
  # shellcheck disable=SC2016
  add_script "$DRIVER" bin/nvidia-smi '[ -n "$CUDA_VISIBLE_DEVICES" ] || echo No devices found.' \
    'for gpu in $(echo "$CUDA_VISIBLE_DEVICES" | tr , " "); do echo "GPU $gpu: A100"; done'
}
