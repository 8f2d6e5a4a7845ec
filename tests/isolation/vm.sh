#!/usr/bin/env bash
# vm.sh COMMAND...: runs it as root in a QEMU guest that has Debian's kernel and only cgroup v2.
#
# The guest sees the host's files under a throwaway overlay, and has no network device. The status is
# COMMAND's, or 77 if there can be no guest here. The first use fetches the kernel's package through
# apt, into ~/.cache/drover. Settings: VM_TIMEOUT (seconds), VM_ACCEL (kvm is faster than tcg) and
# VM_ROOT (a folder for the guest to see in place of the host's files).
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

skip() {
  echo "SKIPPED: $*"
  exit 77
}

fetch_kernel() (
  cd "$tmp"
  package=$(apt-cache depends linux-image-amd64 | awk '/Depends:/ && !n++ { print $2 }')
  apt-get download -qq "$package" 2>/dev/null || exit
  dpkg -x linux-image-*.deb kernel || exit
  version=$(basename kernel/lib/modules/*)
  depmod -b kernel "$version" || exit
  mkdir -p fetched/modules
  modprobe -d kernel -S "$version" --show-depends -a virtio_pci 9pnet_virtio 9p overlay |
    awk '$1 == "insmod" && !seen[$2]++ { print NR + 100, $2 }' |
    while read -r number module; do cp "$module" "fetched/modules/$number.ko"; done
  # Unpacked once here, so that the emulated processor need not do it at each boot.
  at=$(LC_ALL=C grep -aobP '\xfd7zXZ\x00' kernel/boot/vmlinuz-* | awk -F: 'NR == 1 { print $1 }')
  xz -d --single-stream < <(tail -c "+$((at + 1))" kernel/boot/vmlinuz-*) >fetched/vmlinux || exit
  mv fetched "$kernel"
)

((EUID == 0)) || skip "the guest needs root to read the host's files"
[[ $(uname -m) == x86_64 ]] || skip "the guest runs this host's programs, which are not for x86-64"
for program in qemu-system-x86_64 busybox cpio modprobe xz; do
  command -v $program >/dev/null || skip "$program is not installed"
done

cache=${XDG_CACHE_HOME:-$HOME/.cache}/drover
kernel=$cache/guest-kernel
mkdir -p "$cache"
tmp=$(mktemp -d -p "$cache")
trap 'rm -rf "$tmp"' EXIT
trap 'exit 143' INT TERM HUP
exec {lock}>"$kernel.lock"
flock "$lock"
[[ -d $kernel ]] || fetch_kernel || skip "apt cannot fetch linux-image-amd64"
exec {lock}>&-

mkdir -p "$tmp"/{out,fs/{bin,dev,lower,rw,new}}
cp "$(command -v busybox)" "$tmp/fs/bin/"
cp -r "$kernel/modules" "$tmp/fs/"
cat >"$tmp/fs/init" <<'END'
#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
for module in /modules/*; do insmod $module; done
options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $options,ro,cache=loose root /lower
mount -t tmpfs -o mode=755 tmpfs /rw
mkdir /rw/upper /rw/work
mount -t overlay -o lowerdir=/lower,upperdir=/rw/upper,workdir=/rw/work overlay /new
mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs dev /new/dev
mkdir -p /new/dev/pts /new/dev/shm
ln -s /proc/self/fd /new/dev/fd
mount -t devpts devpts /new/dev/pts
mount -t tmpfs tmpfs /new/dev/shm
mount -t tmpfs tmpfs /new/run
mkdir /new/run/out
mount -t 9p -o $options out /new/run/out
ip link set lo up
hostname guest
stty -onlcr
cp /command /new/run/command
exec switch_root /new /bin/bash /run/command
END
[[ -z ${VM_ROOT:-} ]] || cd /
cat >"$tmp/fs/command" <<END
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root
cd ${PWD@Q} && ${*@Q} </dev/null
echo \$? >/run/out/status
busybox reboot -f
END
chmod +x "$tmp/fs/init"
(cd "$tmp/fs" && find . | cpio -o -H newc --quiet) >"$tmp/initrd"

timeout --foreground "${VM_TIMEOUT:-280}" qemu-system-x86_64 -accel "${VM_ACCEL:-tcg}" -smp 2 -m 1G \
  -nodefaults -nic none -display none -serial stdio -no-reboot \
  -kernel "$kernel/vmlinux" -initrd "$tmp/initrd" \
  -append 'console=ttyS0 loglevel=0 panic=-1 cgroup_no_v1=all mitigations=off cryptomgr.notests' \
  -virtfs "local,path=${VM_ROOT:-/},mount_tag=root,security_model=none,readonly=on,multidevs=remap" \
  -virtfs "local,path=$tmp/out,mount_tag=out,security_model=none" </dev/null
[[ -s $tmp/out/status ]] || { echo "the guest ended without a status" >&2 && exit 125; }
exit "$(<"$tmp/out/status")"
