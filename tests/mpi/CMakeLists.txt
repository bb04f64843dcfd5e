ranklap_add_mpi_doctest(flush_test SOURCES flush_test.cpp RANKS 1 2 5 TIMEOUT 120)
ranklap_add_program(jobs SOURCES jobs.cpp LINK ranklap::mpi MPI)
ranklap_add_program(plain_partner SOURCES plain_partner.cpp MPI)
ranklap_add_program(older_rank SOURCES older_rank.cpp MPI)
