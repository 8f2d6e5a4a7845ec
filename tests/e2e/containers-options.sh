#!/usr/bin/env bash
# Each --container-* option, its variable, and the site's defaults.
# shellcheck disable=SC2016
# shellcheck source=tests/e2e/lib/harness.sh
source "$(dirname "$0")/lib/harness.sh"
needs_root
# shellcheck source=tests/containers/lib.sh
source "$HARNESS/../../containers/lib.sh"
needs_containers
image=$TOP/image
new_rootfs "$image"
add_script "$image" bin/entry 'echo entering' 'export ENTERED=yes' '[ -z "$REFUSE" ] || exit 3' 'exec "$@"'
user mkdir data
install -d -o user1 "$TOP/outside"
ln -s /run "$image/linked"
ln -s "/oldroot$TOP/outside" "$image/trap"
ln -s "$TOP/outside/passwd" "$image/etc/passwd"
archive_image "$TOP/app.tar" "$image" --config.env=WHO=image --config.env=SLURM_PROCID=9 \
  --config.workingdir=/app --config.entrypoint=/bin/entry
start_cluster
inside() { user srun -w c1 --container-image="$TOP/app.tar" "$@"; }

expect_output "/app user1 61001 user1 $HOME1" both inside sh -c 'echo $PWD $(id -un) $(id -u) $(id -gn) $HOME'
WHO=job LC_ALL=C expect_output 'image 0 unset' inside sh -c 'echo $WHO $SLURM_PROCID ${LANG-${LC_ALL-unset}}'
WHO=job expect_output 'job C.UTF-8' inside --container-env=WHO,LANG sh -c 'echo $WHO $LANG'
expect_output /bin inside --container-workdir=/bin pwd
expect_error 'working folder /nowhere' inside --container-workdir=/nowhere true

# Mounts.
inside test -d "$HOME1/data"
expect_status 1 inside --no-container-mount-home test -d "$HOME1/data" 2>/dev/null
PYXIS_CONTAINER_MOUNT_HOME=0 expect_status 1 inside test -d "$HOME1/data" 2>/dev/null
inside --container-mounts=./data:/a --container-mounts=tmpfs:/b,data:/linked/c:ro+rprivate \
  sh -c 'echo hi >/a/file && touch /b/file && [ "$(cat /run/c/file)" = hi ] && ! touch /run/c/new 2>/dev/null'
expect_output file ls data
inside --container-mounts=data:/trap/made true
expect_output "" ls "$TOP/outside"
expect_error "mount source $HOME1/missing on node c1: No such file" inside --container-mounts=missing:/a true
expect_error "umount is not supported" inside --container-mounts=umount:/sys true
expect_error 'not a mount flag' inside --container-mounts=data:/a:noexec true
expect_error 'not a full path' inside --container-mounts=data:a true
expect_error "container's root" inside --container-mounts=data:/ true

expect_error 'Read-only file system' inside --container-readonly touch /new
inside --container-readonly touch /tmp/new
expect_status 1 inside test -e /tmp/new 2>/dev/null

# Root inside is the user outside.
expect_output 0 inside --container-remap-root sh -c 'touch /root/by-root && chown 5:5 /root/by-root && id -u'
expect_output user1 stat -c %U by-root
expect_error 'Permission denied' inside --container-remap-root --container-mounts=/etc:/host touch /host/new
expect_output 'CapEff: 0000000000000000' inside awk '/^CapEff/ { $1 = $1; print }' /proc/self/status

expect_output no both inside sh -c 'echo ${ENTERED:-no}'
expect_output $'yes\nyes' both inside -n2 --container-entrypoint sh -c 'echo $ENTERED'
expect_output entering both inside -n2 --container-entrypoint --container-entrypoint-log true
REFUSE=1 expect_error 'ended without running its arguments: entering' inside --container-entrypoint true

for kind in net ipc uts pid; do
  expect_output "$(readlink /proc/self/ns/$kind)" inside readlink /proc/self/ns/$kind
done
own=$(inside --container-unshare=net,ipc,uts sh -c 'for kind in net ipc uts; do readlink /proc/self/ns/$kind; done')
expect_equal 6 "$({ echo "$own" && readlink /proc/self/ns/{net,ipc,uts}; } | sort -u | wc -l)"
expect_error 'not net, ipc or uts' inside --container-unshare=pid true

# What is saved is an image, with its variables, that a bare file name finds.
inside --container-save=env.sqsh sh -c 'echo kept >/note; rm /bin/entry'
expect_output 'kept image' user srun --container-image=env.sqsh sh -c 'test ! -e /bin/entry && echo $(cat /note) $WHO'
PYXIS_CONTAINER_IMAGE=env.sqsh expect_output kept user srun cat /note
expect_output kept user salloc -Q --container-image=env.sqsh srun cat /note
expect_error 'cannot save the container as /env.sqsh' inside --container-save=/env.sqsh true
expect_match 'workdir does nothing without' both user srun --container-workdir=/ true

# The site's defaults, and pyxis's.
mkdir "$CLUSTER/plugstack.conf.d" "$TOP/site"
echo 'include plugstack.conf.d/*.conf' >"$CLUSTER/plugstack.conf"
echo 'required /usr/lib/slurm/spank_pyxis.so execute_entrypoint=1 remap_root=1' >"$CLUSTER/plugstack.conf.d/pyxis.conf"
containers_conf MountHome=no Writable=no "Mounts=$TOP/site:/site" "CacheFolder=$TOP/cache/%n"
scontrol reconfigure
follows_site() { [[ $(inside sh -c 'test -d /site -a ! -d $HOME/data && ! touch /new && echo $ENTERED $(id -u)') == 'yes 0' ]]; }
until_true follows_site
expect_output '700 user1' stat -c '%a %U' "$TOP/cache/c1/61001"
expect_output 61001 inside --no-container-remap-root --container-writable --container-mount-home \
  --no-container-entrypoint sh -c 'touch /new && test -d $HOME/data && echo $ENTERED $(id -u)'
chmod 777 "$TOP/cache/c1"
expect_error 'no one else may write to it' inside true
await_empty
expect_output idle sh -c 'sinfo -h -o %T | sort -u'
