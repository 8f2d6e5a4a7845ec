# It takes sbatch's table of options and scontrol's ping, so that the API can't drift from those.
drover_library(gateway http shapes cli_submit cli_control)
