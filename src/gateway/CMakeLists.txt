# A job's description is read by sbatch's own option table, so the two can't drift apart.
drover_library(gateway http shapes cli_submit)
