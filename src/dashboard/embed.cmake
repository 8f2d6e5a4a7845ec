# cmake -DFOLDER=... -DOUTPUT=... -P embed.cmake: writes the source that defines SiteFiles().
file(GLOB_RECURSE names RELATIVE ${FOLDER} ${FOLDER}/*.html ${FOLDER}/*.css ${FOLDER}/*.js ${FOLDER}/*.svg)
foreach(name ${names})
  file(SHA1 ${FOLDER}/${name} digest)
  file(READ ${FOLDER}/${name} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${hex}")
  string(APPEND rows "    {\"${name}\", \"${digest}\", \"${bytes}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"dashboard/site_files.h\"

std::span<const drover::dashboard::SiteFile> drover::dashboard::SiteFiles() {
  static constexpr SiteFile kFiles[] = {
${rows}  };
  return kFiles;
}
")
