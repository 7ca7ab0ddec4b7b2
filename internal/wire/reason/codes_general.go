package reason

// Reasons that any command can give.
var (
	Failure = define("failure", ExitFailure,
		"Something failed that has no code of its own; the text names it.", "")
	Usage = define("usage", ExitUsage,
		"The command line is wrong.", "see --help")
	BadConfig = define("bad-config", ExitUsage,
		"The config file cannot be read or has a mistake.", "correct the config file")
)

// Reasons about the state directory.
var (
	StateMissing = define("state-missing", ExitState,
		"A record does not exist. Pawl never reads that as an empty one.",
		"mount the data partition; on a new device, run: pawl init --device ID --trust FILE")
	StateDamaged = define("state-damaged", ExitState,
		"Neither copy of a record is valid.", "pawl recover --help")
	StateRepaired = define("state-repaired", ExitOK,
		"One copy of a record was damaged or missing, and was written again from the other.", "if no power cut explains it, check the flash for wear")
	StateTooNew = define("state-too-new", ExitState,
		"A record has a format that this Pawl does not know. It is left as it is.", "run the Pawl that wrote it")
	StateVolatile = define("state-volatile", ExitState,
		"The state directory lies in a RAUC slot or in memory, where an install or a boot would erase it.",
		"mount the data partition, or point state_dir at it")
	StateExists = define("state-exists", ExitFailure,
		"The command would replace a valid record.", "pawl status")
	StateUnwritable = define("state-unwritable", ExitFailure,
		"A write or a sync failed, so nothing was acknowledged or dispatched.", "free space on the data partition, or check it for faults")
	StateBusy = define("state-busy", ExitFailure,
		"Another process held a lock for too long.", "try again")
	WrongDevice = define("wrong-device", ExitState,
		"The stored state belongs to another device id, as after cloning a data partition.",
		"correct device_id_file, or move the state directory away and provision this device")
)
