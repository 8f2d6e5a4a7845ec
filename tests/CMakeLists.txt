# Each script in e2e/ and each case in recorded/ is one test. Status 77 means skipped.
function(drover_script_test name label script)
  add_test(NAME ${label}/${name} COMMAND bash ${script} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${ARGN})
  set_tests_properties(${label}/${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

file(GLOB scripts CONFIGURE_DEPENDS e2e/*.sh)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  drover_script_test(${name} e2e ${script})
endforeach()

# An emulated guest has two processors, and is slow.
set_tests_properties(e2e/isolation-guest e2e/isolation-systemd e2e/package-systemd
                     PROPERTIES PROCESSORS 2 TIMEOUT 1200)
# Whichever of the package's tests comes first has to make the clean root.
set_tests_properties(e2e/package-five-hosts e2e/package-gpu-sharing PROPERTIES TIMEOUT 1200)

file(GLOB cases CONFIGURE_DEPENDS recorded/*.sh)
foreach(case ${cases})
  cmake_path(GET case STEM name)
  drover_script_test(${name} recorded ${CMAKE_CURRENT_SOURCE_DIR}/e2e/lib/recorded_case.sh ${name})
endforeach()

add_subdirectory(gpu)
add_subdirectory(faults)
