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
drover_program(drover-interactive MAIN interactive_main.cc LIBRARIES cli_interactive cli_visit daemon
               ALIASES srun salloc sstat sattach sbcast)
