package reason

// Reasons that concern the bootloader.
var (
	MadeBootable = define("made-bootable", ExitOK,
		"An unhealthy slot was marked good, because its spare is about to be written or would not boot. It is not confirmed.", "")
	NotBootable = define("not-bootable", ExitFailure,
		"The bootloader does not show a slot as one that it would boot, or cannot be read.", "check rauc status, and the bootloader's tools")
	FallBackFailed = define("fall-back-failed", ExitFailure,
		"The bootloader keeps starting a slot that failed its check. The device stays up and takes a newer campaign.",
		"check that the bootloader follows RAUC's marks, then send a release that works")
	RescueSystem = define("rescue-system", ExitFailure,
		"The running system is read-only, has no bootname, or is outside RAUC's slots. It is never confirmed, and can install a repair.", "")
)
