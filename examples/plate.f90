! The steady temperature of a plate with a heater in it and cold edges, by Jacobi's method.
! It gives the same numbers alone and under mpirun, where each rank holds a part of the plate.
!
!   gfortran $(pkg-config --variable=fortran stencilc) plate.f90 $(pkg-config --libs stencilc)

module plate_solver
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use stencilc
  implicit none

  character(*), parameter :: jacobi = &
    "field u, heater: f64[2D]; param power: f64; boundary u: constant;" // &
    "let mean = (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] + power * heater) / 4;" // &
    "reduce change: max = abs(mean - u); reduce heat: sum = mean;" // &
    "next u = mean"

  !> What the callback needs. It reaches it through the run's user pointer.
  type :: solver
    type(stencilc_call) :: job
    integer :: rank
  end type

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status == stencilc_ok) return
    write (error_unit, "(a)") stencilc_last_error()
    error stop
  end subroutine

  integer(c_int) function report(steps_done, user) bind(c)
    integer(c_int64_t), value :: steps_done
    type(c_ptr), value :: user
    type(solver), pointer :: plate
    real(c_double) :: change
    call c_f_pointer(user, plate)
    call check(stencilc_reduction(plate%job, "change", change))
    if (plate%rank == 0) print "(a, i0, a, es23.16)", "step ", steps_done, ": change ", change
    report = 0 ! Any other value would stop the run.
  end function

end module

program steady_plate
  use plate_solver
  implicit none

  integer, parameter :: grid(2) = [48, 30], probe(2) = [20, 24]
  type(solver), target :: plate
  type(stencilc_kernel) :: kernel
  type(stencilc_communicator) :: ranks
  type(stencilc_decomposition) :: parts
  real(c_double), allocatable, target :: u(:, :), heater(:, :)
  real(c_double) :: heat
  integer :: first(2), last(2), i, j, steps
  logical :: converged

  ! Each rank allocates only its own cells, and needs no halo.
  call check(stencilc_communicator_new(ranks))
  call check(stencilc_communicator_rank(ranks, plate%rank))
  call check(stencilc_decomposition_new(ranks, grid, parts))
  call check(stencilc_decomposition_part(parts, first, last))
  allocate (u(first(1):last(1), first(2):last(2)), heater(first(1):last(1), first(2):last(2)))
  u = 0
  do concurrent(i=first(1):last(1), j=first(2):last(2))
    heater(i, j) = merge(1, 0, abs(i - 12) <= 4 .and. abs(j - 17) <= 2)
  end do

  call check(stencilc_compile(jacobi, kernel))
  call check(stencilc_call_new(kernel, plate%job))
  call check(stencilc_set_decomposition(plate%job, parts))
  call check(stencilc_set(plate%job, "u", u))
  call check(stencilc_set(plate%job, "heater", heater))
  call check(stencilc_set(plate%job, "power", 2.5d0))
  call check(stencilc_run(plate%job, 100000, until="change < 1e-6", every=500, callback=report, &
                          user=c_loc(plate), steps_done=steps, reached=converged))
  if (.not. converged) error stop "the plate has not settled"

  call check(stencilc_reduction(plate%job, "heat", heat))
  if (plate%rank == 0) print "(a, i0, a, es23.16)", "settled after ", steps, " steps: heat ", heat
  if (all(first <= probe .and. probe <= last)) print "(a, es23.16)", "at the probe: ", u(probe(1), probe(2))

  call stencilc_free(plate%job)
  call stencilc_free(kernel)
  call stencilc_free(parts)
  call stencilc_free(ranks)
end program
