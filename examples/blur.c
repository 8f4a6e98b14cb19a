/* Smooths a row of numbers through the C API. */
#include <stdio.h>
#include <stencilc/stencilc.h>

int main(void) {
  const char* program =
      "field x, y: f64[1D]\n"
      "param side: f64\n"
      "boundary x: edge\n"
      "y = side * (x[-1] + x[1]) + (1 - 2 * side) * x\n";
  const double x[] = {0, 0, 4, 0, 8};
  double y[5] = {0};
  const int64_t shape[] = {5};

  stencilc_kernel* kernel = NULL;
  stencilc_call* call = NULL;
  const int failed = stencilc_compile(program, NULL, &kernel) || stencilc_call_new(kernel, &call) ||
                     stencilc_set_const_array(call, "x", x, STENCILC_F64, 1, shape, NULL) ||
                     stencilc_set_array(call, "y", y, STENCILC_F64, 1, shape, NULL) ||
                     stencilc_set_real(call, "side", 0.25) || stencilc_run(call, 1);
  if (failed) {
    puts(stencilc_last_error());
  } else {
    printf("%g %g %g %g %g\n", y[0], y[1], y[2], y[3], y[4]);
  }
  stencilc_call_free(call);
  stencilc_kernel_free(kernel);
  return failed;
}
