drover_library(cli_drover cli_common cli_simulate cli_why cli_events cli_top cli_web cli_images cli_check cli_import controller dbd agent pod operator)
drover_program(drover MAIN drover_main.cc LIBRARIES cli_drover ${fast_malloc}
               ALIASES slurmctld slurmd slurmdbd slurmrestd sackd)
