"""What kernels run on: the compiler and its cache, a vector type, and a scheduler."""
