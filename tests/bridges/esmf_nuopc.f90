! A NUOPC application that knows nothing of ranklap: a driver, two models on a PET each, and their
! connectors. NUOPC gives the phases labels, and the ocean adds one of its own.
module nuopc_components
  use ESMF
  use NUOPC
  use NUOPC_Driver, only: NUOPC_DriverAddComp, NUOPC_DriverIngestRunSequence, &
    label_SetModelServices, label_SetRunSequence, generic_driver => SetServices
  use NUOPC_Model, only: label_Advance, routine_Run, generic_model => SetServices
  implicit none

contains

  subroutine model_services(model, rc)
    type(ESMF_GridComp) :: model
    integer, intent(out) :: rc
    call NUOPC_CompDerive(model, generic_model, rc=rc)
    call NUOPC_CompSetEntryPoint(model, ESMF_METHOD_RUN, phaseLabelList=["mix_layers"], &
      userRoutine=routine_Run, rc=rc)
    call NUOPC_CompSpecialize(model, specLabel=label_Advance, specRoutine=advance, rc=rc)
  end subroutine model_services

  subroutine advance(model, rc)
    type(ESMF_GridComp) :: model
    integer, intent(out) :: rc
    call ESMF_TraceRegionEnter("physics", rc=rc)
    call ESMF_VMWtimeDelay(0.01_ESMF_KIND_R8)
    call ESMF_TraceRegionExit("physics", rc=rc)
  end subroutine advance

  subroutine driver_services(driver, rc)
    type(ESMF_GridComp) :: driver
    integer, intent(out) :: rc
    call NUOPC_CompDerive(driver, generic_driver, rc=rc)
    call NUOPC_CompSpecialize(driver, specLabel=label_SetModelServices, specRoutine=add_models, &
      rc=rc)
    call NUOPC_CompSpecialize(driver, specLabel=label_SetRunSequence, specRoutine=set_sequence, &
      rc=rc)
  end subroutine driver_services

  subroutine add_models(driver, rc)
    type(ESMF_GridComp) :: driver
    integer, intent(out) :: rc
    type(ESMF_Time) :: start
    type(ESMF_TimeInterval) :: hour
    call NUOPC_DriverAddComp(driver, "ATM", model_services, petList=[0], rc=rc)
    call NUOPC_DriverAddComp(driver, "OCN", model_services, petList=[1], rc=rc)
    call ESMF_TimeSet(start, yy=2000, mm=1, dd=1)
    call ESMF_TimeIntervalSet(hour, h=1)
    call ESMF_GridCompSet(driver, clock=ESMF_ClockCreate(hour, start, stopTime=start + 3*hour), &
      rc=rc)
  end subroutine add_models

  subroutine set_sequence(driver, rc)
    type(ESMF_GridComp) :: driver
    integer, intent(out) :: rc
    character(len=16), parameter :: lines(*) = [character(len=16) :: &
      "@3600", "ATM -> OCN", "ATM", "OCN mix_layers", "@"]
    call NUOPC_DriverIngestRunSequence(driver, NUOPC_FreeFormatCreate(stringList=lines), &
      autoAddConnectors=.true., rc=rc)
  end subroutine set_sequence
end module nuopc_components

program esmf_nuopc
  use nuopc_components
  implicit none
  type(ESMF_GridComp) :: driver
  integer :: rc(4)
  call ESMF_Initialize(defaultCalKind=ESMF_CALKIND_GREGORIAN)
  driver = ESMF_GridCompCreate(name="esm")
  call ESMF_GridCompSetServices(driver, driver_services, userRc=rc(1))
  call ESMF_GridCompInitialize(driver, userRc=rc(2))
  call ESMF_GridCompRun(driver, userRc=rc(3))
  call ESMF_GridCompFinalize(driver, userRc=rc(4))
  if (any(rc /= ESMF_SUCCESS)) error stop "a phase of the driver failed"
  call ESMF_Finalize()
end program esmf_nuopc
