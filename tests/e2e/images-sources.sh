#!/usr/bin/env bash
# Every source of images: tags, digests, indexes, both manifest formats, archives and squashfs files.
# shellcheck source=tests/e2e/lib/images.sh
source "$(dirname "$0")/lib/images.sh"
start_registry
save_login "$HOME1"
start_with_cache TagLifetime=0

marked one
push_built team/app:1
first=$(digest_of team/app:1)
expect_output one inside "$REGISTRY#team/app:1" cat /mark
expect_output one inside "docker://$REGISTRY/team/app@$first" cat /mark
expect_output one inside "$REGISTRY/team/app:1" cat /mark
expect_output 2 pulls_of team/app

# The tag moves, to an image in Docker's format.
marked two
push_built team/app:1 --format v2s2
expect_output two inside "$REGISTRY#team/app:1" cat /mark
expect_output one inside "$REGISTRY#team/app:1@$first" cat /mark

# An index, with a foreign image first and this node's in zstd.
own=$(own_skopeo inspect --format '{{.Architecture}}' "oci:$BUILT")
marked own
push_built multi:own --dest-compress-format zstd
# push_index TAG ARCHITECTURE=NAME:TAG...
push_index() {
  local entry manifest entries=
  for entry in "${@:2}"; do
    manifest=$(own_skopeo inspect --raw --tls-verify=false \
      --creds "$REGISTRY_USER:$REGISTRY_PASSWORD" "docker://$REGISTRY/${entry#*=}" | wc -c)
    entries+=",{\"mediaType\": \"application/vnd.oci.image.manifest.v1+json\", \"size\": $manifest,
      \"digest\": \"$(digest_of "${entry#*=}")\",
      \"platform\": {\"os\": \"linux\", \"architecture\": \"${entry%=*}\"}}"
  done
  python3 - "$REGISTRY" "$1" "$REGISTRY_USER:$REGISTRY_PASSWORD" "${entries#,}" <<'END'
import base64, http.client, sys
host, tag, login, entries = sys.argv[1:]
registry = http.client.HTTPConnection(host)
registry.request("PUT", f"/v2/multi/manifests/{tag}", '{"schemaVersion": 2, "manifests": [%s]}' % entries,
                 {"Authorization": "Basic " + base64.b64encode(login.encode()).decode(),
                  "Content-Type": "application/vnd.oci.image.index.v1+json"})
sys.exit(registry.getresponse().status != 201)
END
}
marked foreign
push_built multi:foreign
push_index latest mips64=multi:foreign "$own=multi:own"
push_index strange mips64=multi:foreign
expect_output own inside "$REGISTRY#multi" cat /mark
expect_output own inside "$REGISTRY#multi@$(digest_of multi:latest)" cat /mark
expect_error "not built for linux/$own, only for linux/mips64" inside "$REGISTRY#multi:strange" true
expect_error "$REGISTRY has no image of that name and tag" inside "$REGISTRY#team/app:none" true

# Plain HTTP is refused for a name that is not loopback's, until the site lists it.
echo '127.0.0.1 registry.test' >>"$TOP/etc/hosts"
save_login "$HOME1" registry.test
named="registry.test:${REGISTRY#*:}#team/app:1"
expect_error "speaks plain HTTP" inside "$named" true
echo PlainHttpRegistries=registry.test >>"$CLUSTER/containers.conf"
scontrol reconfigure
until_true inside "$named" true

# A registry that is down stops no image that the node has.
stop_registry
expect_output two inside "$REGISTRY#team/app:1" cat /mark
expect_error "$REGISTRY does not answer" inside "$REGISTRY#team/app:2" true

marked file
own_skopeo copy --quiet "oci:$BUILT" oci-archive:oci.tar
own_skopeo copy --quiet "oci:$BUILT" docker-archive:docker.tar
gzip -1 <docker.tar >'saved:1'
mksquashfs "$TOP/tree" env.sqsh -quiet -no-progress -mem 64M -noD
for file in oci.tar docker.tar docker-archive:saved:1 env.sqsh; do
  expect_output file inside "$file" cat /mark
done
echo changed >"$TOP/tree/mark"
mksquashfs "$TOP/tree" env.sqsh -quiet -no-progress -mem 64M -noD -noappend
expect_output changed inside env.sqsh cat /mark
chmod 600 env.sqsh
expect_error "Permission denied" inside env.sqsh true
head -c 5000 docker.tar >cut.tar
expect_error "neither a squashfs file nor a whole archive" inside cut.tar true

mount --bind /dev/null "$(command -v umoci)"
touch oci.tar
expect_error "install the package umoci" inside oci.tar true
until_true has_no_leftovers
await_empty
expect_output idle sinfo -h -n c1 -o %T
