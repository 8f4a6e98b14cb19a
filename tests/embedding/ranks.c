/* Three ranks, of which the last two share a staggered grid through their own MPI communicator. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <stencilc/stencilc.h>
#include <string.h>

static void check(stencilc_status status) {
  if (status == STENCILC_OK) return;
  fprintf(stderr, "%s\n", stencilc_last_error());
  exit(1);
}

/* Only one rank asks to stop, and only that one reads the state. */
static int stop_at_four(int64_t steps_done, void* user) {
  double t = 0;
  if (user != NULL) check(stencilc_state(user, "t", &t));
  return user != NULL && steps_done == 4 && t == 4;
}

static void solve(MPI_Comm comm) {
  stencilc_communicator* ranks = NULL;
  stencilc_decomposition* parts = NULL;
  stencilc_kernel* kernel = NULL;
  stencilc_call* call = NULL;
  const int64_t grid = 9;
  int64_t first, cells, first_face, faces;
  int rank, size;
  double u[9] = {0}, w[10] = {0};
  check(stencilc_communicator_from_mpi(comm, &ranks));
  check(stencilc_communicator_rank(ranks, &rank));
  check(stencilc_communicator_size(ranks, &size));
  check(stencilc_decomposition_new(ranks, 1, &grid, NULL, STENCILC_C_ORDER, &parts));
  check(stencilc_decomposition_part(parts, STENCILC_THIS_RANK, &first, &cells));
  check(stencilc_compile("field u: f64[1D]; field w: f64[1D] faces 0; state t = 0; u += w[1] - w; t += 1",
                         NULL, &kernel));
  check(stencilc_call_new(kernel, &call));
  check(stencilc_set_decomposition(call, parts));
  stencilc_decomposition_free(parts);
  stencilc_communicator_free(ranks);
  check(stencilc_field_part(call, "w", &first_face, &faces));
  for (int64_t i = 0; i < faces; ++i) w[i] = (double)((first_face + i) * (first_face + i));
  check(stencilc_set_array(call, "u", u, STENCILC_F64, 1, &cells, NULL));
  check(stencilc_set_const_array(call, "w", w, STENCILC_F64, 1, &faces, NULL));

  /* A mistake of one rank must not leave the other waiting. */
  const stencilc_run_options mistakes[] = {{.callback = stop_at_four}, {.until = "t >"}};
  for (int i = 0; i < 2; ++i) {
    if (stencilc_run_with(call, 1, rank == 1 ? &mistakes[i] : NULL, NULL) != STENCILC_ARGUMENT_ERROR ||
        strstr(stencilc_last_error(), "(on rank 1)") == NULL)
      exit(2);
  }

  const stencilc_run_options options = {
      .every = 2, .callback = stop_at_four, .user = rank == 1 ? call : NULL};
  stencilc_run_result result;
  check(stencilc_run_with(call, 100, &options, &result));
  printf("%d of %d: %d steps, %d cells and %d faces from %d, last %g\n", rank, size, (int)result.steps,
         (int)cells, (int)faces, (int)first, u[cells - 1]);
  stencilc_call_free(call);
  stencilc_kernel_free(kernel);
}

int main(int argc, char** argv) {
  int rank;
  MPI_Comm comm;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &comm);
  if (rank > 0) solve(comm);
  MPI_Comm_free(&comm);
  MPI_Finalize();
  return 0;
}
