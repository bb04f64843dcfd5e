! A coupled model on ESMF that knows nothing of ranklap. An atmosphere and an ocean each work, and
! then a coupler gives each the other's array.
!
!   esmf_coupled ATM_PETS OCN_PETS ATM_MS OCN_MS STEPS
!
! The milliseconds of a step are divided among the component's PETs. With 0 PETs it runs on all.
module coupled_components
  use, intrinsic :: iso_c_binding
  use ESMF
  implicit none

  integer :: atm_ms, ocn_ms
  type(ESMF_RouteHandle) :: to_ocn, to_atm
  type(ESMF_Array) :: atm_array, ocn_array

  interface
    integer(c_int) function usleep(microseconds) bind(c)
      import :: c_int
      integer(c_int), value :: microseconds
    end function usleep

    integer(c_int) function enter_from_c(name) bind(c, name="ESMC_TraceRegionEnter")
      import :: c_int, c_char
      character(kind=c_char) :: name(*)
    end function enter_from_c

    integer(c_int) function exit_from_c(name) bind(c, name="ESMC_TraceRegionExit")
      import :: c_int, c_char
      character(kind=c_char) :: name(*)
    end function exit_from_c
  end interface

contains

  subroutine check(rc)
    integer, intent(in) :: rc
    if (rc /= ESMF_SUCCESS) error stop "a call of ESMF failed"
  end subroutine check

  subroutine model_services(model, rc)
    type(ESMF_GridComp) :: model
    integer, intent(out) :: rc
    call ESMF_GridCompSetEntryPoint(model, ESMF_METHOD_INITIALIZE, model_init, rc=rc)
    call ESMF_GridCompSetEntryPoint(model, ESMF_METHOD_RUN, model_run, rc=rc)
    call ESMF_GridCompSetEntryPoint(model, ESMF_METHOD_FINALIZE, model_final, phase=2, rc=rc)
  end subroutine model_services

  subroutine model_init(model, imports, exports, clock, rc)
    type(ESMF_GridComp) :: model
    type(ESMF_State) :: imports, exports
    type(ESMF_Clock) :: clock
    integer, intent(out) :: rc
    type(ESMF_Array) :: array
    real(ESMF_KIND_R8), pointer :: values(:)
    array = ESMF_ArrayCreate(ESMF_DistGridCreate([1], [1200]), ESMF_TYPEKIND_R8, name="heat")
    call ESMF_ArrayGet(array, farrayPtr=values)
    values = 1
    call ESMF_StateAdd(exports, [array], rc=rc)
  end subroutine model_init

  subroutine model_run(model, imports, exports, clock, rc)
    type(ESMF_GridComp) :: model
    type(ESMF_State) :: imports, exports
    type(ESMF_Clock) :: clock
    integer, intent(out) :: rc
    character(len=ESMF_MAXSTR) :: name, timer
    integer :: pets
    call ESMF_GridCompGet(model, name=name, petCount=pets)
    timer = merge("dynamics", "currents", name == "ATM")
    call ESMF_TraceRegionEnter(timer, rc=rc)
    call check(rc)
    call check(usleep(1000*merge(atm_ms, ocn_ms, name == "ATM")/pets))
    call ESMF_TraceRegionExit(timer, rc=rc)
  end subroutine model_run

  subroutine model_final(model, imports, exports, clock, rc)
    type(ESMF_GridComp) :: model
    type(ESMF_State) :: imports, exports
    type(ESMF_Clock) :: clock
    integer, intent(out) :: rc
    call check(enter_from_c("restart file"//c_null_char))
    rc = exit_from_c("restart file"//c_null_char)
  end subroutine model_final

  subroutine coupler_services(coupler, rc)
    type(ESMF_CplComp) :: coupler
    integer, intent(out) :: rc
    call ESMF_CplCompSetEntryPoint(coupler, ESMF_METHOD_INITIALIZE, coupler_init, rc=rc)
    call ESMF_CplCompSetEntryPoint(coupler, ESMF_METHOD_RUN, coupler_run, rc=rc)
  end subroutine coupler_services

  subroutine coupler_init(coupler, atm_state, ocn_state, clock, rc)
    type(ESMF_CplComp) :: coupler
    type(ESMF_State) :: atm_state, ocn_state
    type(ESMF_Clock) :: clock
    integer, intent(out) :: rc
    call ESMF_StateReconcile(atm_state)
    call ESMF_StateReconcile(ocn_state)
    call ESMF_StateGet(atm_state, "heat", atm_array)
    call ESMF_StateGet(ocn_state, "heat", ocn_array)
    call ESMF_ArrayRedistStore(atm_array, ocn_array, to_ocn, rc=rc)
    call check(rc)
    call ESMF_ArrayRedistStore(ocn_array, atm_array, to_atm, rc=rc)
  end subroutine coupler_init

  subroutine coupler_run(coupler, atm_state, ocn_state, clock, rc)
    type(ESMF_CplComp) :: coupler
    type(ESMF_State) :: atm_state, ocn_state
    type(ESMF_Clock) :: clock
    integer, intent(out) :: rc
    call ESMF_ArrayRedist(atm_array, ocn_array, to_ocn, rc=rc)
    call check(rc)
    call ESMF_ArrayRedist(ocn_array, atm_array, to_atm, rc=rc)
  end subroutine coupler_run
end module coupled_components

program esmf_coupled
  use coupled_components
  implicit none
  type(ESMF_VM) :: vm
  type(ESMF_GridComp) :: atm, ocn
  type(ESMF_CplComp) :: coupler
  type(ESMF_State) :: atm_state, ocn_state
  integer :: atm_pets, ocn_pets, pets, pet, step, rc, i

  call ESMF_Initialize(vm=vm)
  call ESMF_VMGet(vm, petCount=pets, localPet=pet)
  atm_pets = merge(argument(1), pets, argument(1) > 0)
  ocn_pets = merge(argument(2), pets, argument(2) > 0)
  atm_ms = argument(3)
  ocn_ms = argument(4)

  atm = ESMF_GridCompCreate(name="ATM", petList=[(i, i=0, atm_pets - 1)])
  ocn = ESMF_GridCompCreate(name="OCN", petList=[(i, i=pets - ocn_pets, pets - 1)])
  coupler = ESMF_CplCompCreate(name="CPL")
  call ESMF_GridCompSetServices(atm, model_services)
  call ESMF_GridCompSetServices(ocn, model_services)
  call ESMF_CplCompSetServices(coupler, coupler_services)
  atm_state = ESMF_StateCreate()
  ocn_state = ESMF_StateCreate()
  call ESMF_GridCompInitialize(atm, exportState=atm_state)
  call ESMF_GridCompInitialize(ocn, exportState=ocn_state)
  call ESMF_CplCompInitialize(coupler, importState=atm_state, exportState=ocn_state, userRc=rc)
  call check(rc)

  do step = 1, argument(5)
    call ESMF_GridCompRun(atm)
    call ESMF_GridCompRun(ocn)
    call ESMF_CplCompRun(coupler, importState=atm_state, exportState=ocn_state, userRc=rc)
    call check(rc)
  end do

  call ESMF_GridCompFinalize(atm, phase=2)
  call ESMF_GridCompFinalize(ocn, phase=2)
  if (pet == 0) print "(a, i0, a)", "coupled for ", argument(5), " steps"
  call ESMF_Finalize()

contains

  integer function argument(position)
    integer, intent(in) :: position
    character(len=16) :: text
    call get_command_argument(position, text)
    read (text, *) argument
  end function argument
end program esmf_coupled
