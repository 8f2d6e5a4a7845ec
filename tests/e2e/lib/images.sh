# shellcheck shell=bash
# For the tests of images and their cache. Source it in place of harness.sh.
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "${BASH_SOURCE[0]}")/harness.sh"
needs_root
# shellcheck source=tests/e2e/lib/registry.sh
source "$HARNESS/registry.sh"
needs_image_tools
as user1 bwrap --ro-bind / / true 2>/dev/null || skip "this test needs bubblewrap and user namespaces"

HOME1=$CLUSTER/home/user1
CACHE1=$TOP/cache/c1/61001/v1
export HOME1 CACHE1

# start_with_cache [LINE...]: those of containers.conf.
# shellcheck disable=SC2120
start_with_cache() {
  printf '%s\n' "CacheFolder=$TOP/cache/%n" "$@" >"$CLUSTER/containers.conf"
  start_cluster
}

# inside IMAGE COMMAND...: as user1, on c1.
inside() { as user1 srun -w c1 --container-image="$1" "${@:2}"; }

# marked TEXT: an image whose /mark holds that.
marked() {
  [[ -d $TOP/tree ]] || new_rootfs "$TOP/tree"
  echo "$1" >"$TOP/tree/mark"
  build_image "$TOP/tree"
}

# start_server KIND ARGUMENT...: one of registry_servers.py's. Sets $SERVER to its HOST:PORT.
start_server() {
  python3 "$HARNESS/registry_servers.py" "$@" >"$TOP/$1.out" 2>"$TOP/$1.log" &
  disown
  await_file "$TOP/$1.out"
  SERVER=127.0.0.1:$(head -n 1 "$TOP/$1.out")
  export SERVER
}

has_no_leftovers() { [[ -z $(find "$CACHE1/scratch" -mindepth 1 -print -quit) ]]; }
