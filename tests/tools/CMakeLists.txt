ranklap_add_program(command_jobs SOURCES command_jobs.cpp LINK ranklap::mpi MPI)
ranklap_add_program(slow_runs SOURCES slow_runs.cpp LINK ranklap_prebuilt_pmpi MPI)
