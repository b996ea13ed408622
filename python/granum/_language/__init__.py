"""What kernels can call beyond Python and NumPy, with the same meaning outside a kernel."""
