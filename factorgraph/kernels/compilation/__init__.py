"""From the source of kernels to machine code: built when the package is installed, then loaded."""
