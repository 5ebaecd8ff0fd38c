"""Windows onto ranks, and the messages between them. The only importer of mpi4py."""
