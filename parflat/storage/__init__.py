"""Results and checkpoints, in one HDF5 file per run. The only importer of h5py."""
