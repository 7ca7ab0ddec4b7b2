package reason

// What a device does when its fleet holds it.
var (
	FleetHold = define("fleet-hold", ExitOK,
		"The fleet holds the device, which starts no download, install, reboot or confirmed stage meanwhile.", "")
	HoldLifted = define("hold-lifted", ExitOK,
		"The fleet's hold has ended: by the fleet's word, a newer intent or pawl hold lift.", "")
	SlotDeactivated = define("slot-deactivated", ExitOK,
		"A written slot is out of the boot order while the fleet holds the device. It is activated again afterwards.", "")
	StageHeld = define("stage-held", ExitSuperseded,
		"The confirmed stage of effects is owed, because the fleet holds the device.",
		"end the hold in the fleet, or run: pawl stage run --reason TEXT")
)
