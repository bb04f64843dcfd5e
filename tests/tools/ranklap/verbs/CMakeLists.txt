ranklap_add_program(command_jobs SOURCES command_jobs.cpp LINK ranklap::mpi MPI)
