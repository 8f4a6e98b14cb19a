/** \file
 * The C API. Every function that can fail returns a status, and none aborts. The Fortran module
 * `stencilc.f90` wraps it.
 */
#pragma once

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How a function has ended. After a failure, `stencilc_last_error` says why. */
typedef enum stencilc_status {
  STENCILC_OK = 0,              /**< It has succeeded. */
  STENCILC_PROGRAM_ERROR = 1,   /**< The program is wrong whatever it is run on. */
  STENCILC_ARGUMENT_ERROR = 2,  /**< An array or a value does not suit the program. */
  STENCILC_SCHEDULE_ERROR = 3,  /**< The schedule is illegal or does not fit. */
  STENCILC_TOOLCHAIN_ERROR = 4, /**< Clang, NVRTC or MPI is missing, or has failed. */
  STENCILC_DEVICE_ERROR = 5,    /**< The device is missing, is out of memory, or has failed. */
  STENCILC_INTERNAL_ERROR = 6   /**< There is a fault in stencilc itself. */
} stencilc_status;

/** The values of a `type` argument. */
enum {
  STENCILC_I8 = 0,
  STENCILC_I16 = 1,
  STENCILC_I32 = 2,
  STENCILC_I64 = 3,
  STENCILC_U8 = 4,
  STENCILC_U16 = 5,
  STENCILC_U32 = 6,
  STENCILC_U64 = 7,
  STENCILC_F32 = 8,
  STENCILC_F64 = 9,
  STENCILC_BOOL = 10,
  STENCILC_C64 = 11,  /**< float _Complex */
  STENCILC_C128 = 12, /**< double _Complex */
  STENCILC_F16 = 13,  /**< IEEE 754 binary16 */
  STENCILC_BF16 = 14  /**< bfloat16 */
};

/** How a program is compiled. Zeros and null pointers mean the defaults. */
typedef struct stencilc_options {
  const char* target;       /**< "cpu", "cuda", "cuda:1" or "reference". */
  const char* math;         /**< "reproducible" or "exact". */
  const char* schedule;     /**< Choices for the planner, such as "depth=4,rows=2". */
  int64_t threads;          /**< The number of CPU threads. */
  int64_t flush_subnormals; /**< Unless this is 0, subnormal numbers are treated as 0. */
  int64_t reserved[3];      /**< Leave these at 0. */
} stencilc_options;

/** A checked program. Threads may share one. */
typedef struct stencilc_kernel stencilc_kernel;
/** A kernel with its arguments, for one thread at a time. It may outlive the kernel's handle. */
typedef struct stencilc_call stencilc_call;

/** The library's version, such as "0.1.0". */
const char* stencilc_version(void);
/** The message of this thread's last failure. It is valid until the next one. */
const char* stencilc_last_error(void);

/** Checks a program's text. `options` may be null. Code is generated when a call first runs. */
stencilc_status stencilc_compile(const char* text, const stencilc_options* options, stencilc_kernel** kernel);
/** Frees a kernel's handle. Like the other functions that free, it accepts null. */
void stencilc_kernel_free(stencilc_kernel* kernel);

/** Makes a call of the kernel, which has no arguments yet. */
stencilc_status stencilc_call_new(const stencilc_kernel* kernel, stencilc_call** call);
/** Frees a call, which must not be running. */
void stencilc_call_free(stencilc_call* call);

/** Lends memory on the kernel's device to a field, or gives a parameter table from host memory.
 * A table is copied by the end of the next run, so give it again whenever you change its values after that.
 * `rank` counts component axes too. `strides` count elements, and null means dense in C order. */
stencilc_status stencilc_set_array(stencilc_call* call, const char* name, void* data, int type, int rank,
                                   const int64_t* shape, const int64_t* strides);
/** Does the same for memory that the kernel must not write. */
stencilc_status stencilc_set_const_array(stencilc_call* call, const char* name, const void* data, int type,
                                         int rank, const int64_t* shape, const int64_t* strides);
/** Gives a parameter or a state a real value. */
stencilc_status stencilc_set_real(stencilc_call* call, const char* name, double value);
/** Gives a parameter or a state a whole value. */
stencilc_status stencilc_set_integer(stencilc_call* call, const char* name, int64_t value);
/** Gives a parameter or a state a complex value. */
stencilc_status stencilc_set_complex(stencilc_call* call, const char* name, double real, double imag);
/** Names the `cudaStream_t` that GPU work is queued on. */
stencilc_status stencilc_set_stream(stencilc_call* call, void* stream);
/** Sets the value of `step` in the next step. It starts at 0 and counts on from run to run. */
stencilc_status stencilc_set_step(stencilc_call* call, int64_t step);
/** Reads that value. After a run that has met a bad index, it is the step that failed. */
stencilc_status stencilc_get_step(const stencilc_call* call, int64_t* step);

/** A function that a run calls with the steps that it has done. It returns 0 to go on, or else stops the run.
 */
typedef int (*stencilc_callback)(int64_t steps_done, void* user);

