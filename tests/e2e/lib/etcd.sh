# shellcheck shell=bash
# A real etcd on this host's loopback, for after the harness. It needs no root.
#
#   start_etcd COUNT [OPTION...]   Starts that many members, sets $endpoints and waits for a quorum.
#                                  With SCHEME=https, the options must give the certificates.
#   start_member NUMBER            From 1. Again, with the same options.
#   stop_member NUMBER
#   etcd_says REGEX                A line of `drover etcd status` matches.
command -v etcd >/dev/null || skip 'this test needs etcd'

member_pids=() member_options=() client_urls=() peer_urls=()

# Below those that the kernel hands out, since any other test's connection could take one of those
# before it is used.
free_ports() {
  python3 -c '
import contextlib, random, socket, sys
held = []
while len(held) < int(sys.argv[1]):
    with contextlib.suppress(OSError):
        held.append(socket.create_server(("127.0.0.1", random.randrange(10000, 32000))))
print(*(one.getsockname()[1] for one in held))' "$1"
}

start_member() {
  local i peers=()
  for i in "${!peer_urls[@]}"; do peers+=("e$i=${peer_urls[i]}"); done
  mkdir -p "$CLUSTER/log"
  : >"$CLUSTER/log/e$1.log"
  etcd --name "e$1" --data-dir "$TOP/e$1" --initial-cluster "$(IFS=, && echo "${peers[*]}")" \
    --listen-client-urls "${client_urls[$1]}" --advertise-client-urls "${client_urls[$1]}" \
    --listen-peer-urls "${peer_urls[$1]}" --initial-advertise-peer-urls "${peer_urls[$1]}" \
    "${member_options[@]}" >>"$CLUSTER/log/e$1.log" 2>&1 &
  member_pids[$1]=$!
  disown
}

stop_member() {
  kill -KILL "${member_pids[$1]}"
  until_true has_ended "${member_pids[$1]}"
}

start_etcd() {
  local i ports
  read -ra ports < <(free_ports $((2 * $1)))
  member_options=("${@:2}")
  for ((i = 1; i <= $1; i++)); do
    client_urls[i]=${SCHEME:-http}://127.0.0.1:${ports[2 * i - 2]}
    peer_urls[i]=http://127.0.0.1:${ports[2 * i - 1]}
  done
  for ((i = 1; i <= $1; i++)); do start_member "$i"; done
  for ((i = 1; i <= $1; i++)); do until_true grep -q 'ready to serve client' "$CLUSTER/log/e$i.log"; done
  # shellcheck disable=SC2034
  endpoints=$(IFS=, && echo "${client_urls[*]}")
}

etcd_says() { local text && text=$(drover etcd status) && grep -qE -- "$1" <<<"$text"; }
