"""Many files as one input, whatever their layout. Each file is a *part*."""
