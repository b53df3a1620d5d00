// libcuda.so.1 has nothing of its own: the library that it loads has all of the driver.
