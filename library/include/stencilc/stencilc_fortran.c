/* The part of the Fortran module that reads array descriptors. Each Fortran compiler has its own layout for
 * them, so this file is compiled with the program, against that compiler's header. */
#include <ISO_Fortran_binding.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "stencilc.h"

/* The C API refuses this type. */
enum { kNoType = -1 };

static int type_of(CFI_type_t type) {
  /* Some of these codes are equal on some compilers, which rules out a switch. */
  if (type == CFI_type_int8_t) return STENCILC_I8;
  if (type == CFI_type_int16_t) return STENCILC_I16;
  if (type == CFI_type_int32_t) return STENCILC_I32;
  if (type == CFI_type_int64_t) return STENCILC_I64;
  if (type == CFI_type_float) return STENCILC_F32;
  if (type == CFI_type_double) return STENCILC_F64;
  if (type == CFI_type_Bool) return STENCILC_BOOL;
  if (type == CFI_type_float_Complex) return STENCILC_C64;
  if (type == CFI_type_double_Complex) return STENCILC_C128;
  return kNoType;
}

static int set_value(stencilc_call* call, const char* name, const CFI_cdesc_t* value) {
  void* const data = value->base_addr;
  int type = type_of(value->type);
  switch (value->rank == 0 ? type : kNoType) {
    case STENCILC_BOOL:
    case STENCILC_I8: return stencilc_set_integer(call, name, *(int8_t*)data);
    case STENCILC_I16: return stencilc_set_integer(call, name, *(int16_t*)data);
    case STENCILC_I32: return stencilc_set_integer(call, name, *(int32_t*)data);
    case STENCILC_I64: return stencilc_set_integer(call, name, *(int64_t*)data);
    case STENCILC_F32: return stencilc_set_real(call, name, *(float*)data);
    case STENCILC_F64: return stencilc_set_real(call, name, *(double*)data);
    case STENCILC_C64: return stencilc_set_complex(call, name, ((float*)data)[0], ((float*)data)[1]);
    case STENCILC_C128: return stencilc_set_complex(call, name, ((double*)data)[0], ((double*)data)[1]);
    default: break;
  }
  int64_t shape[CFI_MAX_RANK];
  int64_t strides[CFI_MAX_RANK];
  const CFI_index_t bytes = (CFI_index_t)value->elem_len;
  for (int axis = 0; axis < value->rank && type != kNoType; ++axis) {
    shape[axis] = value->dim[axis].extent;
    strides[axis] = value->dim[axis].sm / bytes;
    /* A component of a derived type may lie at strides that are not whole elements. */
    if (value->dim[axis].sm % bytes != 0) type = kNoType;
  }
  return stencilc_set_array(call, name, data, type, value->rank, shape, strides);
}

int stencilc_fortran_set(stencilc_call* const* call, const CFI_cdesc_t* name, const CFI_cdesc_t* value) {
  size_t length = name->elem_len;
  while (length > 0 && ((const char*)name->base_addr)[length - 1] == ' ') --length;
  char* const text = calloc(length + 1, 1);
  if (text == NULL) return STENCILC_INTERNAL_ERROR;
  memcpy(text, name->base_addr, length);
  const int status = set_value(*call, text, value);
  free(text);
  return status;
}
