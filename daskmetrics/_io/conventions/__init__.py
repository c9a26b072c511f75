"""What AnnData, xarray, netCDF and OME store on top of Zarr and HDF5."""
