drover_library(step daemon wire mpi)
drover_program(drover-step MAIN drover_step_main.cc LIBRARIES step)
add_dependencies(drover-step drover-mpi)