/** What may end a run early, and what it calls on the way. Zeros and null pointers mean none. */
typedef struct stencilc_run_options {
  /** A condition on a reduction or a state, such as "residual < 1e-6", that ends the run. It is tested after
   * each `every` steps, or else after each step. A NaN ends the run with an error. */
  const char* until;
  /** The number of steps between two calls of `callback`, and between two tests of `until`. */
  int64_t every;
  /** It may use the arrays, read reductions and states, and set parameters and states. */
  stencilc_callback callback;
  /** It is called some ten times a second or more, while steps are under way. So it must use neither the
   * arrays nor the call. If it stops the run, the reductions may have no values. */
  stencilc_callback progress;
  /** It is passed to both functions as it is. */
  void* user;
  int64_t reserved[3]; /**< Leave these at 0. */
} stencilc_run_options;

/** How a run has ended. */
typedef struct stencilc_run_result {
  int64_t steps;   /**< The steps that were done, also if the run has failed. */
  int64_t reached; /**< 1 if `until` holds, and else 0. */
} stencilc_run_result;

/** Checks the arguments if an array has changed, and runs. GPU work is only queued. */
stencilc_status stencilc_run(stencilc_call* call, int64_t steps);
/** Runs at most `steps` steps in the same way. `options` and `result` may be null. */
stencilc_status stencilc_run_with(stencilc_call* call, int64_t steps, const stencilc_run_options* options,
                                  stencilc_run_result* result);
/** Reads the value that a reduction had in the last step that was done. */
stencilc_status stencilc_reduction(const stencilc_call* call, const char* name, double* value);
/** Does the same for a complex reduction. */
stencilc_status stencilc_complex_reduction(const stencilc_call* call, const char* name, double* real,
                                           double* imag);
/** Reads the value that a state has now. It goes on from run to run, until it is set like a parameter.
 * This checks the arguments if an array has changed. */
stencilc_status stencilc_state(stencilc_call* call, const char* name, double* value);
/** Does the same for a complex state. */
stencilc_status stencilc_complex_state(stencilc_call* call, const char* name, double* real, double* imag);
/** Waits for the queued GPU work. */
stencilc_status stencilc_synchronize(stencilc_call* call);
/** Describes a run of so many steps. The text is valid until the call is next explained, or is freed. */
stencilc_status stencilc_explain(stencilc_call* call, int64_t steps, const char** text);

/** Processes that work together through MPI. All of them must make each collective call, in the same order.
 */
typedef struct stencilc_communicator stencilc_communicator;
/** A grid that is cut into one box for each rank. A rank's arrays hold its own cells and no halo. */
typedef struct stencilc_decomposition stencilc_decomposition;

/** Gives all the ranks that `mpirun` has started, or else this process alone. It starts MPI unless the
 * program has, so the program need not link with MPI. Collective. */
stencilc_status stencilc_communicator_world(stencilc_communicator** communicator);
/** Gives the ranks of an MPI communicator, which is named by its Fortran handle. Collective. */
stencilc_status stencilc_communicator_from_handle(int64_t handle, stencilc_communicator** communicator);
/** Does the same for an `MPI_Comm`. It is a macro, so that only the code that uses it needs `mpi.h`. */
#define stencilc_communicator_from_mpi(comm, communicator) \
  stencilc_communicator_from_handle(MPI_Comm_c2f(comm), (communicator))
/** Frees the handle. Decompositions that were made from it stay valid. */
void stencilc_communicator_free(stencilc_communicator* communicator);
/** Reads this process's number, which counts from 0. */
stencilc_status stencilc_communicator_rank(const stencilc_communicator* communicator, int* rank);
/** Reads the number of ranks. */
stencilc_status stencilc_communicator_size(const stencilc_communicator* communicator, int* size);
/** Reads the number of the GPU for this rank. The ranks of a machine take its GPUs in turn. */
stencilc_status stencilc_communicator_gpu(const stencilc_communicator* communicator, int* gpu);

/** The values of a `layout` argument. */
enum {
  STENCILC_C_ORDER = 0,      /**< The last axis is the fastest in memory. */
  STENCILC_FORTRAN_ORDER = 1 /**< The first axis is the fastest in memory. */
};
/** Stands for the calling process, where a rank is named. */
enum { STENCILC_THIS_RANK = -1 };

/** Cuts a grid among the ranks. `split` has the number of parts along each axis; a 0, or a null pointer,
 * leaves the choice open. `layout` says how the arrays lie, so that cuts go across their slow axes. */
stencilc_status stencilc_decomposition_new(const stencilc_communicator* communicator, int axes,
                                           const int64_t* shape, const int64_t* split, int layout,
                                           stencilc_decomposition** parts);
/** Frees the handle. Calls that were given it keep their own copy. */
void stencilc_decomposition_free(stencilc_decomposition* parts);
/** Reads the coordinates of a rank's first cell and the shape of its part, which may be empty. Both have an
 * entry for each axis of the grid. */
stencilc_status stencilc_decomposition_part(const stencilc_decomposition* parts, int rank, int64_t* first,
                                            int64_t* shape);
/** Says that the call's arrays on the grid are this rank's parts, or with null that they are whole. Running,
 * explaining and the check of changed arrays are then collective. */
stencilc_status stencilc_set_decomposition(stencilc_call* call, const stencilc_decomposition* parts);
/** Reads this rank's part of one field's whole array, which differs from the grid's for a staggered field, a
 * strip or each row of a movie. Set the decomposition first, and any parameter that bounds the strip. */
stencilc_status stencilc_field_part(const stencilc_call* call, const char* name, int64_t* first,
                                    int64_t* shape);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */
