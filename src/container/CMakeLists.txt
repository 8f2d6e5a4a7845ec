# Linked in, since loading it would slow the start of every container.
find_library(YAML_LIBRARY NAMES libyaml.a yaml REQUIRED)
drover_library(container step image config ${YAML_LIBRARY})
drover_program(drover-container MAIN drover_container_main.cc LIBRARIES container)

# It runs in any image, so it may need nothing of the image's, and no sanitizer's library.
drover_program(drover-inside MAIN drover_inside_main.cc)
target_compile_options(drover-inside PRIVATE -fno-sanitize=all)
target_link_options(drover-inside PRIVATE -static -fno-sanitize=all)

add_dependencies(drover-step drover-container drover-inside)
