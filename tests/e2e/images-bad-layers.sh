#!/usr/bin/env bash
# Layers and archives whose paths and links lead out of the tree change nothing outside it.
# shellcheck source=tests/e2e/lib/images.sh
source "$(dirname "$0")/lib/images.sh"
start_with_cache

# The user may write here, so only the unpacking stands in the way.
outside=$TOP/outside
install -d -o user1 "$outside"
as user1 sh -c "echo kept >$outside/file"
state() { find "$outside" -printf '%p %y %m %n %s %T@\n' && cat "$outside/file"; }
before=$(state)

# write_tar FILE ENTRY...: each is NAME, NAME->TARGET for a symbolic link, or NAME=>TARGET for a hard one.
write_tar() {
  python3 - "$@" <<'END'
import io, sys, tarfile
with tarfile.open(sys.argv[1], "w") as archive:
    for entry in sys.argv[2:]:
        info = tarfile.TarInfo(entry)
        for sign, kind in (("->", tarfile.SYMTYPE), ("=>", tarfile.LNKTYPE)):
            if sign in entry:
                info.name, info.linkname = entry.split(sign)
                info.type = kind
        info.size = 4 if info.isfile() else 0
        archive.addfile(info, io.BytesIO(b"bad\n"))
END
}
with_layer() {
  marked good
  write_tar layer.tar "${@:2}"
  umoci raw add-layer --image "$BUILT" layer.tar
  own_skopeo copy --quiet "oci:$BUILT" "oci-archive:$1"
}
up=../../../../../../../../../../../..$outside

# These land inside the image, where the same paths lead when it runs.
with_layer paths.tar "$up/dots" "$outside/absolute" "out->$outside" out/linked "up->$up" up/climbed \
  "leaf->$outside/file" leaf out/.wh.file
expect_output bad inside paths.tar cat /leaf
expect_output $'absolute\nclimbed\ndots\nlinked' ls "$CACHE1"/images/*/rootfs"$outside"

with_layer hard.tar "hard=>$up/file" hard
expect_error "cannot get the image" inside hard.tar true
with_layer root.tar ".->$outside" dropped
try inside root.tar true >/dev/null

# The archive around an image.
write_tar around.tar "out->$outside" out/linked "$up/dots" oci-layout
expect_error "cannot get the image" inside around.tar true

# A squashfs file's settings are not read through its links.
echo LEAKED=yes >"$TOP/environment"
ln -s "$TOP/environment" "$TOP/tree/etc/environment"
mksquashfs "$TOP/tree" env.sqsh -quiet -no-progress -mem 64M -noD
expect_output '' inside env.sqsh /bin/sh -c "echo \$LEAKED"

as user1 drover images -w c1 prune >/dev/null
expect_output '' ls "$CACHE1/images"
expect_equal "$before" "$(state)" "something outside has changed"
await_empty
expect_output idle sinfo -h -n c1 -o %T
