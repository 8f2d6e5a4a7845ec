#!/usr/bin/env bash
# One pull for many jobs, a killed pull, eviction, a full disk, and drover images.
# shellcheck source=tests/e2e/lib/images.sh
source "$(dirname "$0")/lib/images.sh"
start_registry
save_login "$HOME1"
start_server gate "$REGISTRY" "$TOP/open"
# An image takes 2 MiB.
start_with_cache CacheSize=5M
for name in a b c; do
  marked "$name"
  push_built "$name:1"
done
halts() { (($(grep -c halted "$TOP/gate.out") == $1)); }
images() { as user1 drover images "$@"; }
listed() { images -P -w c1 | tail -n +2 | cut -d'|' -f2,6,7 | sed "s/127.0.0.1:[0-9]*#//" | sort; }

# While a pull is under way, no process shows the password, and no file of the cache has it.
job=$(as user1 sbatch --parsable -w c1 --wrap "srun --container-image=$SERVER#a:1 true")
until_true halts 1
pair=$(printf %s "$REGISTRY_USER:$REGISTRY_PASSWORD" | base64 -w0)
printf '%s\n' "$REGISTRY_PASSWORD" "$pair" >"$TOP/secrets"
puller=$(pgrep -u user1 -f "^/[^ ]*skopeo --tmpdir=$TOP/")
expect_status 1 grep -laFf "$TOP/secrets" "/proc/$puller"/{cmdline,environ}
expect_status 1 grep -rlaFf "$TOP/secrets" "$TOP/cache"

# It is killed halfway.
scancel --signal=KILL --full "$job"
await_empty
until_true has_ended "$puller"
expect_output '' ls "$CACHE1/images"
expect_output '' listed
has_no_leftovers

# Eight jobs, with two tasks each, want it at once.
before=$(pulls_of a)
for _ in {1..8}; do
  as user1 sbatch -Q -w c1 -o 'many-%j.out' --wrap "srun -O -n2 --container-image=$SERVER#a:1 cat /mark"
done
until_true halts 2
all_run() { (($(squeue -hs -o %i | grep -c '\.0$') == 8)); }
until_true all_run
touch "$TOP/open"
await_empty
expect_equal 16 "$(cat many-*.out | grep -cx a)"
expect_output $((before + 2)) pulls_of a

# A terminal is shown the progress. A hit asks the registry nothing.
expect_match '#b:1: pulling [0-9.]+ .iB' \
  as user1 script -qec "srun -w c1 --container-image=$REGISTRY#b:1 true" /dev/null </dev/null
asked=$(wc -l <"$TOP/registry/log")
expect_output a inside "$SERVER#a:1" cat /mark
expect_equal "$asked" "$(wc -l <"$TOP/registry/log")" "a hit called the registry"

# The least recently used makes room, unless a container needs it.
expect_output c inside "$REGISTRY#c:1" cat /mark
expect_output $'image|idle|a:1\nimage|idle|c:1' listed
inside "$SERVER#a:1" --container-name=dev true
inside "$REGISTRY#c:1" true
inside "$REGISTRY#b:1" true
expect_output $'container|idle|dev\nimage|held|a:1\nimage|idle|b:1' listed
expect_output NODE bash -c "setpriv --reuid=user2 --regid=user2 --init-groups drover images -w c1 | cut -c1-4"

# The node is full, so the command goes through the user's own job.
job=$(as user1 sbatch --parsable -w c1 --exclusive -o held.out \
  --wrap "srun --container-name=dev sh -c 'echo up; exec sleep 1000'")
await_file held.out
expect_output $'container|running|dev\nimage|idle|b:1\nimage|running|a:1' listed
expect_error "c1: cannot remove dev: it is in use" images rm dev
expect_error "cannot reach c1" as user2 drover images -w c1 --wait 1
scancel "$job"
await_empty
expect_error "the container dev needs it" images rm -w c1 "$SERVER/a:1"
expect_error "no image or container is called" images rm -w c1 nothing
expect_output "c1: removed image $REGISTRY#b:1" images prune
expect_output "c1: removed container dev" images rm dev
expect_error dev as user1 srun --container-name=dev true
id=$(images -P -w c1 | tail -n 1 | cut -d'|' -f3)
expect_match '^c1: removed image .*#a:1$' images rm -w c1 "$id"

# The name of a container on a node that is down.
inside "$REGISTRY#c:1" --container-name=lost true
await_empty
scontrol update nodename=c1 state=drain reason=test
expect_error "unknown  lost" images
expect_error "cannot reach c1: it takes no jobs now" images rm lost
images rm --force lost
expect_match '^NODE' images
scontrol update nodename=c1 state=resume

mkdir -p "$TOP/cache/c2"
mount -t tmpfs -o size=1500k,mode=755 small "$TOP/cache/c2"
expect_error "the disk that holds $TOP/cache/c2/61001 is full" \
  as user1 srun -w c2 --container-image="$REGISTRY#a:1" true
expect_output '' find "$TOP/cache/c2/61001/v1" -mindepth 2
umount "$TOP/cache/c2"
await_empty
expect_output idle sinfo -h -n c2 -o %T
