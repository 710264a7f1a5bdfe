"""What every layer runs on: compiled kernels, threads, progress and checks of arguments."""
