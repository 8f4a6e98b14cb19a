! What the example leaves out of the Fortran module: sections, types, states, errors and stopping.
module stopping
  use, intrinsic :: iso_c_binding
  implicit none
contains
  integer(c_int) function stop_at_six(steps_done, user) bind(c)
    integer(c_int64_t), value :: steps_done
    type(c_ptr), value :: user
    stop_at_six = merge(1, 0, steps_done >= 6 .and. .not. c_associated(user))
  end function
end module

program arrays
  use, intrinsic :: iso_c_binding
  use stencilc
  use stopping
  implicit none
  type(stencilc_kernel) :: kernel
  type(stencilc_call) :: job
  real(c_float), target :: u(0:5, 0:6), wanted(0:5, 0:6), none(3, 0)
  integer(c_int16_t), target :: counts(2, 3, 2)
  complex(c_double), target :: z(2, 1, 1, 2), pairs(2)
  real(c_double), pointer :: last(:)
  real(c_double), target :: table(2) = [10, 100]
  type, bind(c) :: cell
    real(c_double) :: x = 0, y = 0, z = 0
  end type
  type(cell), target :: cells(2)
  type :: odd_cell
    complex :: wave
    real :: weight
  end type
  type(odd_cell), target :: odd(2)
  logical, target :: wide(3)
  complex(c_double) :: total
  real(c_double) :: t
  integer(c_int64_t) :: step
  character(:), allocatable :: text
  integer :: i, j, done

  call start("field u: f32[2D]; param w(2): f64; u += f32(w(0)) * index(0) + f32(w(1)) * index(1) + 1")
  u = 0
  call expect(stencilc_set(job, "w", table) == stencilc_ok)
  call expect(stencilc_set(job, "u", u(1:4, 5:1:-2)) == stencilc_ok)
  call expect(stencilc_run(job, 1) == stencilc_ok)
  wanted = 0
  wanted(1:4, 5:1:-2) = reshape([((10 * i + 100 * j + 1, i=0, 3), j=0, 2)], [4, 3])
  call expect(maxval(abs(u - wanted)) <= 0)
  call expect(stencilc_explain(job, 1, text) == stencilc_ok)
  call expect(index(text, "strides (1, -12)") > 0)
  call expect(stencilc_set_pointer(job, "u", c_loc(u), stencilc_f32, shape(u, c_int64_t)) == stencilc_ok)
  call expect(stencilc_run(job, 1) == stencilc_ok)
  call expect(nint(u(5, 6)) == 651)
  call expect(stencilc_set(job, "u", none) == stencilc_ok)
  call expect(stencilc_run(job, 1) == stencilc_ok)
  call expect(stencilc_set(job, "u  ", u(4:1, :)) == stencilc_ok)
  call expect(stencilc_run(job, 1) == stencilc_ok)
  call expect(stencilc_set(job, "u", wide) == stencilc_argument_error)
  call expect(stencilc_set(job, "u", odd%wave) == stencilc_argument_error)

  call start("field y: f64[1D]; y = 1 + index(0)")
  call expect(stencilc_set(job, "y", cells%y) == stencilc_ok)
  call expect(stencilc_run(job, 1) == stencilc_ok)
  call expect(all(nint([cells%x, cells%y, cells%z]) == [0, 0, 1, 2, 0, 0]))
  last => cells(2:1:-1)%z
  call expect(stencilc_set(job, "y", last) == stencilc_ok)
  call expect(stencilc_run(job, 1) == stencilc_ok)
  call expect(all(nint([cells%x, cells%y, cells%z]) == [0, 0, 1, 2, 2, 1]))
  pairs = 0
  call expect(stencilc_set(job, "y", pairs%im) == stencilc_ok)
  call expect(stencilc_run(job, 1) == stencilc_ok)
  call expect(maxval(abs(pairs - [(0, 1), (0, 2)])) <= 0)

  call start("field n: i16[3D]; param k: i16; state t = 0; n += k * i16(index(1)); t += 0.5")
  counts = 0
  call expect(stencilc_set(job, "n", counts) == stencilc_ok)
  call expect(stencilc_set(job, "k", 2) == stencilc_ok)
  call expect(stencilc_set_step(job, 5_c_int64_t) == stencilc_ok)
  call expect(stencilc_run(job, 100, every=3, callback=stop_at_six, steps_done=done) == stencilc_ok)
  call expect(stencilc_state(job, "t", t) == stencilc_ok)
  call expect(stencilc_get_step(job, step) == stencilc_ok)
  call expect(done == 6 .and. step == 11 .and. nint(t) == 3 .and. all(counts(2, :, 2) == [0, 12, 24]))

  call start("field z: c128[4D]; param c: c128; z = c * (1 + index(3)); reduce total: sum = z")
  call expect(stencilc_set(job, "z", z) == stencilc_ok)
  call expect(stencilc_set(job, "c", (1.0, 2.0)) == stencilc_ok)
  call expect(stencilc_run(job, 1) == stencilc_ok)
  call expect(stencilc_reduction(job, "total", total) == stencilc_ok)
  call expect(abs(total - (6, 12)) <= 0 .and. abs(z(1, 1, 1, 2) - (2, 4)) <= 0)

  call expect(stencilc_compile("field u: f32[1D]; u = w", kernel) == stencilc_program_error)
  call expect(index(stencilc_last_error(), "'w'") > 0)
  call stencilc_free(job)
  print "(a)", stencilc_version()

contains

  subroutine start(program)
    character(*), intent(in) :: program
    call stencilc_free(job)
    call expect(stencilc_compile(program, kernel, target="reference", math="exact", threads=1) == stencilc_ok)
    call expect(stencilc_call_new(kernel, job) == stencilc_ok)
    call stencilc_free(kernel)
  end subroutine

  subroutine expect(holds)
    logical, intent(in) :: holds
    integer, save :: checks = 0
    checks = checks + 1
    if (holds) return
    print "(a, i0, 2a)", "check ", checks, " fails; the last error is: ", stencilc_last_error()
    error stop
  end subroutine
end program
