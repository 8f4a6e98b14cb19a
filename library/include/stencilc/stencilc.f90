!> The Fortran interface, which wraps the C API of stencilc.h. Compile this file and stencilc_fortran.c with your
!> program.
!>
!> Every function returns a status, which is stencilc_ok unless stencilc_last_error() has a message. Arrays keep
!> their axes: the first index of a Fortran array runs along axis 0 of the program.
module stencilc
  use, intrinsic :: iso_c_binding
  implicit none
  private

  public :: stencilc_version, stencilc_last_error, stencilc_compile, stencilc_call_new, stencilc_free
  public :: stencilc_set, stencilc_set_pointer, stencilc_set_stream, stencilc_set_step, stencilc_get_step
  public :: stencilc_callback, stencilc_run, stencilc_reduction, stencilc_state, stencilc_synchronize
  public :: stencilc_explain, stencilc_communicator_new, stencilc_communicator_rank, stencilc_communicator_size
  public :: stencilc_communicator_gpu, stencilc_decomposition_new, stencilc_decomposition_part
  public :: stencilc_set_decomposition, stencilc_field_part

  !> The statuses.
  integer(c_int), parameter, public :: stencilc_ok = 0, stencilc_program_error = 1, stencilc_argument_error = 2, &
    stencilc_schedule_error = 3, stencilc_toolchain_error = 4, stencilc_device_error = 5, &
    stencilc_internal_error = 6
  !> The types of elements, for stencilc_set_pointer.
  integer(c_int), parameter, public :: stencilc_i8 = 0, stencilc_i16 = 1, stencilc_i32 = 2, stencilc_i64 = 3, &
    stencilc_u8 = 4, stencilc_u16 = 5, stencilc_u32 = 6, stencilc_u64 = 7, stencilc_f32 = 8, stencilc_f64 = 9, &
    stencilc_bool = 10, stencilc_c64 = 11, stencilc_c128 = 12, stencilc_f16 = 13, stencilc_bf16 = 14

  integer, parameter :: i64 = c_int64_t
  integer(c_int), parameter :: fortran_order = 1, this_rank = -1
  integer, parameter :: most_axes = 9

  !> A checked program.
  type, public :: stencilc_kernel
    type(c_ptr) :: handle = c_null_ptr
  end type
  !> A kernel with its arguments.
  type, public, bind(c) :: stencilc_call
    type(c_ptr) :: handle = c_null_ptr
  end type
  !> Processes that work together through MPI.
  type, public :: stencilc_communicator
    type(c_ptr) :: handle = c_null_ptr
  end type
  !> A grid that is cut into one box for each rank.
  type, public :: stencilc_decomposition
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c) :: compile_options
    type(c_ptr) :: target = c_null_ptr, math = c_null_ptr, schedule = c_null_ptr
    integer(i64) :: threads = 0, flush_subnormals = 0, reserved(3) = 0
  end type
  type, bind(c) :: run_options
    type(c_ptr) :: until = c_null_ptr
    integer(i64) :: every = 0
    type(c_funptr) :: callback = c_null_funptr, progress = c_null_funptr
    type(c_ptr) :: user = c_null_ptr
    integer(i64) :: reserved(3) = 0
  end type
  type, bind(c) :: run_result
    integer(i64) :: steps = 0, reached = 0
  end type

  abstract interface
    !> A function that a run calls with the steps that it has done. It returns 0 to go on.
    integer(c_int) function stencilc_callback(steps_done, user) bind(c)
      import
      integer(c_int64_t), value :: steps_done
      type(c_ptr), value :: user
    end function
  end interface

  interface
    !> Gives a parameter or a state a number, or lends an array to a field. The array may be a section, or a
    !> component such as cells%y. It must have the TARGET attribute, and must stay where it is while the call uses it.
    integer(c_int) function stencilc_set(job, name, value) bind(c, name="stencilc_fortran_set")
      import
      type(stencilc_call), intent(in) :: job
      character(*, c_char), intent(in) :: name
      type(*), target :: value(..)
    end function
  end interface
  !> Reads the value that a reduction had in the last step that was done.
  interface stencilc_reduction
    module procedure real_reduction, complex_reduction
  end interface
  !> Reads the value that a state has now.
  interface stencilc_state
    module procedure real_state, complex_state
  end interface
  !> Frees a handle of any of the four kinds.
  interface stencilc_free
    module procedure free_kernel, free_call, free_communicator, free_decomposition
  end interface

  ! The C functions, in groups of one form.
  abstract interface
    type(c_ptr) function gives_text() bind(c)
      import
    end function
    subroutine frees(handle) bind(c)
      import
      type(c_ptr), value :: handle
    end subroutine
    integer(c_int) function takes_pointer(handle, pointer) bind(c)
      import
      type(c_ptr), value :: handle, pointer
    end function
    integer(c_int) function gives_integer(handle, number) bind(c)
      import
      type(c_ptr), value :: handle
      integer(c_int), intent(out) :: number
    end function
    integer(c_int) function gives_real(handle, name, number) bind(c)
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(out) :: number
    end function
    integer(c_int) function gives_complex(handle, name, re, im) bind(c)
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), intent(out) :: re, im
    end function
  end interface
  procedure(gives_text), bind(c, name="stencilc_version") :: c_version
  procedure(gives_text), bind(c, name="stencilc_last_error") :: c_last_error
  procedure(frees), bind(c, name="stencilc_kernel_free") :: c_kernel_free
  procedure(frees), bind(c, name="stencilc_call_free") :: c_call_free
  procedure(frees), bind(c, name="stencilc_communicator_free") :: c_communicator_free
  procedure(frees), bind(c, name="stencilc_decomposition_free") :: c_decomposition_free
  procedure(takes_pointer), bind(c, name="stencilc_set_stream") :: c_set_stream
  procedure(takes_pointer), bind(c, name="stencilc_set_decomposition") :: c_set_decomposition
  procedure(gives_integer), bind(c, name="stencilc_communicator_rank") :: c_rank
  procedure(gives_integer), bind(c, name="stencilc_communicator_size") :: c_size
  procedure(gives_integer), bind(c, name="stencilc_communicator_gpu") :: c_gpu
  procedure(gives_real), bind(c, name="stencilc_reduction") :: c_reduction
  procedure(gives_real), bind(c, name="stencilc_state") :: c_state
  procedure(gives_complex), bind(c, name="stencilc_complex_reduction") :: c_complex_reduction
  procedure(gives_complex), bind(c, name="stencilc_complex_state") :: c_complex_state

  interface
    integer(c_size_t) function c_length(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
    integer(c_int) function c_compile(text, options, kernel) bind(c, name="stencilc_compile")
      import
      character(kind=c_char), intent(in) :: text(*)
      type(compile_options), intent(in) :: options
      type(c_ptr), intent(out) :: kernel
    end function
    integer(c_int) function c_call_new(kernel, handle) bind(c, name="stencilc_call_new")
      import
      type(c_ptr), value :: kernel
      type(c_ptr), intent(out) :: handle
    end function
    integer(c_int) function c_set_array(handle, name, data, element, rank, extents, strides) &
      bind(c, name="stencilc_set_array")
      import
      type(c_ptr), value :: handle, data
      character(kind=c_char), intent(in) :: name(*)
      integer(c_int), value :: element, rank
      integer(i64), intent(in) :: extents(*), strides(*)
    end function
    integer(c_int) function c_set_step(handle, step) bind(c, name="stencilc_set_step")
      import
      type(c_ptr), value :: handle
      integer(i64), value :: step
    end function
    integer(c_int) function c_get_step(handle, step) bind(c, name="stencilc_get_step")
      import
      type(c_ptr), value :: handle
      integer(i64), intent(out) :: step
    end function
    integer(c_int) function c_run(handle, steps, options, outcome) bind(c, name="stencilc_run_with")
      import
      type(c_ptr), value :: handle
      integer(i64), value :: steps
      type(run_options), intent(in) :: options
      type(run_result), intent(inout) :: outcome
    end function
    integer(c_int) function c_synchronize(handle) bind(c, name="stencilc_synchronize")
      import
      type(c_ptr), value :: handle
    end function
    integer(c_int) function c_explain(handle, steps, text) bind(c, name="stencilc_explain")
      import
      type(c_ptr), value :: handle
      integer(i64), value :: steps
      type(c_ptr), intent(inout) :: text
    end function
    integer(c_int) function c_world(handle) bind(c, name="stencilc_communicator_world")
      import
      type(c_ptr), intent(out) :: handle
    end function
    integer(c_int) function c_from_handle(comm, handle) bind(c, name="stencilc_communicator_from_handle")
      import
      integer(i64), value :: comm
      type(c_ptr), intent(out) :: handle
    end function
    integer(c_int) function c_decomposition_new(ranks, axes, grid, split, layout, handle) &
      bind(c, name="stencilc_decomposition_new")
      import
      type(c_ptr), value :: ranks
      integer(c_int), value :: axes, layout
      integer(i64), intent(in) :: grid(*), split(*)
      type(c_ptr), intent(out) :: handle
    end function
    integer(c_int) function c_part(handle, rank, first, extents) bind(c, name="stencilc_decomposition_part")
      import
      type(c_ptr), value :: handle
      integer(c_int), value :: rank
      integer(i64), intent(inout) :: first(*), extents(*)
    end function
    integer(c_int) function c_field_part(handle, name, first, extents) bind(c, name="stencilc_field_part")
      import
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: name(*)
      integer(i64), intent(inout) :: first(*), extents(*)
    end function
  end interface

contains

  !> The library's version.
  function stencilc_version() result(text)
    character(:), allocatable :: text
    text = from_c(c_version())
  end function

  !> The message of this thread's last failure.
  function stencilc_last_error() result(text)
    character(:), allocatable :: text
    text = from_c(c_last_error())
  end function

  !> Checks a program's text, whose lines may be joined by semicolons. The options are those of stencilc_options.
  integer function stencilc_compile(text, kernel, target, math, schedule, threads, flush_subnormals) result(status)
    character(*), intent(in) :: text
    type(stencilc_kernel), intent(out) :: kernel
    character(*), intent(in), optional :: target, math, schedule
    integer, intent(in), optional :: threads
    logical, intent(in), optional :: flush_subnormals
    character(kind=c_char), allocatable, target :: own_target(:), own_math(:), own_schedule(:)
    type(compile_options) :: options
    call point_to_text(options%target, own_target, target)
    call point_to_text(options%math, own_math, math)
    call point_to_text(options%schedule, own_schedule, schedule)
    if (present(threads)) options%threads = threads
    if (present(flush_subnormals)) options%flush_subnormals = merge(1, 0, flush_subnormals)
    status = c_compile(to_c(text), options, kernel%handle)
  end function

  !> Makes a call of the kernel, which has no arguments yet.
  integer function stencilc_call_new(kernel, job) result(status)
    type(stencilc_kernel), intent(in) :: kernel
    type(stencilc_call), intent(out) :: job
    status = c_call_new(kernel%handle, job%handle)
  end function

  !> Lends memory by its address: that of a GPU, or of a type that stencilc_set does not take.
  !> The strides count elements. By default the array is dense, in Fortran's order.
  integer function stencilc_set_pointer(job, name, data, element, extents, strides) result(status)
    type(stencilc_call), intent(in) :: job
    character(*), intent(in) :: name
    type(c_ptr), intent(in) :: data
    integer(c_int), intent(in) :: element
    integer(i64), intent(in) :: extents(:)
    integer(i64), intent(in), optional :: strides(size(extents))
    integer(i64) :: own(size(extents))
    integer :: axis
    own = [(product(extents(:axis - 1)), axis=1, size(extents))]
    if (present(strides)) own = strides
    status = c_set_array(job%handle, to_c(name), data, element, size(extents, kind=c_int), extents, own)
  end function

  !> Names the CUDA stream that GPU work is queued on.
  integer function stencilc_set_stream(job, stream) result(status)
    type(stencilc_call), intent(in) :: job
    type(c_ptr), intent(in) :: stream
    status = c_set_stream(job%handle, stream)
  end function

  !> Sets the value of the language's `step` in the next step.
  integer function stencilc_set_step(job, step) result(status)
    type(stencilc_call), intent(in) :: job
    integer(i64), intent(in) :: step
    status = c_set_step(job%handle, step)
  end function

  !> Reads that value.
  integer function stencilc_get_step(job, step) result(status)
    type(stencilc_call), intent(in) :: job
    integer(i64), intent(out) :: step
    status = c_get_step(job%handle, step)
  end function

  !> Runs at most so many steps. The options are those of stencilc_run_options, and `steps_done` and `reached`
  !> say how the run has ended.
  recursive integer function stencilc_run(job, steps, until, every, callback, progress, user, steps_done, reached) &
    result(status)
    type(stencilc_call), intent(in) :: job
    integer, intent(in) :: steps
    character(*), intent(in), optional :: until
    integer, intent(in), optional :: every
    procedure(stencilc_callback), optional :: callback, progress
    type(c_ptr), intent(in), optional :: user
    integer, intent(out), optional :: steps_done
    logical, intent(out), optional :: reached
    character(kind=c_char), allocatable, target :: condition(:)
    type(run_options) :: options
    type(run_result) :: outcome
    call point_to_text(options%until, condition, until)
    if (present(every)) options%every = every
    if (present(callback)) options%callback = c_funloc(callback)
    if (present(progress)) options%progress = c_funloc(progress)
    if (present(user)) options%user = user
    status = c_run(job%handle, int(steps, i64), options, outcome)
    if (present(steps_done)) steps_done = int(outcome%steps)
    if (present(reached)) reached = outcome%reached /= 0
  end function

  !> Waits for the queued GPU work.
  integer function stencilc_synchronize(job) result(status)
    type(stencilc_call), intent(in) :: job
    status = c_synchronize(job%handle)
  end function

  !> Describes a run of so many steps.
  integer function stencilc_explain(job, steps, text) result(status)
    type(stencilc_call), intent(in) :: job
    integer, intent(in) :: steps
    character(:), allocatable, intent(out) :: text
    type(c_ptr) :: report
    report = c_null_ptr
    status = c_explain(job%handle, int(steps, i64), report)
    text = from_c(report)
  end function

  !> Gives the ranks of an MPI communicator; with mpi_f08, pass comm%mpi_val. Without `comm` it gives all that
  !> mpirun has started, or else this process alone. Collective.
  integer function stencilc_communicator_new(ranks, comm) result(status)
    type(stencilc_communicator), intent(out) :: ranks
    integer, intent(in), optional :: comm
    if (present(comm)) then
      status = c_from_handle(int(comm, i64), ranks%handle)
    else
      status = c_world(ranks%handle)
    end if
  end function

  !> Reads this process's number, which counts from 0.
  integer function stencilc_communicator_rank(ranks, rank) result(status)
    type(stencilc_communicator), intent(in) :: ranks
    integer(c_int), intent(out) :: rank
    status = c_rank(ranks%handle, rank)
  end function

  !> Reads the number of ranks.
  integer function stencilc_communicator_size(ranks, number) result(status)
    type(stencilc_communicator), intent(in) :: ranks
    integer(c_int), intent(out) :: number
    status = c_size(ranks%handle, number)
  end function

  !> Reads the number of the GPU for this rank.
  integer function stencilc_communicator_gpu(ranks, gpu) result(status)
    type(stencilc_communicator), intent(in) :: ranks
    integer(c_int), intent(out) :: gpu
    status = c_gpu(ranks%handle, gpu)
  end function

  !> Cuts a grid of this shape among the ranks. `split` has the parts along each axis, and a 0 leaves one open.
  integer function stencilc_decomposition_new(ranks, grid, parts, split) result(status)
    type(stencilc_communicator), intent(in) :: ranks
    integer, intent(in) :: grid(:)
    type(stencilc_decomposition), intent(out) :: parts
    integer, intent(in), optional :: split(size(grid))
    integer(i64) :: own(size(grid))
    own = 0
    if (present(split)) own = split
    status = c_decomposition_new(ranks%handle, size(grid, kind=c_int), int(grid, i64), own, fortran_order, &
                                 parts%handle)
  end function

  !> Reads the bounds of a rank's part, by default this rank's. They count from 1, and both are included.
  integer function stencilc_decomposition_part(parts, first, last, rank) result(status)
    type(stencilc_decomposition), intent(in) :: parts
    integer, intent(out) :: first(:), last(size(first))
    integer, intent(in), optional :: rank
    integer(i64) :: low(most_axes), extents(most_axes)
    integer(c_int) :: own
    low = 0
    extents = 0
    own = this_rank
    if (present(rank)) own = int(rank, c_int)
    status = c_part(parts%handle, own, low, extents)
    first = int(low(:size(first))) + 1
    last = first + int(extents(:size(first))) - 1
  end function

  !> Says that the call's arrays on the grid are this rank's parts.
  integer function stencilc_set_decomposition(job, parts) result(status)
    type(stencilc_call), intent(in) :: job
    type(stencilc_decomposition), intent(in) :: parts
    status = c_set_decomposition(job%handle, parts%handle)
  end function

  !> Reads the bounds of this rank's part of a staggered field, a strip or each row of a movie.
  integer function stencilc_field_part(job, name, first, last) result(status)
    type(stencilc_call), intent(in) :: job
    character(*), intent(in) :: name
    integer, intent(out) :: first(:), last(size(first))
    integer(i64) :: low(most_axes), extents(most_axes)
    low = 0
    extents = 0
    status = c_field_part(job%handle, to_c(name), low, extents)
    first = int(low(:size(first))) + 1
    last = first + int(extents(:size(first))) - 1
  end function

  integer function real_reduction(job, name, number) result(status)
    type(stencilc_call), intent(in) :: job
    character(*), intent(in) :: name
    real(c_double), intent(out) :: number
    status = c_reduction(job%handle, to_c(name), number)
  end function

  integer function complex_reduction(job, name, number) result(status)
    type(stencilc_call), intent(in) :: job
    character(*), intent(in) :: name
    complex(c_double), intent(out) :: number
    status = c_complex_reduction(job%handle, to_c(name), number%re, number%im)
  end function

  integer function real_state(job, name, number) result(status)
    type(stencilc_call), intent(in) :: job
    character(*), intent(in) :: name
    real(c_double), intent(out) :: number
    status = c_state(job%handle, to_c(name), number)
  end function

  integer function complex_state(job, name, number) result(status)
    type(stencilc_call), intent(in) :: job
    character(*), intent(in) :: name
    complex(c_double), intent(out) :: number
    status = c_complex_state(job%handle, to_c(name), number%re, number%im)
  end function

  subroutine free_kernel(kernel)
    type(stencilc_kernel), intent(inout) :: kernel
    call c_kernel_free(kernel%handle)
    kernel%handle = c_null_ptr
  end subroutine

  subroutine free_call(job)
    type(stencilc_call), intent(inout) :: job
    call c_call_free(job%handle)
    job%handle = c_null_ptr
  end subroutine

  subroutine free_communicator(ranks)
    type(stencilc_communicator), intent(inout) :: ranks
    call c_communicator_free(ranks%handle)
    ranks%handle = c_null_ptr
  end subroutine

  subroutine free_decomposition(parts)
    type(stencilc_decomposition), intent(inout) :: parts
    call c_decomposition_free(parts%handle)
    parts%handle = c_null_ptr
  end subroutine

  pure function to_c(text)
    character(*), intent(in) :: text
    character(len_trim(text) + 1, kind=c_char) :: to_c
    to_c = trim(text) // c_null_char
  end function

  !> If there is a text, `pointer` gets its C form, which lives in `storage`.
  subroutine point_to_text(pointer, storage, text)
    type(c_ptr), intent(inout) :: pointer
    character(kind=c_char), allocatable, target, intent(out) :: storage(:)
    character(*), intent(in), optional :: text
    if (.not. present(text)) return
    storage = transfer(to_c(text), [c_null_char])
    pointer = c_loc(storage)
  end subroutine

  function from_c(pointer) result(text)
    type(c_ptr), intent(in) :: pointer
    character(:), allocatable :: text
    character(kind=c_char), pointer :: characters(:)
    text = ""
    if (.not. c_associated(pointer)) return
    call c_f_pointer(pointer, characters, [c_length(pointer)])
    text = transfer(characters, repeat(" ", size(characters)))
  end function

end module
