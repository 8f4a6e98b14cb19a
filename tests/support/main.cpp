#define CATCH_CONFIG_RUNNER
#include <cstdlib>

#include "support/catch.hpp"

int main(int argc, char** argv) {
  // Short runs would test only the quick plans. Those have tests of their own.
  setenv("STENCILC_QUICK_START", "0", 1);  // NOLINT(concurrency-mt-unsafe): there is no other thread yet.
  return Catch::Session().run(argc, argv);
}
