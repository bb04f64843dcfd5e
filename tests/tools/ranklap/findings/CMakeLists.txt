ranklap_add_program(coupled_job SOURCES coupled_job.c LINK ranklap_prebuilt_pmpi MPI)
ranklap_add_program(slow_runs SOURCES slow_runs.cpp LINK ranklap_prebuilt_pmpi MPI)
