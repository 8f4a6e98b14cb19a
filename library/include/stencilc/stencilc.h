/* The C API. Every function that can fail returns a status, and none aborts. */
#pragma once

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming): this is C. */
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum stencilc_status {
  STENCILC_OK = 0,
  STENCILC_PROGRAM_ERROR = 1,   /* The program is wrong whatever it is run on. */
  STENCILC_ARGUMENT_ERROR = 2,  /* An array or a value does not suit the program. */
  STENCILC_SCHEDULE_ERROR = 3,  /* The schedule is illegal or does not fit. */
  STENCILC_TOOLCHAIN_ERROR = 4, /* Clang or NVRTC is missing, or has failed. */
  STENCILC_DEVICE_ERROR = 5,    /* The device is missing, is out of memory, or has failed. */
  STENCILC_INTERNAL_ERROR = 6
} stencilc_status;

/* The values of a `type` argument. */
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
  STENCILC_C64 = 11,  /* float _Complex */
  STENCILC_C128 = 12, /* double _Complex */
  STENCILC_F16 = 13,  /* IEEE 754 binary16 */
  STENCILC_BF16 = 14  /* bfloat16 */
};

/* Zeros and null pointers mean the defaults. */
typedef struct stencilc_options {
  const char* target;   /* "cpu", "cuda", "cuda:1", "reference" */
  const char* math;     /* "reproducible" or "exact" */
  const char* schedule; /* "depth=4,rows=2" */
  int64_t threads;
  int64_t flush_subnormals;
  int64_t reserved[3];
} stencilc_options;

/* A checked program. Threads may share one. */
typedef struct stencilc_kernel stencilc_kernel;
/* A kernel with its arguments, for one thread at a time. It may outlive the kernel's handle. */
typedef struct stencilc_call stencilc_call;

const char* stencilc_version(void);
/* The message of this thread's last failure. It is valid until the next one. */
const char* stencilc_last_error(void);

/* `options` may be null. Code is generated when a call first runs. */
stencilc_status stencilc_compile(const char* text, const stencilc_options* options, stencilc_kernel** kernel);
void stencilc_kernel_free(stencilc_kernel* kernel);

stencilc_status stencilc_call_new(const stencilc_kernel* kernel, stencilc_call** call);
void stencilc_call_free(stencilc_call* call);

/* Lends memory on the kernel's device to a field, or gives a parameter table from host memory.
   `rank` counts component axes too. `strides` count elements; null means dense in C order. */
stencilc_status stencilc_set_array(stencilc_call* call, const char* name, void* data, int type, int rank,
                                   const int64_t* shape, const int64_t* strides);
/* The same for memory that the kernel must not write. */
stencilc_status stencilc_set_const_array(stencilc_call* call, const char* name, const void* data, int type,
                                         int rank, const int64_t* shape, const int64_t* strides);
stencilc_status stencilc_set_real(stencilc_call* call, const char* name, double value);
stencilc_status stencilc_set_integer(stencilc_call* call, const char* name, int64_t value);
stencilc_status stencilc_set_complex(stencilc_call* call, const char* name, double real, double imag);
/* A cudaStream_t to queue GPU work on. */
stencilc_status stencilc_set_stream(stencilc_call* call, void* stream);
/* The value of `step` in the next step. It starts at 0 and counts on from run to run. */
stencilc_status stencilc_set_step(stencilc_call* call, int64_t step);
/* Reads that value. After a run that has met a bad index, it is the step that failed. */
stencilc_status stencilc_get_step(const stencilc_call* call, int64_t* step);

/* Checks the arguments if an array has changed, and runs. GPU work is only queued. */
stencilc_status stencilc_run(stencilc_call* call, int64_t steps);
/* The value that a reduction had in the last step of the last run. */
stencilc_status stencilc_reduction(const stencilc_call* call, const char* name, double* value);
stencilc_status stencilc_complex_reduction(const stencilc_call* call, const char* name, double* real,
                                           double* imag);
/* The value that a state has now. It goes on from run to run, until it is set like a parameter. */
stencilc_status stencilc_state(stencilc_call* call, const char* name, double* value);
stencilc_status stencilc_complex_state(stencilc_call* call, const char* name, double* real, double* imag);
stencilc_status stencilc_synchronize(stencilc_call* call);
/* The plan of such a run. The text is valid until the call is next explained, or is freed. */
stencilc_status stencilc_explain(stencilc_call* call, int64_t steps, const char** text);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming) */
