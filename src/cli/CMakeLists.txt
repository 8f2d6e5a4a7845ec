foreach(part common json submit query control sacct sacctmgr seff shares sreport sdiag scrontab launch visit interactive simulate why events top web images check import drover manual)
  add_subdirectory(${part})
endforeach()

drover_program(drover-client MAIN client_main.cc
               LIBRARIES cli_submit cli_query cli_control cli_sacct cli_sacctmgr cli_seff cli_shares
                         cli_sreport cli_sdiag cli_scrontab
               ALIASES sbatch squeue sinfo scancel scontrol sacct sacctmgr seff sshare sprio
                       sreport sdiag scrontab)
# libc has ldexp too. Naming it first spares each command the loading of libm.
target_link_libraries(drover-client PRIVATE -l:libc.so.6)
# Relocating its tables would be a sixth of a command's time. It has no privilege and no listener.
target_link_options(drover-client PRIVATE -no-pie)
drover_program(drover-interactive MAIN interactive_main.cc LIBRARIES cli_interactive cli_visit daemon
               ALIASES srun salloc sstat sattach sbcast)
target_link_libraries(drover-interactive PRIVATE -l:libc.so.6)
