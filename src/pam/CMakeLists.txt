# It is loaded into sshd, so it uses none of Drover's libraries and exports only PAM's entry points.
add_library(pam_drover MODULE module.cc options.cc)
target_link_libraries(pam_drover PRIVATE pam)
target_link_options(pam_drover PRIVATE LINKER:--exclude-libs,ALL,--no-undefined)
set_target_properties(pam_drover PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set(link ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/pam_slurm_adopt.so)
add_custom_command(TARGET pam_drover POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink pam_drover.so ${link})
install(TARGETS pam_drover DESTINATION lib/${CMAKE_LIBRARY_ARCHITECTURE}/security)
install(FILES ${link} DESTINATION lib/${CMAKE_LIBRARY_ARCHITECTURE}/security)
