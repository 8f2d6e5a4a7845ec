# drover-manual is not installed: it writes the manual pages and the completion script that are.
drover_library(cli_manual cli_interactive cli_query cli_control cli_sacct cli_sacctmgr cli_sreport cli_sdiag cli_scrontab cli_seff cli_shares cli_visit cli_drover)
add_executable(drover-manual manual_main.cc)
target_link_libraries(drover-manual PRIVATE cli_manual)
set_target_properties(drover-manual PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tools)

set(share ${CMAKE_BINARY_DIR}/share)
add_custom_command(TARGET drover-manual POST_BUILD COMMAND drover-manual pages ${share})
install(DIRECTORY ${share}/ DESTINATION share)

set(page ${PROJECT_SOURCE_DIR}/docs/compatibility.md)
add_custom_target(update-docs COMMAND drover-manual update ${page})
if(BUILD_TESTING)
  add_test(NAME docs/compatibility COMMAND drover-manual check ${page})
  set_tests_properties(docs/compatibility PROPERTIES LABELS e2e)
endif()
