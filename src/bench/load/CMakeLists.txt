# The agents' own logic is the real one. The rest of their library is for running jobs.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(bench-load ${sources} ${PROJECT_SOURCE_DIR}/src/agent/agent.cc)
group_sources(bench-load ${sources})
reuse_headers(bench-load common_headers)
target_link_libraries(bench-load PRIVATE wire ${fast_malloc})
set_target_properties(bench-load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bench)
