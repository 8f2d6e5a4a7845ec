#!/usr/bin/env bash
# --x11, with a real X server and real clients. The nodes cannot reach the server by themselves.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/hosts.sh
source "$HARNESS/hosts.sh"
command -v Xvfb xauth xdpyinfo >/dev/null || skip 'this test needs Xvfb, xauth and x11-utils'

user() { on head setpriv --reuid=user1 --regid=user1 --init-groups "$@"; }
nodes_are_idle() { [[ $(user sinfo -h -o %T) == idle ]]; }
# Prints the nodes on which a client can use the display.
with_display() { user "$@" sh -c '! xdpyinfo >/dev/null 2>&1 || hostname' | sort | xargs; }

printf '10.77.0.%s\n' '1 head' '11 n1' '12 n2' >>"$TOP/etc/hosts"
cat >"$TOP/slurm.conf" <<CONF
ClusterName=x SlurmctldHost=head AuthType=auth/slurm DroverKeyFile=$TOP/key
SlurmctldLogFile=$CLUSTER/log/slurmctld.log SlurmdLogFile=$CLUSTER/log/slurmd-%h.log
SlurmdParameters=config_overrides KillWait=1 DefMemPerCPU=10 PrologFlags=X11
NodeName=n[1-2] CPUs=4 RealMemory=1000
PartitionName=all Nodes=ALL Default=YES
CONF
export SLURM_CONF=$TOP/site/slurm.conf
make_head
join n1 11
join n2 12
on head slurmctld
on n1 slurmd
on n2 slurmd

# It listens only in the head's network, and leaves nothing in /tmp.
real=00112233445566778899aabbccddeeff
export XAUTHORITY=$WORK/authority DISPLAY=localhost:7.0
user xauth -q add unix:7 . "$real" 2>/dev/null
on head Xvfb :7 -auth "$XAUTHORITY" -listen tcp -nolisten unix -nolisten local -nolock -noreset -screen 0 64x64x24 2>/dev/null &
disown
until_true user xdpyinfo
until_true nodes_are_idle

expect_output '' with_display srun -N2
expect_output 'n1 n2' with_display srun -N2 --x11
expect_output n1 with_display srun -N2 --x11=first
expect_output n2 with_display srun -N2 --x11=last
expect_output n1 with_display salloc -Q -N2 --x11=batch srun
expect_output 'n1 n2' with_display srun -N2 -n2 --x11 sh -c '[ "$SLURM_PROCID" = 1 ] || srun --overlap -N2 "$@"' -

# The node has a cookie of its own, which no other user can read, and the real one does not work there.
cookie=$(user srun --x11 sh -c 'xauth list' | awk '{print $3}')
[[ $cookie =~ ^[0-9a-f]{32}$ && $cookie != "$real" ]] || fail "the node's cookie is $cookie"
expect_output '600 user1' user srun --x11 sh -c 'stat -c "%a %U" "$XAUTHORITY"'
expect_error 'X11 connection rejected: it has the wrong cookie' user srun --x11 sh -c \
  "export XAUTHORITY=$WORK/stolen; xauth add \$DISPLAY . $real; xdpyinfo"
expect_error 'X11 connection rejected: it has no cookie' user srun --x11 env XAUTHORITY=/dev/null xdpyinfo

# Far more than a window goes each way unharmed, while another client reads nothing.
cat >bulk.py <<'PYTHON'
import os, socket, struct
def connect():
    link = socket.create_connection(("localhost", 6000 + int(os.environ["DISPLAY"][10:-2])))
    cookie = open(os.environ["XAUTHORITY"], "rb").read()[-16:]
    link.sendall(struct.pack(">cxHHHHxx20s", b"B", 11, 0, 18, 16, b"MIT-MAGIC-COOKIE-1") + cookie)
    replies = link.makefile("rb")
    setup = replies.read(4 * struct.unpack(">6xH", replies.read(8))[0])
    vendor, formats = struct.unpack_from(">H3xB", setup, 16)
    return link, replies, struct.unpack_from(">I", setup, 32 + (vendor + 3) // 4 * 4 + 8 * formats)[0]
link, replies, root = connect()
data = os.urandom(200_000)
for _ in range(20):  # ChangeProperty, appending to CUT_BUFFER0.
    link.sendall(struct.pack(">BBHIIIB3xI", 18, 2, 6 + len(data) // 4, root, 9, 31, 8, len(data)) + data)
fetch = struct.pack(">BBHIIIII", 20, 0, 6, root, 9, 0, 0, 1 << 24)
link.sendall(struct.pack(">BxH", 43, 1))
replies.read(32)
deaf = connect()
deaf[0].sendall(fetch * 8)
link.sendall(fetch)
print(replies.read(4 * struct.unpack(">4xI24x", replies.read(32))[0]) == data * 20)
PYTHON
expect_output True user srun --x11 python3 bulk.py

# A job that is submitted from inside does not inherit it.
user salloc -Q --x11 sbatch -Q --wait -o batch.out --wrap 'srun printenv DISPLAY'
expect_output "$DISPLAY" cat batch.out

expect_error 'No DISPLAY variable set' user env -u DISPLAY srun --x11 true
expect_error 'no X server answers at DISPLAY=localhost:8' user env DISPLAY=localhost:8 salloc --x11 true
expect_error 'is not all, batch, first or last' user srun --x11=some true
expect_error 'use srun or salloc' user sbatch --x11 --wrap true
no_cookies() { [[ -z $(on n1 find /var/spool -name 'x11-*') ]]; }
until_true no_cookies
