"""The programs of tools/bench/solvers, and each library's way to run them."""
