# A daemon may start with any environment and no standard error. So under ThreadSanitizer it takes
# its options from a file beside the program, which is how tests/threads/run collects every report.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  file(CONFIGURE OUTPUT tsan_options.cc CONTENT [[
extern "C" const char* __tsan_default_options() { return "include_if_exists=%d/tsan.options"; }
]])
  target_sources(drover PRIVATE ${CMAKE_BINARY_DIR}/tsan_options.cc)
endif()
