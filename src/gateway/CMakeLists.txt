# It takes sbatch's table of options, so that the API can't drift from that.
drover_library(gateway http shapes cli_submit)
