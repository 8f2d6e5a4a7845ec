if(NOT BUILD_TESTING AND NOT DROVER_FUZZ)
  return()
endif()

drover_library(fuzz cli_scrontab cli_query cli_sacct http mpi simulate store core)
target_link_options(fuzz INTERFACE LINKER:--wrap=open,--wrap=glob)
# Every build with tests compiles this, so that lint sees it. Only libFuzzer gives it a main().
add_library(fuzz_entry OBJECT fuzz_main.cc)

if(DROVER_FUZZ)
  # The whole of these libraries would double the time of this build.
  add_library(fuzz_borrowed STATIC ../cli/import/past_jobs.cc ../cli/launch/multi_prog.cc
                                   ../container/cdi.cc
                                   ../controller/jwt.cc ../gateway/job_description.cc
                                   ../gateway/job_fields.cc ../gateway/request_body.cc
                                   ../step/stream_messages.cc ../step/visit_messages.cc)
  target_link_libraries(fuzz_borrowed PRIVATE cli_submit image simulate ${YAML_LIBRARY})
  target_link_libraries(fuzz PUBLIC fuzz_borrowed)
  add_executable(drover-fuzz)
  target_link_libraries(drover-fuzz PRIVATE fuzz_entry fuzz)
  target_link_options(drover-fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_link_libraries(fuzz PUBLIC controller gateway step container cli_import cli_launch)
  target_compile_options(fuzz PRIVATE -O0)
  set_target_properties(fuzz PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
