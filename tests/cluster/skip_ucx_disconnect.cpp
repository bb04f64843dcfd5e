// With UCX over TCP, MPICH 4.0 often hangs in MPI_Finalize, with or without ranklap: a rank waits
// to close its connection to a peer that no longer answers (pmodels/mpich#6596). The cluster's jobs
// preload this, so that the connections end with the processes instead.
extern "C" void* ucp_disconnect_nb(void* /*endpoint*/) { return nullptr; }
